package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/jsontext"
	"github.com/sandmesh/sandmesh/internal/store"
)

var runStatuses = []string{"ok", "error", "running", "approval_required"}

type auditFlags struct {
	query          audit.Query
	user, since    string
	events, asJSON bool
}

func auditCommand(global *globalFlags) *cobra.Command {
	var f auditFlags
	cmd := &cobra.Command{
		Use:     "audit [RUN]",
		Short:   "List recorded runs, or show one with its script and calls",
		Example: "  sandmesh audit --status error --since 2h\n  sandmesh audit --events --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd, len(args) > 0); err != nil {
				return err
			}
			s, err := global.openTrail(cmd.Context())
			if err != nil {
				return err
			}
			defer s.close()
			switch {
			case len(args) > 0:
				return showAuditedRun(cmd.Context(), s.audit, args[0], f.asJSON)
			case f.events:
				return listAudited(cmd.Context(), f, "events", s.audit.Events, "TIME\tUSER\tACTION\tSUBJECT\tRUN", eventCells)
			}
			return listAudited(cmd.Context(), f, "runs", s.audit.Runs, "STARTED\tRUN\tUSER\tSTATUS\tCALLS\tMS\tFUEL", runCells)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.user, "user", "", "only those of this `USER`")
	flags.StringVar(&f.query.Tool, "tool", "", "only runs that called this `TOOL`, by its name in scripts")
	flags.StringVar(&f.query.Status, "status", "", "only runs with this `STATUS`: "+strings.Join(runStatuses, ", "))
	flags.StringVar(&f.since, "since", "", "only those since this `TIME`: an age such as 90m or 7d, a date, or an RFC 3339 time")
	flags.IntVar(&f.query.Limit, "limit", audit.DefaultLimit, "list the newest `N`; 0 lists all")
	flags.BoolVar(&f.events, "events", false, "list decisions and changes of credentials instead of runs")
	flags.BoolVar(&f.asJSON, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("events", "tool")
	cmd.MarkFlagsMutuallyExclusive("events", "status")
	return cmd
}

// check completes the query.
func (f *auditFlags) check(cmd *cobra.Command, oneRun bool) (err error) {
	for _, name := range []string{"user", "tool", "status", "since", "limit", "events"} {
		if oneRun && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for lists; leave out either it or the run", name)
		}
	}
	if f.query.Status != "" && !slices.Contains(runStatuses, f.query.Status) {
		return fmt.Errorf("--status is %q, want one of %s", f.query.Status, strings.Join(runStatuses, ", "))
	}
	if f.query.Limit < 0 {
		return fmt.Errorf("--limit is %d, want a positive number, or 0 for all", f.query.Limit)
	}
	if cmd.Flags().Changed("user") {
		f.query.User = &f.user
	}
	if f.since != "" {
		f.query.Since, err = parseAuditSince(f.since, time.Now())
	}
	return err
}

func parseAuditSince(text string, now time.Time) (time.Time, error) {
	if age, err := time.ParseDuration(text); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	if number, found := strings.CutSuffix(text, "d"); found {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return now.AddDate(0, 0, -int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("--since is %q, want an age such as 90m or 7d, a date such as 2026-01-31, or an RFC 3339 time", text)
}

// openTrail starts no backend, and leaves the stream alone.
func (f *globalFlags) openTrail(ctx context.Context) (*state, error) {
	log, err := newLogger(cmp.Or(f.logLevel, "warn"))
	if err != nil {
		return nil, err
	}
	cfg, err := f.loadConfig()
	if err != nil {
		return nil, err
	}
	cfg.Audit.Stream = ""
	return f.openState(ctx, cfg, log, false)
}

// listAudited prints page by page, since the whole trail may not fit in memory.
func listAudited[Record any](
	ctx context.Context, f auditFlags, kind string,
	fetch func(context.Context, audit.Query) ([]Record, string, error), header string, cells func(Record) []any,
) error {
	query, printed := f.query, 0
	for more := true; more; more = query.Before != "" && printed != f.query.Limit {
		if query.Limit = audit.MaxLimit; f.query.Limit > 0 {
			query.Limit = f.query.Limit - printed
		}
		records, next, err := fetch(ctx, query)
		if err != nil {
			return err
		}
		if f.asJSON {
			printJSONItems(kind, records, printed)
		} else {
			printAuditTable(header, records, cells)
		}
		query.Before, printed = next, printed+len(records)
	}
	switch {
	case f.asJSON:
		fmt.Println("]}")
	case printed == 0:
		fmt.Printf("No %s were found.\n", kind)
	case query.Before != "":
		fmt.Fprintf(os.Stderr, "These are the newest %d; --limit 0 lists all.\n", printed)
	}
	return nil
}

func printJSONItems[Record any](kind string, records []Record, printed int) {
	if printed == 0 {
		fmt.Printf("{%q:[", kind)
	}
	for i, record := range records {
		if printed+i > 0 {
			fmt.Print(",")
		}
		fmt.Print(string(jsontext.Marshal(record)))
	}
}

func showAuditedRun(ctx context.Context, trail *audit.Log, id string, asJSON bool) error {
	run, calls, err := trail.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("there is no run %q in the audit trail; sandmesh audit lists those that are kept", id)
	}
	if err != nil {
		return err
	}
	if asJSON {
		printJSON(struct {
			audit.Run
			Calls []audit.Call `json:"calls"`
		}{run, calls})
		return nil
	}
	fmt.Printf("Run:      %s\nUser:     %s\nStarted:  %s\nStatus:   %s\nUsed:     %d ms, %d fuel, %d bytes of memory\n",
		auditCell(run.ID), auditCell(run.User), auditCell(run.Started), auditCell(statusWithCode(run.Status, run.Code)), run.DurationMS, run.Fuel, run.MemoryBytes)
	if run.Message != "" {
		fmt.Printf("Error:    %s\n", auditCell(run.Message))
	}
	if len(calls) > 0 {
		fmt.Println()
		printAuditTable("CALL\tTOOL\tVIA\tACCESS\tSTATUS\tMS\tBYTES\tARGUMENTS", calls, callCells)
	}
	if slices.ContainsFunc(calls, func(call audit.Call) bool { return call.Status == "sent" }) {
		fmt.Println("\nA call that is \"sent\" has no recorded outcome. Unless it is still under way, check the backend for its effect.")
	}
	if run.Script != "" {
		fmt.Println("\nScript:")
		// The indent keeps a script from passing for a part of the report.
		for line := range strings.Lines(run.Script) {
			fmt.Println("    " + escapeUnseen(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
	}
	return nil
}

func runCells(r audit.Run) []any {
	return []any{r.Started, r.ID, r.User, statusWithCode(r.Status, r.Code), r.CallCount, r.DurationMS, r.Fuel}
}

func callCells(c audit.Call) []any {
	return []any{c.Place, c.Tool, c.Via, c.Access, statusWithCode(c.Status, c.Code), c.DurationMS, c.ResultBytes, string(c.Arguments)}
}

func eventCells(e audit.Event) []any { return []any{e.Time, e.User, e.Action, e.Subject, e.Run} }

func statusWithCode(status, code string) string {
	if code == "" || code == status {
		return status
	}
	return status + " (" + code + ")"
}

func printAuditTable[Record any](header string, records []Record, cells func(Record) []any) {
	if len(records) == 0 {
		return
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, record := range records {
		var texts []string
		for _, value := range cells(record) {
			texts = append(texts, auditCell(value))
		}
		fmt.Fprintln(table, strings.Join(texts, "\t"))
	}
	_ = table.Flush() // like fmt.Print, it has nowhere to report to
}

func auditCell(value any) string {
	if at, isTime := value.(time.Time); isTime {
		return at.Local().Format(time.RFC3339)
	}
	return cmp.Or(escapeUnseen(fmt.Sprint(value)), "-")
}

// escapeUnseen is stricter than [printable]: a line break or a change of direction could forge a row.
func escapeUnseen(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/store"
)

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
	run, calls, err := trail.Show(ctx, id, nil)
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
		auditCell(run.ID), auditCell(run.User), auditCell(run.Started), auditCell(runStatus(run)),
		run.DurationMS, run.Fuel, run.MemoryBytes)
	if from := sourceText(run.Source); from != "" {
		fmt.Printf("From:     %s\n", auditCell(from))
	}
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
			fmt.Println("    " + plaintext.RevealLine(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
	}
	return nil
}

func runCells(r audit.Run) []any {
	return []any{r.Started, r.ID, r.User, runStatus(r), r.CallCount, r.DurationMS, r.Fuel}
}

func callCells(c audit.Call) []any {
	status := counted(statusWithCode(c.Status, c.Code), c.Count)
	return []any{c.Place, c.Tool, c.Via, c.Access, status, c.DurationMS, c.ResultBytes, string(c.Arguments)}
}

func eventCells(e audit.Event) []any {
	return []any{e.Time, e.User, counted(e.Action, e.Count), e.Subject, e.Run, sourceText(e.Source), e.Reason}
}

// sourceText ends with the client, whose name is its own text.
func sourceText(source access.Source) string {
	var parts []string
	for _, part := range [][2]string{{"", source.Address}, {"key ", source.KeyID}, {"client ", source.Client}} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	return strings.Join(parts, ", ")
}

func runStatus(r audit.Run) string { return counted(statusWithCode(r.State, r.Code), r.Count) }

// counted marks a record that stands for several.
func counted(text string, count int) string {
	if count == 0 {
		return text
	}
	return fmt.Sprintf("%s, %d times", text, count)
}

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
	return cmp.Or(plaintext.RevealLine(fmt.Sprint(value)), "-")
}

package main

import (
	"errors"
	"fmt"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sandmesh/sandmesh/internal/app"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/store"
)

// shownValue is the room for a call's arguments, and for its result, in a line of the table.
const shownValue = 120

func replayCommand(global *globalFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "replay RUN",
		Short: "Run a recorded run again, without touching a backend",
		Long: "Run a recorded run again from its recording, and show its calls in order. Runs are recorded under audit: {record: full}.\n" +
			"The exit status is 1 unless the result is the recorded one, and the fuel too if this version made the recording.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			a, err := global.start(cmd.Context(), app.Needs{Scripts: true})
			if err != nil {
				return err
			}
			defer a.Close()
			run, _, err := a.Audit.Get(cmd.Context(), args[0])
			switch {
			case errors.Is(err, store.ErrNotFound):
				return fmt.Errorf("there is no run %q; sandmesh audit lists runs, given the server's --config and --data-dir", args[0])
			case err != nil:
				return err
			case run.Status == "approval_required":
				return errors.New("the run is paused, and is recorded only when it has ended: resume it first")
			case run.Recording == nil:
				return errors.New("the run has no recording: that takes audit: {record: full}, a script that began and has ended, " +
					"a size within approvals.journal, and the seal key of that time")
			}
			replayed, err := a.Replay(cmd.Context(), run.ID, run.Recording)
			if err != nil {
				return err
			}
			if asJSON {
				printJSON(replayed)
			} else {
				printReplay(replayed)
			}
			if !replayed.Matches {
				return errReported
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole answer, with each call's result")
	return cmd
}

func printReplay(replayed run.Replayed) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "#\tSTART\tTOOK\tTOOL\tSTATUS\tARGUMENTS\tRESULT")
	for i, call := range replayed.Calls {
		arguments, _ := jsontext.Shorten(call.Arguments, shownValue)
		result, _ := jsontext.Shorten(call.Result, shownValue)
		if call.Error != nil {
			result = jsontext.Marshal(call.Error.Code)
		}
		fmt.Fprintf(table, "%d\t%d ms\t%d ms\t%s\t%s\t%s\t%s\n", i+1, call.StartMS, call.DurationMS, tableCell(call.Tool), call.Status, tableCell(string(arguments)), tableCell(string(result)))
	}
	if len(replayed.Calls) > 0 {
		_ = table.Flush() // like fmt.Print, it has nowhere to report to
		fmt.Println()
	}
	for _, line := range replayed.Logs {
		fmt.Println(plaintext.Printable(line.Level + ": " + line.Text))
	}
	fmt.Println(plaintext.Printable(formatEnding(journal.Ending{Result: replayed.Result, Error: replayed.Error, Fuel: replayed.Usage.Fuel})))
	switch {
	case replayed.Matches && replayed.SameEngine:
		fmt.Println("Both are as recorded.")
	case replayed.Matches:
		fmt.Printf("The run ended as recorded. Fuel is not compared: another version of Sandmesh counted %d.\n", replayed.Recorded.Fuel)
	default:
		fmt.Println(plaintext.Printable("The recording differs:\n" + formatEnding(replayed.Recorded)))
	}
}

func formatEnding(end journal.Ending) string {
	if end.Error != nil {
		return fmt.Sprintf("Error: %v\nFuel: %d", end.Error, end.Fuel)
	}
	return fmt.Sprintf("Result: %s\nFuel: %d", end.Result, end.Fuel)
}

func tableCell(text string) string { return plaintext.OneLine(plaintext.Reveal(text)) }

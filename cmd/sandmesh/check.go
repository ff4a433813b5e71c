package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/caller"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/publish"
)

type checkReport struct {
	Config   string           `json:"config"`
	Backends []catalog.Status `json:"backends"`
	Warnings []string         `json:"warnings,omitempty"`
}

func checkCommand(global *globalFlags) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the configuration, load every backend and report faults",
		Long:  "Check the configuration, load every backend and report faults. The exit status is 1 if the configuration is invalid or a backend failed.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := global.startLoaded(cmd.Context(), false)
			if err != nil {
				return err
			}
			defer a.close()
			report := checkReport{a.config.Path, append([]catalog.Status{}, a.Backends(caller.Caller{})...), slices.Concat(a.config.Warnings, publish.Problems(a.Gateway))}
			if asJSON {
				printJSON(report)
			} else {
				report.print()
			}
			if slices.ContainsFunc(report.Backends, func(s catalog.Status) bool { return s.State != backend.Ready }) {
				return errReported
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (r checkReport) print() {
	fmt.Printf("Configuration: %s\n\n", cmp.Or(r.Config, "none, so only the manual is served"))
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "BACKEND\tTRANSPORT\tSTATE\tTOOLS")
	var notes []string
	for _, status := range r.Backends {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\n", printable(status.Name), status.Transport, status.State, status.Tools)
		if status.Error != "" {
			notes = append(notes, fmt.Sprintf("error: %s: %s", status.Name, status.Error))
		}
		for _, warning := range status.Warnings {
			notes = append(notes, fmt.Sprintf("warning: %s: %s", status.Name, warning))
		}
	}
	_ = table.Flush() // like fmt.Print, it has nowhere to report to
	for _, warning := range r.Warnings {
		notes = append(notes, "warning: "+warning)
	}
	if len(notes) > 0 {
		fmt.Printf("\n%s\n", printable(strings.Join(notes, "\n")))
	}
}

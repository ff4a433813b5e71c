// Command sandmesh gives an AI agent any number of tools through two: discover_tools and execute_code.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// errReported ends the program with status 1 after a command has explained the failure itself.
var errReported = errors.New("failed")

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "sandmesh:", err)
	}
	return 1
}

func rootCommand() *cobra.Command {
	var global globalFlags
	root := &cobra.Command{
		Use:           "sandmesh",
		Short:         "Give an AI agent any number of tools at the token cost of two",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	flags := root.PersistentFlags()
	flags.StringVar(&global.config, "config", "",
		"configuration `FILE` (default: $SANDMESH_CONFIG, else ./sandmesh.yaml if present)")
	flags.StringVar(&global.dataDir, "data-dir", "",
		"`DIR` for Sandmesh's own files (default: $SANDMESH_DATA_DIR, else sandmesh in the user's state folder)")
	flags.StringVar(&global.logLevel, "log-level", "",
		"debug, info, warn or error (default: info for serve, else error)")
	root.AddCommand(
		serveCommand(&global), runCommand(&global), discoverCommand(&global), checkCommand(&global),
		importCommand(&global),
		typesCommand(&global), keysCommand(), credentialsCommand(&global), loginCommand(&global), modelCommand(&global),
		approveCommand(&global), reviewCommand(&global), auditCommand(&global), replayCommand(&global), healthCommand(),
		&cobra.Command{
			Use:   "version",
			Short: "Print the version",
			Args:  cobra.NoArgs,
			Run:   func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "sandmesh", version()) },
		},
	)
	addCompletions(root, &global)
	return root
}

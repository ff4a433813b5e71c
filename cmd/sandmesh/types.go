package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/app"
)

func typesCommand(global *globalFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "types",
		Short: "Print TypeScript declarations of the tools, so that an editor can check scripts",
		Long: "Print TypeScript declarations of the tools, the built-ins and a script's globals.\n" +
			"The comment at their top has the tsconfig.json to use with them.",
		Example: "  sandmesh types > toolmesh.d.ts",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			a, err := global.start(cmd.Context(), app.Needs{Backends: true})
			if err != nil {
				return err
			}
			defer a.Close()
			reportProblems(a)
			parts, err := a.Types(cmd.Context(), access.Local())
			for i := 0; i < len(parts) && err == nil; i++ {
				_, err = fmt.Print(parts[i])
			}
			return err
		},
	}
}

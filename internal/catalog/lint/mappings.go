package lint

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/runtime"
)

// Mappings warns of tools that a connector's script names and cannot call. Its users would only see a denial.
// unlisted is as for [Roles].
func Mappings(
	ctx context.Context, backends []backend.Spec, catalog *index.Index, unlisted []string,
) (warnings []string) {
	obstacle := func(name string) string {
		tool, found := catalog.Lookup(name, index.View{})
		switch {
		case !found && slices.ContainsFunc(unlisted, func(owner string) bool {
			return strings.HasPrefix(plaintext.Fold(name), plaintext.Fold(owner))
		}):
		case !found:
			if nearest := catalog.Nearest(name, 1, index.View{}); len(nearest) > 0 {
				return "does not exist; did you mean " + nearest[0] + "?"
			}
			return "does not exist; sandmesh discover lists the names"
		case tool.Access != index.Read:
			return fmt.Sprintf(`has the class %s, so the call is refused; `+
				`if it only reads, say so under "access" in its backend's entry`, tool.Access)
		case slices.ContainsFunc(backends, func(b backend.Spec) bool {
			return b.Name == tool.Backend && b.Mappings() != nil
		}):
			return "is a connector's, so the call is refused; call the tools behind it"
		}
		return ""
	}
	for _, entry := range backends {
		for _, mapping := range entry.Mappings() {
			// The connector itself reports a script that cannot be read.
			if script, err := runtime.Prepare(ctx, mapping.Script); err == nil {
				_ = script.Check(func(mention runtime.Mention) *runtime.Error {
					if why := obstacle(mention.Name); why != "" {
						warnings = append(warnings, fmt.Sprintf("connector %q: the script of %s calls %.100s, which %s",
							entry.Name, mapping.Tool, mention.Name, why))
					}
					return nil
				})
			}
		}
	}
	return slices.Compact(warnings)
}

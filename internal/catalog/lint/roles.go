package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// Roles warns of patterns that match no tool, since a misspelled deny fails open.
// unlisted names the backends whose tools are not known; what could match one of them is not judged.
func Roles(roles map[string]access.Role, catalog *index.Index, unlisted []string) (warnings []string) {
	tools := slices.Collect(catalog.Tools())
	for _, name := range slices.Sorted(maps.Keys(roles)) {
		role := roles[name]
		for _, list := range []struct {
			key, effect string
			patterns    []string
		}{
			{"allow", "allows", role.Allow}, {"deny", "denies", role.Deny},
			{"approve", "holds", role.Approve}, {"approver", "covers", role.Approver},
		} {
			for _, pattern := range list.patterns {
				if isIdle(pattern, tools, unlisted) {
					warnings = append(warnings, fmt.Sprintf("role %q: %q under %s matches no tool, "+
						"so it %s nothing; %s", name, pattern, list.key, list.effect, respell(pattern, tools)))
				}
			}
		}
	}
	return warnings
}

// isIdle says that a pattern matches none of the tools, and could match none that is not known: those of the unlisted
// backends, and users' saved scripts. It asks the policy itself, so that a pattern means here what it means for a call.
func isIdle(pattern string, tools []*index.Tool, unlisted []string) bool {
	policy := access.Policy{Roles: map[string]access.Role{"probe": {Allow: []string{pattern}}}}
	rights := policy.Rights(access.Caller{User: "probe", Roles: []string{"probe"}})
	// A wildcard in the backend's place does not count, so that the slip in "*/delet_*" is still found.
	meansSaved := pattern == "*" || strings.HasPrefix(pattern, backend.Saved+"/")
	return !meansSaved && !slices.ContainsFunc(tools, rights.Allows) && !slices.ContainsFunc(unlisted, rights.MaySee)
}

func respell(pattern string, tools []*index.Tool) string {
	spellings := make([]string, len(tools))
	for i, tool := range tools {
		spellings[i] = tool.Backend + "/" + tool.Tool
	}
	if nearest := plaintext.Nearest(pattern, spellings); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "write <backend>/<tool> in the backend's own spelling"
}

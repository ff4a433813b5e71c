package lint

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/access/rules"
	"github.com/sandmesh/sandmesh/internal/backend"
)

// IdleRules warns of patterns that match no tool, and of labels that no backend has. unlisted are the backends
// whose tools are not known.
func IdleRules(list []*rules.Rule, specs []backend.Spec, catalog *index.Index, unlisted []string) (warnings []string) {
	tools := slices.Collect(catalog.Tools())
	for _, rule := range list {
		for _, pattern := range rule.Tools {
			if isIdle(pattern, tools, unlisted) {
				warnings = append(warnings, fmt.Sprintf("rule %q: %q matches no tool, so it has no effect; %s",
					rule.Name, pattern, respell(pattern, tools)))
			}
		}
		for _, label := range rule.If.Labels() {
			if !slices.ContainsFunc(specs,
				func(spec backend.Spec) bool { return slices.Contains(spec.Labels, label) }) {
				warnings = append(warnings, fmt.Sprintf("rule %q: no backend has the label %q, so it is never seen; "+
					"add it to a backend's labels", rule.Name, label))
			}
		}
	}
	return warnings
}

// Undecidable warns of rules that hold a tool on which no role may decide. It is for servers with authentication.
func Undecidable(list []*rules.Rule, roles map[string]access.Role, catalog *index.Index) (warnings []string) {
	everyRole := access.Caller{User: "probe", Roles: slices.Collect(maps.Keys(roles))}
	approvers := access.Policy{Roles: roles}.Rights(everyRole)
	for _, rule := range list {
		if rule.Then != rules.Approve {
			continue
		}
		for tool := range catalog.Tools() {
			if access.Covers(rule, tool.Backend, tool.Tool) && !approvers.MayDecide(tool.Backend, tool.Tool) {
				warnings = append(warnings,
					fmt.Sprintf("rule %q asks for approval of %s/%s, which no role lists under "+
						"approver, so no user can decide on it", rule.Name, tool.Backend, tool.Tool))
				break
			}
		}
	}
	return warnings
}

// Examples is how the examples beside the rules came out.
type Examples struct {
	Total  int             `json:"total"`
	Failed []FailedExample `json:"failed"`
}

// FailedExample is one whose rule decided otherwise than expected.
type FailedExample struct {
	Rule     string       `json:"rule"`
	Line     int          `json:"line"`
	Expected rules.Action `json:"expected"`
	Got      rules.Action `json:"got"`
	Reason   string       `json:"reason,omitempty"`
}

// RunExamples puts each example to its own rule. It returns nil if there are none.
func RunExamples(ctx context.Context, list []*rules.Rule) *Examples {
	outcome := &Examples{Failed: []FailedExample{}}
	for _, rule := range list {
		for _, example := range rule.Examples {
			got, reason := rules.Allow, "none of the rule's patterns matches the tool"
			if access.Covers(rule, example.Call.Backend, example.Call.Tool) {
				got, reason = rule.Decide(ctx, example.Call)
			}
			if outcome.Total++; got != example.Expect {
				outcome.Failed = append(outcome.Failed,
					FailedExample{rule.Name, example.Line, example.Expect, got, reason})
			}
		}
	}
	if outcome.Total == 0 {
		return nil
	}
	return outcome
}

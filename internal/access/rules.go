package access

import (
	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access/rules"
)

// Covers says that one of a rule's patterns matches a tool, given in its backend's own spelling.
func Covers(rule *rules.Rule, backend, tool string) bool {
	return anyMatches(rule.Tools, backend, tool)
}

// RulesFor returns the rules that cover a tool, in the configuration's order.
func (r Rights) RulesFor(tool *index.Tool) (covering []*rules.Rule) {
	for i, rule := range r.rules {
		if Covers(rule, tool.Backend, tool.Tool) {
			if covering == nil {
				covering = make([]*rules.Rule, 0, len(r.rules)-i)
			}
			covering = append(covering, rule)
		}
	}
	return covering
}

// RulesMayHold says that a rule could ask for approval of a call.
func (r Rights) RulesMayHold() bool { return !r.visitor && rules.MayHold(r.rules) }

// RuleCall describes the caller and the tool for a rule's condition.
func RuleCall(who Caller, tool *index.Tool) rules.Call {
	if who.Current != nil {
		who = who.Current()
	}
	if who.IsLocal() {
		who.Roles = []string{DefaultRole}
	} else if _, isVisitor := who.Site(); isVisitor {
		who.Roles = []string{visitorRole}
	}
	return rules.Call{
		Backend: tool.Backend, Tool: tool.Tool, Access: classOf(tool), Undeclared: isUndeclared(tool),
		User: who.User, Email: who.Email, Roles: who.Roles,
	}
}

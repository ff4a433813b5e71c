package config

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/access/rules"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
)

var (
	ruleKeys        = []string{"name", "tools", "if", "then", "message", "fields", "examples"}
	exampleKeys     = []string{"tool", "access", "args", "user", "seen", "expect"}
	exampleUserKeys = []string{"id", "email", "roles"}

	ruleName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_. -]{0,79}$`)
)

// rules returns nil only without a rules section.
func (r *File) rules(n *document.Node) []*rules.Rule {
	if n == nil {
		return nil
	}
	if n.Absent() {
		r.Fault(n, `"rules" has no value; list rules below it, or write rules: [] for none`)
	}
	list := []*rules.Rule{}
	for _, item := range r.mappings(n, "a rule must be a mapping with name, tools and then, not %s") {
		rule := r.rule(item)
		if rule.Name != "" && slices.ContainsFunc(list,
			func(other *rules.Rule) bool { return other.Name == rule.Name }) {
			r.Fault(item, "two rules are named %s; give each a name of its own", decode.Quote(rule.Name))
		}
		list = append(list, rule)
	}
	return list
}

func (r *File) rule(n *document.Node) *rules.Rule {
	r.CheckKeys(n, ruleKeys)
	rule := &rules.Rule{
		Name: r.Text(n.Get("name")), Tools: r.rolePatterns(n.Get("tools")), Then: rules.Action(r.Text(n.Get("then"))),
		Message: strings.TrimSpace(r.Text(n.Get("message"))), Fields: r.Texts(n.Get("fields")),
	}
	if !ruleName.MatchString(rule.Name) {
		r.Fault(n, `a rule needs a "name" of up to 80 letters, digits, spaces, dots, dashes and underscores`)
	}
	fault := func(at *document.Node, text string) { r.Fault(cmp.Or(at, n), "rule %.80q: %s", rule.Name, text) }
	if len(rule.Tools) == 0 {
		fault(n.Get("tools"), `"tools" must list patterns, such as ["github/*"], or ["*"] for every tool`)
	}
	switch {
	case rule.Then != rules.Deny && rule.Then != rules.Approve && rule.Then != rules.Mask:
		fault(n.Get("then"), `"then" must be deny, approve or mask`)
	case rule.Then == rules.Mask && len(rule.Fields) == 0:
		fault(n.Get("fields"), `mask needs "fields", such as [salary, iban]`)
	case rule.Then != rules.Mask && n.Get("fields") != nil:
		fault(n.Get("fields"), `"fields" is only for then: mask`)
	}
	if slices.ContainsFunc(rule.Fields, func(name string) bool {
		return strings.Trim(name, "_- ") == "" || strings.ContainsAny(name, ".*[],")
	}) {
		fault(n.Get("fields"), `each of "fields" must be one name, without a path or a wildcard; `+
			`it is masked at any depth`)
	}
	if condition := n.Get("if"); condition != nil {
		var err error
		if source := r.Text(condition); strings.TrimSpace(source) == "" {
			fault(condition, `"if" has no condition; put it in single quotes, `+
				`or leave "if" out for a rule that always applies`)
		} else if rule.If, err = rules.Compile(source); err != nil {
			fault(condition, `"if" is not valid: `+err.Error())
		}
	}
	for _, item := range r.mappings(n.Get("examples"), "an example must be a mapping with expect, not %s") {
		rule.Examples = append(rule.Examples, r.example(item, rule, fault))
	}
	return rule
}

func (r *File) example(n *document.Node, rule *rules.Rule, fault func(*document.Node, string)) rules.Example {
	user := n.Get("user")
	r.CheckKeys(n, exampleKeys)
	r.CheckKeys(user, exampleUserKeys)
	example := rules.Example{Line: n.Line, Expect: rules.Action(r.Text(n.Get("expect"))), Call: rules.Call{
		Args: json.RawMessage("{}"), Access: cmp.Or(r.Text(n.Get("access")), "write"), Seen: r.Texts(n.Get("seen")),
		User: r.Text(user.Get("id")), Email: r.Text(user.Get("email")), Roles: r.Texts(user.Get("roles")),
	}}
	if r.Is(n.Get("args"), document.Object) {
		example.Call.Args = appendTyped(nil, n.Get("args"))
	}
	if example.Expect != rules.Allow && example.Expect != rule.Then {
		fault(n, `an example needs "expect": allow, or the rule's own action`)
	}
	tool := r.Text(n.Get("tool"))
	if tool == "" && len(rule.Tools) > 0 {
		if tool = rule.Tools[0]; tool == "*" {
			tool = "*/*"
		}
	}
	var ok bool
	if example.Call.Backend, example.Call.Tool, ok = strings.Cut(tool, "/"); !ok && n.Get("tool") != nil {
		fault(n.Get("tool"), `an example's "tool" must be "<backend>/<tool>"`)
	}
	return example
}

// appendTyped writes a value as JSON, with the numbers and booleans that stand outside quotes.
func appendTyped(out []byte, n *document.Node) []byte {
	switch text := n.Text(); {
	case n.Kind == document.Array, n.Kind == document.Object:
		brackets := "[]"
		if n.Kind == document.Object {
			brackets = "{}"
		}
		out = append(out, brackets[0])
		for i, child := range n.Children() {
			if i > 0 {
				out = append(out, ',')
			}
			if n.Kind == document.Object {
				out = append(append(out, jsontext.Marshal(child.Key)...), ':')
			}
			out = appendTyped(out, child)
		}
		return append(out, brackets[1])
	case n.Unquoted && json.Valid([]byte(text)):
		return append(out, text...)
	}
	return n.AppendJSON(out)
}

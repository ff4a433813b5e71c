package definitions

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/access/rules"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// The bounds on one backend's record.
const (
	maxEntries   = 50_000
	maxNameBytes = 160
	maxTextBytes = 16 << 20
)

// instructionsKey stands for the server's instructions, which are treated as a tool that has only a description.
const instructionsKey = ""

// record is all that is remembered of one backend, by [keyOf] each tool's name. It is stored as JSON.
type record map[string]entry

type entry struct {
	// Accepted is how the tool is treated. It is zero for a new tool that is held.
	Accepted definition `json:"accepted,omitzero"`
	// Held is what the server lists, if that waits for a person.
	Held definition `json:"held,omitzero"`
	// Gone says that the tool is not listed. It is remembered, or it could come back with any class.
	Gone bool `json:"gone,omitempty"`
}

type definition struct {
	Class index.Access `json:"class,omitempty"`
	// Description and Schemas are digests.
	Description string `json:"description"`
	Schemas     string `json:"schemas"`
	// Text is kept only under review.
	Text text `json:"text,omitzero"`
}

type text struct {
	Known       bool   `json:"known"`
	Description string `json:"description,omitempty"`
	Input       string `json:"input,omitempty"`
	Output      string `json:"output,omitempty"`
	TextMember  string `json:"text_member,omitempty"`
}

func (t text) size() int {
	return len(t.Description) + len(t.Input) + len(t.Output) + len(t.TextMember)
}

func (d definition) exists() bool { return d.Description != "" }

func (d definition) readsAs(other definition) bool {
	return d.Description == other.Description && d.Schemas == other.Schemas
}

// differences names what is not the same in next.
func (d definition) differences(next definition) string {
	var parts []string
	if d.Class != next.Class {
		parts = append(parts, fmt.Sprintf("class %s to %s", className(d.Class), className(next.Class)))
	}
	if d.Description != next.Description {
		parts = append(parts, "description")
	}
	if d.Schemas != next.Schemas {
		parts = append(parts, "schema")
	}
	return strings.Join(parts, ", ")
}

func className(class index.Access) index.Access { return cmp.Or(class, "undeclared") }

const undeclared index.Access = ""

// mode is what the configuration says about holding changes.
type mode struct {
	review bool
	// writesApart says that the policy may restrict writes and not dangerous tools, so that neither class is stricter.
	writesApart bool
}

// class returns the class that loosens nothing.
func (m mode) class(accepted, listed index.Access) index.Access {
	switch {
	case m.writesApart && listed == index.Dangerous && (accepted == index.Write || accepted == undeclared):
		return undeclared
	case backend.Strictness(accepted) > backend.Strictness(listed):
		return accepted
	}
	return listed
}

// setsWritesApart says that a tool could escape a role's restriction or a rule by turning from write to dangerous.
func setsWritesApart(policy access.Policy) bool {
	only := func(classes []string, class, without index.Access) bool {
		return slices.Contains(classes, string(class)) && !slices.Contains(classes, string(without))
	}
	for _, role := range policy.Roles {
		if only(role.ApproveAccess, index.Write, index.Dangerous) ||
			only(role.DenyAccess, index.Write, index.Dangerous) ||
			only(role.Access, index.Dangerous, index.Write) {
			return true
		}
	}
	return slices.ContainsFunc(policy.Rules, func(rule *rules.Rule) bool { return rule.If.UsesAccess() })
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:18])
}

// keyOf bounds a name, and makes it one that JSON gives back unchanged.
func keyOf(name string) string {
	if valid := strings.ToValidUTF8(name, "?"); valid != name || len(name) > maxNameBytes || name == instructionsKey {
		return plaintext.Clip(valid, maxNameBytes) + "#" + digest([]byte(name))
	}
	return name
}

func define(tool index.Tool, withText bool) definition {
	d := definition{
		Class: tool.Access, Description: digest([]byte(tool.Description)),
		Schemas: digest([]byte(digest(tool.InputSchema) + digest(tool.OutputSchema))),
	}
	if withText {
		valid := func(text string) string { return strings.ToValidUTF8(text, "\ufffd") }
		d.Text = text{
			Known: true, Description: valid(tool.Description), TextMember: valid(tool.TextMember),
			Input: valid(string(tool.InputSchema)), Output: valid(string(tool.OutputSchema)),
		}
	}
	return d
}

// defineAll gives the definitions in a listing by key.
func defineAll(tools []index.Tool, withText bool) map[string]definition {
	listed := make(map[string]definition, len(tools)+1)
	for _, tool := range tools {
		if key := keyOf(tool.Tool); !listed[key].exists() { // The index also takes the first of a name.
			listed[key] = define(tool, withText)
		}
		if notes, ok := strings.CutPrefix(tool.Notes, index.InstructionsLead); ok && !listed[instructionsKey].exists() {
			listed[instructionsKey] = define(index.Tool{Description: notes, Access: index.Read}, withText)
		}
	}
	return listed
}

// The actions in the audit trail.
const (
	actionAdded    = "definition_added"
	actionChanged  = "definition_changed"
	actionRemoved  = "definition_removed"
	actionHeld     = "definition_held"
	actionAccepted = "definition_accepted"
)

// note is one change, for the trail.
type note struct{ action, key, detail string }

// observe returns the record that follows from a whole listing, and the changes. r is not changed.
func (r record) observe(listed map[string]definition, m mode) (next record, notes []note) {
	next = make(record, len(listed))
	room := maxTextBytes
	for key, e := range r {
		if listed[key].exists() {
			next[key] = e
			room -= e.Accepted.Text.size()
			continue
		}
		if !e.Gone {
			notes = append(notes, note{actionRemoved, key, ""})
		}
		if e.Accepted.exists() {
			e.Accepted.Text = text{}
			next[key] = entry{Accepted: e.Accepted, Gone: true}
		}
	}
	if len(next)+len(listed) > maxEntries {
		// No class is looser than read, so forgetting these loosens nothing.
		maps.DeleteFunc(next, func(_ string, e entry) bool { return e.Gone && e.Accepted.Class == index.Read })
	}
	namesakes := sync.OnceValue(r.byScriptName)
	for _, key := range slices.Sorted(maps.Keys(listed)) {
		before, known := next[key]
		if !known && len(next) >= maxEntries {
			continue
		}
		after := before.observe(listed[key], m)
		if !before.Accepted.exists() && after.Accepted.exists() {
			// To a script, wipe_all is the tool that wipe-all was.
			for _, class := range namesakes()[index.Prefix(key)] {
				after.Accepted.Class = m.class(class, after.Accepted.Class)
			}
			if after.Accepted != listed[key] {
				after.Held = listed[key]
			}
		}
		growth := after.Accepted.Text.size() + after.Held.Text.size() - before.Accepted.Text.size()
		if growth > room {
			// What cannot be shown cannot be accepted.
			after.Accepted.Text, after.Held.Text, growth = before.Accepted.Text, text{}, 0
		}
		room -= growth
		next[key] = after
		if action, detail := before.describe(listed[key], after.Held.exists()); action != "" {
			notes = append(notes, note{action, key, detail})
		}
	}
	return next, notes
}

// byScriptName gives the accepted classes of the tools that have each name in scripts, from loose to strict.
func (r record) byScriptName() map[string][]index.Access {
	classes := map[string][]index.Access{}
	for key, e := range r {
		if name := index.Prefix(key); e.Accepted.exists() && !slices.Contains(classes[name], e.Accepted.Class) {
			classes[name] = append(classes[name], e.Accepted.Class)
			slices.SortFunc(classes[name], func(a, b index.Access) int {
				return backend.Strictness(a) - backend.Strictness(b)
			})
		}
	}
	return classes
}

func (e entry) observe(listed definition, m mode) entry {
	next := entry{Accepted: listed}
	if m.review && !e.Accepted.readsAs(listed) {
		next.Accepted = e.Accepted
	}
	if e.Accepted.exists() {
		next.Accepted.Class = m.class(e.Accepted.Class, listed.Class)
	}
	if next.Accepted != listed {
		next.Held = listed
	}
	return next
}

// describe compares a listed definition with the one that was listed last. The action is empty if they are alike.
func (e entry) describe(listed definition, held bool) (action, detail string) {
	last := cmp.Or(e.Held, e.Accepted)
	action, detail = actionChanged, last.differences(listed)
	switch {
	case !last.exists():
		action, detail = actionAdded, "new, "+string(className(listed.Class))
	case e.Gone:
		action, detail = actionAdded, strings.TrimSuffix("listed again, "+detail, ", ")
	case detail == "":
		return "", ""
	}
	if held {
		action = actionHeld
	}
	return action, detail
}

// tightens says that a listed tool has a stricter class than the record knows.
func (r record) tightens(listed map[string]definition) bool {
	for key, d := range listed {
		if accepted := r[key].Accepted; accepted.exists() &&
			backend.Strictness(d.Class) > backend.Strictness(accepted.Class) {
			return true
		}
	}
	return false
}

// apply returns the tools as they may be offered. held counts the definitions that wait for a person, and unknown
// those that the record lacks. An unknown tool is left out under review, and is undeclared otherwise.
func (r record) apply(
	tools []index.Tool, listed map[string]definition, m mode,
) (offered []index.Tool, held, unknown int) {
	for key, d := range listed {
		switch e, known := r[key]; {
		case !known && key == instructionsKey:
		case !known:
			unknown++
		case m.class(e.Accepted.Class, d.Class) != d.Class || m.review && !e.Accepted.readsAs(d):
			held++
		}
	}
	var instructions string
	if accepted := r[instructionsKey].Accepted.Text; accepted.Known {
		instructions = index.InstructionsLead + accepted.Description
	}
	holdsInstructions := m.review && !r[instructionsKey].Accepted.readsAs(listed[instructionsKey])

	offered = make([]index.Tool, 0, len(tools))
	for _, tool := range tools {
		key := keyOf(tool.Tool)
		accepted := r[key].Accepted
		if m.review && !accepted.readsAs(listed[key]) {
			if !accepted.Text.Known {
				continue
			}
			tool.Description, tool.TextMember = accepted.Text.Description, accepted.Text.TextMember
			tool.InputSchema, tool.OutputSchema = schema(accepted.Text.Input), schema(accepted.Text.Output)
		}
		if holdsInstructions && strings.HasPrefix(tool.Notes, index.InstructionsLead) {
			tool.Notes = instructions
		}
		if tool.Access = m.class(accepted.Class, tool.Access); !accepted.exists() {
			tool.Access = undeclared
		}
		offered = append(offered, tool)
	}
	return offered, held, unknown
}

func schema(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	return json.RawMessage(text)
}

package catalog

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
)

// maxSchemaParts bounds the search through a schema whose references multiply.
const maxSchemaParts = 256

// pinned is an argument of one tool, in that tool's spelling.
type pinned struct {
	name  string
	value backend.Pin
	// types is the schema's "type", if it has one.
	types gjson.Result
}

// pinOf ignores case, as header names and many servers' decoders do.
func pinOf(pins map[string]backend.Pin, name string) (backend.Pin, bool) {
	for pinnedName, value := range pins {
		if strings.EqualFold(pinnedName, name) {
			return value, true
		}
	}
	return "", false
}

// hider takes pinned arguments out of one input schema.
type hider struct {
	root  gjson.Result
	pins  map[string]backend.Pin
	found []pinned
	// listsArguments says that the schema names its arguments, and so takes no others.
	listsArguments bool
	parts          int
}

// hidePins returns the schema that a model sees, and the pins that the tool takes.
func hidePins(schema json.RawMessage, pins map[string]backend.Pin) (json.RawMessage, []pinned) {
	h := &hider{root: gjson.ParseBytes(schema), pins: pins}
	hidden := h.hide(h.root)
	if !h.listsArguments || h.parts > maxSchemaParts {
		for _, name := range slices.Sorted(maps.Keys(pins)) {
			h.note(name, gjson.Result{})
		}
	}
	return json.RawMessage(hidden), h.found
}

func (h *hider) note(name string, schema gjson.Result) bool {
	value, ok := pinOf(h.pins, name)
	if ok && !slices.ContainsFunc(h.found, func(p pinned) bool { return p.name == name }) {
		h.found = append(h.found, pinned{name, value, schema.Get("type")})
	}
	return ok
}

func (h *hider) hide(schema gjson.Result) string {
	if h.parts++; !schema.IsObject() || h.parts > maxSchemaParts {
		return schema.Raw
	}
	var members, allOf []string
	for key, value := range schema.ForEach {
		text := value.Raw
		switch key.Str {
		case "properties":
			h.listsArguments = true
			text = withoutMembers(value, h.note)
		case "required":
			names := slices.DeleteFunc(value.Array(), func(name gjson.Result) bool {
				_, ok := pinOf(h.pins, name.Str)
				return ok
			})
			text = list(mapResults(names, func(name gjson.Result) string { return name.Raw }))
		case "anyOf", "oneOf":
			text = list(mapResults(value.Array(), h.hide))
		case "allOf":
			allOf = append(allOf, mapResults(value.Array(), h.hide)...)
			continue
		case "$ref":
			// Other places may refer to the same definition, so it is copied.
			if target := h.resolve(value.Str); target.IsObject() {
				allOf = append(allOf, h.hide(target))
				continue
			}
		}
		members = append(members, key.Raw+":"+text)
	}
	if allOf != nil {
		members = append(members, `"allOf":`+list(allOf))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (h *hider) resolve(reference string) (target gjson.Result) {
	steps, _ := jsontext.Pointer(reference)
	if len(steps) == 0 {
		return target
	}
	target = h.root
	for _, step := range steps {
		target = target.Get(gjson.Escape(step))
	}
	return target
}

func mapResults(items []gjson.Result, text func(gjson.Result) string) []string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return texts
}

func list(items []string) string { return "[" + strings.Join(items, ",") + "]" }

func withoutMembers(object gjson.Result, drop func(name string, value gjson.Result) bool) string {
	if !object.IsObject() {
		return object.Raw
	}
	var kept []string
	for key, value := range object.ForEach {
		if !drop(key.Str, value) {
			kept = append(kept, key.Raw+":"+value.Raw)
		}
	}
	return "{" + strings.Join(kept, ",") + "}"
}

// WithoutPins removes the pinned arguments from any tool's, and names those that were there.
func (r *Route) WithoutPins(args json.RawMessage) (_ json.RawMessage, removed []string) {
	if len(r.Spec.Pin) == 0 || len(args) == 0 {
		return args, nil
	}
	rest := withoutMembers(gjson.ParseBytes(args), func(name string, _ gjson.Result) bool {
		_, ok := pinOf(r.Spec.Pin, name)
		if ok {
			removed = append(removed, name)
		}
		return ok
	})
	return json.RawMessage(rest), removed
}

// WithPins adds the caller's values to arguments that [Route.WithoutPins] gave.
func (r *Route) WithPins(tool string, args json.RawMessage, who access.Caller) (json.RawMessage, error) {
	for _, pin := range r.pins[tool] {
		if len(args) < 2 || args[0] != '{' {
			return nil, fmt.Errorf("the arguments must be an object")
		}
		value, err := pin.valueFor(who)
		if err != nil {
			return nil, err
		}
		separator := ","
		if len(args) == 2 {
			separator = ""
		}
		args = fmt.Appendf(nil, "%s%s%s:%s}", args[:len(args)-1], separator, jsontext.Marshal(pin.name), value)
	}
	return args, nil
}

func (p pinned) valueFor(who access.Caller) (json.RawMessage, error) {
	text, missing := p.value.For(who.User, who.Email, who.Name)
	if missing == "email" {
		missing += " (which counts only if the token has email_verified, or auth.oidc.trust_email is set)"
	}
	if missing != "" {
		return nil, fmt.Errorf("the operator ties this tool to the caller's %s, and your identity has none: "+
			"ask the operator", missing)
	}
	personal := text != string(p.value)
	takesText := slices.ContainsFunc(p.types.Array(), func(name gjson.Result) bool { return name.Str == "string" })
	// A user's own fields never become structure.
	if takesText || !json.Valid([]byte(text)) ||
		(personal && (!p.types.Exists() || gjson.Parse(text).Type != gjson.Number)) {
		return jsontext.Marshal(text), nil
	}
	return json.RawMessage(text), nil
}

// unusedPins warns of pins that no tool takes, since a misspelled one would leave the choice to the model.
func (m *member) unusedPins() (warnings []string) {
	taken := slices.Concat(slices.Collect(maps.Values(m.route.pins))...)
	for _, name := range slices.Sorted(maps.Keys(m.route.Spec.Pin)) {
		if !slices.ContainsFunc(taken, func(p pinned) bool { return strings.EqualFold(p.name, name) }) {
			warnings = append(warnings,
				fmt.Sprintf("pin names %q, but no tool has that argument; check its spelling", name))
		}
	}
	return warnings
}

// pin hides the pinned arguments of tools, and notes which each takes.
func (r *Route) pin(tools []index.Tool) {
	if len(r.Spec.Pin) == 0 {
		return
	}
	r.pins = make(map[string][]pinned, len(tools))
	for i := range tools {
		tools[i].InputSchema, r.pins[tools[i].Tool] = hidePins(tools[i].InputSchema, r.Spec.Pin)
	}
}

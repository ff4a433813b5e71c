package config

import (
	"regexp"
	"slices"
	"strings"
)

// Pin is the value of an argument that the model must not choose, in which ${user.id}, ${user.email}
// and ${user.name} stand for the caller's. It takes the type that the tool's schema gives the argument.
type Pin string

var (
	userReference = regexp.MustCompile(`\$\{user\.([^{}]*)\}`)
	userFields    = []string{"id", "email", "name"}
)

// For returns the value for a caller, or else the field that the caller lacks.
func (p Pin) For(id, email, name string) (value, missing string) {
	value = userReference.ReplaceAllStringFunc(string(p), func(written string) string {
		field := userReference.FindStringSubmatch(written)[1]
		value := map[string]string{"id": id, "email": email, "name": name}[field]
		if value == "" {
			missing = field
		}
		return value
	})
	return value, missing
}

func (e *entry) readPins() {
	for _, n := range e.members(e.node.get("pin")) {
		if n.kind != scalarNode {
			e.fault(n, "the pinned value of %s: got %s, want a single value; write a list or an object as JSON in quotes", label(n), n.kind)
			continue
		}
		for _, match := range userReference.FindAllStringSubmatch(n.text, -1) {
			if !slices.Contains(userFields, match[1]) {
				e.fault(n, "the pinned value of %s names an unknown field; a user has %s", label(n), strings.Join(userFields, ", "))
			}
		}
		if e.backend.Pin == nil {
			e.backend.Pin = map[string]Pin{}
		}
		e.backend.Pin[n.key] = Pin(e.needed(n))
	}
}

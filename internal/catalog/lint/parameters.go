package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const maxNamedParameters = 8

func (t *tool) undescribedParameters() string {
	var names []string
	for name, parameter := range t.input.properties() {
		if !explainsItself(name, parameter) && !t.explains(name) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	if more := len(names) - maxNamedParameters; more > 1 {
		return fmt.Sprintf("does not describe %s and %d more", strings.Join(names[:maxNamedParameters], ", "), more)
	}
	return "does not describe " + strings.Join(names, ", ")
}

func explainsItself(name string, parameter schema) bool {
	telling := []string{"description", "enum", "const", "format", "examples", "properties"}
	if parameter.has(telling...) || isPaging(name) {
		return true
	}
	for part := range parameter.parts() {
		// Generators repeat the name as a title.
		if title := part.text("title"); part.child(part.node["items"]).has(telling...) ||
			title != "" && plaintext.Fold(title) != plaintext.Fold(name) {
			return true
		}
	}
	said := words(name)
	return len(said) > 1 && (said[len(said)-1] == "id" || parameter.text("type") == "boolean")
}

var (
	// These find a parameter in prose: "name: ...", "name (str)", "name - ...", `name`, "by name".
	afterParameter  = regexp.MustCompile("^([`'\"*]|\\s*[:(=：（]| [-–—] )")
	beforeParameter = regexp.MustCompile(`\bby (its |their )?$`)
	wordCharacter   = regexp.MustCompile(`\w`)
)

// explains says that the tool's description speaks of the parameter, as docstrings do.
func (t *tool) explains(name string) bool {
	// The bound keeps the work for each parameter small.
	const searched = 8 << 10
	isIdentifier := len(words(name)) > 1
	text, name := strings.ToLower(t.Description[:min(len(t.Description), searched)]), strings.ToLower(name)
	for from := 0; name != ""; {
		at := strings.Index(text[from:], name)
		if at < 0 {
			break
		}
		at += from
		from = at + len(name)
		before, after := text[max(0, at-12):at], text[from:min(len(text), from+12)]
		if wordCharacter.MatchString(before[max(0, len(before)-1):] + after[:min(1, len(after))]) {
			continue
		}
		if isIdentifier || afterParameter.MatchString(after) || beforeParameter.MatchString(before) {
			return true
		}
	}
	return false
}

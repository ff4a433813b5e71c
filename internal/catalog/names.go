package catalog

import (
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// Tools returns all that the caller may use: the saved scripts that are loaded, and then the catalog's.
func (v *View) Tools() []*index.Tool {
	tools := v.withSaved().Own
	for tool := range v.Index().Tools() {
		if v.Rights.Allows(tool) {
			tools = append(tools, tool)
		}
	}
	return tools
}

// Gaps says, in a sentence each, why tools of the caller's may be missing from [View.Tools].
func (v *View) Gaps() []string {
	notes := v.withSaved().Notes
	for _, status := range v.Unready() {
		if v.sees(status) {
			notes = append(notes, v.UnreadyNote(status))
		}
	}
	return notes
}

// Completions are the names that somebody may have begun to type.
type Completions struct {
	Tools []Summary `json:"tools"`
	// More says that further names match.
	More bool `json:"more"`
}

// maxCompletions and completionBytes bound [View.Complete]: its names, and each one's description.
const maxCompletions, completionBytes = 100, 400

// Complete finds the names that have the typed characters in their order, in any case, among builtins and the caller's
// tools. Those that start with them come first, and then those that have them in one piece.
func (v *View) Complete(typed string, builtins []Summary) Completions {
	typed = strings.ToLower(typed)
	var starting, holding, scattered []Summary
	consider := func(s Summary) {
		name, group := strings.ToLower(s.Name), &scattered
		switch at := strings.Index(name, typed); {
		case at == 0:
			group = &starting
		case at > 0:
			group = &holding
		case !hasInOrder(name, typed):
			return
		}
		if len(*group) <= maxCompletions {
			s.Description = plaintext.ClipAtWord(s.Description, completionBytes)
			*group = append(*group, s)
		}
	}
	for _, builtin := range builtins {
		consider(builtin)
	}
	for _, tool := range v.Tools() {
		consider(summarise(tool))
	}
	found := slices.Concat(starting, holding, scattered)
	return Completions{append([]Summary{}, found[:min(len(found), maxCompletions)]...), len(found) > maxCompletions}
}

func hasInOrder(name, characters string) bool {
	for _, r := range characters {
		_, rest, found := strings.Cut(name, string(r))
		if !found {
			return false
		}
		name = rest
	}
	return true
}

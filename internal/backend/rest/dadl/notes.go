package dadl

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
)

const maxExamples = 3

var notInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

func (l *loader) scriptName(tool string) string {
	return index.Prefix(l.spec.Name) + notInName.ReplaceAllString(tool, "_")
}

// annotate gives each tool its hints, the tools that come before it, and the examples that call it.
func (l *loader) annotate(described *api.API) {
	examples := map[string][]string{}
	for _, example := range l.items(l.backend.at("examples")) {
		l.block(example, "name", "description", "code")
		var called []string
		code := apiUse.ReplaceAllStringFunc(l.text(example.at("code")), func(use string) string {
			match := apiUse.FindStringSubmatch(use)
			tool := match[1] + match[2] + match[3]
			if !l.exists(tool) {
				return use
			}
			called = append(called, tool)
			return "toolmesh." + l.scriptName(tool)
		})
		title := strings.Trim(l.text(example.at("name"))+". "+strings.TrimSpace(l.text(example.at("description"))),
			". ")
		for _, tool := range slices.Compact(slices.Sorted(slices.Values(called))) {
			if len(examples[tool]) < maxExamples {
				examples[tool] = append(examples[tool], "Example: "+title+"\n"+strings.TrimSpace(code))
			}
		}
	}
	for _, op := range described.Operations {
		op.Notes = l.notes(op.Tool.Tool, examples)
	}
	for _, composite := range described.Composites {
		composite.Notes = l.notes(composite.Tool.Tool, examples)
	}
}

func (l *loader) notes(tool string, examples map[string][]string) string {
	var lines, before []string
	for key, hint := range l.backend.Get("hints", tool).Members {
		lines = append(lines, key+": "+strings.TrimSpace(cmp.Or(hint.Text(), string(hint.JSON()))))
	}
	for _, earlier := range l.backend.Get("tools", tool, "depends_on").Texts() {
		if l.exists(earlier) {
			before = append(before, l.scriptName(earlier))
		}
	}
	if len(before) > 0 {
		lines = append(lines, "Usually called after "+strings.Join(before, ", ")+".")
	}
	return strings.TrimSpace(strings.Join(append([]string{strings.Join(lines, "\n")}, examples[tool]...), "\n\n"))
}

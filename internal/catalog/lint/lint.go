// Package lint finds what makes a catalog hard for a model to use, and roles and connectors that name no usable tool.
// It reads an index and a configuration, and calls nothing.
package lint

import (
	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
)

// Rule is a kind of finding.
type Rule string

const (
	noDescription         Rule = "no_description"
	vagueDescription      Rule = "vague_description"
	nearDuplicate         Rule = "near_duplicate"
	noAccessClass         Rule = "no_access_class"
	unboundedList         Rule = "unbounded_list"
	undescribedParameters Rule = "undescribed_parameters"
)

// Rules returns every rule, the most harmful first.
func Rules() []Rule {
	return []Rule{noDescription, vagueDescription, nearDuplicate, noAccessClass, unboundedList, undescribedParameters}
}

var advice = map[Rule]string{
	noDescription: `Say what the tool does and returns. If you cannot edit it, give the backend a "hint".`,
	vagueDescription: "Say what the tool acts on, what it returns and when to use it, " +
		"in the words that people would ask with.",
	nearDuplicate: `Say how the tools differ, or leave one out with "include_tools". ` +
		`For two backends, give one a "hint".`,
	noAccessClass: `Declare the class at the source (readOnlyHint, destructiveHint, DADL's access), ` +
		`or set "access" in the backend's entry.`,
	unboundedList: "Add a limit or paging parameter. If the list is always short, " +
		"state its bound in the description or as maxItems.",
	undescribedParameters: "Give each parameter a description with its format, or an enum.",
}

// Finding is one tool's breach of one rule.
type Finding struct {
	// Tool is the name that scripts call.
	Tool    string `json:"tool"`
	Backend string `json:"backend"`
	Rule    Rule   `json:"rule"`
	Message string `json:"message"`
	Advice  string `json:"advice"`
}

// Tools returns the findings in the catalog's order. Its time is linear in the catalog's size.
func Tools(catalog *index.Index, backends []backend.Spec) []Finding {
	findings := []Finding{}
	earlier := newTwins(backends)
	for described := range catalog.Tools() {
		t := read(described)
		report := func(rule Rule, message string) {
			if message != "" {
				findings = append(findings, Finding{t.Name, t.Backend, rule, message, advice[rule]})
			}
		}
		if problem := t.missingDescription(); problem != "" {
			report(noDescription, problem)
		} else {
			report(vagueDescription, t.vagueDescription())
			report(nearDuplicate, earlier.add(t))
		}
		if t.AccessAssumed {
			report(noAccessClass, "states no access class, so it counts as both a write and dangerous")
		}
		report(unboundedList, t.unboundedList())
		report(undescribedParameters, t.undescribedParameters())
	}
	return findings
}

// tool is a tool with the parts that several rules read.
type tool struct {
	*index.Tool
	nameWords, descriptionWords []string
	input                       schema
}

func read(t *index.Tool) *tool {
	return &tool{t, words(t.Tool), words(t.Description), newSchema(t.InputSchema)}
}

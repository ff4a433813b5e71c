package rest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
)

// selection applies include_operations and exclude_operations.
type selection struct {
	everything       bool
	include, exclude []*pattern
}

type pattern struct {
	key, text string
	matcher   *regexp.Regexp
	used      bool
}

func newSelection(settings api.Settings) selection {
	compile := func(key string, texts []string) (patterns []*pattern) {
		for _, text := range texts {
			expression := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(text)), `\*`, ".*")
			patterns = append(patterns, &pattern{
				key: key, text: text, matcher: regexp.MustCompile("(?i)^" + expression + "$"),
			})
		}
		return patterns
	}
	return selection{
		settings.Include == nil, compile("include_operations", settings.Include),
		compile("exclude_operations", settings.Exclude),
	}
}

// has takes nil for a tool that is no single request.
func (s selection) has(name string, op *api.Operation) bool {
	labels := []string{name}
	if op != nil {
		labels = append(labels, op.Method+" "+op.Path)
		for _, tag := range op.Tags {
			labels = append(labels, "tag:"+tag)
		}
	}
	matches := func(patterns []*pattern) (found bool) {
		for _, p := range patterns {
			for i, label := range labels {
				// A pattern for names, such as *delete*, must not match a path or a tag.
				if (i == 0 || strings.ContainsAny(p.text, " :")) && p.matcher.MatchString(label) {
					p.used, found = true, true
				}
			}
		}
		return found
	}
	included, excluded := matches(s.include), matches(s.exclude)
	return (s.everything || included) && !excluded
}

func (s selection) unused() (warnings []string) {
	if !s.everything && len(s.include) == 0 {
		return []string{`"include_operations" is empty, so no tool is offered; remove the key to offer all`}
	}
	for _, p := range slices.Concat(s.include, s.exclude) {
		if !p.used {
			warnings = append(warnings, fmt.Sprintf("%q under %q matches no operation; "+
				"write a tool's name, tag:NAME or METHOD /path", p.text, p.key))
		}
	}
	return warnings
}

package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// route is what the OpenAPI loader falls back to.
	route       = regexp.MustCompile(`^(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS) /\S*$`)
	placeholder = regexp.MustCompile(`(?i)^\W*((todo|tbd|fixme|n/?a|none|null|undefined|` +
		`(no |tool )?description( (available|provided|here|goes here))?)\W*$|(todo|fixme):|lorem ipsum)`)

	// generic terms fit any tool.
	generic = setOf(strings.Join(terms(strings.Fields(`do does perform execute run call invoke handle process manage help helper
		utility tool function method operation action command request endpoint api get set list update create delete make work
		stuff thing something anything everything data info information item object value result input output detail
		all some various several general generic misc miscellaneous useful simple basic main other new test when needed`)), " "))
)

// longestVague is the most words that a description can have and still be called vague.
const longestVague = 12

func (t *tool) missingDescription() string {
	switch text := strings.TrimSpace(t.Description); {
	case len(t.descriptionWords) == 0:
		return "has no description"
	case route.MatchString(text):
		return "has only its route for a description"
	case placeholder.MatchString(text):
		return fmt.Sprintf("has only the placeholder %.60q for a description", text)
	}
	return ""
}

// vagueDescription lets a short description pass if it names both a deed and its object, as "Delete a rack" does.
func (t *tool) vagueDescription() string {
	if len(t.descriptionWords) > longestVague {
		return ""
	}
	text, said := strings.TrimSpace(t.Description), terms(t.descriptionWords)
	switch {
	case strings.EqualFold(text, t.Tool.Tool), len(t.nameWords) <= 2 && slices.Equal(t.descriptionWords, t.nameWords):
		return fmt.Sprintf("the description %.100q only repeats the name", text)
	case len(said) < 2, !slices.ContainsFunc(said, func(term string) bool { return !generic[term] }):
		return fmt.Sprintf("the description %.100q could be that of many tools", text)
	}
	return ""
}

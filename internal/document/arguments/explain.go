package arguments

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	maxShown     = 6
	maxCollected = 200
	maxQuoted    = 200
)

var english = message.NewPrinter(language.English)

type explainer struct {
	document any
	holes    [][]string
	problems []string
}

// explain returns nil if every problem could be due to a hole.
func (e *explainer) explain(invalid *jsonschema.ValidationError) error {
	e.collect(invalid)
	if len(e.problems) == 0 {
		return nil
	}
	slices.Sort(e.problems)
	problems := slices.Compact(e.problems)
	if len(problems) > maxShown {
		problems = append(problems[:maxShown], "and more")
	}
	return errors.New(strings.Join(problems, "; "))
}

func (e *explainer) collect(invalid *jsonschema.ValidationError) {
	if len(e.problems) >= maxCollected {
		return
	}
	at := invalid.InstanceLocation
	switch problem := invalid.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range invalid.Causes {
			e.collect(cause)
		}
	case *kind.RefCycle:
		// The schema's fault, not the caller's.
	case *kind.Required:
		for _, key := range problem.Missing {
			e.add(at, "missing required key %s", quote(key))
		}
	case *kind.AdditionalProperties:
		known := declaredKeys(e.subschema(invalid.SchemaURL))
		for _, key := range problem.Properties[:min(len(problem.Properties), maxShown)] {
			// A value that is not known yet may be undefined, which drops its key, unless it is plainly a typo.
			if nearest := plaintext.Nearest(key, known); nearest != "" {
				e.add(at, "unknown key %s, did you mean %s?", quote(key), quote(nearest))
			} else if !e.isHole(append(slices.Clip(at), key)) {
				e.add(at, "unknown key %s", quote(key))
			}
		}
	case *kind.Type:
		if !e.isHole(at) {
			e.add(at, "got %s, want %s", problem.Got, strings.Join(problem.Want, " or "))
		}
	default:
		if !e.containsHole(at) {
			e.add(at, "%s", e.describe(invalid))
		}
	}
}

func (e *explainer) describe(invalid *jsonschema.ValidationError) string {
	switch problem := invalid.ErrorKind.(type) {
	case *kind.Enum:
		return fmt.Sprintf("got %s, want one of %s", quote(problem.Got), quote(problem.Want))
	case *kind.Const:
		return fmt.Sprintf("got %s, want %s", quote(problem.Got), quote(problem.Want))
	case *kind.Pattern:
		return fmt.Sprintf("got %s, want a match for %s", quote(problem.Got), quote(problem.Want))
	case *kind.FalseSchema:
		return "is not allowed"
	case *kind.AnyOf, *kind.OneOf:
		if len(invalid.Causes) > 0 {
			return e.describeAlternatives(invalid)
		}
	}
	return plaintext.Clip(invalid.ErrorKind.LocalizedString(english), maxQuoted)
}

func (e *explainer) describeAlternatives(invalid *jsonschema.ValidationError) string {
	var got string
	var types, others []string
	for _, cause := range invalid.Causes {
		if wrong, ok := cause.ErrorKind.(*kind.Type); ok &&
			len(cause.InstanceLocation) == len(invalid.InstanceLocation) {
			got, types = wrong.Got, append(types, wrong.Want...)
		} else if len(others) < 3 {
			if err := (&explainer{document: e.document}).explain(cause); err != nil {
				others = append(others, plaintext.Clip(fmt.Sprint(err), maxQuoted))
			}
		}
	}
	if len(others) == 0 {
		return fmt.Sprintf("got %s, want %s", got, strings.Join(slices.Compact(types), " or "))
	}
	return "fits none of the allowed forms (" + strings.Join(others, " | ") + ")"
}

func (e *explainer) add(at []string, format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	if len(at) > 0 {
		problem = pathOf(at) + ": " + problem
	}
	e.problems = append(e.problems, problem)
}

func (e *explainer) isHole(at []string) bool {
	return slices.ContainsFunc(e.holes, func(hole []string) bool { return slices.Equal(hole, at) })
}

func (e *explainer) containsHole(at []string) bool {
	return slices.ContainsFunc(e.holes, func(hole []string) bool {
		return len(hole) >= len(at) && slices.Equal(hole[:len(at)], at)
	})
}

// subschema follows the JSON pointer in a schema's location.
func (e *explainer) subschema(location string) any {
	_, pointer, _ := strings.Cut(location, "#")
	node := e.document
	steps, _ := jsontext.Pointer("#" + pointer)
	for _, step := range steps {
		switch n := node.(type) {
		case map[string]any:
			node = n[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(n) {
				return nil
			}
			node = n[i]
		}
	}
	return node
}

func declaredKeys(schema any) []string {
	object, _ := schema.(map[string]any)
	properties, _ := object["properties"].(map[string]any)
	return slices.Sorted(maps.Keys(properties))
}

// misspelledKeys finds keys that the tool would silently ignore, beside an unused one that is nearly the same.
func misspelledKeys(schema, args any) (warnings []string) {
	given, _ := args.(map[string]any)
	declared := declaredKeys(schema)
	if len(given) > maxCollected {
		return nil
	}
	for key := range given {
		if slices.Contains(declared, key) {
			continue
		}
		nearest := plaintext.Nearest(key, declared)
		if _, isUsed := given[nearest]; nearest != "" && !isUsed {
			warnings = append(warnings,
				fmt.Sprintf("the key %s is not in the tool's schema, did you mean %s?", quote(key), quote(nearest)))
		}
	}
	slices.Sort(warnings)
	return warnings
}

func pathOf(at []string) string {
	var path strings.Builder
	for i, step := range at {
		if _, err := strconv.Atoi(step); err == nil {
			fmt.Fprintf(&path, "[%.20s]", step)
			continue
		}
		if i > 0 {
			path.WriteByte('.')
		}
		fmt.Fprintf(&path, "%.60s", step)
	}
	return path.String()
}

func quote(value any) string {
	short, _ := jsontext.Shorten(jsontext.Marshal(value), maxQuoted)
	return string(short)
}

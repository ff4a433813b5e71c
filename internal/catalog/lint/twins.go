package lint

import (
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
)

// fewestAlike is the fewest terms in a description that count as a likeness when they are not the
// same text in the same backend. "List all tags" is no duplicate just because two services have tags.
const fewestAlike = 5

// twins finds tools that a model cannot tell apart. Each tool is filed under a few keys that its
// twins would share, so no pairs are compared.
type twins struct {
	seed   maphash.Seed
	hinted map[string]bool
	first  map[twinKey]*index.Tool
}

type twinKey struct {
	kind    likeness
	backend string
	hash    uint64
}

type likeness int

const (
	sameDescription likeness = iota
	// oneTermLess files a description without one of its terms.
	oneTermLess
	sameName
	sameTool
)

func newTwins(backends []backend.Spec) *twins {
	w := &twins{seed: maphash.MakeSeed(), hinted: map[string]bool{}, first: map[twinKey]*index.Tool{}}
	for _, spec := range backends {
		w.hinted[spec.Name] = spec.Hint != ""
	}
	return w
}

// add files a tool, and says how it resembles an earlier one, if it does.
func (w *twins) add(t *tool) (message string) {
	seek := func(key twinKey, format string) {
		if twin := w.first[key]; twin != nil && twin != t.Tool && message == "" {
			message = fmt.Sprintf(format, twin.Name)
		}
	}
	file := func(key twinKey) {
		if w.first[key] == nil {
			w.first[key] = t.Tool
		}
	}
	both := func(key twinKey, format string) { seek(key, format); file(key) }

	said, named := terms(t.descriptionWords), terms(t.nameWords)
	// Order counts: "Celsius to Fahrenheit" has an opposite.
	both(twinKey{sameDescription, t.Backend, w.hash(said)}, "is described like %s")

	parameters := slices.Sorted(maps.Keys(t.input.properties()))
	both(twinKey{sameName, t.Backend, w.hash(slices.Concat(spelling(t.nameWords), []string{""}, parameters))},
		"has the parameters and nearly the name of %s")

	if len(said) < fewestAlike {
		return message
	}
	if len(said) <= longestCompared {
		const format = "is described almost like %s"
		seek(twinKey{oneTermLess, t.Backend, w.hash(said)}, format)
		for i, term := range said {
			// A term that is also in the name is what sets the tool apart.
			if !slices.Contains(named, term) && !decisive[term] {
				rest := w.hash(slices.Concat(said[:i], said[i+1:]))
				seek(twinKey{sameDescription, t.Backend, rest}, format)
				file(twinKey{oneTermLess, t.Backend, rest})
			}
		}
	}
	if !w.hinted[t.Backend] {
		both(twinKey{sameTool, "", w.hash(slices.Concat(named, said))}, "has the name and description of %s")
	}
	return message
}

// decisive terms make another tool of one that is otherwise described alike.
var decisive = setOf("no not without all multipl")

// longestCompared is the most terms in a description for which small differences are looked for.
const longestCompared = 60

func (w *twins) hash(list []string) uint64 { return maphash.String(w.seed, strings.Join(list, " ")) }

// spelling makes getUser, get-user and fetch_user one name, and keeps get_users another.
func spelling(name []string) []string {
	spelled := slices.Clone(name)
	for i, word := range name {
		if word == "fetch" || word == "retrieve" {
			spelled[i] = "get"
		}
	}
	return spelled
}

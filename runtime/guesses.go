package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sandmesh/sandmesh/internal/plaintext"
	qjswasm "github.com/sandmesh/sandmesh/qjs-wasm"
	"github.com/sandmesh/sandmesh/runtime/internal/preflight"
)

const (
	maxGuesses = 5
	// maxFieldList is the room for field names in a message, and maxFieldName that for one, in bytes.
	maxFieldList, maxFieldName = 220, 64
)

// guess is a read of a field that nothing like its object had in the whole run.
type guess struct {
	qjswasm.Miss
	read preflight.Read
	line int
	// elsewhere is a key under which other objects have the field.
	elsewhere string
	// isOfText says that the read is of a tool's result which is a string.
	isOfText bool
}

// WithFieldWarnings gives a script whose runs warn when it reads a field that nothing in their data had. That is of use
// only to someone who can change the script. Any script that throws because of such a read is told so in its error.
// resultTypes gives a tool's output schema, if it has one: a field that is declared there is no guess.
func (s *Script) WithFieldWarnings(resultTypes func(tool string) []byte) *Script {
	program := *s.program
	program.ResultTypes = resultTypes
	return &Script{&program}
}

// watchResult is given JSON that is about to be parsed.
func (r *run) watchResult(tool string, result []byte) {
	if r.givesText == nil {
		r.givesText = map[string]bool{}
	}
	wasText, hasAnswered := r.givesText[tool]
	r.givesText[tool] = tool != "" && result[0] == '"' && (wasText || !hasAnswered)
	r.watch(tool)
}

// watch makes what is parsed from now on count as data from the source.
func (r *run) watch(source string) {
	if len(r.program.Reads) == 0 {
		return
	}
	r.vm.Watch(source, func(yield func(string) bool) {
		for _, read := range r.program.Reads {
			if !yield(read.Name) {
				return
			}
		}
	})
}

// reportGuesses puts the guess that made the script throw into its error, and warns of others. It waits for the run's
// end, since a later result may show that a field is optional.
func (r *run) reportGuesses(failure error) {
	err, _ := errors.AsType[*Error](failure)
	threw := err != nil && err.Code == ScriptError
	misses := r.vm.Misses()
	if !threw && r.program.ResultTypes == nil {
		return
	}
	var guesses []guess
	if threw || slices.ContainsFunc(misses, r.isWorthAWarning) {
		guesses = r.guesses(misses)
	}
	guesses = append(r.guessesOfText(), guesses...)
	var told []string
	if threw {
		if g, ok := culprit(guesses, err); ok {
			err.Message += "; " + g.String()
			told = append(told, g.Name)
		}
	}
	if r.program.ResultTypes == nil {
		return
	}
	declared := sync.OnceValue(r.declaredObjects)
	for _, g := range guesses {
		if len(told) < maxGuesses && !slices.Contains(told, g.Name) &&
			(g.isOfText || (r.isWorthAWarning(g.Miss) && !isDeclared(declared(), g.Miss))) {
			r.warn(g.String())
			told = append(told, g.Name)
		}
	}
}

// guessesOfText goes by the script's text, since the engine does not report what a string lacks.
func (r *run) guessesOfText() (found []guess) {
	for _, read := range r.program.Reads {
		if r.givesText[read.Tool] && len(read.Path) == 0 && len(found) < maxGuesses && !read.IsOptional &&
			!read.IsOwn && !inherited[read.Name] && !slices.Contains(stringMembers, read.Name) &&
			!digits.MatchString(read.Name) {
			g := guess{read: read, line: preflight.Locate(r.program.Origin.Submitted, read.Offset).Line, isOfText: true}
			g.Name = read.Name
			found = append(found, g)
		}
	}
	return found
}

var digits = regexp.MustCompile(`^\d+$`)

var stringMembers = strings.Fields(`
	length anchor at big blink bold charAt charCodeAt codePointAt concat endsWith fixed fontcolor fontsize includes
	indexOf isWellFormed italics lastIndexOf link localeCompare match matchAll normalize padEnd padStart repeat
	replace replaceAll search slice small split startsWith strike sub substr substring sup toLocaleLowerCase
	toLocaleUpperCase toLowerCase toUpperCase toWellFormed trim trimEnd trimLeft trimRight trimStart`)

func (r *run) guesses(misses []qjswasm.Miss) (found []guess) {
	kinds, others := r.vm.Kinds()
	for _, miss := range misses {
		g, isOptional := guess{Miss: miss}, false
		if !miss.IsList {
			if isOptional, g.elsewhere = compareKinds(kinds, miss); isOptional || others[miss.Name] {
				continue
			}
		}
		// A fallback matters only if the first try was a guess too.
		g.read = r.readAt(miss)
		isFirstTry := func(earlier guess) bool { return earlier.Name == g.read.Replaces }
		if g.read.Replaces == "" || slices.ContainsFunc(found, isFirstTry) {
			g.line = preflight.Locate(r.program.Origin.Submitted, g.read.Offset).Line
			found = append(found, g)
		}
	}
	return found
}

// readAt is the first read of the name after the engine's position, which is that of the last variable or call.
func (r *run) readAt(miss qjswasm.Miss) (found preflight.Read) {
	offset := r.offset(r.vm.Position(miss.Site))
	for _, read := range r.program.Reads {
		if read.Name == miss.Name {
			if found = read; read.Offset >= offset {
				break
			}
		}
	}
	if found.Offset == preflight.Nowhere {
		found.Offset = offset
	}
	return found
}

// compareKinds says whether objects like the one that lacked the field had it: those under the same key, or with
// mostly the same fields. So a label's name does not vouch for that of a user.
func compareKinds(kinds []qjswasm.Kind, miss qjswasm.Miss) (isOptional bool, elsewhere string) {
	// The script may have added fields.
	var own *qjswasm.Kind
	for i, k := range kinds {
		n := len(k.Fields)
		if n <= len(miss.Fields) && slices.Equal(k.Fields, miss.Fields[:n]) && (n > 0 || miss.Count == 0) &&
			(own == nil || n > len(own.Fields)) {
			own = &kinds[i]
		}
	}
	for _, k := range kinds {
		if !slices.Contains(k.Fields, miss.Name) {
			continue
		}
		if own == nil || (own.Under == nil && k.Under == nil) ||
			countShared(own.Under, k.Under) > 0 || 4*countShared(own.Fields, k.Fields) >= 3*len(own.Fields) {
			return true, ""
		}
		for _, key := range k.Under {
			if slices.Contains(miss.Fields, key) {
				elsewhere = cmp.Or(elsewhere, key)
			}
		}
	}
	return false, elsewhere
}

func countShared(a, b []string) (n int) {
	set := make(map[string]bool, len(a))
	for _, name := range a {
		set[name] = true
	}
	for _, name := range b {
		if set[name] {
			n++
		}
	}
	return n
}

// firstRead is the zero value for a field that the script does not read.
func (r *run) firstRead(name string) preflight.Read {
	for _, read := range r.program.Reads {
		if read.Name == name {
			return read
		}
	}
	return preflight.Read{}
}

// isWorthAWarning lets a test for a field pass, unless the object has that field in another spelling, or the
// script knows of nothing else in it.
func (r *run) isWorthAWarning(miss qjswasm.Miss) bool {
	// Nearly everything has an id.
	isKnown := func(field string) bool { return field != "id" && r.firstRead(field).Name != "" }
	switch read := r.readAt(miss); {
	case read.IsOwn && !read.IsCopied, miss.Count == 0 && !miss.IsList:
		return false
	case !read.IsOptional, read.IsSole && (miss.IsList || !slices.ContainsFunc(miss.Fields, isKnown)):
		return true
	}
	wanted := stem(miss.Name)
	return !miss.IsList && slices.ContainsFunc(miss.Fields, func(field string) bool {
		return stem(field) == wanted && r.firstRead(field).Name == ""
	})
}

func stem(name string) string {
	return strings.TrimPrefix(strings.ReplaceAll(plaintext.Fold(name), " ", ""), "is")
}

// fromUndefined matches what the engine and the built-ins throw when they are given undefined.
var fromUndefined = regexp.MustCompile(`(?i)undefined|not a function|not iterable|not an object|convert to object`)

// culprit is the latest guess on the error's line or, if the error is about undefined, the run's latest.
func culprit(guesses []guess, err *Error) (found guess, ok bool) {
	isAboutUndefined := fromUndefined.MatchString(err.Message)
	for _, g := range slices.Backward(guesses) {
		isUnexpected := !g.read.IsOptional && !g.read.IsOwn
		if g.line == err.Line && (isAboutUndefined || isUnexpected) {
			return g, true
		}
		if !ok && isAboutUndefined && isUnexpected && strings.HasPrefix(err.Message, "TypeError") {
			found, ok = g, true
		}
	}
	return found, ok
}

func (g guess) String() string {
	start := fmt.Sprintf("line %d reads %s", g.line, quoteField(g.Name))
	fields := listFields(g.Name, g.Fields, g.Count)
	switch {
	case g.isOfText:
		return fmt.Sprintf("%s of the result of %s, which is a string: use the result itself", start, g.read.Tool)
	case g.IsList && g.Count == 0:
		return start + " of a list"
	case g.IsList:
		return start + " of a list, whose first item has " + fields
	case g.Count == 0:
		return start + " of an object without fields"
	case g.elsewhere != "":
		return fmt.Sprintf("%s, which is further in, under %s; the object has %s",
			start, quoteField(g.elsewhere), fields)
	}
	return start + ", which no such object in this run's data had; it has " + fields
}

func quoteField(name string) string { return strconv.Quote(plaintext.Clip(name, maxFieldName)) }

// listFields quotes the first of so many names, those nearest to the wanted one first.
func listFields(wanted string, names []string, count int) string {
	distances := map[string]int{}
	for _, name := range names {
		// Beyond a likely slip, the data's own order says more.
		best, distance := plaintext.Closest(plaintext.Head(wanted, maxFieldName), []string{name})
		if distances[name] = maxFieldName; best != "" && distance <= max(2, len(wanted)/3) {
			distances[name] = distance
		}
	}
	names = slices.Clone(names)
	slices.SortStableFunc(names, func(a, b string) int { return distances[a] - distances[b] })
	var shown []string
	for room := maxFieldList; len(shown) < len(names); {
		next := quoteField(names[len(shown)])
		if room -= len(next) + len(", "); room < 0 && len(shown) > 0 {
			break
		}
		shown = append(shown, next)
	}
	if len(shown) < count {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), count-len(shown))
	}
	return strings.Join(shown, ", ")
}

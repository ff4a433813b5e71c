package dadl

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend/rest/jsonpath"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const maxFaults = 20

// reader reads values, notes what is wrong with them and goes on, so that one run shows every fault.
type reader struct {
	file             string
	faults, warnings []string
	// origins names the file of each node that came from a fragment.
	origins map[*document.Node]string
}

// field is a place in the file, which may be empty.
type field struct {
	*document.Node
	key string
	// anchor is the nearest node that exists, for a message's position.
	anchor *document.Node
}

func (f field) at(key string) field { return f.child(key, f.Get(key)) }

func (f field) child(key string, n *document.Node) field {
	if n == nil {
		return field{nil, key, f.anchor}
	}
	return field{n, key, n}
}

// or returns f, or fallback if f is absent.
func (f field) or(fallback field) field {
	if f.Absent() {
		return fallback
	}
	return f
}

func (r *reader) note(list *[]string, at field, format string, args ...any) {
	place := r.file
	if origin, ok := r.origins[at.anchor]; ok {
		place = origin
	}
	if at.anchor != nil && at.anchor.Line > 0 {
		place += ":" + strconv.Itoa(at.anchor.Line)
	}
	// A block that tools share is read once for each.
	if text := place + ": " + fmt.Sprintf(format, args...); !slices.Contains(*list, text) {
		*list = append(*list, text)
	}
}

func (r *reader) fault(at field, format string, args ...any) { r.note(&r.faults, at, format, args...) }
func (r *reader) warn(at field, format string, args ...any)  { r.note(&r.warnings, at, format, args...) }

func (r *reader) err() error {
	faults := r.faults
	if len(faults) == 0 {
		return nil
	}
	if len(faults) > maxFaults {
		faults = append(faults[:maxFaults], fmt.Sprintf("and %d more faults", len(faults)-maxFaults))
	}
	return errors.New(strings.Join(faults, "\n"))
}

// is reports a value of another kind. A key without a value counts as left out.
func (r *reader) is(f field, want document.Kind) bool {
	if !f.Absent() && f.Kind != want {
		r.fault(f, "%q: got %s, want %s", f.key, f.Kind, want)
	}
	return f.Is(want)
}

// block reports whether f is a mapping, and warns of its unknown keys.
func (r *reader) block(f field, known ...string) bool {
	if !r.is(f, document.Object) {
		return false
	}
	for _, key := range f.Keys() {
		if slices.Contains(known, key) || strings.HasPrefix(key, "_") {
			continue
		}
		nearest, _ := plaintext.Closest(key, known)
		r.warn(f.at(key), "unknown key %q under %q is ignored; the nearest valid key is %q", key, f.key, nearest)
	}
	return true
}

func (r *reader) members(f field) (members []field) {
	if r.is(f, document.Object) {
		for key, member := range f.Members {
			members = append(members, f.child(key, member))
		}
	}
	return members
}

func (r *reader) items(f field) (items []field) {
	if r.is(f, document.Array) {
		for _, item := range f.Items() {
			items = append(items, f.child(f.key, item))
		}
	}
	return items
}

func (r *reader) text(f field) string {
	if f.Is(document.Array) || f.Is(document.Object) {
		r.fault(f, "%q: got %s, want text; put it in quotes", f.key, f.Kind)
	}
	return f.Text()
}

func (r *reader) texts(f field) (texts []string) {
	for _, item := range r.items(f) {
		texts = append(texts, r.text(item))
	}
	return texts
}

func (r *reader) required(parent field, key string) string {
	text := strings.TrimSpace(r.text(parent.at(key)))
	if text == "" {
		r.fault(parent, "%q needs a value for %q", parent.key, key)
	}
	return text
}

// choice returns one of choices, in their spelling, or the first if f is absent.
func (r *reader) choice(f field, choices ...string) string {
	text := strings.TrimSpace(r.text(f))
	if at := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); at >= 0 {
		return choices[at]
	}
	if !f.Absent() {
		r.fault(f, "%q is %.60q, which is unsupported; write one of %s", f.key, text, strings.Join(choices, ", "))
	}
	return choices[0]
}

func (r *reader) boolean(f field, fallback bool) bool {
	switch strings.ToLower(r.text(f)) {
	case "":
		return fallback
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
	default:
		r.fault(f, "%q must be true or false", f.key)
	}
	return false
}

func (r *reader) count(f field, fallback int) int {
	if f.Absent() {
		return fallback
	}
	number, err := strconv.ParseUint(strings.TrimSuffix(f.Text(), ".0"), 10, 31)
	if err != nil {
		r.fault(f, "%q must be a whole number, such as 20", f.key)
	}
	return int(number)
}

func (r *reader) duration(f field, fallback time.Duration) time.Duration {
	if f.Absent() {
		return fallback
	}
	value, err := time.ParseDuration(strings.ReplaceAll(f.Text(), " ", ""))
	if err != nil || value < 0 {
		r.fault(f, "%q must be a duration with its unit, such as 500ms, 45s or 2h", f.key)
	}
	return value
}

var sizePattern = regexp.MustCompile(`^(\d+(?:\.\d+)?) *(?:([KMG])I?)?B?$`)

// size reads a number of bytes, up to most. DADL's units are powers of 1,024 however they are spelled.
func (r *reader) size(f field, most int64) int64 {
	if f.Absent() {
		return 0
	}
	match := sizePattern.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(f.Text())))
	if match == nil {
		r.fault(f, "%q must be a size, such as 8MB or 64 KiB", f.key)
		return 0
	}
	number, _ := strconv.ParseFloat(match[1], 64) // Out of range gives +Inf.
	return int64(min(number*map[string]float64{"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}[match[2]],
		float64(most)))
}

// path returns nil if f is absent or empty.
func (r *reader) path(f field) *jsonpath.Path {
	if r.text(f) == "" {
		return nil
	}
	path, err := jsonpath.Parse(f.Text())
	if err != nil {
		r.fault(f, "%q: %v", f.key, err)
	}
	return path
}

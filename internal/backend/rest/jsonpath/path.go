// Package jsonpath evaluates DADL's subset of JSONPath on JSON text, which it never re-encodes.
package jsonpath

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Path is a parsed expression.
type Path struct {
	text  string
	steps []step
}

type step struct {
	name              string
	index             int
	isIndex, wildcard bool
}

var stepPattern = regexp.MustCompile(`^(?:(\.\*|\[\*\])|\.([^.\[\]\s*<>=!'"()?&|]+)|\['([^']*)'\]|\["([^"]*)"\]|` +
	`\[(-?\d{1,9})\])`)

// Parse reads $, .name, ['name'], [2], [-1], [*] and .*. A path may leave out its leading "$.".
func Parse(text string) (*Path, error) {
	p := &Path{text: text}
	rest, rooted := strings.CutPrefix(strings.TrimSpace(text), "$")
	if !rooted && !strings.HasPrefix(rest, ".") && !strings.HasPrefix(rest, "[") {
		rest = "." + rest
	}
	for rest != "" {
		match := stepPattern.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("cannot read the JSONPath %q at %q; it may hold $, .name, [2], [-1], [*] and .*",
				text, rest)
		}
		index, err := strconv.Atoi(match[5])
		p.steps = append(p.steps, step{
			name: match[2] + match[3] + match[4], index: index, isIndex: err == nil, wildcard: match[1] != "",
		})
		rest = rest[len(match[0]):]
	}
	return p, nil
}

func (p *Path) String() string { return p.text }

// Get returns the value at the path. It does not exist if p is nil or leads nowhere.
// It allocates no more than twice the value's size.
func (p *Path) Get(value gjson.Result) gjson.Result {
	if p == nil {
		return gjson.Result{}
	}
	var last string
	size := len("[")
	spread := walk(p.steps, value, func(match gjson.Result) { last, size = match.Raw, size+len(match.Raw)+len(",") })
	if !spread {
		// Of repeated keys the last counts, as it does in a script.
		return gjson.Parse(last)
	}
	var out strings.Builder
	out.Grow(size + len("]"))
	out.WriteByte('[')
	walk(p.steps, value, func(match gjson.Result) {
		if out.Len() > 1 {
			out.WriteByte(',')
		}
		out.WriteString(match.Raw)
	})
	out.WriteByte(']')
	return gjson.Parse(out.String())
}

// walk visits the matches in the order of the text, and says whether a wildcard met something to range over.
func walk(steps []step, value gjson.Result, visit func(gjson.Result)) (spread bool) {
	if len(steps) == 0 {
		visit(value)
		return false
	}
	s, isArray := steps[0], value.IsArray()
	if value.Type != gjson.JSON || !s.wildcard && s.isIndex != isArray {
		return false
	}
	if s.index < 0 {
		s.index += int(value.Get("#").Int())
	}
	at := 0
	for key, child := range value.ForEach {
		if s.wildcard || isArray && at == s.index || !isArray && key.Str == s.name {
			spread = walk(steps[1:], child, visit) || spread
		}
		at++
	}
	return spread || s.wildcard
}

// ReplacedSize is what [Path.Replace] allocates for its result.
func (p *Path) ReplacedSize(value, with string) int {
	size, found := len(value), false
	walk(p.steps, gjson.Parse(strings.TrimSpace(value)), func(match gjson.Result) {
		size, found = size+len(with)-len(match.Raw), true
	})
	if !found {
		return 0
	}
	return size
}

// Replace returns valid JSON with each match replaced by the JSON text with.
func (p *Path) Replace(value, with string) string {
	value = strings.TrimSpace(value)
	size := p.ReplacedSize(value, with)
	if size == 0 {
		return value
	}
	var out strings.Builder
	out.Grow(size)
	copied := 0
	walk(p.steps, gjson.Parse(value), func(match gjson.Result) {
		out.WriteString(value[copied:match.Index])
		out.WriteString(with)
		copied = match.Index + len(match.Raw)
	})
	out.WriteString(value[copied:])
	return out.String()
}

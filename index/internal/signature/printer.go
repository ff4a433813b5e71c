package signature

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sandmesh/sandmesh/index/internal/tstext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// style says how much of a signature to print.
type style struct {
	description int  // bytes of the tool's description
	keepLines   bool // of the tool's description; in discovery it gets no line of its own to forge an entry with
	comment     int  // bytes of each property's description
	fact        int  // bytes of each constraint or default
	depth       int  // levels of objects in the arguments
	resultDepth int  // levels of objects in the result
	members     int  // of each union or tuple
	fields      int  // of each object; required ones go first
	// forEditor puts the comments of fields where an editor shows them, and lets a script use what has no known type.
	forEditor bool
}

// maxInlineLevel is the nesting at which a reference is no longer printed in place, but named.
const maxInlineLevel = 32

// printer writes the types of one tool.
type printer struct {
	style
	prefix   string // keeps the aliases of different tools apart
	abridged bool
	aliases  []alias
	named    map[*definition]string
	taken    map[string]bool
	level    int // of the type being printed
}

type alias struct {
	name  string
	typ   *tsType
	depth int
}

// print writes t with objects spelt out for depth more levels. Lines after the first begin with indent.
func (p *printer) print(t *tsType, depth int, indent string) string {
	p.level++
	defer func() { p.level-- }()
	switch t.kind {
	case kindNever:
		return "never"
	case kindAtom:
		return t.text
	case kindObject:
		return p.object(t, depth, indent)
	case kindArray:
		return p.operand(t.rest, depth, indent) + "[]"
	case kindTuple:
		return p.tuple(t, depth, indent)
	case kindUnion:
		return p.union(t, depth, indent)
	case kindIntersection:
		parts := make([]string, len(t.members))
		for i, member := range t.members {
			parts[i] = p.operand(member, depth, indent)
		}
		return strings.Join(parts, " & ")
	case kindRef:
		if !p.inlines(t.target) {
			return p.alias(t.target, depth)
		}
		return p.print(t.target.typ, depth, indent)
	default:
		return p.unknown()
	}
}

// inlines reports whether a definition is printed where it is used. Every cycle has a definition
// that is used twice, so inlining always ends.
func (p *printer) inlines(def *definition) bool {
	const shortAtom = 16
	if def.typ.kind == kindUnknown || def.typ.kind == kindAtom && len(def.typ.text) <= shortAtom {
		return true
	}
	return def.uses == 1 && p.level < maxInlineLevel
}

// operand prints t so that it can stand before [] or beside &.
func (p *printer) operand(t *tsType, depth int, indent string) string {
	text := p.print(t, depth, indent)
	for t.kind == kindRef && p.inlines(t.target) {
		t = t.target.typ
	}
	if t.kind == kindUnion || t.kind == kindIntersection {
		return "(" + text + ")"
	}
	return text
}

func (p *printer) alias(def *definition, depth int) string {
	if name, ok := p.named[def]; ok {
		return name
	}
	if p.named == nil {
		p.named, p.taken = map[*definition]string{}, map[string]bool{}
	}
	name := p.prefix + tstext.Sanitise(plaintext.Head(def.name, 40))
	if p.taken[name] {
		name += "$" + strconv.Itoa(len(p.aliases))
	}
	p.named[def], p.taken[name] = name, true
	p.aliases = append(p.aliases, alias{name, def.typ, depth})
	return name
}

// declarations prints the aliases used so far, and those that they use in turn.
func (p *printer) declarations() string {
	var b strings.Builder
	for i := 0; i < len(p.aliases); i++ {
		a := p.aliases[i]
		b.WriteString("type " + a.name + " = " + p.print(a.typ, a.depth, "") + ";\n")
	}
	return b.String()
}

func (p *printer) union(t *tsType, depth int, indent string) string {
	shown := t.members[:min(len(t.members), p.members)]
	parts := make([]string, 0, len(shown)+1)
	seen := make(map[string]bool, len(shown))
	for _, member := range shown {
		if text := p.print(member, depth, indent); !seen[text] {
			seen[text] = true
			parts = append(parts, text)
		}
	}
	if left := t.members[len(shown):]; len(left) > 0 {
		p.abridged = true
		wider := "unknown"
		if !slices.ContainsFunc(left, func(m *tsType) bool { return !strings.HasPrefix(m.text, `"`) }) {
			wider = "string"
		}
		parts = append(parts, wider+" /* "+strconv.Itoa(len(left))+" more */")
	}
	return strings.Join(parts, " | ")
}

func (p *printer) tuple(t *tsType, depth int, indent string) string {
	if len(t.members) > p.members {
		p.abridged = true
		return "unknown[]"
	}
	var parts []string
	for i, member := range t.members {
		if i < t.required {
			parts = append(parts, p.print(member, depth, indent))
		} else {
			parts = append(parts, p.operand(member, depth, indent)+"?")
		}
	}
	if t.rest != nil {
		parts = append(parts, "..."+p.operand(t.rest, depth, indent)+"[]")
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func (p *printer) object(t *tsType, depth int, indent string) string {
	switch {
	case t.isAnyObject():
		return "Record<string, " + p.unknown() + ">"
	case len(t.fields) == 0 && t.rest == nil:
		return "{}"
	case depth <= 0:
		p.abridged = true
		return "object"
	case len(t.fields) == 0:
		values := p.print(t.rest, depth-1, indent)
		if strings.Contains(values, p.prefix) { // an alias may not refer to itself through Record
			return "{ [key: string]: " + values + " }"
		}
		return "Record<string, " + values + ">"
	}

	inner := indent + " "
	fields := p.chooseFields(t.fields)
	var lines, comments []string
	for _, f := range fields {
		colon := "?: "
		if f.required {
			colon = ": "
		}
		lines = append(lines, propertyKey(f.name)+colon+p.print(f.typ, depth-1, inner))
		comments = append(comments, p.commentOn(f.doc))
	}
	// An index signature must admit every field, so the type of the others can only be a comment.
	if left := len(t.fields) - len(fields); left > 0 {
		lines = append(lines, "[key: string]: unknown")
		comments = append(comments, tstext.Count(left, "more field"))
	} else if t.rest != nil {
		lines = append(lines, "[key: string]: "+p.unknown())
		comments = append(comments, tstext.CommentSafe(t.rest.text))
	}
	return p.layOut(lines, comments, indent)
}

// layOut puts an object on one line unless it has comments.
func (p *printer) layOut(lines, comments []string, indent string) string {
	isMultiline := func(s string) bool { return strings.Contains(s, "\n") }
	if slices.Max(comments) == "" && !slices.ContainsFunc(lines, isMultiline) {
		return "{ " + strings.Join(lines, "; ") + " }"
	}
	var b strings.Builder
	b.WriteString("{\n")
	for i, line := range lines {
		b.WriteString(indent)
		b.WriteByte(' ')
		switch comment := comments[i]; {
		case comment == "":
			b.WriteString(line + ";\n")
		case p.forEditor:
			b.WriteString(docComment(comment) + "\n" + indent + " " + line + ";\n")
		case isMultiline(line):
			b.WriteString("// " + comment + "\n" + indent + " " + line + ";\n")
		default:
			b.WriteString(line + "; // " + comment + "\n")
		}
	}
	b.WriteString(indent + "}")
	return b.String()
}

// chooseFields keeps the schema's order, and drops optional fields before required ones.
func (p *printer) chooseFields(fields []field) []field {
	if len(fields) <= p.fields {
		return fields
	}
	p.abridged = true
	optional := p.fields
	for _, f := range fields {
		if f.required {
			optional--
		}
	}
	var chosen []field
	for _, f := range fields {
		if !f.required {
			optional--
		}
		if (f.required || optional >= 0) && len(chosen) < p.fields {
			chosen = append(chosen, f)
		}
	}
	return chosen
}

func (p *printer) commentOn(d doc) string {
	text := p.clip(d.description, p.comment)
	var facts []string
	for _, fact := range d.facts {
		// Half a pattern or half a number would mislead, so a fact is whole or absent.
		if len(fact) > p.fact {
			p.abridged = true
			continue
		}
		facts = append(facts, tstext.OneLine(fact, p.fact))
	}
	switch list := strings.Join(facts, ", "); {
	case list == "":
	case text == "":
		text = list
	default:
		text += " (" + list + ")"
	}
	return tstext.CommentSafe(text)
}

// clip puts text on one line of at most n bytes, and notes whether any was lost.
func (p *printer) clip(text string, n int) string {
	line := tstext.OneLine(text, n)
	if len(text) > n && (line == "" || strings.HasSuffix(line, plaintext.Ellipsis)) {
		p.abridged = true
	}
	return line
}

func propertyKey(name string) string {
	if name != "" && name == tstext.Identifier(name) {
		return name
	}
	return stringLiteral(name)
}

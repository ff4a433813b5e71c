package openapi

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

// maxDefinitionBytes bounds the named schemas of one tool. In large APIs nearly every type leads to
// every other, so the furthest are left open.
const maxDefinitionBytes = 64 << 10

// schemas turns the document's schemas into JSON Schema 2020-12, for requests or for responses.
type schemas struct {
	*loader
	// hidden is the flag of the properties that do not travel in this direction.
	hidden      string
	definitions map[target]*definition
	names       map[string]bool
	// finished holds the schemas of tools by their hash, since many tools have the same. buffer is for making them.
	finished map[[sha256.Size]byte]json.RawMessage
	buffer   []byte
}

// definition is a schema that references lead to. It is converted once, when first needed.
type definition struct {
	name   string
	source element
	json   string
	uses   []*definition
}

func newSchemas(l *loader, hidden string) *schemas {
	return &schemas{
		loader: l, hidden: hidden, definitions: map[target]*definition{}, names: map[string]bool{},
		finished: map[[sha256.Size]byte]json.RawMessage{},
	}
}

// draft is one tool's schema in the making.
type draft struct {
	*schemas
	uses []*definition
}

// finish adds the definitions that root needs, nearest first.
func (d *draft) finish(root *document.Node) json.RawMessage {
	// The references in a root decide its definitions.
	d.buffer = root.AppendJSON(d.buffer[:0])
	for _, def := range d.uses {
		d.buffer = append(append(d.buffer, 0), def.name...)
	}
	key := sha256.Sum256(d.buffer)
	if known, ok := d.finished[key]; ok {
		return known
	}
	all, room := document.NewObject(), maxDefinitionBytes
	for queue := d.uses; len(queue) > 0; queue = queue[1:] {
		def := queue[0]
		if all.Get(def.name) != nil {
			continue
		}
		if def.json == "" {
			inner := &draft{schemas: d.schemas}
			def.json = string(inner.convert(def.source).JSON())
			def.uses = inner.uses
		}
		if room <= 0 {
			all.Set(def.name, document.NewObject())
			continue
		}
		room -= len(def.json)
		all.Set(def.name, document.NewRaw(def.json))
		queue = append(queue, def.uses...)
	}
	if len(all.Keys()) > 0 {
		root.Set("$defs", all)
	}
	d.buffer = root.AppendJSON(d.buffer[:0])
	d.finished[key] = slices.Clip(slices.Clone(d.buffer))
	return d.finished[key]
}

func (d *draft) reference(e element) string {
	target, err := d.follow(e)
	if err == nil {
		_, err = d.resolve(target.element)
	}
	if err != nil {
		d.warn("%v; its type is shown as unknown", err)
		return ""
	}
	name := target.name
	target.name = "" // Aliases may give one node several.
	def := d.definitions[target]
	if def == nil {
		def = &definition{name: name, source: target.element}
		for n := 2; d.names[def.name]; n++ {
			def.name = name + strconv.Itoa(n)
		}
		d.definitions[target], d.names[def.name] = def, true
	}
	d.uses = append(d.uses, def)
	return api.DefinitionRef(def.name)
}

var (
	jsonTypes = []string{"string", "number", "integer", "boolean", "array", "object", "null"}
	// plainKeywords are copied if their value is of the right kind. One that is not would void the whole schema.
	plainKeywords = map[string]document.Kind{
		"description": document.String, "format": document.String, "pattern": document.String,
		"minimum": document.Number, "maximum": document.Number, "exclusiveMinimum": document.Number,
		"exclusiveMaximum": document.Number,
		"multipleOf":       document.Number, "minLength": document.Number, "maxLength": document.Number,
		"minItems": document.Number, "maxItems": document.Number, "minProperties": document.Number,
		"maxProperties": document.Number,
		"uniqueItems":   document.Bool, "deprecated": document.Bool,
	}
)

// convert returns a new object. It leaves out what it does not understand, so that a check errs towards the API's own.
func (d *draft) convert(e element) *document.Node {
	out := document.NewObject()
	for key, value := range e.members {
		switch kind, isPlain := plainKeywords[key]; {
		case isPlain && value.Is(kind), key == "const", key == "default":
			out.Set(key, value.Node)
		case key == "$ref" && e.isReference():
			if ref := d.reference(e); ref != "" {
				out.Set(key, document.NewString(ref))
			}
		case key == "type":
			d.setType(out, value)
		case key == "enum" && len(value.Items()) > 0:
			out.Set(key, enum(e))
		case key == "properties", key == "patternProperties":
			out.Set(key, d.properties(value))
		case key == "additionalProperties", key == "items" && !value.Is(document.Array):
			out.Set(key, d.subschema(value))
		case len(value.Items()) == 0:
		case key == "required":
			out.Set(key, document.NewStrings(d.required(e)...))
		case key == "allOf", key == "prefixItems":
			out.Set(key, d.each(value))
		// Alternatives in real documents often overlap, which oneOf would refuse.
		case (key == "anyOf" || key == "oneOf") && out.Get("anyOf") == nil:
			out.Set("anyOf", d.each(value))
		}
	}
	for _, keys := range [][2]string{{"exclusiveMinimum", "minimum"}, {"exclusiveMaximum", "maximum"}} {
		if exclusive, bound := keys[0], keys[1]; e.Get(exclusive).True() && out.Get(bound) != nil {
			out = out.Without(bound).Set(exclusive, out.Get(bound))
		}
	}
	// No list could equal one of the values that are meant for its items.
	if values := out.Get("enum"); values != nil && e.kind() == "array" &&
		!slices.ContainsFunc(values.Items(), func(value *document.Node) bool { return value.Is(document.Array) }) {
		items := out.Get("items").Without()
		out = out.Without("enum").Set("items", items.Set("enum", cmp.Or(items.Get("enum"), values)))
	}
	if e.Get("format").Text() == "int-or-string" && e.kind() == "string" {
		out.Set("type", document.NewStrings("string", "integer"))
	}
	if e.Get("nullable").True() || e.Get("x-nullable").True() {
		return orNull(out)
	}
	return out
}

func (d *draft) subschema(e element) *document.Node {
	if e.Is(document.Bool) {
		return e.Node
	}
	return d.convert(e)
}

func (d *draft) each(list element) *document.Node {
	out := document.NewArray()
	for _, item := range list.items() {
		out.Append(d.subschema(item))
	}
	return out
}

func (d *draft) properties(e element) *document.Node {
	out := document.NewObject()
	for name, property := range e.members {
		if !d.isHidden(property) {
			out.Set(name, d.subschema(property))
		}
	}
	return out
}

func (s *schemas) isHidden(property element) bool {
	target, _ := s.resolve(property) // A broken reference is reported where it is converted.
	return property.Get(s.hidden).True() || target.Get(s.hidden).True()
}

// required leaves out hidden properties, also those that come from allOf.
func (s *schemas) required(e element) (names []string) {
	var parts []element
	if e.Get("allOf") != nil {
		parts = s.parts(e, 0)
	}
	for _, name := range e.Get("required").Texts() {
		hidden := func(part element) bool { return s.isHidden(part.at("properties", name)) }
		if !slices.Contains(names, name) && !hidden(e) && !slices.ContainsFunc(parts, hidden) {
			names = append(names, name)
		}
	}
	return names
}

// core returns the schema that e amounts to, without the wrappers that generators add to make it nullable or to
// describe it.
func (l *loader) core(e element) element {
	const maxWrappers = 8
	for range maxWrappers {
		e, _ = l.resolve(e) // A broken reference is reported where it is converted.
		inner := slices.DeleteFunc(slices.Concat(e.at("allOf").items(), e.at("anyOf").items(), e.at("oneOf").items()),
			func(part element) bool {
				return part.kind() == "null"
			})
		if len(inner) != 1 || cmp.Or(e.Get("type"), e.Get("properties")) != nil {
			break
		}
		e = inner[0]
	}
	return e
}

// kind returns a schema's type, if it has just one or one besides null.
func (e element) kind() string {
	if e.Get("type").Is(document.Null) {
		return "null" // YAML reads a bare null as no value.
	}
	kinds := slices.DeleteFunc(e.Get("type").Texts(), func(kind string) bool { return kind == "null" || kind == "" })
	if len(kinds) == 1 {
		return kinds[0]
	}
	return e.word("type")
}

func (e element) isObject() bool { return e.kind() == "object" || e.Get("properties") != nil }

// parts returns a schema and all that it is composed of through allOf. A broken reference gives an absent part.
func (s *schemas) parts(e element, depth int) (parts []element) {
	const maxDepth, maxParts = 8, 64
	if e.isReference() && e.Get("properties") != nil {
		parts = append(parts, element{e.Without("$ref", "allOf"), e.file})
	}
	e, _ = s.resolve(e)
	for _, part := range e.at("allOf").items() {
		if depth == maxDepth || len(parts) > maxParts {
			return append(parts, element{})
		}
		parts = append(parts, s.parts(part, depth+1)...)
	}
	return append(parts, e)
}

func (d *draft) setType(out *document.Node, written element) {
	types := []string{written.Text()}
	if written.Is(document.Array) {
		types = written.Texts()
	}
	for i, name := range types {
		types[i] = cmp.Or(strings.ToLower(strings.TrimSpace(name)), "null") // YAML reads a bare null as no value.
		if !slices.Contains(jsonTypes, types[i]) {
			if types[i] != "file" {
				d.warn("%.60q is no type, and is shown as unknown", name)
			}
			return
		}
	}
	switch {
	case len(types) > 1:
		out.Set("type", document.NewStrings(types...))
	case len(types) == 1 && !written.Absent():
		out.Set("type", document.NewString(types[0]))
	}
}

// enum mends strings that lack their quotes, as in "type: string, enum: [1, true]".
func enum(e element) *document.Node {
	values := document.NewArray()
	for _, value := range e.Get("enum").Items() {
		if e.word("type") == "string" && (value.Is(document.Number) || value.Is(document.Bool)) {
			value = document.NewString(value.Text())
		}
		values.Append(value)
	}
	return values
}

func orNull(schema *document.Node) *document.Node {
	kind := schema.Get("type")
	if kind.Is(document.String) && kind.Text() != "null" && !slices.ContainsFunc(schema.Keys(), func(key string) bool {
		return slices.Contains([]string{"$ref", "allOf", "anyOf", "enum", "const"}, key)
	}) {
		return schema.Set("type", document.NewStrings(kind.Text(), "null"))
	}
	either := document.NewObject().Set("anyOf",
		document.NewArray(schema.Without("description"), document.NewRaw(`{"type":"null"}`)))
	if description := schema.Get("description"); description != nil {
		either.Set("description", description)
	}
	return either
}

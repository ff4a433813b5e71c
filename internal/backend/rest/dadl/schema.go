package dadl

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

// convertible lists, by type, the other types that a value is converted from.
var convertible = map[string][]string{"string": {"number", "boolean"}, "integer": {"string"}, "number": {"string"}}

// inputSchema admits all that the executor converts, and names the type that is meant under x-type.
// docs holds the parameters' descriptions.
func inputSchema(params []*api.Param, docs []string) json.RawMessage {
	properties, required := document.NewObject(), []string{}
	for i, p := range params {
		types, property := []string{p.Type}, document.NewObject()
		if !p.File {
			types = append(types, convertible[p.Type]...)
		}
		if p.Required && p.Default == nil {
			required = append(required, p.Name)
		} else {
			types = append(types, "null")
		}
		if property.Set("type", document.NewString(p.Type)); len(types) > 1 {
			property.Set("type", document.NewStrings(types...)).Set("x-type", document.NewString(p.Type))
		}
		if p.File {
			property.Set("format", document.NewString(backend.FileFormat))
		}
		if doc := strings.TrimSpace(docs[i]); doc != "" {
			property.Set("description", document.NewString(doc))
		}
		if p.Default != nil {
			property.Set("default", document.NewRaw(string(p.Default)))
		}
		properties.Set(p.Name, property)
	}
	return api.InputSchema(properties, required).JSON()
}

const typePointer = "#/backend/types/"

// returns makes a JSON Schema of a type's name or an inline schema.
func (l *loader) returns(f field) json.RawMessage {
	if f.Absent() {
		return nil
	}
	definitions := document.NewObject()
	schema := l.schema(f, definitions)
	if len(definitions.Keys()) > 0 {
		schema.Set("$defs", definitions)
	}
	return schema.JSON()
}

// schema returns a new object, and adds the named types that it uses to definitions.
func (l *loader) schema(f field, definitions *document.Node) *document.Node {
	if f.Is(document.String) {
		return l.namedType(f, definitions)
	}
	out := document.NewObject()
	for key, value := range f.Members {
		member := f.child(key, value)
		switch {
		case key == "$ref", key == "type" && value.Is(document.String) && !isPrimitive(value.Text()):
			for key, value := range l.namedType(member, definitions).Members {
				out.Set(key, value)
			}
		case key == "properties":
			properties := document.NewObject()
			for _, property := range l.members(member) {
				properties.Set(property.key, l.schema(property, definitions))
			}
			out.Set(key, properties)
		case key == "oneOf", key == "anyOf", key == "allOf":
			choices := document.NewArray()
			for _, choice := range l.items(member) {
				choices.Append(l.schema(choice, definitions))
			}
			out.Set(key, choices)
		case (key == "items" || key == "additionalProperties") && !value.Is(document.Bool):
			out.Set(key, l.schema(member, definitions))
		default:
			out.Set(key, value)
		}
	}
	return out
}

func isPrimitive(name string) bool {
	return name == "null" || name != "file_url" && slices.Contains(paramTypes, name)
}

func (l *loader) namedType(f field, definitions *document.Node) *document.Node {
	out, name := document.NewObject(), strings.TrimPrefix(strings.TrimSpace(f.Text()), typePointer)
	declared := l.backend.at("types").at(name)
	switch item, isList := strings.CutSuffix(name, "[]"); {
	case !declared.Absent():
		if definitions.Get(name) == nil {
			definitions.Set(name, document.NewObject()) // A type may refer to itself.
			definitions.Set(name, l.schema(declared, definitions))
		}
		return out.Set("$ref", document.NewString(api.DefinitionRef(name)))
	case isList:
		return out.Set("type", document.NewString("array")).
			Set("items", l.namedType(field{document.NewString(item), f.key, f.anchor}, definitions))
	case isPrimitive(name):
		return out.Set("type", document.NewString(name))
	}
	l.warn(f, `the type %q is not under "types", and is shown as unknown`, name)
	return out
}

package runtime

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	qjswasm "github.com/sandmesh/sandmesh/qjs-wasm"
)

// CheckFields refuses the first read of a field that cannot be there, as far as the text shows for certain which
// result it is of. declared gives all the fields that an object can have, or nil if it may have any. Its path leads
// from the tool's result to the object, with "" for an item of a list. A read that the script can do without is left
// to the run's warning.
func (s *Script) CheckFields(declared func(tool string, path []string, field string) []string) *Error {
	for _, read := range s.program.Reads {
		if read.Tool == "" || read.IsOptional || read.IsOwn || read.Replaces != "" || inherited[read.Name] ||
			read.HasDefault || read.IsCaught {
			continue
		}
		if fields := declared(read.Tool, read.Path, read.Name); fields != nil && !slices.Contains(fields, read.Name) {
			return Errorf(UnknownField, "the result of %s has no field %s here; its type has only %s. "+
				"If the tool sends more than it declares, add ?? null to the read", read.Tool,
				quoteField(read.Name),
				listFields(read.Name, fields, len(fields))).at(s.program.Origin.Submitted, read.Offset)
		}
	}
	return nil
}

// declaredObjects lists the fields of each object in the result types of the tools that have answered.
func (r *run) declaredObjects() (objects [][]string) {
	// Each level of a schema passes over its text again.
	room := 16 << 20
	var visit func(schema gjson.Result, depth int) []string
	visit = func(schema gjson.Result, depth int) (fields []string) {
		const maxDepth = 100
		if room -= len(schema.Raw); room < 0 || depth == maxDepth || schema.Type != gjson.JSON {
			return nil
		}
		for keyword, value := range schema.ForEach {
			switch keyword.Str {
			case "properties":
				for name, property := range value.ForEach {
					fields = append(fields, name.Str)
					visit(property, depth+1)
				}
			case "allOf":
				for _, part := range value.ForEach {
					fields = append(fields, visit(part, depth+1)...)
				}
			default:
				visit(value, depth+1)
			}
		}
		if len(fields) > 0 {
			objects = append(objects, fields)
		}
		return fields
	}
	for _, tool := range slices.Sorted(maps.Keys(r.givesText)) {
		if schema := r.program.ResultTypes(tool); len(schema) <= room {
			visit(gjson.ParseBytes(schema), 0)
		}
	}
	return objects
}

// isDeclared says that a type with most of the object's fields has the missing one too.
func isDeclared(objects [][]string, miss qjswasm.Miss) bool {
	return !miss.IsList && slices.ContainsFunc(objects, func(fields []string) bool {
		return slices.Contains(fields, miss.Name) && 4*countShared(miss.Fields, fields) >= 3*len(miss.Fields)
	})
}

// inherited are the members of every object.
var inherited = map[string]bool{
	"constructor": true, "hasOwnProperty": true, "isPrototypeOf": true, "propertyIsEnumerable": true,
	"toLocaleString": true, "toString": true, "valueOf": true, "__proto__": true,
}

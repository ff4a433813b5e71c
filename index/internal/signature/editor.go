package signature

import "strings"

// ForEditor is [Function.Whole] for a compiler and an editor to read, in place of a model. It relies on a
// type Files, for what the gateway adds to a result that is an object.
func (f Function) ForEditor() string {
	s := wholeStyle
	s.forEditor = true
	d := f.read()
	if t := d.result; t.kind == kindObject || t.kind == kindRef && t.target.typ.kind == kindObject {
		d.result = intersectionOf(t, atom("Files"))
	}
	return d.print(s, "")
}

// unknown is the type of what a schema does not describe. Under that name, a compiler would refuse every use of it.
func (s style) unknown() string {
	if s.forEditor {
		return "any"
	}
	return "unknown"
}

func docComment(line string) string { return "/** " + strings.ReplaceAll(line, "*/", `*\/`) + " */" }

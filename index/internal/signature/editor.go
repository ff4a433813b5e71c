package signature

import "strings"

// ForEditor is [Function.Whole] for a compiler and an editor to read, in place of a model.
func (f Function) ForEditor() string {
	s := wholeStyle
	s.forEditor = true
	return f.read().print(s, "")
}

// unknown is the type of what a schema does not describe. Under that name, a compiler would refuse every use of it.
func (s style) unknown() string {
	if s.forEditor {
		return "any"
	}
	return "unknown"
}

func docComment(line string) string { return "/** " + strings.ReplaceAll(line, "*/", `*\/`) + " */" }

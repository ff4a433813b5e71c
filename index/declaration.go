package index

// Declaration returns a tool's part of the namespace toolmesh in a .d.ts file. Unlike [Signature], it has no result
// types that were only observed, since a compiler would hold a script to them.
func Declaration(t *Tool) string {
	text := View{}.function(t).ForEditor()
	if t.ASCIIName != "" && t.ASCIIName != t.Name {
		text += "const " + t.ASCIIName + ": typeof " + t.Name + ";\n"
	}
	return text
}

package run

import (
	_ "embed"
	"fmt"
	"strings"

	"github.com/sandmesh/sandmesh/internal/catalog"
)

// GlobalTypes declares what a script has beside ECMAScript and toolmesh.
//
//go:embed globals.d.ts
var GlobalTypes string

// exactSignatures replace those that the table shortens for a model, and that would make a compiler refuse good code.
var exactSignatures = map[string][]string{
	"describe": {"(name: string): { name: string; backend: string; tool: string; description: string; " +
		"access: string; signature: string; inputSchema: any; outputSchema?: any; notes?: string }"},
	"meta": {"(resultOrItsPromise: unknown): " +
		"{ truncated: boolean; next: any; status?: number; headers?: Record<string, string> }"},
	"csv.parse": {
		"(text: string, options: CsvOptions & { header: false }): string[][]",
		"(text: string, options?: CsvOptions): Record<string, string>[]",
	},
}

// BuiltinTypes declares the built-ins, as part of the namespace toolmesh.
func BuiltinTypes() string {
	var text strings.Builder
	declared := map[string]bool{}
	for _, b := range builtins() {
		if b.global {
			continue
		}
		signatures := exactSignatures[b.name]
		if signatures == nil {
			signatures = []string{b.signature}
		}
		group, member, isGrouped := strings.Cut(b.name, ".")
		name := "function " + b.name
		if isGrouped {
			name = member // A method may be called delete, which a function may not.
		}
		var overloads string
		for _, signature := range signatures {
			overloads += "/** " + b.description + " */\n" + name + signature + ";\n"
		}
		if !isGrouped {
			text.WriteString(overloads)
			continue
		}
		if !declared[group] {
			declared[group] = true
			fmt.Fprintf(&text, "const %s: %[1]s;\n", group)
		}
		fmt.Fprintf(&text, "interface %s {\n%s}\n", group, overloads)
	}
	return text.String()
}

// BuiltinSummaries lists the members of toolmesh that are no tools.
func BuiltinSummaries() (all []catalog.Summary) {
	for _, b := range builtins() {
		if !b.global {
			all = append(all, b.summary())
		}
	}
	return all
}

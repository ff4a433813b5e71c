package preflight

import (
	"fmt"
	"slices"

	"github.com/tdewolff/parse/v2/js"
)

// resultEdits makes the body return what its author meant: the default export, the last expression,
// or the one function of a script that only declares things. The guest calls a result that is a function.
func resultEdits(t *tree, found *findings, defaultExport string) (edits []Edit, warning string) {
	returning := func(name string) []Edit { return []Edit{{At: len(t.source), Text: "\n;return " + name}} }
	statements := t.root.List
	functions := topLevelFunctions(statements, found)
	// A default export that the script refers to elsewhere may have been called already.
	if defaultExport != "" && !slices.ContainsFunc(functions,
		func(f function) bool { return f.name == defaultExport && f.isUsed }) {
		return returning(defaultExport), ""
	}
	if len(statements) > 0 {
		if _, ok := statements[len(statements)-1].(*js.ReturnStmt); ok {
			return nil, ""
		}
	}
	tail := tailEdits(t, found.tokens())

	// An unused function that other statements follow is more likely a leftover helper.
	entries := slices.DeleteFunc(functions, func(f function) bool {
		return f.isUsed || (f.name != "main" && !f.isAtEnd)
	})
	if i := slices.IndexFunc(entries, func(f function) bool { return f.name == "main" }); i >= 0 {
		entries = entries[i : i+1]
	}
	switch {
	case len(entries) == 0 || found.returns:
		return tail, ""
	case len(entries) == 1 && !found.acts && onlyDeclares(statements):
		return returning(entries[0].name), ""
	}
	return tail, fmt.Sprintf("the script declares %[1]s and never calls it: to run it, end with return await %[1]s()",
		entries[0].name)
}

func onlyDeclares(statements []js.IStmt) bool {
	for _, statement := range statements {
		switch statement.(type) {
		case *js.FuncDecl, *js.VarDecl, *js.ClassDecl, *js.EmptyStmt, *js.DirectivePrologueStmt:
		default:
			return false
		}
	}
	return true
}

type function struct {
	name string
	// isUsed says that another statement mentions it; isAtEnd, that only functions follow it.
	isUsed, isAtEnd bool
}

func topLevelFunctions(statements []js.IStmt, found *findings) (functions []function) {
	isAtEnd := true
	for _, statement := range slices.Backward(statements) {
		var variable *js.Var
		switch n := statement.(type) {
		case *js.EmptyStmt:
			continue
		case *js.FuncDecl:
			variable = n.Name
		case *js.VarDecl:
			if len(n.List) == 1 && isFunction(ungroup(n.List[0].Default)) {
				variable, _ = n.List[0].Binding.(*js.Var)
			}
		}
		if variable == nil {
			isAtEnd = false
			continue
		}
		functions = append(functions, function{
			string(variable.Data), found.mentions[declaration(variable)] > 1, isAtEnd,
		})
	}
	return functions
}

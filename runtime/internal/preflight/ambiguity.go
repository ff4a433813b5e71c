package preflight

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tdewolff/parse/v2/js"
)

// Two things that models write mean something else to a parser: f<T>(x), and a last line of { a, b }.

var closesTypeArguments = regexp.MustCompile(`[^=]> *\(`)

// mayHaveTypeArguments spots f<T>(x). A text keeps its meaning as JavaScript unless that is no meaning at all.
func (t *tree) mayHaveTypeArguments() bool {
	return closesTypeArguments.Match(t.source) && t.comparesWithType()
}

// comparesWithType finds a comparison with a name that holds no value, a class, a function or a literal object.
func (t *tree) comparesWithType() bool {
	finder := &typeFinder{values: map[string]bool{"input": true, "NaN": true, "Infinity": true, "undefined": true}}
	js.Walk(finder, t.root)
	return finder.found || slices.ContainsFunc(finder.afterLess, finder.isType)
}

type typeFinder struct {
	found bool
	// afterLess holds the right operand of each <.
	afterLess []js.IExpr
	// values are the names that hold a value without being declared.
	values  map[string]bool
	classes []*js.Var
}

func (*typeFinder) Exit(js.INode) {}

func (f *typeFinder) Enter(node js.INode) js.IVisitor {
	switch n := node.(type) {
	case *js.ClassDecl:
		f.classes = append(f.classes, n.Name)
	case *js.ForOfStmt:
		f.values[freeName(n.Init)] = true
	case *js.ForInStmt:
		f.values[freeName(n.Init)] = true
	case *js.BinaryExpr:
		switch member, _ := n.X.(*js.DotExpr); {
		case n.Op == js.EqToken && member != nil && freeName(member.X) == "globalThis":
			f.values[string(memberName(member))] = true
		case n.Op == js.EqToken:
			f.values[freeName(n.X)] = true
		case n.Op == js.LtToken:
			f.afterLess = append(f.afterLess, n.Y)
			f.found = f.found || awaitsArguments(n.X)
		case n.Op == js.GtToken:
			f.found = f.found || isFunction(ungroup(n.Y))
		}
	}
	return f
}

// awaitsArguments is true of new Set and toolmesh.name.
func awaitsArguments(expr js.IExpr) bool {
	switch n := expr.(type) {
	case *js.NewExpr:
		// The tree does not tell new Date from new Date().
		return n.Args == nil && freeName(n.X) != "" && freeName(n.X) != "Date"
	case *js.DotExpr:
		return freeName(n.X) == "toolmesh"
	case *js.UnaryExpr:
		return n.Op == js.AwaitToken && awaitsArguments(n.X)
	}
	return false
}

func (f *typeFinder) isType(expr js.IExpr) bool {
	switch n := expr.(type) {
	case *js.Var:
		return (freeName(n) != "" && !f.values[freeName(n)]) || slices.Contains(f.classes, declaration(n))
	case *js.IndexExpr:
		return f.isType(n.X)
	case *js.UnaryExpr:
		return n.Op == js.TypeofToken
	case *js.ObjectExpr, *js.ArrayExpr:
		return true
	}
	return false
}

// finalObject returns the offset of a brace that opens a block at the end of the script, which may be meant
// as an object. Given a fault, that is the outermost bracket still open at the fault.
func (s *stripped) finalObject(fault *Fault) int {
	if fault == nil {
		return s.finalBlock()
	}
	if fault.Code != CodeSyntax || fault.Offset == Nowhere {
		return Nowhere
	}
	tokens := (&tree{source: []byte(s.input[:fault.Offset])}).tokens(nil)
	i := len(tokens)
	for i > 0 && tokens[i-1].depth > 0 {
		i--
	}
	if i == len(tokens) || tokens[i].kind != js.OpenBraceToken {
		return Nowhere
	}
	if i > 0 && tokens[i-1].kind != js.SemicolonToken && tokens[i-1].kind != js.CloseBraceToken &&
		!tokens[i].startsLine {
		return Nowhere
	}
	return tokens[i].at
}

func (s *stripped) finalBlock() int {
	parsed, err := parseBody(s.code)
	if err != nil || len(parsed.root.List) == 0 {
		return Nowhere
	}
	if block, ok := parsed.root.List[len(parsed.root.List)-1].(*js.BlockStmt); !ok || len(block.List) != 1 {
		return Nowhere
	}
	// esbuild indents the script's own statements by two spaces.
	const opening = "\n  {\n"
	at := strings.LastIndex(s.code, opening)
	if at < 0 {
		return Nowhere
	}
	origin := s.origin(s.input)
	open := origin.unstrip(at + strings.IndexByte(opening, '{'))
	if open == Nowhere || !startsLikeObject((&tree{source: []byte(s.input[open:])}).tokens(nil)) {
		return Nowhere
	}
	return open
}

// asObject puts parentheses from the brace at open to the text's last one.
func asObject(text string, open int) []Edit {
	end := strings.LastIndexByte(text, '}') + 1
	if open == Nowhere || open >= end || text[open] != '{' {
		return nil
	}
	return []Edit{{At: open, Text: ";("}, {At: end, Text: ")"}}
}

package preflight

import (
	"regexp"

	"github.com/tdewolff/parse/v2/js"
)

var destructures = regexp.MustCompile(`\b(?:const|let)\s*[\[{]`)

// positionEdits put an empty expression before each declaration that destructures. QuickJS records no
// position for those, and would blame their errors on an earlier line, often a call that went well.
func positionEdits(t *tree, found *findings) (edits []Edit) {
	if !destructures.Match(t.source) {
		return nil
	}
	tokens := found.tokens()
	before := js.SemicolonToken
	for i, token := range tokens[:max(0, len(tokens)-1)] {
		next := tokens[i+1].kind
		startsStatement := before == js.SemicolonToken || before == js.OpenBraceToken || before == js.CloseBraceToken
		// Unlike let, const cannot be a variable's name in the middle of an expression.
		startsLine := token.kind == js.ConstToken && token.startsLine && before != js.OpenParenToken &&
			before != js.DotToken
		declares := token.kind == js.ConstToken || token.kind == js.LetToken
		if declares && (next == js.OpenBraceToken || next == js.OpenBracketToken) && (startsStatement || startsLine) {
			edits = append(edits, Edit{At: token.at, Text: "0;"})
		}
		before = token.kind
	}
	return edits
}

package index

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/sandmesh/sandmesh/index/internal/tstext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	maxPatternBytes = 1024
	// maxPatternSize bounds the instructions that counted repeats expand to, and so the memory that compiling takes.
	maxPatternSize = 20_000
	// maxPatternSteps bounds the size of the compiled pattern times the bytes it runs over, which is
	// its cost at worst: about a second. Ordinary patterns take a small fraction of that.
	maxPatternSteps = 150_000_000
)

// pattern is a caller's regular expression.
type pattern struct {
	re       *regexp.Regexp
	size     int      // instructions
	literals []string // case-folded; every match holds one of them. Empty if nothing is certain
}

func compilePattern(source string) (*pattern, error) {
	if len(source) > maxPatternBytes {
		return nil, fmt.Errorf("pattern has %d bytes, and the most is %d; shorten it, or use query",
			len(source), maxPatternBytes)
	}
	tree, err := syntax.Parse(source, syntax.Perl|syntax.FoldCase)
	if err != nil {
		return nil, badPattern(source, err)
	}
	if expandedSize(tree) > maxPatternSize {
		return nil, fmt.Errorf("pattern %s is too costly; use smaller counts in braces", tstext.Quote(source))
	}
	re, err := regexp.Compile("(?i)" + source)
	if err != nil {
		return nil, badPattern(source, err)
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, badPattern(source, err)
	}
	return &pattern{re, len(program.Inst), requiredLiterals(tree)}, nil
}

func expandedSize(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += expandedSize(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(1, re.Min, re.Max)
	}
	return size
}

func badPattern(source string, err error) error {
	cause := err.Error()
	if parse, ok := errors.AsType[*syntax.Error](err); ok {
		cause = fmt.Sprintf("%s at %s", parse.Code, tstext.Quote(parse.Expr))
	}
	return fmt.Errorf("pattern %s is not a valid regular expression: %s; write RE2 syntax such as list.*issue "+
		"(no lookaround or backreferences), or use query for free text", tstext.Quote(source), cause)
}

// matching narrows a scope to the tools whose name, own spelling or description match source.
func (ix *Index) matching(ctx context.Context, in scope, source string) (scope, error) {
	p, err := compilePattern(source)
	if err != nil {
		return scope{}, err
	}
	steps := 0
	matches := func(text string) bool {
		steps += p.size * len(text)
		return steps <= maxPatternSteps && ctx.Err() == nil && p.re.MatchString(text)
	}
	folded := ix.foldedTexts()
	out := ix.narrow(in, func(i int) bool {
		return p.mayMatch(folded[i]) && slices.ContainsFunc(patternTexts(&ix.tools[i]), matches)
	})
	if err := ctx.Err(); err != nil {
		return scope{}, err
	}
	if steps > maxPatternSteps {
		return scope{}, fmt.Errorf("pattern %s is too costly for %s; simplify it, or name a backend",
			tstext.Quote(source), tstext.Count(in.size, "tool"))
	}
	return out, nil
}

func patternTexts(t *Tool) []string {
	return []string{t.Name, plaintext.Head(t.Tool, maxNameBytes), plaintext.Head(t.Description, maxIndexedBytes)}
}

// foldTexts prepares every tool for mayMatch.
func foldTexts(tools []Tool) []string {
	folded := make([]string, len(tools))
	for i := range tools {
		folded[i] = foldCase(strings.Join(patternTexts(&tools[i]), "\n"))
	}
	return folded
}

// mayMatch rules out most tools far more cheaply than a case-insensitive regular expression can.
func (p *pattern) mayMatch(folded string) bool {
	return len(p.literals) == 0 ||
		slices.ContainsFunc(p.literals, func(literal string) bool { return strings.Contains(folded, literal) })
}

// foldCase makes equal whatever (?i) treats as equal.
func foldCase(s string) string { return strings.Map(smallestCase, s) }

func smallestCase(r rune) rune {
	if r <= unicode.MaxASCII {
		return unicode.ToUpper(r)
	}
	smallest := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		smallest = min(smallest, other)
	}
	return smallest
}

// requiredLiterals returns strings of which every match of re contains at least one, or nil.
func requiredLiterals(re *syntax.Regexp) []string {
	var literals []string
	switch re.Op {
	case syntax.OpLiteral:
		return []string{foldCase(string(re.Rune))}
	case syntax.OpCapture, syntax.OpPlus:
		return requiredLiterals(re.Sub[0])
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if own := requiredLiterals(sub); shortest(own) > shortest(literals) {
				literals = own
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			own := requiredLiterals(sub)
			if own == nil {
				return nil
			}
			literals = append(literals, own...)
		}
	}
	return literals
}

func shortest(list []string) int {
	if len(list) == 0 {
		return 0
	}
	return len(slices.MinFunc(list, func(a, b string) int { return len(a) - len(b) }))
}

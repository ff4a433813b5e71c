package preflight

import (
	"regexp"
	"strings"
)

// Wrapping is overwritten with spaces, never cut, so that every offset stays that of the submitted text.

var (
	openingFence = regexp.MustCompile("(?mi)^[ \t]*(?:`{3,}|~{3,})(?:[^`\n]*$|(?:javascript|typescript|js|ts)[ \t])?")
	closingFence = regexp.MustCompile("(?m)^[ \t]*(?:`{3,}|~{3,})[ \t\r]*$|```\\s*\\z")
)

func blank(text string, from, to int) string {
	out := []byte(text)
	for i := from; i < to; i++ {
		if out[i] != '\n' {
			out[i] = ' '
		}
	}
	return string(out)
}

// blankWrapping removes a byte-order mark, a Markdown fence that opens the text, and a #! line.
func blankWrapping(code string) (string, *Fault) {
	text := normaliseLoneReturns(code)
	if strings.HasPrefix(text, "\ufeff") {
		text = blank(text, 0, len("\ufeff"))
	}
	if start := strings.TrimSpace(text); strings.HasPrefix(start, "```") || strings.HasPrefix(start, "~~~") {
		var second int
		if text, second = firstFencedBlock(text); second != Nowhere {
			return "", faultAt(second, CodeSyntax,
				"the text has more than one code block: send one script, without Markdown")
		}
	}
	if start := strings.TrimLeft(text, " \t\r\n"); strings.HasPrefix(start, "#!") {
		line, _, _ := strings.Cut(start, "\n")
		text = blank(text, len(text)-len(start), len(text)-len(start)+len(line))
	}
	return text, nil
}

// fencedAmidProse finds the one code block in a text that does not parse as a whole.
func fencedAmidProse(text string) (inner string, found bool) {
	inner, second := firstFencedBlock(text)
	return inner, second == Nowhere && inner != text && strings.TrimSpace(inner) != ""
}

// firstFencedBlock blanks all but the first block's content, and says where a second block starts.
func firstFencedBlock(text string) (inner string, second int) {
	open := openingFence.FindStringIndex(text)
	if open == nil {
		return text, Nowhere
	}
	text = blank(text, 0, open[1])
	end := closingFence.FindStringIndex(text)
	if end == nil {
		return text, Nowhere
	}
	second = Nowhere
	if next := openingFence.FindStringIndex(text[end[1]:]); next != nil {
		second = end[1] + next[0]
	}
	return blank(text, end[0], len(text)), second
}

// normaliseLoneReturns makes \n the one line ending that parsers and guest have to agree on.
func normaliseLoneReturns(text string) string {
	if !strings.Contains(text, "\r") {
		return text
	}
	return strings.NewReplacer("\r\n", "\r\n", "\r", "\n").Replace(text)
}

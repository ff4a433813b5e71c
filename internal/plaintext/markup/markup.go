// Package markup turns HTML, Markdown and plain text into Markdown that holds nothing for a browser to run or load.
// The caller names the format; nothing here guesses it. Time, memory and output are linear in the input.
package markup

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// Text is Markdown that has been cleaned.
type Text string

// FromText removes no tag and decodes no entity. It only escapes the < of a tag that a browser could act on.
func FromText(text string) Text { return defuse(printable(text), onlyActive, blocksOf) }

var (
	colourCode = regexp.MustCompile(`\x1b\[[0-9;]*[mK]`)
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\f", "\n", "\v", "\n")
)

// printable leaves valid UTF-8 with LF line ends and without control characters.
func printable(text string) string {
	if strings.ContainsAny(text, "\r\f\v") {
		text = lineEnds.Replace(text)
	}
	if strings.Contains(text, "\x1b[") {
		text = colourCode.ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.IsControl(r) {
			return -1
		}
		return r
	}, text)
}

// Line puts text on one line of at most limit bytes, ending at a word. A tag that thereby leaves its
// code sample is escaped.
func (t Text) Line(limit int) string {
	whole := plaintext.OneLine(printable(plaintext.Head(string(t), 64*limit)))
	for room := limit; ; room = room * 3 / 4 {
		line := plaintext.ClipAtWord(whole, room)
		if defused := defuse(line, onlyActive, oneParagraph); len(defused) <= limit {
			return string(defused)
		}
	}
}

// CodeStart returns the start of the code sample that a cut at offset would divide, or else offset.
func (t Text) CodeStart(offset int) int {
	// A code span that is longer may be divided.
	const longestSpan = 16 << 10
	text := plaintext.Head(string(t), offset+longestSpan)
	for _, b := range blocksOf(text) {
		switch {
		case b.end <= offset || b.start >= offset:
		case b.kind == codeBlock && strings.TrimSpace(text[offset:b.end]) != "":
			return b.start
		case b.kind == proseBlock:
			prose := proseOf(text, b)
			for prose.next("`") && prose.at < offset {
				start := prose.at
				if prose.skipSpan(); prose.resume > offset {
					return start
				}
			}
		}
	}
	return offset
}

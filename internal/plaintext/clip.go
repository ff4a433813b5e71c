package plaintext

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Ellipsis marks where text was cut.
const Ellipsis = "…"

// Head returns the start of a text, in at most limit bytes and without half a character.
func Head[T string | []byte](text T, limit int) T {
	if len(text) <= limit {
		return text
	}
	for back := 0; limit > 0 && back < utf8.UTFMax && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}

// Clip is [Head] with a mark after the cut. Mask secrets first: half of one is not found any more.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return Head(text, limit) + Ellipsis
}

// ClipAtWord is [Clip] for prose: it ends on a word where it can, and the mark is within the limit.
func ClipAtWord(text string, limit int) string {
	switch {
	case len(text) <= limit:
		return text
	case limit <= len(Ellipsis):
		return ""
	}
	text = Head(text, limit-len(Ellipsis))
	if space := strings.LastIndexAny(text, " \n"); space > len(text)*3/4 {
		text = text[:space]
	}
	return text + Ellipsis
}

// FirstFew lists some of the names, and counts the others.
func FirstFew(names []string) string {
	const shown = 5
	if len(names) <= shown+1 {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d others", strings.Join(names[:shown], ", "), len(names)-shown)
}

// OneLine trims a text, and puts one space for each run of white space in it.
func OneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

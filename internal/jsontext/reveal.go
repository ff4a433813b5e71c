package jsontext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Reveal writes as \u escapes the characters that could hide or reorder text before a person's eyes.
// Line feeds and tabs stay. Compact JSON keeps its meaning.
func Reveal(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || (unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}

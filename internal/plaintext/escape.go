package plaintext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Printable escapes the characters that could steer a terminal.
func Printable(text string) string { return escape(text, unicode.IsControl) }

// Reveal also escapes those that could hide or reorder text before a person's eyes. Compact JSON keeps its meaning.
func Reveal(text string) string {
	return escape(text, func(r rune) bool {
		return !unicode.IsPrint(r) ||
			unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
	})
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// RevealLine is [Reveal] for a place in which a line break or a tab could forge a row.
func RevealLine(text string) string { return Reveal(lineBreaks.Replace(text)) }

// escape writes \u escapes, and leaves line feeds and tabs.
func escape(text string, unsafe func(rune) bool) string {
	var shown strings.Builder
	for _, r := range text {
		if r == '\n' || r == '\t' || !unsafe(r) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	return shown.String()
}

package lint

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/sandmesh/sandmesh/internal/plaintext/fulltext"
)

// words splits prose and identifiers into lower-case words. In scripts that are written without
// spaces, each character is a word.
func words(text string) []string {
	var all []string
	start, previous := -1, rune(0)
	for i, r := range text + " " {
		inWord := unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
		if start >= 0 && (!inWord || isUnspaced(r) || isUnspaced(previous) ||
			unicode.IsUpper(r) && unicode.IsLower(previous)) {
			all, start = append(all, strings.ToLower(text[start:i])), -1
		}
		if inWord && start < 0 {
			start = i
		}
		previous = r
	}
	return all
}

func isUnspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai,
		unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

type wordSet map[string]bool

func setOf(list string) wordSet {
	set := wordSet{}
	for word := range strings.FieldsSeq(list) {
		set[word] = true
	}
	return set
}

func (s wordSet) hasAny(list []string) bool {
	return slices.ContainsFunc(list, func(word string) bool { return s[word] })
}

var fillers = setOf(`a an the this that these those it its their is are be of for and or in on at to by with from as your you
	given specified specific provided use used using can will please s`)

// synonyms are by stem.
var synonyms = map[string]string{
	"fetch": "get", "retriev": "get", "return": "get", "obtain": "get", "show": "get",
	"find": "search", "lookup": "search", "remov": "delet", "modifi": "updat", "edit": "updat",
}

// terms returns the words that carry meaning, in a form that is the same for inflections and common synonyms.
func terms(list []string) []string {
	var all []string
	for _, word := range list {
		if fillers[word] {
			continue
		}
		stem := fulltext.EnglishStem(word)
		all = append(all, cmp.Or(synonyms[stem], stem))
	}
	return all
}

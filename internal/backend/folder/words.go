package folder

import (
	"hash/maphash"
	"iter"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/bleve/v2/analysis"
	"github.com/blevesearch/bleve/v2/analysis/lang/de"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"
	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/german"
	"golang.org/x/text/unicode/norm"
)

// longestWord leaves room for a SHA-256 in hex.
const longestWord = 80

// wordsOf yields the offset and the folded form of each run of letters and digits. Scripts written without
// spaces yield each character and each pair of neighbours. E-Mail also yields email.
func wordsOf(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i, previous := 0, -1; i < len(text); {
			r, size := utf8.DecodeRuneInString(text[i:])
			start := i
			switch {
			case isUnspaced(r):
				i += size
				if !yield(start, text[start:i]) || previous >= 0 && !yield(previous, text[previous:i]) {
					return
				}
				previous = start
				continue
			case unicode.IsLetter(r) || unicode.IsDigit(r):
				i = wordEnd(text, i)
				if i-start <= longestWord && !yield(start, fold(text[start:i])) {
					return
				}
				if i == start+size && strings.HasPrefix(text[i:], "-") {
					if end := wordEnd(text, i+1); end > i+1 && end-start <= longestWord && !yield(start, fold(text[start:i]+text[i+1:end])) {
						return
					}
				}
			default:
				i += size
			}
			previous = -1
		}
	}
}

const softHyphen = '\u00ad'

func wordEnd(text string, start int) int {
	for i, r := range text[start:] {
		if isUnspaced(r) || !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != softHyphen && (r < 0x0300 || !unicode.IsMark(r)) {
			return start + i
		}
	}
	return len(text)
}

func isUnspaced(r rune) bool {
	return r >= 0x0e00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai))
}

// fold drops case and accents. An umlaut is spelled out, which makes Müller and Mueller one word.
func fold(word string) string {
	if word = strings.ToLower(word); utf8.RuneCountInString(word) == len(word) {
		return word
	}
	// Decomposing is slow, and most German words can do without.
	if spelled := spellUmlauts(word); utf8.RuneCountInString(spelled) == len(spelled) {
		return spelled
	}
	folded := make([]byte, 0, len(word))
	var last rune
	for _, r := range norm.NFKD.String(word) {
		switch {
		case r == 'ß':
			folded = append(folded, "ss"...)
		case r == '\u0308' && (last == 'a' || last == 'o' || last == 'u'):
			folded = append(folded, 'e')
		case r != softHyphen && (r < 0x0300 || r > 0x036f):
			folded = utf8.AppendRune(folded, r)
		}
		last = r
	}
	return string(folded)
}

func spellUmlauts(word string) string {
	for _, pair := range [...][2]string{{"ä", "ae"}, {"ö", "oe"}, {"ü", "ue"}, {"ß", "ss"}} {
		word = strings.ReplaceAll(word, pair[0], pair[1])
	}
	return word
}

// stems are what the forms of a word have in common. A folder may mix languages, so every word has both.
type stems struct{ english, german string }

var withoutUmlauts = strings.NewReplacer("ae", "a", "oe", "o", "ue", "u")

func stemsOf(word string) stems {
	inEnglish, inGerman := snowballstem.NewEnv(word), snowballstem.NewEnv(withoutUmlauts.Replace(word))
	english.Stem(inEnglish)
	german.Stem(inGerman)
	return stems{inEnglish.Current(), inGerman.Current()}
}

// sketch lets a query pass over most of the vocabulary without reading the words.
type sketch struct {
	// germanPairs has a bit for each pair of neighbouring bytes in the German stem.
	germanPairs, englishHash uint64
}

func (s stems) sketch() sketch {
	k := sketch{englishHash: maphash.String(digestSeed, s.english)}
	for i := 1; i < len(s.german); i++ {
		k.germanPairs |= 1 << ((uint(s.german[i-1])*11 + uint(s.german[i])) % 64)
	}
	return k
}

// mayMatch is false only if the word has another English stem than the one sought, and its German stem does not hold that one's.
func (k sketch) mayMatch(sought sketch) bool {
	return k.englishHash == sought.englishHash || k.germanPairs&sought.germanPairs == sought.germanPairs
}

var stopWords = sync.OnceValue(func() map[string]bool {
	listed, folded := analysis.NewTokenMap(), map[string]bool{}
	for _, list := range [][]byte{en.EnglishStopWords, de.GermanStopWords} {
		_ = listed.LoadBytes(list) // reading from memory does not fail
	}
	for entry := range listed {
		for _, word := range wordsOf(entry) {
			folded[word] = true
		}
	}
	return folded
})

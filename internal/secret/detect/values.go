package detect

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// maxPlainWords keeps a passphrase from passing for a name, and longestPlain bounds the work.
	maxPlainWords, longestPlain = 3, 200
	// neutralKeys are the words before "key" that make it one to look something up by.
	neutralKeys = `by|cache|column|config|dedupe?|entry|event|field|file|foreign|group|hot|i18n|id|idempotency|index|` +
		`issue|item|join|label|lookup|map|meta|object|order|parent|prop|property|query|record|result|routing|row|` +
		`s3|search|setting|state|status|storage|store|tag|ticket|translation|unique|value`
)

var (
	// ambiguousName matches the names that programs use for ordinary data more often than for a secret.
	ambiguousName = regexp.MustCompile(`^(keys?|signature)$|(^|_)(` + neutralKeys + `)_keys?$|` +
		`^key_(field|column|prop)s?$`)
	// cursorName matches the names of places in a list.
	cursorName   = regexp.MustCompile(`(^|_)(page|next|continuation|sync|pagination|cursor)_token$`)
	placeholder  = regexp.MustCompile(`\$\{[\w.\[\]()?\s]*\}`)
	plainPiece   = regexp.MustCompile(`^(\p{Lu}{1,10}|\p{Lu}?[\p{Ll}\p{Lo}]{1,14}|\d{1,8}|[qQvV]\d)$`)
	camelStart   = regexp.MustCompile(`(\p{Ll}{2})(\p{Lu})`)
	unspeakable  = regexp.MustCompile(`(?i)[b-df-hj-np-tv-xz]{5}|^[a-f]{8,}$`)
	secretPieces = regexp.MustCompile(`(?i)secret|passw|token|private`)
)

// IsHarmless says that a literal in a script or in arguments is no secret, although its name passes [IsSecretName].
func IsHarmless(name, value string) bool {
	name = strings.ToLower(UpperName(wordBoundary.ReplaceAllString(name, "${1}_${2}")))
	if cursorName.MatchString(name) {
		return true
	}
	if len(value) > longestPlain {
		return false
	}
	// What a template takes from elsewhere is not in the text.
	value = placeholder.ReplaceAllString(value, "")
	if strings.Trim(AuthScheme.ReplaceAllString(value, ""), " :") == "" || IsKeyword(value) ||
		slices.Contains([]string{"string", "undefined", "null"}, value) {
		return true
	}
	return ambiguousName.MatchString(name) && isPlain(value)
}

// isPlain says that a value is a few words and numbers, as the name of a field, an issue or a file is.
func isPlain(value string) bool {
	isRandom := looksRandom(strings.Map(dropSeparator, value)) && !strings.Contains(value, ".")
	if isRandom || secretPieces.MatchString(value) {
		return false
	}
	numbers := 0
	for part := range strings.SplitSeq(camelStart.ReplaceAllString(value, "$1 $2"), "/") {
		words := 0
		for _, piece := range strings.FieldsFunc(part, func(r rune) bool { return dropSeparator(r) < 0 }) {
			switch {
			case !plainPiece.MatchString(piece) || unspeakable.MatchString(piece):
				return false
			case piece[0] <= '9':
				numbers += len(piece)
			default:
				words++
			}
		}
		if words > maxPlainWords {
			return false
		}
	}
	// A date and a number may be there, and a card's or a licence's digits may not.
	const mostDigits = 14
	return numbers <= mostDigits
}

func dropSeparator(r rune) rune {
	if strings.ContainsRune(" _-.:,/", r) {
		return -1
	}
	return r
}

package detect

import (
	"regexp"
	"slices"
	"strings"
)

const (
	// maxPlainWords keeps a passphrase from passing for a name. A file's path may have more.
	maxPlainWords, maxPathWords = 3, 8
	// longestPlain bounds the work.
	longestPlain = 200
	// neutralKeys are the words before "key" that make it one to look something up by.
	neutralKeys = `by|cache|category|column|config|date|day|dedupe?|entry|event|field|file|foreign|group|hot|i18n|id|` +
		`idempotency|index|issue|item|jira|join|label|lookup|map|meta|month|name|object|order|parent|prop|property|` +
		`query|record|result|routing|row|s3|search|setting|state|status|storage|store|tag|ticket|title|translation|` +
		`unique|value|week`
)

var (
	// ambiguousName matches the names that programs use for ordinary data more often than for a secret. Every word
	// must be neutral: a secret_storage_key is none of them. Nor is a page_token, which may be a credential.
	ambiguousName = regexp.MustCompile(`^(((` + neutralKeys + `)_)*keys?|signature|key_(field|column|prop)s?)$`)

	placeholder  = regexp.MustCompile(`\$\{[\w.\[\]()?\s+|,]*\}`)
	filePath     = regexp.MustCompile(`/.*\.[a-z]{2,4}$`)
	plainPiece   = regexp.MustCompile(`^(\p{Lu}{1,10}|\p{Lu}?[\p{Ll}\p{Lo}]{1,14}|\d{1,8}|[qQvV]\d)$`)
	camelStart   = regexp.MustCompile(`(\p{Ll}{2})(\p{Lu})`)
	unspeakable  = regexp.MustCompile(`(?i)[b-df-hj-np-tv-xz]{5}|^[a-f]{8,}$`)
	secretPieces = regexp.MustCompile(`(?i)secret|passw|token|private`)
)

// IsHarmless says that a literal in a script or in arguments is no secret, although its name passes [IsSecretName].
func IsHarmless(name, value string) bool {
	if len(value) > longestPlain {
		return false
	}
	// What a template takes from elsewhere is not in the text.
	value = placeholder.ReplaceAllString(value, "")
	if strings.Trim(AuthScheme.ReplaceAllString(value, ""), " :") == "" || IsKeyword(value) ||
		slices.Contains([]string{"string", "undefined", "null"}, value) {
		return true
	}
	return ambiguousName.MatchString(snakeName(name)) && isPlain(strings.TrimLeft(value, "$@#"))
}

// isPlain says that a value is a few words and numbers, as the name of a field, an issue or a file is.
func isPlain(value string) bool {
	isRandom := looksRandom(strings.Map(dropSeparator, value)) && !strings.Contains(value, ".")
	if isRandom || secretPieces.MatchString(value) {
		return false
	}
	numbers, words := 0, 0
	isSeparator := func(r rune) bool { return dropSeparator(r) < 0 }
	for piece := range strings.FieldsFuncSeq(camelStart.ReplaceAllString(value, "$1 $2"), isSeparator) {
		switch {
		case !plainPiece.MatchString(piece) || unspeakable.MatchString(strings.TrimSuffix(piece, "s")):
			return false
		case piece[0] <= '9':
			numbers += len(piece)
		default:
			words++
		}
	}
	// A date and a number may be there, and a card's or a licence's digits may not.
	const mostDigits = 14
	return numbers <= mostDigits && (words <= maxPlainWords || words <= maxPathWords && filePath.MatchString(value))
}

func dropSeparator(r rune) rune {
	if strings.ContainsRune(" _-.:,/", r) {
		return -1
	}
	return r
}

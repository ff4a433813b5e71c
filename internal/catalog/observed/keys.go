package observed

import (
	"regexp"
	"slices"
	"unicode"
)

const maxKeyBytes = 48

var (
	// fieldName admits words joined by _ or -, such as created_at, $ref, Content-Type and @odata.nextLink.
	// It leaves out addresses, paths, host and file names, dates, numbers and phrases.
	fieldName = regexp.MustCompile(`^(?:@odata\.|[@$#]|_*)\pL[\pL\pN]*(?:[_-]+[\pL\pN]+)*_*$`)
	// identifierLike finds what ids have and words do not: a long number, digits mixed through
	// letters, a ticket number, or a run of hexadecimal digits.
	identifierLike = regexp.MustCompile(`\d{4}|_\d{3}|\d\pL+\d+\pL+\d|^\pL+-\d+$|^\p{Lu}[\p{Lu}\d]*\d[\p{Lu}\d]{4,}$|` +
		`(?i:(?:^|[_-])[a-f]*\d[a-f\d]{5,}(?:$|[_-]))`)
)

// isFieldName reports whether a key looks chosen by a programmer. In doubt it says no: a lost field
// name costs less than a remembered value.
func isFieldName(key string) bool {
	return len(key) <= maxKeyBytes && fieldName.MatchString(key) && !identifierLike.MatchString(key) &&
		!looksRandom(key)
}

// looksRandom finds tokens such as cus_NffrFeUfNV2Hib, which change between cases and digits far
// more often than camelCase does.
func looksRandom(key string) bool {
	const shortest = 10
	changes, previous := 0, 0
	for _, r := range key {
		class := 0
		switch {
		case unicode.IsLower(r):
			class = 1
		case unicode.IsUpper(r):
			class = 2
		case unicode.IsDigit(r):
			class = 3
		}
		if class != 0 && previous != 0 && class != previous && (previous != 2 || class != 1) {
			changes++
		}
		previous = class
	}
	return len(key) >= shortest && changes*4 > len(key)
}

// looksLikeStruct reports whether an object's fields differ enough to be believed, even beside keys
// that are data. Otherwise one such key condemns them all, as "New York" does "Paris".
func (n *node) looksLikeStruct() bool {
	const enough = 3
	seen := map[kinds]bool{}
	for _, f := range n.fields {
		if k := f.node.kinds &^ kindNull; k != 0 {
			seen[k] = true
		}
	}
	return len(n.fields) >= enough && len(seen) > 1
}

// looksLikeRecord finds objects whose keys read like field names but are data, such as user names.
// Their values are all alike. The more structure those share, the fewer are needed as evidence.
func (n *node) looksLikeRecord() bool {
	fields := n.fields
	const (
		manyObjects = 3
		manyArrays  = 8
		manyNumbers = 16
		manyStrings = 32
	)
	var model *node
	for _, f := range fields {
		switch {
		case f.node.kinds == kindNull:
		case model == nil:
			model = f.node
		case !alike(model, f.node):
			return false
		}
	}
	switch {
	case model == nil:
		return false
	case n.strangers > 1: // one may just be an error beside a success
		return true
	case !slices.ContainsFunc(fields, func(f field) bool { return !endsInDigit(f.name) }):
		return len(fields) > 1
	case len(model.fields) > 1:
		return len(fields) >= manyObjects
	case model.kinds&(kindObject|kindArray) != 0:
		return len(fields) >= manyArrays
	case model.kinds&kindNumber != 0:
		return len(fields) >= manyNumbers
	default:
		return len(fields) >= manyStrings
	}
}

func endsInDigit(name string) bool { return unicode.IsDigit(rune(name[len(name)-1])) }

func alike(a, b *node) bool {
	return a.kinds&^kindNull == b.kinds&^kindNull &&
		slices.EqualFunc(a.fields, b.fields, func(x, y field) bool { return x.name == y.name })
}

package accounts

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/sandmesh/sandmesh/internal/backend"
)

var (
	quoted      = regexp.MustCompile(`^(?:"([^"]+)"|'([^']+)'|“([^”]+)”|‘([^’]+)’|` + "`([^`]+)`)$")
	bearerToken = regexp.MustCompile(`(?i)^(?:bearer:?[\s\p{Zs}]+)+(\S+)$`)
	tokenName   = regexp.MustCompile(`(?i)token|key|bearer|jwt|authorization|(^|[-_])(pat|auth)([-_]|$)`)
	// Any character may be part of a password, and a whole header's value needs its scheme.
	passwordName   = regexp.MustCompile(`(?i)pass|(^|[-_])pwd?([-_]|$)|pwd$`)
	wholeValueName = regexp.MustCompile(`(?i)authorization|header|(^|[-_])auth$`)
)

// unwrap takes a token out of what people copy with it: quotes, invisible marks, and the words of its header.
// A value that is not known to be a token could be a password, and stays as it is.
func unwrap(field backend.Field, pasted string) string {
	isToken := field.In == backend.InHeader || tokenName.MatchString(field.Name)
	if !isToken || passwordName.MatchString(field.Name) {
		return pasted
	}
	value := unquote(pasted)
	if name, rest, found := strings.Cut(value, ":"); found && namesHeader(field, unquote(name)) {
		value = unquote(rest)
	}
	match := bearerToken.FindStringSubmatch(value)
	switch {
	case match == nil:
		return value
	case strings.EqualFold(field.Prefix, "Bearer "),
		field.Prefix == "" && field.In != backend.InCredential && !wholeValueName.MatchString(field.Name):
		return unquote(match[1])
	}
	// Only an API's description knows whether it adds the scheme itself.
	return "Bearer " + unquote(match[1])
}

func namesHeader(field backend.Field, name string) bool {
	return strings.EqualFold(name, "Authorization") ||
		field.In == backend.InHeader && strings.EqualFold(name, field.Name)
}

func unquote(text string) string {
	isBlank := func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }
	return strings.TrimFunc(quoted.ReplaceAllString(strings.TrimFunc(text, isBlank), "$1$2$3$4$5"), isBlank)
}

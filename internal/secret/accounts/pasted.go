package accounts

import (
	"regexp"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend"
)

var (
	quoted      = regexp.MustCompile("^[\"'`“‘]([^\"'`“”‘’]+)[\"'`”’]$")
	headerName  = regexp.MustCompile(`(?i)^authorization:\s*`)
	bearerToken = regexp.MustCompile(`(?i)^bearer[\s\p{Zs}]+(\S+)$`)
	// Any character may be part of a password, and a whole header's value needs its scheme.
	passwordName   = regexp.MustCompile(`(?i)pass|pwd`)
	wholeValueName = regexp.MustCompile(`(?i)authorization|header|(^|[-_])auth$`)
)

// unwrap takes a token out of what people copy with it: quotes, and the words of its header.
func unwrap(field backend.Field, pasted string) string {
	if passwordName.MatchString(field.Name) {
		return pasted
	}
	unquote := func(text string) string { return strings.TrimSpace(quoted.ReplaceAllString(text, "$1")) }
	value := unquote(headerName.ReplaceAllString(unquote(pasted), ""))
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

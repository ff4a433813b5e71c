// Package detect recognises secrets by the names that they go by, and by their shapes.
package detect

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// MinLength is the shortest value worth masking. A shorter one would match all over a result.
const MinLength = 4

var (
	wordBoundary = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	secretWord   = regexp.MustCompile(`(token|secret|passw(or)?d|passphrase|(api|access|private)key)s?(_|$)|` +
		`(^|_)(keys?|pass|pw|pat|auth|authorization|bearer|cookie|credentials?|creds|jwt|sig|signature)(_|$)|_pwd$`)
	// aboutSecret matches the names of settings that concern a secret without being one.
	aboutSecret = regexp.MustCompile(`(^|_)(no|use|max|min|skip|disable|enable|project|sort|primary|partition)` +
		`_(auth|keys?|tokens?)(_|$)|` +
		`_(path|file|dir|url|uri|endpoint|host|port|id|name|user|username|email|type|mode|method|provider|scheme|` +
		`scopes?|header|region|domain|env|limit|ttl|timeout|enabled)$|` +
		`_(prefix|algorithm|alg|issuer|audience|expiry|expires(_in)?|lifetime|length|size|strategy|format|` +
		`level|realm)$`)

	pathStart = regexp.MustCompile(`^(~?/[\w.@ -]+(/|$)|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\)`)
	// AuthScheme matches the word before the secret in a header's value.
	AuthScheme = regexp.MustCompile(`(?i)^\s*(bearer|basic|token|apikey|api-key|bot)(\s+|$)`)

	knownToken = regexp.MustCompile(`\b((sk|pk|rk)[-_](live|test|proj|ant)[-_][\w-]{8,}|sk-\w{16,}|` +
		`(gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|ntn_|sbp_|lin_api_|tvly-|AIza|AKIA)[\w-]{10,}|` +
		`eyJ[\w-]{8,}\.[\w-]+\.[\w-]*)`)
	// urlPassword also takes a lone user name, which is how tokens travel in Git and Sentry addresses.
	urlPassword = regexp.MustCompile(`://(?:[^\s/:@]*:([^\s/]+)|([^\s/:@]{16,}))@`)
	urlPath     = regexp.MustCompile(`https?://[^\s/]+(/[^\s?#"']*)`)
	namedValue  = regexp.MustCompile(`([A-Za-z][\w.-]*)\\?["']?\s*[=:]\s*|(?:^|\s)--?([A-Za-z][\w-]*)\s+`)
	valueExtent = regexp.MustCompile(`^(?:\\?"([^"]*?)\\?"|'([^']*)'|(?i:(?:bearer|basic|token) +)?` +
		`((?:\$\{[^}]*\}|[^\s"'&;,}])+))`)
	bearerToken = regexp.MustCompile(`\bBearer +([\w.~+/=-]{8,})`)
	longWord    = regexp.MustCompile(`[\w+=-]{16,}`)
)

// Span is a range of bytes in a value.
type Span struct{ Start, End int }

// IsSecretName says whether a variable, header, flag or parameter of this name holds a secret.
func IsSecretName(name string) bool {
	name = snakeName(name)
	return secretWord.MatchString(name) && !aboutSecret.MatchString(name)
}

func snakeName(name string) string {
	return strings.ToLower(UpperName(wordBoundary.ReplaceAllString(name, "${1}_${2}")))
}

// FlagName returns the name that an argument gets from the one before it.
func FlagName(previous, arg string) string {
	if !strings.HasPrefix(previous, "-") || strings.Contains(previous, "=") || strings.HasPrefix(arg, "--") {
		return ""
	}
	return strings.TrimLeft(previous, "-")
}

// LooksLikePath is false for Base64 that happens to start with a slash.
func LooksLikePath(value string) bool {
	return pathStart.MatchString(value) &&
		(value[0] != '/' || strings.Contains(value, ".") || !looksRandom(strings.ReplaceAll(value, "/", "")))
}

// IsKeyword says that a value switches something on or off, and so is no secret.
func IsKeyword(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "false", "no", "off", "none"}, strings.ToLower(value))
}

// IsTrivial says that a value is not worth masking.
func IsTrivial(value string) bool {
	return len(value) < MinLength || IsKeyword(value)
}

// looksRandom tells generated text from words by how often digits, capitals and small letters alternate.
func looksRandom(word string) bool {
	changes, previous := 0, ' '
	for _, r := range word {
		switch {
		case unicode.IsLetter(previous) && unicode.IsDigit(r), unicode.IsDigit(previous) && unicode.IsLetter(r),
			unicode.IsLower(previous) && unicode.IsUpper(r):
			changes++
		}
		previous = r
	}
	return len(word) >= 16 && changes >= 4 && changes*5 >= len(word)
}

// Spans finds what is plainly secret in a value, given the name that it goes by. Spans may overlap.
func Spans(name, value string) []Span {
	var spans []Span
	add := func(start, end int) {
		if part := value[start:end]; !IsTrivial(part) && !LooksLikePath(part) {
			spans = append(spans, Span{start, end})
		}
	}
	addRest := func(start int) { add(start+len(AuthScheme.FindString(value[start:])), len(value)) }
	if IsSecretName(name) {
		addRest(0)
	}
	for _, pattern := range []*regexp.Regexp{knownToken, urlPassword, bearerToken} {
		for _, match := range pattern.FindAllStringSubmatchIndex(value, -1) {
			found := firstGroup(match)
			add(found.Start, found.End)
		}
	}
	for _, match := range namedValue.FindAllStringSubmatchIndex(value, -1) {
		key, start := firstGroup(match), match[1]
		before, rest := value[:key.Start], value[start:]
		inReference := strings.LastIndex(before, "${") > strings.LastIndex(before, "}")
		inAuthority := strings.HasSuffix(before, "//") || strings.HasPrefix(rest, "//")
		if !IsSecretName(value[key.Start:key.End]) || inReference || inAuthority || strings.HasPrefix(rest, "--") {
			continue
		}
		if extent := valueExtent.FindStringSubmatchIndex(rest); extent != nil {
			found := firstGroup(extent)
			add(start+found.Start, start+found.End)
		}
		// In --password=a b;c the value is all that follows, whatever it holds.
		if strings.Trim(before, "-") == "" {
			addRest(start)
		}
	}
	for _, match := range urlPath.FindAllStringSubmatchIndex(value, -1) {
		spans = append(spans, randomSpans(value, firstGroup(match))...)
	}
	return spans
}

// SuspectSpans adds anything that looks generated. That is too much to mask in results, where an
// id must stay readable, and right for text that is printed or committed.
func SuspectSpans(value string) []Span {
	return append(Spans("", value), randomSpans(value, Span{0, len(value)})...)
}

func randomSpans(value string, within Span) []Span {
	var spans []Span
	for _, match := range longWord.FindAllStringIndex(value[within.Start:within.End], -1) {
		found := Span{within.Start + match[0], within.Start + match[1]}
		if looksRandom(value[found.Start:found.End]) {
			spans = append(spans, found)
		}
	}
	return spans
}

// firstGroup returns the first group that took part in a match.
func firstGroup(match []int) Span {
	for i := 2; i < len(match); i += 2 {
		if match[i] >= 0 {
			return Span{match[i], match[i+1]}
		}
	}
	return Span{match[0], match[1]}
}

// Merge sorts spans and joins those that overlap.
func Merge(spans []Span) []Span {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	var merged []Span
	for _, s := range spans {
		if last := len(merged) - 1; last >= 0 && s.Start <= merged[last].End {
			merged[last].End = max(merged[last].End, s.End)
		} else {
			merged = append(merged, s)
		}
	}
	return merged
}

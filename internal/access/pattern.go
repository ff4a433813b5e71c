package access

import (
	"strings"

	"golang.org/x/text/unicode/norm"
)

func anyMatches(patterns []string, backend, tool string) bool {
	for _, pattern := range patterns {
		if backends, tools := split(pattern, backend); glob(backends, backend) && glob(tools, tool) {
			return true
		}
	}
	return false
}

// MatchesBackend says that a pattern could match some tool of the backend.
func MatchesBackend(pattern, backend string) bool {
	backends, _ := split(pattern, backend)
	return glob(backends, backend)
}

// split cuts a pattern at the slash that ends the backend's part. Clients' files have backends with
// slashes in their names, and a tool's name may have some too.
func split(pattern, backend string) (backends, tools string) {
	if pattern == "*" {
		return "*", "*"
	}
	if len(pattern) > len(backend) && pattern[len(backend)] == '/' && strings.HasPrefix(pattern, backend) {
		return backend, pattern[len(backend)+1:]
	}
	if strings.Contains(backend, "/") {
		if tools, ok := strings.CutPrefix(norm.NFC.String(pattern), norm.NFC.String(backend)+"/"); ok {
			return backend, tools
		}
	}
	backends, tools, _ = strings.Cut(pattern, "/")
	return backends, tools
}

// glob takes a composed accent and a decomposed one for the same, since nobody can see which a file holds.
func glob(pattern, text string) bool {
	if globBytes(pattern, text) {
		return true
	}
	composedPattern, composedText := norm.NFC.String(pattern), norm.NFC.String(text)
	return (composedPattern != pattern || composedText != text) && globBytes(composedPattern, composedText)
}

// globBytes knows only *, since names may hold any other character.
func globBytes(pattern, text string) bool {
	prefix, pattern, starred := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, prefix)
	if !ok || !starred {
		return ok && text == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(text, part)
		}
		if _, text, ok = strings.Cut(text, part); !ok {
			return false
		}
		pattern = rest
	}
}

// These bound the work of matching a request's patterns against a whole catalog.
const maxPatterns, maxPatternBytes = 100, 8 << 10

// CheckPatterns refuses a request's tools unless each is a pattern as in roles.
func CheckPatterns(patterns []string) error {
	size := 0
	for _, pattern := range patterns {
		if size += len(pattern); len(patterns) > maxPatterns || size > maxPatternBytes {
			return Refuse(TooLarge, `tools may have %d patterns with %d bytes in all: use *, as in "github/list_*"`,
				maxPatterns, maxPatternBytes)
		}
		backend, tool, _ := strings.Cut(pattern, "/")
		if pattern != "*" && (backend == "" || tool == "" || pattern != strings.TrimSpace(pattern)) {
			return Refuse(BadRequest, `tools has %.80q, want "*" or "<backend>/<tool>", not a name in scripts: `+
				`write "github/*" for github_*`, pattern)
		}
	}
	return nil
}

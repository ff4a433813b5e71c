package audit

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/secret/detect"
	"github.com/sandmesh/sandmesh/internal/secret/redact"
)

const (
	maxArguments = 64 << 10
	// maxDepth bounds the passes over the arguments, of which each level needs one.
	maxDepth      = 32
	maxSecretName = 64
	quotes        = "\"'`"
)

// secretNames spares the patterns for names that were seen before, as nearly all are.
var secretNames, _ = lru.New[string, bool](4096) // the size is valid

func isSecretName(name string) bool {
	if len(name) < len("pw") {
		return false
	}
	name = name[max(0, len(name)-maxSecretName):]
	secret, known := secretNames.Get(name)
	if !known {
		secret = detect.IsSecretName(name)
		secretNames.Add(strings.Clone(name), secret)
	}
	return secret
}

// maskArguments returns valid JSON on one line, whatever it is given.
func maskArguments(arguments []byte) json.RawMessage {
	if len(arguments) == 0 {
		return nil
	}
	if !json.Valid(arguments) {
		return jsontext.Marshal(maskText(plaintext.Clip(string(arguments), maxArguments)))
	}
	short, _ := jsontext.Shorten(arguments, maxArguments)
	return appendMasked(nil, gjson.Parse(strings.ToValidUTF8(string(short), "\uFFFD")), false, 0)
}

func appendMasked(out []byte, value gjson.Result, secret bool, depth int) []byte {
	switch {
	case value.IsBool() || value.Type == gjson.Null:
	case secret:
		return append(out, `"`+redact.Mask+`"`...)
	case value.Type == gjson.String:
		if masked := maskText(value.Str); masked != value.Str {
			return append(out, jsontext.Marshal(masked)...)
		}
	case value.Type == gjson.JSON && depth == maxDepth:
		return append(out, `"… nested too deeply"`...)
	case value.Type == gjson.JSON:
		return appendMembers(out, value, depth+1)
	}
	return append(out, value.Raw...)
}

func appendMembers(out []byte, container gjson.Result, depth int) []byte {
	isObject, brackets := container.IsObject(), "[]"
	// Headers and variables often come as {"name": "Authorization", "value": "..."}.
	var names [2]string
	if isObject {
		brackets = "{}"
		names = [2]string{container.Get("name").Str, container.Get("key").Str}
	}
	out = append(out, brackets[0])
	start := len(out)
	container.ForEach(func(key, member gjson.Result) bool {
		if len(out) > start {
			out = append(out, ',')
		}
		if isObject {
			out = append(appendMasked(out, key, false, depth), ':')
		}
		secret := holdsSecret(key.Str, member) ||
			key.Str == "value" && (holdsSecret(names[0], member) || holdsSecret(names[1], member))
		out = appendMasked(out, member, secret, depth)
		return true
	})
	return append(out, brackets[1])
}

// holdsSecret judges a list by its members, as in {"keys": ["id", "title"]}.
func holdsSecret(name string, value gjson.Result) bool {
	if !isSecretName(name) {
		return false
	}
	return slices.ContainsFunc(value.Array(), func(member gjson.Result) bool {
		return member.Type == gjson.JSON || !detect.IsHarmless(name[max(0, len(name)-maxSecretName):], member.String())
	})
}

func maskText(text string) string { return maskRanges(text, namedValues(text, false)) }

// maskScript leaves expressions, such as the one in token = await login(), readable.
func maskScript(script string) string { return maskRanges(script, namedValues(script, true)) }

func maskRanges(text string, ranges [][2]int) string {
	if ranges = append(ranges, detect.FindTokens(text)...); len(ranges) == 0 {
		return text
	}
	slices.SortFunc(ranges, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	var out strings.Builder
	copied := 0
	for i, r := range ranges {
		if i == 0 || r[0] > copied {
			out.WriteString(text[copied:r[0]] + redact.Mask)
		}
		copied = max(copied, r[1])
	}
	return out.String() + text[copied:]
}

// namedValues finds the values in name=value and name: value where the name is a secret's. Users
// choose the text, so it takes one pass. In a script, a bare value counts only in a string or a comment.
func namedValues(text string, isScript bool) (ranges [][2]int) {
	var quote byte
	inComment := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n':
			if inComment = false; quote != '`' {
				quote = 0
			}
		case c == '\\':
			i++
		case c == quote:
			quote = 0
		case quote == 0 && !inComment && strings.IndexByte(quotes, c) >= 0:
			quote = c
		case quote == 0 && (strings.HasPrefix(text[i:], "//") || strings.HasPrefix(text[i:], "/*")):
			inComment = true
		case c == ':' && isScript && quote == 0 && endsWithBranch(text[:i]):
		case (c == ':' || c == '=') && isSecretName(nameBefore(text[:i])):
			within := quote
			if !isScript {
				within = 0 // in prose, a quote may be an apostrophe
			}
			value, next := valueAt(text, i+1, !isScript || quote != 0 || inComment, within)
			if value[1] == value[0] {
				continue
			}
			// A bare value is a parameter of an address or a command, where a key is a credential.
			isQuoted := next > value[1]
			if !isQuoted || !detect.IsHarmless(nameBefore(text[:i]), text[value[0]:value[1]]) {
				ranges = append(ranges, value)
			}
			i = next - 1
		}
	}
	return ranges
}

// endsWithBranch says that the string before a colon is no name, as in ok ? "pass" : "fail".
func endsWithBranch(text string) bool {
	text = strings.TrimRight(text, " \t")
	if text == "" || strings.IndexByte(quotes, text[len(text)-1]) < 0 {
		return false
	}
	before, found := strings.CutSuffix(text[:len(text)-1], text[len(text)-1:]+nameBefore(text))
	return found && strings.HasSuffix(strings.TrimRight(before, " \t"), "?")
}

func nameBefore(text string) string {
	text = strings.TrimRight(text, " \t\\]!"+quotes)
	text = text[max(0, len(text)-maxSecretName):]
	return text[1+strings.LastIndexFunc(text, func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}):]
}

// valueAt returns the range of the value that starts at or after start, and where the text goes on.
// within is the quote of the string in which the name stands, if any.
func valueAt(text string, start int, mayBeBare bool, within byte) (value [2]int, next int) {
	rest := strings.TrimLeft(text[start:], "= \t")
	if !mayBeBare {
		rest = strings.TrimLeft(strings.TrimPrefix(rest, "string"), "= \t\r\n") // a type may come first
	}
	start = len(text) - len(rest)
	for _, quote := range []string{`"`, `'`, "`", `\"`, `\'`} {
		if inner, found := strings.CutPrefix(rest, quote); found && quote[0] != within {
			start += len(quote)
			end := start + quotedLength(inner, quote)
			return [2]int{start, end}, end + len(quote)
		}
	}
	if !mayBeBare || strings.HasPrefix(rest, "${") || strings.HasPrefix(rest, "//") {
		return value, start
	}
	for _, scheme := range []string{"bearer ", "basic ", "token "} {
		if len(rest) > len(scheme) && strings.EqualFold(rest[:len(scheme)], scheme) {
			rest = strings.TrimLeft(rest[len(scheme):], " ")
			start = len(text) - len(rest)
		}
	}
	length := strings.IndexAny(rest, " \t\r\n&;,}\\"+quotes)
	if length < 0 {
		length = len(rest)
	}
	return [2]int{start, start + length}, start + length
}

func quotedLength(text, quote string) int {
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], quote) {
			return i
		}
		if text[i] == '\\' {
			i++
		}
	}
	return len(text)
}

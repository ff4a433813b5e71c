package scripts

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// header is what the comment at the top of a script says, in the manner of JSDoc.
type header struct {
	description string
	access      index.Access
	params      []member
	returns     json.RawMessage
	warnings    []string
}

var (
	topComment = regexp.MustCompile(`\A\s*(?:/\*+((?s:.*?))\*+/|((?:[ \t]*//.*(?:\n|\z))+))`)
	margin     = regexp.MustCompile(`(?m)^[ \t]*(?://+|\*)?[ \t]*`)
	tagStart   = regexp.MustCompile(`(?m)(?:^|[ \t])@(param|returns?|access|description)\b|^@([\w-]+)`)
	// paramName matches "name", "[name]" or "[name=default]", and what says more.
	paramName = regexp.MustCompile(`(?s)\A(?:\[\s*([^\s=\]]+)\s*(?:=(.*?))?\](?:\s|\z)|(\S+))\s*(?:-\s+)?(.*)`)
)

// readHeader fails only for a class that it does not know, since that is a matter of rights.
func readHeader(code string) (h header, _ error) {
	h.access = index.Read
	found := topComment.FindStringSubmatch(code)
	if found == nil {
		return h, nil
	}
	text := margin.ReplaceAllString(found[1]+found[2], "")
	for _, tag := range slices.Backward(tagStart.FindAllStringSubmatchIndex(text, -1)) {
		name := strings.TrimSpace(text[tag[0]:tag[1]])
		rest := plaintext.OneLine(text[tag[1]:])
		text = text[:tag[0]]
		switch name {
		case "@description":
			h.description = rest
		case "@param":
			h.readParam(rest)
		case "@returns", "@return":
			written, _ := cutType(rest)
			h.returns = jsontext.Marshal(h.schemaOf(written))
		case "@access":
			word, _, _ := strings.Cut(strings.ToLower(rest), " ")
			h.access = index.Access(word)
			if !slices.Contains([]index.Access{index.Read, index.Write, index.Dangerous, "admin"}, h.access) {
				return h, fmt.Errorf("@access is %.40q, want read, write, dangerous or admin", word)
			}
		}
	}
	slices.Reverse(h.params)
	h.description = strings.TrimSpace(plaintext.OneLine(text) + " " + h.description)
	return h, nil
}

func (h *header) readParam(text string) {
	written, rest := cutType(text)
	found := paramName.FindStringSubmatch(rest)
	if found == nil {
		h.warnings = append(h.warnings, "a @param has no name; write it as @param {string} name What it is")
		return
	}
	written, isOptional := strings.CutSuffix(written, "=")
	param := member{strings.TrimPrefix(found[1]+found[3], "input."), h.schemaOf(written), !isOptional && found[3] != ""}
	// JSDoc lists the object before its members, and theirs after them.
	if param.name == "input" || strings.Contains(param.name, ".") {
		return
	}
	if param.schema.Description = found[4]; found[2] != "" {
		param.schema.Description = strings.TrimSpace(found[4] + " (default: " + found[2] + ")")
	}
	h.params = append(h.params, param)
}

// cutType takes the type in braces off the start of a tag's text.
func cutType(text string) (written, rest string) {
	depth := 0
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case depth == 0:
			return "", text
		case r == '}':
			if depth--; depth == 0 {
				return strings.TrimSpace(text[1:i]), strings.TrimSpace(text[i+1:])
			}
		}
	}
	return "", text
}

func (h *header) schemaOf(written string) *schema {
	parsed, ok := parseType(written)
	if !ok {
		h.warnings = append(h.warnings, fmt.Sprintf("the type {%.80s} is not understood, so any value passes", written))
	}
	return parsed
}

// inputSchema also has the members that the script reads and the comment leaves out.
func (h *header) inputSchema(code string) json.RawMessage {
	members := slices.Clone(h.params)
	for _, name := range backend.InputNames(topComment.ReplaceAllString(code, "")) {
		if !slices.ContainsFunc(members, func(m member) bool { return m.name == name }) {
			members = append(members, member{name, &schema{}, false})
		}
	}
	return jsontext.Marshal(objectOf(members))
}

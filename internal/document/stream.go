package document

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// ParseStream reads each document of YAML that is a caller's data, and leaves out empty ones. A value with a tag of an
// application's own, such as !Ref name, becomes {"!Ref": "name"}.
//
// Aliases share nodes. A merge copies them, so reserve is first told how many, and its error ends the work. Any other
// error starts with a line number.
func ParseStream(ctx context.Context, text string, maxDepth int, reserve func(values int) error) ([]*Node, error) {
	if err := checkDirectives(text); err != nil {
		return nil, err
	}
	p := preparer{maxDepth: maxDepth, anchored: map[*yaml.Node]shape{}}
	c := converter{anchors: map[*yaml.Node]anchor{}}
	var documents []*Node
	for body, err := range yamlDocuments(ctx, text) {
		if err != nil {
			return nil, err
		}
		if body.ShortTag() == "!!null" && body.Value == "" {
			continue
		}
		p.merged = 0
		if _, err := p.prepare(body, 0); err != nil {
			return nil, err
		}
		if err := reserve(p.merged); err != nil {
			return nil, err
		}
		root, err := c.convert(body)
		if err != nil {
			return nil, err
		}
		documents = append(documents, root)
	}
	return documents, nil
}

var tagDirective = regexp.MustCompile(`%TAG[ \t]+![^\r\n]*`)

// checkDirectives bounds what the parser searches through for each tag, and copies into it.
func checkDirectives(text string) error {
	const most, longest = 100, 200
	for i, place := range tagDirective.FindAllStringIndex(text, most+1) {
		if i == most || place[1]-place[0] > longest {
			return syntaxErrorf(strings.Count(text[:place[0]], "\n")+1,
				"at most %d %%TAG directives of %d bytes each are read", most, longest)
		}
	}
	return nil
}

// preparer bounds what a [converter] will do, and rewrites the values that it would read with a loss.
type preparer struct {
	maxDepth int
	anchored map[*yaml.Node]shape
	// merged counts the members that merges copy.
	merged int
}

// shape has a value's depth, and how many members it gives to a mapping that merges it.
type shape struct{ depth, members int }

const (
	// manyMembers keeps the counts from overflowing.
	manyMembers = 1 << 28
	// maxKey bounds the work for each use of an alias as a key.
	maxKey = 4096
)

func (p *preparer) prepare(n *yaml.Node, level int) (found shape, err error) {
	if n.Kind == yaml.AliasNode {
		found = p.anchored[n.Alias]
	}
	if level+found.depth > p.maxDepth {
		return found, syntaxErrorf(n.Line, "values are nested more than %d deep", p.maxDepth)
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!" && !strings.HasPrefix(n.ShortTag(), "!!") {
		value, key := *n, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: n.Tag, Line: n.Line}
		value.Tag, value.Anchor, value.Style = "", "", n.Style&^yaml.TaggedStyle
		*n = yaml.Node{Kind: yaml.MappingNode, Anchor: n.Anchor, Line: n.Line, Content: []*yaml.Node{key, &value}}
	}
	if n.Kind == yaml.ScalarNode {
		err = prepareScalar(n)
	}
	for i, child := range n.Content {
		inner, err := p.prepare(child, level+1)
		if err != nil {
			return found, err
		}
		found.depth = max(found.depth, inner.depth+1)
		switch {
		case n.Kind == yaml.SequenceNode:
			found.members = min(found.members+inner.members, manyMembers)
		case i%2 == 0 && (inner.depth > 0 || child.Kind == yaml.MappingNode || child.Kind == yaml.SequenceNode):
			return found, syntaxErrorf(child.Line, "a key is a list or a mapping; put quotes around a {{ template }}")
		case i%2 == 0 && len(cmp.Or(child.Alias, child).Value) > maxKey:
			return found, syntaxErrorf(child.Line, "a key has more than %d bytes", maxKey)
		case i%2 == 0:
			found.members++
		case isMerge(n.Content[i-1]):
			found.members = min(found.members+inner.members, manyMembers)
			p.merged = min(p.merged+inner.members, manyMembers)
		}
	}
	if n.Anchor != "" {
		p.anchored[n] = found
	}
	return found, err
}

func isMerge(key *yaml.Node) bool { return cmp.Or(key.Alias, key).ShortTag() == "!!merge" }

// looseNumber matches the numbers that only YAML spells so: +1, .5 and 1. among them.
var looseNumber = regexp.MustCompile(`^(?:\+|(-))?(0|[1-9]\d*)?(?:(\.\d+)|\.)?([eE][+-]?\d+)?$`)

func prepareScalar(n *yaml.Node) error {
	// Writing a longer one in decimal would take more than linear time.
	const maxHexDigits = 1000
	switch tag := n.ShortTag(); {
	case tag == "!!bool" && !strings.EqualFold(n.Value, "true") && !strings.EqualFold(n.Value, "false"):
		return syntaxErrorf(n.Line, "!!bool wants true or false")
	case tag == "!!str" && n.Style != 0:
	case len(n.Value) > maxHexDigits && (strings.HasPrefix(n.Value, "0x") || strings.HasPrefix(n.Value, "0o")):
		n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
	case strings.ContainsAny(n.Value, "+.") && !jsonNumber.MatchString(n.Value) && yamlNumber.MatchString(n.Value):
		parts := looseNumber.FindStringSubmatch(n.Value)
		n.Value = parts[1] + cmp.Or(parts[2], "0") + parts[3] + parts[4]
	}
	return nil
}

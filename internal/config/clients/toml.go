package clients

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/sandmesh/sandmesh/internal/document"
)

const maxTOML = 1 << 20

var codexTable = regexp.MustCompile(`(?m)^\[mcp_servers[.\]]`)

// Parse reads a configuration in TOML, JSON or YAML.
func Parse(path, text string) (*document.Node, error) {
	if !strings.EqualFold(filepath.Ext(path), ".toml") && !codexTable.MatchString(text) {
		return document.ParseVerbatim(path, text)
	}
	if len(text) > maxTOML {
		return nil, fmt.Errorf("%s: a TOML configuration may hold at most 1 MiB; check that it is the right file", path)
	}
	// The tree, which keeps order and lines, is built from syntax alone. This also finds keys that are given twice.
	if err := toml.Unmarshal([]byte(text), new(map[string]any)); err != nil {
		return nil, tomlError(path, text, err)
	}
	root := (&tomlTree{text: text, line: 1}).build()
	if root.Get("mcp_servers") == nil {
		return nil, fmt.Errorf("%s: TOML is read as Codex's configuration, and this has no [mcp_servers.NAME] table",
			path)
	}
	return root, nil
}

// tomlError leaves out the library's words, which may quote a secret.
func tomlError(path, text string, err error) error {
	if at, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := at.Position()
		path = fmt.Sprintf("%s:%d:%d", path, line, column)
	}
	if strings.HasPrefix(strings.TrimSpace(text), "```") {
		return fmt.Errorf("%s: this line is a Markdown code fence; remove the fences around the text", path)
	}
	if strings.Contains(err.Error(), "already") {
		return fmt.Errorf("%s: invalid TOML: a key or table is given twice; remove or rename one", path)
	}
	return fmt.Errorf(`%s: invalid TOML; write key = "text" with straight quotes and plain spaces, `+
		`and a Windows path in 'single quotes'`, path)
}

type tomlTree struct {
	text string
	// line is that of offset, the start of the last key.
	offset, line int
}

func (t *tomlTree) build() *document.Node {
	var parser unstable.Parser
	parser.Reset([]byte(t.text))
	root := document.NewObject().As("", 1)
	for table := root; parser.NextExpression(); {
		n := parser.Expression()
		if n.Kind == unstable.KeyValue {
			t.assign(table, n)
			continue
		}
		parent, key := t.descend(root, n)
		if n.Kind == unstable.ArrayTable {
			table = document.NewObject().As("", t.line)
			t.child(parent, key, document.NewArray()).Append(table)
		} else {
			table = t.child(parent, key, document.NewObject())
		}
	}
	return root
}

// descend follows a dotted key up to its last part.
func (t *tomlTree) descend(table *document.Node, n *unstable.Node) (parent *document.Node, key string) {
	for parts := n.Key(); parts.Next(); {
		start := max(int(parts.Node().Raw.Offset), t.offset)
		t.offset, t.line = start, t.line+strings.Count(t.text[t.offset:start], "\n")
		if key = string(parts.Node().Data); parts.IsLast() {
			break
		}
		table = t.child(table, key, document.NewObject())
		if items := table.Items(); len(items) > 0 {
			table = items[len(items)-1]
		}
	}
	return table, key
}

func (t *tomlTree) child(parent *document.Node, key string, empty *document.Node) *document.Node {
	if parent.Get(key) == nil {
		parent.Set(key, empty.As(key, t.line))
	}
	return parent.Get(key)
}

func (t *tomlTree) assign(table *document.Node, pair *unstable.Node) {
	parent, key := t.descend(table, pair)
	parent.Set(key, t.value(key, pair.Value()))
}

func (t *tomlTree) value(key string, n *unstable.Node) *document.Node {
	switch n.Kind {
	case unstable.Array:
		array := document.NewArray().As(key, t.line)
		for items := n.Children(); items.Next(); {
			array.Append(t.value("", items.Node()))
		}
		return array
	case unstable.InlineTable:
		table := document.NewObject().As(key, t.line)
		for pairs := n.Children(); pairs.Next(); {
			t.assign(table, pairs.Node())
		}
		return table
	default:
		return document.NewString(string(n.Data)).As(key, t.line)
	}
}

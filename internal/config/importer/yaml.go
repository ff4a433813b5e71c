package importer

import (
	"regexp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/sandmesh/sandmesh/internal/document"
)

var (
	plainText = regexp.MustCompile(`^[A-Za-z/][\w./@-]*$`)
	// typedKeys matches the keys whose values the JSON Schema wants as numbers or booleans.
	typedKeys = regexp.MustCompile(`^(disabled|learn_types|fuel|(parallel_)?calls|concurrent_runs|max_concurrent)$`)
)

// yamlNode with keepTypes writes a number or a boolean wherever the file has one, since a rule's examples tell them
// from text.
func yamlNode(n *document.Node, keepTypes bool) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Text()}
	switch {
	case n.Kind == document.Object:
		out.Kind = yaml.MappingNode
		for _, child := range n.Children() {
			value := yamlNode(child, keepTypes || n.Key == "" && slices.Contains(restrictionKeys, child.Key))
			out.Content = append(out.Content, yamlNode(member("", child.Key), false), value)
		}
	case n.Kind == document.Array:
		out.Kind, out.Style = yaml.SequenceNode, yaml.FlowStyle
		for _, child := range n.Children() {
			out.Content = append(out.Content, yamlNode(child, keepTypes))
			if child.Kind != document.String {
				out.Style = 0
			}
		}
	case n.Kind == document.Null, keepTypes && n.Unquoted, !keepTypes && typedKeys.MatchString(n.Key):
	case plainText.MatchString(n.Text()):
		out.Tag = "!!str"
	default:
		out.Tag, out.Style = "!!str", yaml.DoubleQuotedStyle
	}
	return out
}

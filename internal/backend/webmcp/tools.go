package webmcp

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/index"
)

// One tab's tools are bounded in number and in the size of their descriptions and schemas.
const (
	maxTools     = 1000
	maxToolBytes = 4 << 20
)

// tool is one registration in one document. It never changes.
type tool struct {
	index.Tool
	document *document
	// id is set by browsers that address tools by one.
	id                 string
	isForm, autosubmit bool
	// home is the configured address at which the listing found the tool.
	home string
}

// startPageTool is the way back for a local caller whose catalog has followed them to another page.
var startPageTool = &tool{Tool: index.Tool{
	Tool: "open_start_page",
	Description: "Go back to the site's start page, whose tools then replace those of the current page. " +
		"Cookies are kept.",
	Access:      index.Write,
	InputSchema: json.RawMessage(`{"type":"object","additionalProperties":false}`),
}}

// parseTool reads a tool as the DevTools protocol and the shim describe it.
func parseTool(described gjson.Result) *tool {
	hints := described.Get("annotations")
	t := &tool{
		Tool: index.Tool{
			Tool:        strings.Clone(described.Get("name").Str),
			Description: strings.Clone(cmp.Or(described.Get("description").Str, described.Get("title").Str)),
		},
		id:         strings.Clone(described.Get("toolId").Raw),
		isForm:     described.Get("backendNodeId").Exists() || described.Get("isForm").Bool(),
		autosubmit: hints.Get("autosubmit").Bool(),
	}
	if output := described.Get("outputSchema"); output.IsObject() {
		t.OutputSchema = json.RawMessage(output.Raw)
	}
	switch {
	case hints.Get("consequential").Bool():
		t.Access = index.Dangerous
	case hints.Get("readOnly").Bool():
		t.Access = index.Read
	case t.autosubmit: // A form has no way to say what submitting it does.
	case hints.IsObject() || t.isForm:
		t.Access = index.Write
	}
	if t.awaitsPerson() {
		t.Notes = `Fills in the form and does not submit it: a person has to. ` +
			`Returns {status: "awaiting_user", submitted: false, url, fields}.`
	}
	return t.withSchema(described.Get("inputSchema"))
}

func (t *tool) withSchema(schema gjson.Result) *tool {
	changed := *t
	if changed.InputSchema = objectSchema(schema); t.isForm {
		changed.InputSchema = json.RawMessage(foldChoices(gjson.ParseBytes(changed.InputSchema), 0))
	}
	return &changed
}

func (t *tool) awaitsPerson() bool { return t.isForm && !t.autosubmit }

func (t *tool) size() int {
	return len(t.Tool.Tool) + len(t.Description) + len(t.InputSchema) + len(t.OutputSchema) + len(t.id)
}

// toolSet holds one tool for each name, sorted by name.
type toolSet []*tool

// unite prefers the earlier of two tools with one name.
func unite(lists ...[]*tool) toolSet {
	all := slices.Concat(lists...)
	slices.SortStableFunc(all, func(a, b *tool) int { return strings.Compare(a.Tool.Tool, b.Tool.Tool) })
	return slices.CompactFunc(all, func(a, b *tool) bool { return a.Tool.Tool == b.Tool.Tool })
}

func (set toolSet) find(name string) *tool {
	byName := func(t *tool, name string) int { return strings.Compare(t.Tool.Tool, name) }
	if i, found := slices.BinarySearchFunc(set, name, byName); found {
		return set[i]
	}
	return nil
}

// foundAt returns copies that outlast their tab.
func (set toolSet) foundAt(home string) toolSet {
	copies := make(toolSet, len(set))
	for i, t := range set {
		copies[i] = &tool{Tool: t.Tool, home: home}
	}
	return copies
}

// inexactNumber returns the first number in a JSON value that JavaScript would give back with other digits.
func inexactNumber(value json.RawMessage) string {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.UseNumber()
	for {
		token, err := decoder.Token()
		if err != nil {
			return ""
		}
		number, _ := token.(json.Number)
		nearest, err := number.Float64()
		if number != "" && (err != nil || digits(strconv.FormatFloat(nearest, 'e', -1, 64)) != digits(string(number))) {
			return string(number)
		}
	}
}

// digits returns the significant ones of a number.
func digits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

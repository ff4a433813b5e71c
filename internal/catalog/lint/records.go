package lint

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/sandmesh/sandmesh/internal/document"
)

// maxTitleLines is how many lines may stand above a table's header.
const maxTitleLines = 20

func readRecords(text string) ([]record, error) {
	// A fence would pass for a table's title. The YAML parser names it.
	if strings.HasPrefix(strings.TrimSpace(text), "```") {
		return yamlRecords(text)
	}
	if parsed, err := hujson.Parse([]byte(text + "\n")); err == nil {
		return jsonRecords(text, parsed), nil
	}
	lines := strings.Split(text, "\n")
	if first := slices.IndexFunc(lines, hasContent); first >= 0 &&
		strings.HasPrefix(strings.TrimSpace(lines[first]), "{") {
		if _, err := jsonLines(lines[first : first+1]); err == nil {
			return jsonLines(lines)
		}
	}
	for above, line := range lines[:min(len(lines), maxTitleLines+1)] {
		for _, separator := range ",;\t|" {
			if header, _ := newTable(line, separator).Read(); isHeader(header) {
				return tableRecords(newTable(strings.Repeat("\n", above)+strings.Join(lines[above:], "\n"), separator))
			}
		}
	}
	return yamlRecords(text)
}

func hasContent(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && !strings.HasPrefix(line, "//") && !strings.HasPrefix(line, "#")
}

func jsonRecords(text string, root hujson.Value) (records []record) {
	root.Standardize()
	entries := []hujson.Value{root}
	list := &root
	if inner := root.Find("/questions"); inner != nil {
		list = inner
	}
	if array, ok := list.Value.(*hujson.Array); ok {
		entries = array.Elements
	}
	line, offset := 1, 0
	for _, entry := range entries {
		line, offset = line+strings.Count(text[offset:entry.StartOffset], "\n"), entry.StartOffset
		r := record{line: line}
		_ = json.Unmarshal(entry.Pack(), &r.value) // it has been parsed, and a value that stays nil is refused
		records = append(records, r)
	}
	return records
}

func jsonLines(lines []string) (records []record, _ error) {
	for i, line := range lines {
		if !hasContent(line) {
			continue
		}
		r := record{line: i + 1}
		standard, err := hujson.Standardize([]byte(line + "\n"))
		if err != nil || json.Unmarshal(standard, &r.value) != nil {
			return nil, fmt.Errorf("%d: invalid JSON; write one whole object on each line", r.line)
		}
		records = append(records, r)
	}
	return records, nil
}

func yamlRecords(text string) (records []record, _ error) {
	root, err := document.Parse(text)
	if root == nil {
		return nil, err
	}
	entries := []*document.Node{root}
	if list := cmp.Or(root.Get("questions"), root); list.Is(document.Array) {
		entries = list.Items()
	}
	for _, entry := range entries {
		r := record{line: entry.Line}
		_ = json.Unmarshal(entry.JSON(), &r.value) // A value that stays nil is refused.
		records = append(records, r)
	}
	return records, nil
}

func newTable(text string, separator rune) *csv.Reader {
	table := csv.NewReader(strings.NewReader(text))
	table.Comma, table.FieldsPerRecord = separator, -1
	// Tab-separated text is rarely quoted, and trimming would swallow its empty cells.
	table.LazyQuotes, table.TrimLeadingSpace = separator == '\t', separator != '\t'
	return table
}

func isHeader(cells []string) bool {
	var titles []string
	for _, cell := range cells {
		// YAML has these.
		if !strings.ContainsAny(cell, ":#{[") {
			titles = append(titles, foldKey(cell))
		}
	}
	return questionKeys.hasAny(titles) && expectKeys.hasAny(titles)
}

func tableRecords(table *csv.Reader) (records []record, _ error) {
	header, _ := table.Read() // it has been read before
	for {
		cells, err := table.Read()
		if errors.Is(err, io.EOF) {
			return records, nil
		}
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf(`%d: %w; put the whole cell in quotes, and write a quote inside it as ""`,
				fault.StartLine, fault.Err)
		}
		line, _ := table.FieldPos(0)
		fields := map[string]any{}
		for i, cell := range cells {
			switch cell = strings.TrimSpace(cell); {
			case cell == "":
			case i >= len(header):
				return nil, fmt.Errorf("%d: this row has more cells than the header; "+
					"put quotes around a cell that holds %q", line, table.Comma)
			default:
				title := strings.TrimSpace(header[i])
				// Several columns may have one title.
				if earlier, ok := fields[title].(string); ok {
					cell = earlier + "\n" + cell
				}
				fields[title] = cell
			}
		}
		if len(fields) > 0 && !isHeader(cells) {
			records = append(records, record{line, fields})
		}
	}
}

package lint

import (
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
)

// Depth is how far down the ranking an expected tool is looked for.
const Depth = 100

// Recall is how well discovery answers a set of questions.
type Recall struct {
	// Top is the worst rank that is a hit.
	Top int `json:"top"`
	// First and Hits count the questions with an expected tool in first place, and within Top.
	First   int      `json:"first"`
	Hits    int      `json:"hits"`
	Results []Result `json:"results"`
}

// Result is what discovery made of one question.
type Result struct {
	Question
	Hit bool `json:"hit"`
	// Rank is that of the best expected tool, from 1. It is 0 if none is within [Depth].
	Rank int `json:"rank"`
	// Found holds the first tools that discovery gave.
	Found   []string      `json:"found"`
	Unknown []UnknownTool `json:"unknown,omitempty"`
}

// UnknownTool is an expected name that the catalog lacks.
type UnknownTool struct {
	Name    string `json:"name"`
	Nearest string `json:"nearest,omitempty"`
}

// Passed says that every question was a hit, and named only tools that exist.
func (r *Recall) Passed() bool {
	return !slices.ContainsFunc(r.Results, func(result Result) bool { return !result.Hit || len(result.Unknown) > 0 })
}

// Ask puts each question to discovery. One is a hit if any of its tools is among the first top.
// ranker may be nil.
func Ask(catalog *index.Index, ranker index.Ranker, questions []Question, top int) *Recall {
	recall, names := &Recall{Top: top}, newToolNames(catalog)
	for _, question := range questions {
		result := Result{Question: question, Found: []string{}}
		var expected []*index.Tool
		for _, name := range names.separate(question.Expect) {
			expected = append(expected, names[name]...)
			if names[name] == nil {
				result.Unknown = append(result.Unknown, UnknownTool{
					name, strings.Join(catalog.Nearest(name, 1, index.View{}), ""),
				})
			}
		}
		ranking := catalog.Search(question.Text, Depth, index.View{Ranker: ranker})
		for _, tool := range ranking[:min(top, len(ranking))] {
			result.Found = append(result.Found, tool.Name)
		}
		result.Rank = 1 + slices.IndexFunc(ranking, func(tool *index.Tool) bool {
			return slices.Contains(expected, tool)
		})
		if result.Hit = result.Rank > 0 && result.Rank <= top; result.Hit {
			recall.Hits++
		}
		if result.Rank == 1 {
			recall.First++
		}
		recall.Results = append(recall.Results, result)
	}
	return recall
}

// toolNames has each tool under its name in scripts and as <backend>/<tool>. The backend's own
// spelling alone stands for all tools that have it, unless it is one of the former.
type toolNames map[string][]*index.Tool

func newToolNames(catalog *index.Index) toolNames {
	names := toolNames{}
	for tool := range catalog.Tools() {
		names[tool.Tool] = append(names[tool.Tool], tool)
	}
	for tool := range catalog.Tools() {
		for _, name := range []string{tool.Name, "toolmesh." + tool.Name, tool.Backend + "/" + tool.Tool} {
			names[name] = []*index.Tool{tool}
		}
	}
	return names
}

// separate splits texts that hold several names, as a spreadsheet's cell does. A name may itself hold a separator.
func (n toolNames) separate(texts []string) (names []string) {
	for _, text := range texts {
		if n[text] != nil {
			names = append(names, text)
			continue
		}
		for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(",;|\n", r) }) {
			if part = strings.TrimSpace(part); n[part] != nil {
				names = append(names, part)
			} else {
				names = append(names, strings.Fields(part)...)
			}
		}
	}
	return names
}

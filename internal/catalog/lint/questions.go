package lint

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	maxQuestionFile = 8 << 20
	questionExample = `{question: "find a page", expect: [wiki_search]}`
)

func foldKey(key string) string { return strings.Join(words(key), "") }

// These are folded.
var (
	questionKeys = setOf("question questions query q prompt")
	expectKeys   = setOf("expect expects expected expectedtool expectedtools tool tools relevant")
)

// Question is a query with the tools that would answer it.
type Question struct {
	Line   int      `json:"line"`
	Text   string   `json:"question"`
	Expect []string `json:"expect"`
}

// record is one entry of a file, in any format.
type record struct {
	line  int
	value any
}

// ReadQuestions reads a YAML or JSON list, JSON lines, or a table with a header. The content tells which.
func ReadQuestions(path string) ([]Question, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the questions: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxQuestionFile+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the questions: %w", err)
	}
	if len(data) > maxQuestionFile {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", path, maxQuestionFile>>20)
	}
	text, err := plaintext.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	questions, err := parseQuestions(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return questions, nil
}

// parseQuestions starts its error with a line number.
func parseQuestions(text string) (questions []Question, _ error) {
	records, err := readRecords(text)
	if err != nil {
		return nil, err
	}
	for _, r := range records {
		question, err := r.question()
		if err != nil {
			return nil, fmt.Errorf("%d: %w", r.line, err)
		}
		questions = append(questions, question)
	}
	if len(questions) == 0 {
		return nil, errors.New("1: there are no questions; write a list of entries such as " + questionExample)
	}
	return questions, nil
}

// question ignores other keys, so that a file can carry notes.
func (r record) question() (Question, error) {
	fields, ok := r.value.(map[string]any)
	if !ok {
		return Question{}, errors.New("want a list of entries such as " + questionExample +
			", or a table with the header question,expect")
	}
	q := Question{Line: r.line}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		switch value := fields[key]; {
		case value == nil:
		case questionKeys[foldKey(key)]:
			text, isText := value.(string)
			if !isText || q.Text != "" {
				return q, fmt.Errorf("%q must be the entry's one question, as text; put it in quotes", key)
			}
			q.Text = strings.TrimSpace(text)
		case expectKeys[foldKey(key)]:
			list, isList := value.([]any)
			if !isList {
				list = []any{value}
			}
			for _, item := range list {
				name, ok := toolName(item)
				if !ok {
					return q, fmt.Errorf("%q must hold tools' names, such as wiki_search or wiki/search", key)
				}
				if strings.Trim(name, ",;| \n") != "" {
					q.Expect = append(q.Expect, name)
				}
			}
		}
	}
	switch {
	case q.Text == "":
		return q, errors.New(`this entry has no "question"; write it as ` + questionExample)
	case len(q.Expect) == 0:
		return q, errors.New(`this entry names no tool under "expect"; write it as ` + questionExample)
	}
	return q, nil
}

func toolName(value any) (string, bool) {
	if fields, ok := value.(map[string]any); ok {
		backend, _ := fields["backend"].(string)
		// In discovery's entries, tool is the backend's spelling and name is not.
		tool, ok := fields["tool"].(string)
		if !ok {
			tool, ok = fields["name"].(string)
		}
		return backend + "/" + tool, ok && backend != ""
	}
	name, ok := value.(string)
	return strings.TrimSpace(name), ok
}

package document

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// syntaxError is a fault that ends parsing. Its message holds no text from the file.
type syntaxError struct {
	Line    int
	Message string
}

func (e *syntaxError) Error() string { return fmt.Sprintf("%d: %s", e.Line, e.Message) }

func syntaxErrorf(line int, format string, args ...any) error {
	return &syntaxError{line, fmt.Sprintf(format, args...)}
}

var (
	// quotedSource matches the part of a parser message that may come from the file.
	quotedSource     = regexp.MustCompile(` ?("[^"]*"|'[^' ]{2,}')`)
	versionDirective = regexp.MustCompile(`(?m)^%YAML 1\.2`)

	// yamlAdvice gives the way out, by a part of the parser's message.
	yamlAdvice = []struct{ cause, advice string }{
		{"anchor", "define the anchor above its alias, or quote a value that starts with * or &"},
		{"escape", "put a value with backslashes in single quotes"},
		{"hex", "put a value with backslashes in single quotes"},
		{"cannot start any token", "put quotes around a value that starts with @, ` or %"},
		{"end of stream", "close the quote that opens here"},
		{"expected ','", "close the bracket, and put quotes around a value that holds ${...} inside [ ] or { }"},
		{"depth", "nest values less deeply"},
	}
)

// decodeYAML returns the one document in text, or nil if there is none. It repairs nothing.
func decodeYAML(text string) (*yaml.Node, error) {
	at := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
	if at >= 0 {
		line := strings.Count(text[:at], "\n") + 1
		return nil, &syntaxError{line, "this line holds an invisible control character; type it again"}
	}
	var root *yaml.Node
	for body, err := range yamlDocuments(context.Background(), text) {
		switch {
		case err != nil:
			return nil, err
		case body.ShortTag() == "!!null" && body.Anchor == "":
		case root != nil:
			return nil, &syntaxError{body.Line, "a second YAML document starts here; " +
				"remove the --- line and join the two"}
		default:
			root = body
		}
	}
	return root, nil
}

// yamlDocuments yields the body of each document in text. An error is the last that it yields.
func yamlDocuments(ctx context.Context, text string) iter.Seq2[*yaml.Node, error] {
	// The parser refuses the 1.2 directive. Values are taken as spelled, so the version changes nothing.
	if strings.Contains(text, "%YAML") {
		text = versionDirective.ReplaceAllString(text, "%YAML 1.1")
	}
	return func(yield func(*yaml.Node, error) bool) {
		decoder := yaml.NewDecoder(interruptible{ctx, strings.NewReader(text)})
		for {
			var document yaml.Node
			if err := decoder.Decode(&document); err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, yamlError(err, text))
				}
				return
			}
			if err := checkSpaces(&document); err != nil {
				yield(nil, err)
				return
			}
			for _, body := range document.Content {
				if !yield(body, nil) {
					return
				}
			}
		}
	}
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(data []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(data)
}

func yamlError(err error, text string) error {
	cause, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &syntaxError{1, "invalid YAML; check the indentation and the quotes"}
	}
	line, message := max(1, cause.Mark.Line), quotedSource.ReplaceAllString(cause.Message, "")
	lines := strings.Split(text, "\n")
	pasted := pastingFault(lines[:min(line, len(lines))])
	// The parser notices an open quote or a missing colon only further down.
	if cause.ContextMark.Line > 0 &&
		(strings.Contains(message, "end of stream") || strings.Contains(message, "expected ':'")) {
		line = cause.ContextMark.Line
	}
	advice := `check the indentation, write "key: value" with a space, and put quotes around a value that holds ": "`
	for _, known := range yamlAdvice {
		if strings.Contains(message, known.cause) {
			advice = known.advice
			break
		}
	}
	if line <= len(lines) && strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t") {
		advice = "indent with spaces, not tabs"
	}
	switch {
	case pasted != nil && pasted.Line == line:
		return pasted
	case pasted != nil:
		// It may be harmless, as in a block of text, so the parser's own finding is told too.
		return syntaxErrorf(pasted.Line, "%s (invalid YAML on line %d: %s)", pasted.Message, line, message)
	}
	return &syntaxError{line, fmt.Sprintf("invalid YAML (%s); %s", message, advice)}
}

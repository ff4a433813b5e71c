package folder

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sandmesh/sandmesh/internal/backend/folder/extract"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/plaintext/markup"
)

var (
	// frontMatter is YAML or TOML.
	frontMatter   = regexp.MustCompile(`\A\s*(?:---|\+\+\+)[ \t]*\n\s*((?:#.*\n)*(?:[\w-]+ *[:=].*\n)(?:.*\n)*?)(?:---|\.\.\.|\+\+\+)[ \t]*(?:\n|\z)`)
	frontField    = regexp.MustCompile(`(?mi)^(title|author) *[:=][ \t]*(?:"(.*)"|'(.*)'|([^>|\[{\s].*?))[ \t]*$`)
	markedHeading = regexp.MustCompile(`^ {0,3}#{1,6}[ \t\x{a0}]+(.*?)(?:[ \t]+#+)?\s*$`)
	underline     = regexp.MustCompile(`^(?:={3,}|-{3,})\s*$`)
	// jsonEscape takes both halves of a surrogate pair.
	jsonEscape = regexp.MustCompile(`\\(?:u[dD][89abAB][[:xdigit:]]{2}\\u[[:xdigit:]]{4}|` +
		`u[[:xdigit:]]{4}|["\\/bfnrt])`)
	quoteEscapes = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
)

type document struct {
	file
	title, author markup.Text
	// text is the whole file; body is the part after the front matter and a leading title.
	text, body markup.Text
}

// decode goes by a page's own declaration, and else by encoding, which is the folder's.
func decode(id string, data []byte, encoding string) (string, error) {
	advice := `the operator can name its encoding with the backend's "encoding" key`
	if formatOf(id) == htmlFile {
		if declared := plaintext.PageEncoding(data); declared != "" {
			encoding, advice = declared, "name its real encoding in <meta charset>"
		}
	}
	text, err := plaintext.DecodeAs(data, encoding)
	if err != nil {
		return "", fmt.Errorf("%w, or %s", err, advice)
	}
	if holdsCredentials(id, text) {
		return "", errCredentials
	}
	if formatOf(id) == jsonFile {
		text = jsonEscape.ReplaceAllStringFunc(text, unescapeLetters)
	}
	return text, nil
}

// unescapeLetters writes what is not ASCII as itself, so that it can be found. The JSON means the same afterwards.
func unescapeLetters(escapes string) string {
	var letters string
	isNeeded := func(r rune) bool { return r < utf8.RuneSelf || r == utf8.RuneError || unicode.IsControl(r) }
	if json.Unmarshal([]byte(`"`+escapes+`"`), &letters) != nil || strings.ContainsFunc(letters, isNeeded) {
		return escapes
	}
	return letters
}

// searchable keeps the offsets of the document's text, or a part of it, and parts JSON's escapes from its words.
func (d *document) searchable(text markup.Text) string {
	if formatOf(d.id) == jsonFile {
		return jsonEscape.ReplaceAllStringFunc(string(text), func(escape string) string {
			return strings.Repeat(" ", len(escape))
		})
	}
	return string(text)
}

// parseDocument is of no use once ctx has ended.
func parseDocument(ctx context.Context, f file, source extract.Document) document {
	d, format := document{file: f}, formatOf(f.id)
	switch format {
	case htmlFile:
		page := markup.FromHTML(ctx, source.Text)
		d.title, d.author, d.text, d.body = page.Title, page.Author, page.Text, page.Text
	case textFile:
		d.text = markup.FromText(source.Text)
		d.readFrontMatter()
	case markdownFile:
		d.text = markup.FromMarkdown(source.Text)
		d.readFrontMatter()
	default:
		d.title, d.author = markup.FromText(source.Title), markup.FromText(source.Author)
		d.text = markup.FromText(source.Text)
		d.body = markup.Text(strings.TrimPrefix(string(d.text), "## Page 1\n\n"))
	}
	if format != csvFile && format != jsonFile && format != pdfFile {
		heading, rest := findHeading(string(d.body), format != textFile)
		if d.title = cmp.Or(d.title, markup.Text(heading)); string(d.title) == heading {
			d.body = markup.Text(rest)
		}
	}
	d.title = cmp.Or(d.title, titleByName(f))
	return d
}

func titleByName(f file) markup.Text { return markup.Text(withoutExtension(path.Base(f.id))) }

func withoutExtension(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

func (d *document) readFrontMatter() {
	d.body = d.text
	match := frontMatter.FindStringSubmatch(string(d.text))
	if match == nil {
		return
	}
	d.body = d.text[len(match[0]):]
	for _, field := range frontField.FindAllStringSubmatch(match[1], -1) {
		value := markup.Text(cmp.Or(quoteEscapes.Replace(field[2]), strings.ReplaceAll(field[3], "''", "'"), field[4]))
		if strings.EqualFold(field[1], "title") {
			d.title = value
		} else {
			d.author = value
		}
	}
}

// findHeading looks for a title near the top. It takes the title out of body only if nothing precedes it.
func findHeading(body string, markdown bool) (heading, rest string) {
	const linesSearched = 20
	trimmed := strings.TrimLeft(body, " \t\n")
	lines := strings.SplitAfterN(trimmed, "\n", linesSearched+1)
	for i, line := range lines[:min(len(lines), linesSearched)] {
		if strings.HasPrefix(line, "```") || strings.HasPrefix(line, "~~~") {
			break
		}
		length := len(line)
		if match := markedHeading.FindStringSubmatch(line); markdown && match != nil {
			heading = match[1]
		} else if title, ok := strings.CutPrefix(line, "= "); ok && !markdown {
			// AsciiDoc
			heading = strings.TrimSpace(title)
		} else if i+1 < len(lines) && underline.MatchString(lines[i+1]) {
			heading, length = strings.TrimSpace(line), length+len(lines[i+1])
		}
		if heading != "" && i == 0 {
			return heading, trimmed[length:]
		} else if heading != "" {
			break
		}
	}
	return heading, body
}

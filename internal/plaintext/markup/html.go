package markup

import (
	"bytes"
	"cmp"
	"context"
	"strings"

	"golang.org/x/net/html"

	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// Page is what an HTML document says.
type Page struct {
	Text, Title, Author Text
}

// FromHTML gives a page's text as Markdown: headings, paragraphs, lists, quotes, tables, code and links to the web.
// It stops when ctx ends, and then gives an empty page.
func FromHTML(ctx context.Context, text string) Page {
	c := convert(ctx, printable(text))
	if ctx.Err() != nil {
		return Page{}
	}
	body := defuse(string(c.out), allElements, blocksOf)
	return Page{body, FromText(plaintext.OneLine(c.title)), FromText(plaintext.OneLine(c.author))}
}

// ReadHTML is like [FromHTML] for a program, not a browser: what the page spells as &lt;b&gt; comes out as <b>.
func ReadHTML(ctx context.Context, text string) ([]byte, error) {
	return convert(ctx, printable(text)).out, context.Cause(ctx)
}

// convert works on the tokens of x/net/html and builds no tree. html.Parse refuses a page that is nested 512 deep,
// and copies every open <b> into each later paragraph, which lets a small page take gigabytes.
func convert(ctx context.Context, source string) *converter {
	c := &converter{source: source}
	lastEnds := lastEndTags(source)
	tokens := html.NewTokenizer(bytes.NewReader(maskWording(source, lastEnds)))
	tokens.AllowCDATA(true)
	open := map[string]int{}
	// hidden names the element whose end is awaited.
	hidden := ""
	for start, end := 0, 0; tokens.Next() != html.ErrorToken && ctx.Err() == nil; start = end {
		end = start + len(tokens.Raw())
		token := tokens.Token()
		t := tag{name: token.Data, attributes: token.Attr, start: start, end: end}
		switch token.Type {
		case html.TextToken:
			switch hidden {
			case "":
				c.write(textOf(source[start:end]))
			case "title":
				c.title = cmp.Or(c.title, textOf(source[start:end]))
			}
			continue
		case html.StartTagToken:
			t.paired = lastEnds[t.name] > start
			open[t.name]++
		case html.EndTagToken:
			t.closing, t.paired = true, open[t.name] > 0
			open[t.name] = max(0, open[t.name]-1)
		case html.SelfClosingTagToken:
			// XHTML has <script/>.
			tokens.NextIsNotRawText()
		default:
			continue
		}
		switch {
		case t.closing && t.name == hidden:
			hidden = ""
		// A block ends a drawing that was left open.
		case hidden != "" && (hidden != "svg" || !blockElements[t.name]):
		case token.Type == html.StartTagToken && hides(t):
			hidden = t.name
		default:
			hidden = ""
			c.tag(t)
		}
		// In SVG no element is raw text, and one that never ends is not to swallow the page.
		if hidden == "svg" || hidden == "" && !t.paired {
			tokens.NextIsNotRawText()
		}
	}
	c.endSample()
	c.endRow()
	return c
}

// hides holds for an element whose content is not shown. Only a script or a style sheet can do without an end tag.
// Word keeps its settings in <xml>.
func hides(t tag) bool {
	return t.name == "script" || t.name == "style" ||
		t.paired && (hiddenElements[t.name] || t.name == "title" || t.name == "xml")
}

func textOf(raw string) string {
	if data, ok := strings.CutPrefix(raw, "<![CDATA["); ok {
		return strings.TrimSuffix(data, "]]>")
	}
	if !strings.Contains(raw, "&") {
		return raw
	}
	return printable(html.UnescapeString(raw))
}

// maskedBracket stands for a <. As a control character it is in no text that is printable.
const maskedBracket = "\x01"

// maskWording masks each < that the author failed to escape, so that the tokenizer reads it as text and the offsets
// stay the same: that of x<y, of <https://example.com>, and of a tag such as <String> that is unknown and never closed.
func maskWording(source string, lastEnds map[string]int) []byte {
	masked := []byte(source)
	for at, c := range masked {
		if c != '<' || at+1 == len(source) || !isLetter(source[at+1]) {
			continue
		}
		name, after := nameAt(source[at:])
		name = strings.ToLower(name)
		next := strings.IndexAny(after, "<>=")
		endless := next < 0 || after[next] == '<'
		unknown := !isElement(name) && lastEnds[name] <= at
		bare := !endless && after[next] == '>' && !strings.HasSuffix(after[:next], "/")
		if endless || unknown && bare || strings.HasSuffix(name, ":") {
			masked[at] = maskedBracket[0]
		}
	}
	return masked
}

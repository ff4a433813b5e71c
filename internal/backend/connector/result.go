package connector

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/plaintext/markup"
)

const (
	// ExcerptBytes is the length of the longest excerpt.
	ExcerptBytes = 320

	idBytes, titleBytes, pathBytes, messageBytes = 1024, 200, 400, 2000
	// hitsBytes bounds the hits of one result as JSON. With a cursor and a message it stays within the default output
	// limit.
	hitsBytes = 28_000
)

// Item is a document as its source describes it. Only ID is needed.
type Item struct {
	ID                  string
	Title, Author, Path markup.Text
	// URL may be relative to the connector's.
	URL     string
	Updated time.Time
	// Text is the content for get, and else what the excerpt starts with.
	Text markup.Text
}

type header struct {
	ID        string `json:"id"`
	Title     string `json:"title"`
	URL       string `json:"url"`
	UpdatedAt string `json:"updated_at,omitempty"`
	Author    string `json:"author,omitempty"`
	Path      string `json:"path,omitempty"`
}

type hit struct {
	header
	Excerpt string `json:"excerpt"`
}

// outcome is in every result.
type outcome struct {
	Message    string  `json:"message,omitempty"`
	Code       string  `json:"code,omitempty"`
	RetryAfter float64 `json:"retry_after,omitempty"`
	Untrusted  bool    `json:"untrusted"`
}

func withSentences(sentences ...string) outcome {
	return outcome{Message: markup.Text(strings.Join(sentences, " ")).Line(messageBytes), Untrusted: true}
}

type hitList struct {
	Hits       []hit  `json:"hits"`
	NextCursor string `json:"next_cursor,omitempty"`
	outcome
}

func answer(value any) backend.Result { return backend.Result{Value: jsontext.Marshal(value)} }

// header fails for an item that could not be asked for again or cited.
func (c *Contract) header(item Item) (header, bool) {
	h := header{ID: item.ID, URL: c.link(item), Author: item.Author.Line(titleBytes), Path: item.Path.Line(pathBytes)}
	h.Title = cmp.Or(item.Title.Line(titleBytes), markup.Text(item.ID).Line(titleBytes))
	if updated := item.Updated.UTC(); updated.Year() > 1 && updated.Year() <= 9999 {
		h.UpdatedAt = updated.Format(time.RFC3339)
	}
	return h, strings.TrimSpace(h.ID) != "" && len(h.ID) <= idBytes && h.URL != ""
}

// Hits collects the answer to search or list.
type Hits struct {
	request        Request
	hits           []hit
	seen           map[string]bool
	bytes, leftOut int
}

// Hits starts an empty answer.
func (r Request) Hits() *Hits { return &Hits{request: r, hits: []hit{}, seen: map[string]bool{}} }

// Full says that the answer has as many hits as were asked for.
func (h *Hits) Full() bool { return len(h.hits) >= h.request.Limit }

// Add takes an item, unless there is no room for it. One that is unfit or a repeat is taken and dropped.
func (h *Hits) Add(item Item) (taken bool) {
	if h.Full() {
		return false
	}
	head, ok := h.request.contract.header(item)
	if !ok {
		h.leftOut++
	}
	if !ok || h.seen[head.ID] {
		return true
	}
	// A hit must not keep its document alive.
	head.Title, head.Author = strings.Clone(head.Title), strings.Clone(head.Author)
	next := hit{head, strings.Clone(item.Text.Line(ExcerptBytes))}
	// The standard encoder escapes the most.
	encoded, _ := json.Marshal(next)
	if h.bytes += len(encoded); h.bytes > hitsBytes && len(h.hits) > 0 {
		if h.request.tool == "search" {
			h.leftOut++
			return true
		}
		return false
	}
	h.hits, h.seen[head.ID] = append(h.hits, next), true
	return true
}

// Result ends the answer. Notes are sentences on what it lacks.
func (h *Hits) Result(nextCursor string, notes ...string) backend.Result {
	r := h.request
	var sentences []string
	switch {
	case len(h.hits) > 0 || nextCursor != "":
	case r.tool == "search":
		sentences = append(sentences, r.sentence("no_hits"))
	default:
		sentences = append(sentences, r.sentence("empty_list"))
	}
	if h.leftOut > 0 {
		sentences = append(sentences, r.sentence("left_out", "{count}", strconv.Itoa(h.leftOut)))
	}
	if len(h.hits) == 0 && nextCursor != "" {
		sentences = append(sentences, r.sentence("empty_page"))
	}
	return answer(hitList{h.hits, nextCursor, withSentences(append(sentences, notes...)...)})
}

// Refuse answers with a message and a code in place of content.
func (r Request) Refuse(code string, sentences ...string) backend.Result {
	return r.refuse(code, 0, sentences...)
}

func (r Request) refuse(code string, retryAfter float64, sentences ...string) backend.Result {
	why := withSentences(sentences...)
	why.Code, why.RetryAfter = code, retryAfter
	if r.tool == "get" {
		return answer(why)
	}
	return answer(hitList{Hits: []hit{}, outcome: why})
}

// StaleCursor answers a request whose cursor leads nowhere.
func (r Request) StaleCursor() backend.Result {
	return r.Refuse(backend.CodeInvalidInput, r.sentence("stale_cursor"))
}

// Indexing is the note for a search that could not look at every document yet.
func (r Request) Indexing(unread int) string {
	return r.sentence("indexing", "{count}", strconv.Itoa(unread))
}

// Excerpt returns the part of text from shortly before offset, starting with a line or, in a long line, a word.
func Excerpt(text markup.Text, offset int) markup.Text {
	start := len(plaintext.Head(string(text), max(0, offset-ExcerptBytes/4)))
	before := string(text[start:offset])
	if i := strings.LastIndexByte(before, '\n'); i >= 0 {
		return text[start+i+1:]
	}
	if start == 0 {
		return text
	}
	start += strings.IndexByte(before, ' ') + 1
	return markup.Text(plaintext.Ellipsis + plaintext.Head(string(text), offset+8*ExcerptBytes)[start:])
}

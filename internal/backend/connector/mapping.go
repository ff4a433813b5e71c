package connector

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/plaintext/markup"
)

// cursorBytes bounds a cursor, and half of it the mapping's own cursor within.
const cursorBytes = 8192

// hitsOf returns a mapping's hits without repeats, and the rest of what it returned.
func (r Request) hitsOf(
	ctx context.Context, value json.RawMessage,
) (hits []gjson.Result, rest fields, _ *backend.Error) {
	list := gjson.ParseBytes(value)
	if rest = fieldsOf(list); rest != nil {
		list = rest.first("hits", "items", "results")
		if _, hasKey := rest["hits"]; !list.Exists() && !hasKey && len(rest) > 0 {
			list = gjson.ParseBytes(value)
		}
	}
	if list.Type != gjson.Null && !list.IsArray() {
		return nil, nil, backend.Errorf(backend.CodeToolFailed,
			"the script of %s must return a list of hits, or {hits}; the operator has to correct it", r.tool)
	}
	seen := map[string]bool{}
	for _, hit := range list.ForEach {
		if ctx.Err() != nil {
			break
		}
		if id := fieldsOf(hit).id(); hit.Type != gjson.Null && hit.Type != gjson.False && (id == "" || !seen[id]) {
			hits, seen[id] = append(hits, hit), true
		}
	}
	return hits, rest, nil
}

// fill returns the number of hits that it has dealt with. The answer is of no use once ctx has ended.
func (h *Hits) fill(ctx context.Context, hits []gjson.Result) int {
	query := queryWords(h.request.Query)
	for i, hit := range hits {
		if ctx.Err() != nil {
			break
		}
		if h.Full() {
			return i
		}
		f := fieldsOf(hit)
		as := h.request.cleaner.formatOf(ctx, f)
		item := f.item(as)
		item.Text = f.text(as, "excerpt", "snippet", "content", "text", "body", "description")
		if query != nil && len(item.Text) > ExcerptBytes {
			const searched = 64 << 10
			match := query.FindStringIndex(plaintext.Head(string(item.Text), searched))
			if match != nil && match[1] > ExcerptBytes*3/4 {
				item.Text = Excerpt(item.Text, match[0])
			}
		}
		if !h.Add(item) {
			return i
		}
	}
	return len(hits)
}

// queryWords matches the longest words of a query, which say the most.
func queryWords(query string) *regexp.Regexp {
	const searched = 1 << 10
	words := strings.Fields(strings.ToValidUTF8(plaintext.Head(query, searched), " "))
	if len(words) == 0 {
		return nil
	}
	slices.SortStableFunc(words, func(a, b string) int { return len(b) - len(a) })
	pattern := "(?i)" + regexp.QuoteMeta(words[0])
	if len(words) > 1 && len(words[1]) > 3 {
		pattern += "|" + regexp.QuoteMeta(words[1])
	}
	return regexp.MustCompile(pattern)
}

func (r Request) finishSearch(ctx context.Context, result backend.Result) (backend.Result, *backend.Error) {
	hits, _, failure := r.hitsOf(ctx, result.Value)
	if failure != nil {
		return backend.Result{}, failure
	}
	found := r.Hits()
	found.fill(ctx, hits)
	if result.Truncated && !found.Full() {
		return found.Result("", r.sentence("incomplete")), nil
	}
	return found.Result(""), nil
}

func (r Request) finishGet(ctx context.Context, result backend.Result) (backend.Result, *backend.Error) {
	value := gjson.ParseBytes(result.Value)
	if value.IsArray() {
		value = value.Get("0")
	}
	f := fieldsOf(value)
	if value.Type == gjson.String {
		f = fields{"content": value}
	}
	var notes []string
	if result.Truncated {
		notes = append(notes, r.sentence("incomplete"))
	}
	if len(f) == 0 {
		return r.Refuse(backend.CodeNotFound, append([]string{r.sentence("not_found")}, notes...)...), nil
	}
	as := r.cleaner.formatOf(ctx, f)
	item := f.item(as)
	// The id that was asked for is the one that works for the next section.
	item.ID, item.Text = r.ID, f.text(as, "content", "text", "body", "description", "excerpt")
	if item.Text == "" && f["html"].Str != "" {
		item.Text = markup.FromHTML(ctx, f["html"].Str).Text
	}
	return r.Section(item, notes...), nil
}

// page is the content of a list's cursor. It names one page of the mapping's, and a place in it.
type page struct {
	request Request
	// Scope is a digest of the arguments that say what is listed.
	Scope string `json:"s"`
	// Cursor and Limit are the mapping's input. They stay the same within its page, whatever limit is asked for.
	Cursor json.RawMessage `json:"c,omitempty"`
	Limit  int             `json:"l"`
	// Last and Next are digests of the hits on either side of the place, which thus survives changes around it.
	Last string `json:"a,omitempty"`
	Next string `json:"n,omitempty"`
}

func (r Request) page() (page, bool) {
	scope := digest(r.contract.entry.Name, r.Parent, string(jsontext.Marshal(r.filters)))
	p := page{request: r, Scope: scope, Limit: r.Limit}
	if r.Cursor == "" {
		return p, true
	}
	p.Scope = ""
	text, err := base64.RawURLEncoding.DecodeString(r.Cursor)
	return p, err == nil && json.Unmarshal(text, &p) == nil && p.Scope == scope && p.Limit >= 1 && p.Limit <= mostHits
}

func (p page) String() string { return base64.RawURLEncoding.EncodeToString(jsontext.Marshal(p)) }

func mark(hit gjson.Result) string { return digest(fieldsOf(hit).id()) }

func (p page) finish(ctx context.Context, result backend.Result) (backend.Result, *backend.Error) {
	r := p.request
	hits, rest, failure := r.hitsOf(ctx, result.Value)
	if failure != nil {
		return backend.Result{}, failure
	}
	found := r.Hits()
	// A hit without an id cannot mark a place.
	count := len(hits)
	if hits = slices.DeleteFunc(hits, func(hit gjson.Result) bool { return fieldsOf(hit).id() == "" }); p.Next == "" {
		found.leftOut = count - len(hits)
	} else {
		start := 1 + slices.IndexFunc(hits, func(hit gjson.Result) bool { return mark(hit) == p.Last })
		if start == 0 {
			start = slices.IndexFunc(hits, func(hit gjson.Result) bool { return mark(hit) == p.Next })
		}
		if start < 0 {
			return r.StaleCursor(), nil
		}
		hits = hits[start:]
	}
	if done := found.fill(ctx, hits); done < len(hits) {
		p.Last, p.Next = mark(hits[done-1]), mark(hits[done])
		return found.Result(p.String()), nil
	}
	switch next := json.RawMessage(rest.first("next_cursor", "nextCursor", "next").Raw); {
	case len(next) > cursorBytes/2:
		return backend.Result{}, backend.Errorf(backend.CodeToolFailed, "the script of list returned a cursor of %d "+
			"bytes and the limit is %d; the operator has to correct it", len(next), cursorBytes/2)
	case len(next) > 0 && !bytes.Equal(next, p.Cursor):
		return found.Result(page{Scope: p.Scope, Cursor: next, Limit: r.Limit}.String()), nil
	case result.Truncated, len(next) > 0 && count > 0:
		// Following a cursor that stays the same might never end.
		return found.Result("", r.sentence("incomplete")), nil
	}
	return found.Result(""), nil
}

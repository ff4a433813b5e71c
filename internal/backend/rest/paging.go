package rest

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

// continuation is what lies beyond a page.
type continuation struct {
	more bool
	// guessed says that the API did not say so itself.
	guessed bool
	// next holds the arguments that get it, if there are any.
	next json.RawMessage
	// problem is a warning for the run.
	problem string
}

// with returns the call's own arguments with one set to a JSON value.
func (f fetched) with(name, value string) json.RawMessage {
	return f.object().Set(name, document.NewRaw(value)).JSON()
}

func (f fetched) object() *document.Node {
	object := document.NewObject()
	for key, value := range gjson.Parse(asString(f.raw)).ForEach {
		object.Set(key.Str, document.NewRaw(value.Raw))
	}
	return object
}

// nextPage takes nil for previous on a call's first page.
func (s *service) nextPage(op *api.Operation, current fetched, previous *page) continuation {
	more, known := op.Paging.HasMore.Holds(current.whole)
	var rest continuation
	switch {
	case known && !more:
	case op.Paging.Strategy == api.ByLink:
		rest = s.nextByLink(op, current)
	case op.Paging.Strategy == api.ByCursor:
		rest = nextByCursor(op.Paging, current)
	default:
		rest = nextByCount(op.Paging, current, previous, more)
	}
	if more && rest.next == nil {
		rest.more = true
	}
	if rest.more && rest.next == nil {
		rest.problem = cmp.Or(rest.problem, "the API has more items, and this tool has no argument that gets the "+
			"following page; narrow the request, or raise its limit")
	}
	return rest
}

func nextByCursor(paging *api.Paging, current fetched) continuation {
	cursor := paging.NextCursor.Get(current.whole)
	const longestCursor = 64 << 10
	if len(cursor.Raw) > longestCursor {
		return continuation{more: true, problem: "the list is incomplete, because the API's cursor is too long"}
	}
	if link, err := url.Parse(cursor.Str); err == nil && link.Query().Has(paging.Position) {
		cursor = stringValue(link.Query().Get(paging.Position))
	}
	if text(cursor) == "" || cursor.Type == gjson.False || text(cursor) == text(current.args[paging.Position]) {
		return continuation{}
	}
	if paging.Position == "" {
		return continuation{more: true}
	}
	return continuation{more: true, next: current.with(paging.Position, cursor.Raw)}
}

// nextByCount pages by number or offset. It counts by itself, whatever next_cursor names.
func nextByCount(paging *api.Paging, current fetched, previous *page, announced bool) continuation {
	count := countItems(current.payload, listDepth)
	position, limit := current.args[paging.Position], current.args[paging.Limit].Int()
	size := cmp.Or(limit, paging.PageSize)

	// last is the number of this page, counting from 1, and through the number of its last item.
	next, last, through := position.Int()+count, int64(0), position.Int()+count
	if paging.Strategy == api.ByPage {
		at := paging.FirstPage
		if position.Exists() {
			at = position.Int()
		} else if announced && text(paging.NextCursor.Get(current.whole)) == "0" {
			at = 0 // The file does not say that the API counts from zero, but the answer does.
		}
		next, last = at+1, at+1-paging.FirstPage
		through = (last-1)*size + count
	}
	rest := continuation{more: announced}
	pages, pagesErr := strconv.ParseInt(current.header.Get(paging.TotalPagesHeader), 10, 64)
	total, totalErr := strconv.ParseInt(current.header.Get(paging.TotalCountHeader), 10, 64)
	switch links := parseLinks(current.header); {
	case count == 0 && paging.Strategy == api.ByOffset:
		// A filter may have emptied the page. Without a limit, nothing says how many items it has passed over.
		rest.more = announced || links["next"] != "" || totalErr == nil && through+limit < total
		if next += limit; limit <= 0 {
			return rest
		}
	case announced:
	case pagesErr == nil && paging.Strategy == api.ByPage:
		rest.more = last < pages
	case count == 0:
		rest.more = links["next"] != "" || totalErr == nil && size > 0 && last*size < total
	case totalErr == nil && (paging.Strategy == api.ByOffset || size > 0 && through < total):
		rest.more = through < total
	case links["next"] != "" || links["prev"] != "" || links["last"] != "":
		rest.more = links["next"] != ""
	case totalErr == nil && size > 0:
		// The API's pages may be as small as this one, and the total then lies further off.
		rest.more, rest.guessed = last*count < total && (through > total || isRound(count)), true
		if previous != nil {
			rest.more = last*count < total && count >= countItems(previous.payload, listDepth)
		}
	case paging.Position == "":
		rest.more, rest.guessed = count == limit, true
	case current.gathers && paging.Strategy == api.ByPage && current.payload.IsArray():
		// The API may use a page size of its own, which only a second page shows.
		rest.more, rest.guessed = previous == nil || count >= countItems(previous.payload, 0), true
	default:
		rest.more, rest.guessed = looksFull(count, limit, paging.PageSize), true
	}
	if rest.more && paging.Position != "" {
		rest.next = current.with(paging.Position, strconv.FormatInt(next, 10))
	}
	return rest
}

// looksFull takes the limit that was sent and the usual page size, either of which may be zero.
func looksFull(count, limit, usual int64) bool {
	if limit <= 0 {
		return count >= usual
	}
	return count == limit || count < limit && count >= usual && isRound(count)
}

// isRound reports whether a count below the limit is likely the API's own maximum.
func isRound(count int64) bool { return count%10 == 0 || count%25 == 0 }

// listDepth is how many objects may be wrapped around a page's list.
const listDepth = 2

// countItems returns the length of a list, or of the longest list that an object wraps.
func countItems(value gjson.Result, depth int) (count int64) {
	switch {
	case value.IsArray():
		return value.Get("#").Int()
	case value.IsObject() && depth > 0:
		for _, member := range value.ForEach {
			count = max(count, countItems(member, depth-1))
		}
	}
	return count
}

package rest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// gather joins as many pages as the operation asks for, and says what is left. Of the pages between the first and
// the last it keeps only the items.
func (s *service) gather(
	ctx context.Context, op *api.Operation, call backend.Call, first fetched,
) (gjson.Result, continuation, *backend.Error) {
	current, sawList, before := first, first.payload.IsArray(), reserved(ctx)
	rest, count, failure := s.lookAhead(ctx, op, first, nil)
	if failure != nil || !first.gathers || rest.next == nil || !sawList && !first.lacksList(op.Paging) {
		return first.payload, rest, failure
	}
	// Leaves time to shape what has come, if a later page is slow.
	fetching := ctx
	if deadline, ok := ctx.Deadline(); ok {
		var cancel context.CancelFunc
		fetching, cancel = ledger.WithTimeout(ctx, time.Until(deadline)*9/10)
		defer cancel()
	}
	items, size := appendItems(nil, first.payload), len(first.payload.Raw)
	seen := map[[sha256.Size]byte]bool{sha256.Sum256(call.Args): true}
	enough := func() bool {
		return op.Response.MaxItems > 0 && op.Response.Transform == nil && count >= int64(op.Response.MaxItems)
	}
	for pages := 1; pages < op.Paging.Pages && rest.next != nil && !enough(); pages++ {
		digest := sha256.Sum256(rest.next)
		if seen[digest] {
			rest = continuation{
				more: true, problem: "the API's pages go round in a circle, so the list may be incomplete",
			}
			break
		}
		seen[digest], call.Args = true, rest.next
		next, failure := s.fetch(fetching, op, call)
		switch {
		case failure != nil && rest.guessed && failure.Code == backend.CodeNotFound,
			failure == nil && rest.guessed && next.payload.Raw == current.payload.Raw:
			rest = continuation{} // There is no such page, or the API takes no notice of paging.
		case failure != nil:
			rest.problem = fmt.Sprintf("the list is incomplete, because page %d failed with %v", pages+1, failure)
		case !next.payload.IsArray() && !next.lacksList(op.Paging):
			rest.problem = fmt.Sprintf("the list is incomplete, because page %d is no list", pages+1)
		case int64(size+len(next.payload.Raw)) > s.spec.MaxResult:
			rest.problem = "the list is incomplete, because more pages would not fit in one result"
		default:
			var more int64
			if rest, more, failure = s.lookAhead(ctx, op, next, current.page); failure == nil {
				failure = reserve(ctx, len(next.payload.Raw))
			}
			if failure != nil {
				return gjson.Result{}, rest, failure
			}
			if pages > 1 {
				release(ctx, current.reserved)
			}
			items = appendItems(items, gjson.Result{Type: next.payload.Type, Raw: strings.Clone(next.payload.Raw)})
			current, size, count = next, size+len(next.payload.Raw), count+more
			sawList = sawList || current.payload.IsArray()
			continue
		}
		break
	}
	if !sawList {
		return first.payload, rest, nil
	}
	if failure := reserve(ctx, size); failure != nil {
		return gjson.Result{}, rest, failure
	}
	joined := append(make([]byte, 0, size), '[')
	for i, some := range items {
		if i > 0 {
			joined = append(joined, ',')
		}
		joined = append(joined, some...)
	}
	releaseTo(ctx, before+size)
	return gjson.Parse(asString(append(joined, ']'))), rest, nil
}

// lookAhead says what lies beyond a page, and how many items count towards max_items.
func (s *service) lookAhead(
	ctx context.Context, op *api.Operation, current fetched, previous *page,
) (_ continuation, items int64, _ *backend.Error) {
	done, failure := compute(ctx, len(current.whole.Raw))
	if failure != nil {
		return continuation{}, 0, failure
	}
	defer done()
	if op.Response.MaxItems > 0 {
		items = countItems(current.payload, 0)
	}
	return s.nextPage(op, current, previous), items, nil
}

// appendItems adds the text between a list's brackets, if there is any.
func appendItems(items []string, list gjson.Result) []string {
	if !list.IsArray() {
		return items
	}
	raw := strings.TrimSpace(list.Raw)
	if inner := strings.TrimSpace(raw[1 : len(raw)-1]); inner != "" {
		return append(items, inner)
	}
	return items
}

// lacksList reports whether a page spells an empty list as null, or leaves it out. An object without the list may be
// an error in disguise, so it counts only if it is empty, or has a cursor and no other list.
func (p *page) lacksList(paging *api.Paging) bool {
	onlyLeadsOn := paging.NextCursor.Get(p.whole).Exists() && countItems(p.whole, listDepth) == 0
	omitted := p.pathAbsent && (holdsNothing(p.whole) || onlyLeadsOn)
	return p.attachment == nil && (p.payload.Type == gjson.Null || omitted)
}

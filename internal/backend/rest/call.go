package rest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
)

// fetched is a page together with the arguments that asked for it.
type fetched struct {
	*page
	raw  json.RawMessage
	args arguments
	// user asked for it, and alone can follow its links.
	user string
	// gathers says that the call goes on to the following pages.
	gathers bool
	// reserved is the memory for the page and its arguments.
	reserved int
}

func (s *service) call(ctx context.Context, op *api.Operation, call backend.Call) (backend.Result, *backend.Error) {
	first, failure := s.fetch(ctx, op, call)
	if failure != nil {
		return backend.Result{}, failure
	}
	// The headers fit in the exchange's memory, whose buffers are free by now.
	result := backend.Result{Status: first.status, Headers: s.shownHeaders(op, first.header)}
	if first.attachment != nil {
		result.Value, result.Attachments = json.RawMessage("null"), []backend.Attachment{*first.attachment}
		return result, nil
	}
	if location := first.locationOnly(); location != nil && op.Method != http.MethodHead {
		result.Value = location
		return result, failedAfterSuccess(first.answer, reserve(ctx, cap(location)))
	}

	payload, rest := first.payload, continuation{}
	if op.Paging != nil {
		if payload, rest, failure = s.gather(ctx, op, call, first); failure != nil {
			return backend.Result{}, failedAfterSuccess(first.answer, failure)
		}
	}
	value, kept, failure := s.shape(ctx, &op.Response, first.page, payload)
	if failure != nil {
		return backend.Result{}, failedAfterSuccess(first.answer, failure)
	}
	result.Value, result.Next = asBytes(value), rest.next
	result.Truncated = first.cut || rest.more && (op.Paging.Auto || rest.next == nil)
	if rest.problem != "" {
		result.Warnings = []string{s.secrets.Message(rest.problem)}
	}
	if first.damaged {
		result.Warnings = append(result.Warnings,
			"the answer is not valid JSON and may have been cut short, so it is given as text")
	}
	if kept > 0 {
		// The following page would skip what was cut, unless it can start at any item.
		result.Truncated, result.Next = true, nil
		if paging := op.Paging; paging != nil && paging.Strategy == api.ByOffset && paging.Position != "" &&
			op.Response.Transform == nil {
			result.Next = first.with(paging.Position, fmt.Sprint(first.args[paging.Position].Int()+int64(kept)))
		} else {
			result.Warnings = append(result.Warnings,
				fmt.Sprintf("only the first %d items are given; filter the request, or ask for smaller pages", kept))
		}
	}
	return result, nil
}

// fetch leaves nothing reserved if it fails.
func (s *service) fetch(ctx context.Context, op *api.Operation, call backend.Call) (_ fetched, failure *backend.Error) {
	before := reserved(ctx)
	defer func() {
		if failure != nil {
			releaseTo(ctx, before)
		}
	}()
	// Ends the downloads that were not read.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	args, req, failure := s.prepare(ctx, op, call)
	if failure != nil {
		return fetched{}, failure
	}
	got, failure := s.perform(ctx, op, req)
	if failure != nil {
		return fetched{}, failure
	}
	gathers := op.Paging != nil && op.Paging.Pages > 1 && !req.changes
	// What stays are unescaped arguments and the address, and for paging the next page's arguments.
	kept := exchangeMemory + len(call.Args) + 2*len(got.url.RawQuery) + 2*len(got.url.RawPath)
	if op.Paging != nil {
		kept += 2 * len(call.Args)
	}
	releaseTo(ctx, before+kept+cap(got.body))
	p, failure := s.open(ctx, op, got)
	return fetched{p, call.Args, args, call.Caller.User, gathers, reserved(ctx) - before}, failure
}

func (s *service) prepare(
	ctx context.Context, op *api.Operation, call backend.Call,
) (arguments, *request, *backend.Error) {
	// A text with escapes is copied when it is bound, when it is checked, and when a variant is chosen.
	if failure := reserve(ctx, exchangeMemory+(3+min(1, len(op.Variants)))*len(call.Args)); failure != nil {
		return nil, nil, failure
	}
	op, args, memory, failure := check(ctx, op, call)
	if failure != nil {
		return nil, nil, failure
	}
	files, failure := s.gatherFiles(ctx, op, args, call)
	if failure == nil {
		failure = reserve(ctx, memory)
	}
	if failure != nil {
		return nil, nil, failure
	}
	done, failure := compute(ctx, memory)
	if failure != nil {
		return nil, nil, failure
	}
	defer done()
	req, failure := newRequest(op, call.Access, args, files)
	if failure != nil {
		return nil, nil, failure
	}
	if failure := s.checkRoute(op, args, req); failure != nil {
		return nil, nil, failure
	}
	req.noRetry = call.NoRetry
	return args, req, s.followLink(op, args, req, call.Caller.User)
}

// check binds the arguments to the variant that they fit, and returns the memory that their request needs.
func check(
	ctx context.Context, op *api.Operation, call backend.Call,
) (_ *api.Operation, _ arguments, memory int, _ *backend.Error) {
	done, failure := compute(ctx, len(call.Args))
	if failure != nil {
		return nil, nil, 0, failure
	}
	defer done()
	if op, failure = chooseVariant(op, call); failure != nil {
		return nil, nil, 0, failure
	}
	args, failure := bind(op.Params, call.Args, op.Body.Encoding == api.JSON)
	if failure == nil {
		failure = checkSpelling(op, call)
	}
	if failure == nil {
		memory, failure = requestMemory(op, args)
	}
	return op, args, memory, failure
}

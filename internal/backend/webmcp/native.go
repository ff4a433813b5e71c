package webmcp

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
)

const (
	// maxResponses bounds those that are kept for one call, and for calls that have not learned their id yet.
	maxResponses = 2 * sharedCalls
	// afterFrame is how long a response that may be a frame's is held back for the tool's own.
	afterFrame = 5 * time.Second
)

// response is one WebMCP.toolResponded, with the tab's state when it came.
type response struct {
	devtools.Event
	at         time.Time
	top        *document
	frameLoads int
}

func (r *response) id() string { return r.Params.Get("invocationId").Str }

// formNotSubmitted holds for a form without a submit button, which a person can still send with the Enter key,
// and for one whose fields changed as it was filled in.
func (r *response) formNotSubmitted() bool {
	return r.Params.Get("status").Str == "Canceled" ||
		strings.Contains(r.Params.Get("errorText").Str, "No submit button")
}

// linkedData reads the output as a document's JSON-LD, which Chromium leaves as text if it is in Latin-1.
func (r *response) linkedData() json.RawMessage {
	output := r.Params.Get("output")
	if output.Type == gjson.String {
		return parseText(output.Str)
	}
	return unescape(output.Raw)
}

func (t *tab) responded(event devtools.Event) {
	r := &response{event, time.Now(), t.documents[t.target], t.frameLoads}
	if earlier, awaited := t.responses[r.id()]; awaited && len(earlier) < maxResponses {
		t.responses[r.id()] = append(earlier, r)
	} else if !awaited && t.unnamed > 0 && len(t.early) < maxResponses {
		t.early = append(t.early, r)
	} else {
		r.Large.Close()
	}
}

// discard closes the large ones of responses, except kept.
func discard(responses []*response, kept *response) {
	for _, r := range responses {
		if r != kept {
			r.Large.Close()
		}
	}
}

// choose returns the response that is the call's answer, or nil. A call can have several: each document that the tool
// loads, even in a frame, responds in its name, with its JSON-LD or with a refusal to give that to another origin.
func choose(responses []*response, called *tool, top *document, frameLoads int) *response {
	var doubtful *response
	for _, r := range responses {
		switch {
		case r.top != top || called.isForm:
			return r
		case strings.Contains(r.Params.Get("errorText").Str, "cross-origin navigation"):
		case r.frameLoads > frameLoads && r.mayBeLinkedData():
			doubtful = r
		default:
			return r
		}
	}
	if doubtful != nil && time.Since(doubtful.at) > afterFrame {
		return doubtful
	}
	return nil
}

func (r *response) mayBeLinkedData() bool {
	if r.Large != nil || r.Cut {
		start := strings.TrimPrefix(r.Params.Get("output").Raw, `"`)
		return strings.HasPrefix(start, "[") && strings.Contains(start, `"@`)
	}
	output := gjson.ParseBytes(r.linkedData())
	return output.IsArray() && !slices.ContainsFunc(output.Array(), func(block gjson.Result) bool {
		return !strings.Contains(block.Raw, `"@`)
	})
}

func (t *tab) invokeNative(ctx context.Context, called *tool, args json.RawMessage) (backend.Result, error) {
	interrupted := t.interruption(called)
	var top *document
	var frameLoads int
	t.locked(func() { top, frameLoads, t.activated = t.documents[t.target], t.frameLoads, "" })
	id, err := t.startNative(ctx, called, args)
	if refusedWith(err, devtools.InvalidParams) {
		return backend.Result{}, backend.Errorf(backend.CodeNotFound, "the page removed %q just before the call: %v",
			called.Tool.Tool, err)
	} else if err != nil {
		return backend.Result{}, err
	}
	var answer *response
	var cause error
	defer t.locked(func() {
		discard(t.responses[id], answer)
		delete(t.responses, id)
	})
	err = t.await(ctx, func() bool {
		answer, cause = choose(t.responses[id], called, top, frameLoads), interrupted()
		return answer != nil || cause != nil || called.awaitsPerson() && t.activated == called.Tool.Tool
	})
	switch {
	case answer != nil && called.awaitsPerson() && answer.top == top && answer.formNotSubmitted():
		answer.Large.Close()
		return t.awaitingPerson(args), t.onForm(ctx, called, "fillForm", args)
	case answer != nil && answer.Large != nil:
		large := &largeAnswer{answer.Large, func(ctx context.Context, params gjson.Result) (backend.Result, error) {
			answer.Params = params
			return t.nativeResult(ctx, called, answer, answer.top != top)
		}}
		if answer.top != top {
			return large.load(ctx, nil) // The outcome depends on where the page is now.
		}
		return backend.Result{}, large
	case answer != nil:
		return t.nativeResult(ctx, called, answer, answer.top != top)
	case err == nil && cause == nil:
		// The invocation stays open: cancelling it would tell the page to take its hints away from the person.
		return t.awaitingPerson(args), nil
	}
	t.browser.post(t.session, "WebMCP.cancelInvocation", devtools.Params{"invocationId": id})
	return backend.Result{}, errors.Join(err, cause)
}

var wideKey = regexp.MustCompile(`(?:[^[:ascii:]]|\\u)(?:[^"\\]|\\.)*"\s*:`)

// nativeInput avoids keys outside ASCII, which the browser refuses. A script tool then gets its arguments
// as text, which shim.js unpacks. A form has had such fields filled in by forms.js.
func nativeInput(called *tool, args json.RawMessage) any {
	if !called.isForm {
		// A caller's own key of that name would be unpacked too, and its content has not been validated.
		if wideKey.Match(args) || gjson.GetBytes(args, binding).Exists() {
			return map[string]string{binding: string(args)}
		}
		return args
	}
	fields := map[string]json.RawMessage{}
	for name, value := range gjson.ParseBytes(args).ForEach {
		if !strings.ContainsFunc(name.Str, func(r rune) bool { return r > unicode.MaxASCII }) {
			fields[name.Str] = json.RawMessage(value.Raw)
		}
	}
	return fields
}

func (t *tab) startNative(ctx context.Context, called *tool, args json.RawMessage) (id string, err error) {
	params := devtools.Params{
		"frameId": called.document.frame, "toolName": called.Tool.Tool, "input": nativeInput(called, args),
	}
	if called.id != "" {
		params["toolId"] = json.RawMessage(called.id)
	}
	t.locked(func() { t.unnamed++ })
	reply, err := t.call(ctx, "WebMCP.invokeTool", params)
	id = reply.Get("invocationId").Str

	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		t.responses[id] = slices.DeleteFunc(slices.Clone(t.early), func(r *response) bool { return r.id() != id })
		t.early = slices.DeleteFunc(t.early, func(r *response) bool { return r.id() == id })
	}
	if t.unnamed--; t.unnamed == 0 {
		discard(t.early, nil)
		t.early = nil
	}
	return id, err
}

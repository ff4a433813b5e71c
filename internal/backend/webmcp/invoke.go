package webmcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
)

// answerGrace is how long a call still waits for an answer after its page has been replaced or held back.
const answerGrace = 2 * time.Second

var (
	errNavigated = errors.New("the page navigated")
	errHeldBack  = errors.New("the tool waited for a navigation or a window that is not allowed")
)

// invocations are a tab's calls in flight.
type invocations struct {
	running int
	lastID  int
	// unnamed counts the calls that wait for their id. The page's own calls bring responses too.
	unnamed int
	// responses has an entry for each id that is waited for.
	responses map[string][]*response
	early     []*response
	// frameLoads counts the loads that have begun in frames below the top one.
	frameLoads int
	// activated is the tool that the page last said was started. A form has been filled by then.
	activated string
}

// invoke fails only with a [*backend.Error] or a [*largeAnswer], or before anything was sent.
func (t *tab) invoke(ctx context.Context, called *tool, args json.RawMessage) (backend.Result, error) {
	var shimmed bool
	var before position
	t.locked(func() { shimmed, before = called.document.shimmed, t.position(); t.running++ })
	run := t.invokeNative
	if shimmed {
		run = t.invokeShim
	}
	var result backend.Result
	err := t.prepareForm(ctx, called, args)
	sent := err == nil && ctx.Err() == nil
	if sent {
		result, err = run(ctx, called, args)
	}
	t.releaseForm(ctx, called)
	t.locked(func() { t.running-- })

	if ctx.Err() != nil {
		// Cancelling does not stop a script that ignores its signal, or never yields.
		go t.closeIfStuck(min(max(t.site.spec.CallTimeout/4, time.Second), stuckAfter))
	}
	if !sent {
		return result, cmp.Or(err, ctx.Err())
	}
	status := t.followNavigation(ctx, called)
	if _, isLarge := errors.AsType[*largeAnswer](err); isLarge {
		return result, err
	} else if err != nil {
		return result, t.explain(ctx, err)
	}
	// A tool that has given no answer of its own is judged by where it has led.
	navigated := bytes.HasPrefix(result.Value, []byte(`{"status":"navigated","url":`))
	if navigated || called.autosubmit && string(result.Value) == submitted {
		if failure := t.navigationFailure(before, status); failure != nil {
			return backend.Result{}, failure.Mark(backend.Unknown)
		}
	}
	return result, nil
}

// position is where a tab is, and how often it has been kept from going elsewhere.
type position struct {
	path     string
	refusals int
}

// position needs the lock.
func (t *tab) position() position {
	address, _ := url.Parse(t.url)
	return position{cmp.Or(address, &url.URL{}).Path, t.blocked + t.windows}
}

// navigationFailure returns a failure if a call has led to a page that shows no success. The tab's notes have the
// details. Even a 4xx proves nothing here, since a script or a redirect may have led to it after the work.
func (t *tab) navigationFailure(before position, status int64) *backend.Error {
	var now position
	t.locked(func() { now = t.position() })
	switch {
	case status >= http.StatusBadRequest:
		return &backend.Error{Code: backend.CodeToolFailed, HTTPStatus: int(status), Message: "the tool gave no result"}
	case now.refusals > before.refusals && now.path == before.path:
		return backend.Errorf(backend.CodeForbidden, "%v", errHeldBack)
	case backend.LeadsToSignIn(before.path, now.path):
		return backend.Errorf(backend.CodeUnauthorized,
			"the tool gave no result, and led to the sign-in page %s", t.address())
	}
	return nil
}

// followNavigation gives one that a call has begun a moment, so that the caller learns of a refusal or an error page,
// or finds the new tools. It returns the HTTP status of an error page.
func (t *tab) followNavigation(ctx context.Context, called *tool) int64 {
	ctx, cancel := context.WithTimeout(ctx, t.site.timeouts.navigation)
	defer cancel()
	var moved bool
	_ = t.await(ctx, func() bool {
		moved = called.document.gone
		return !t.isLeaving() && (!moved || !t.parsedAt.IsZero())
	})
	if !moved {
		return 0
	}
	if status, _ := t.status(ctx); status >= 400 && called.document.frame == t.target {
		t.note(fmt.Sprintf("the call led to %s, which answered with HTTP status %d", t.address(), status))
		return status
	}
	_ = t.await(ctx, t.hasSettled)
	return 0
}

func (t *tab) explain(ctx context.Context, err error) *backend.Error {
	if failure, ok := errors.AsType[*backend.Error](err); ok {
		return failure
	}
	failure := &backend.Error{Code: backend.CodeUnavailable, Unanswered: true}
	switch {
	case errors.Is(err, devtools.ErrTooLarge):
		return t.tooLarge()
	case ctx.Err() != nil:
		failure.Code, failure.Message = backend.CodeTimeout, "the call was cancelled before the page answered"
	case t.alive.Err() != nil:
		failure.Message = fmt.Sprintf("%v before the tool answered; the next call opens the page again",
			context.Cause(t.alive))
	case errors.Is(err, devtools.ErrGone):
		failure.Message = fmt.Sprintf("%v before the tool answered; the next call opens the page again",
			t.browser.blame(err))
	case errors.Is(err, errHeldBack):
		failure.Code, failure.Message = backend.CodeForbidden, err.Error()
	case errors.Is(err, errNavigated):
		failure.Message = fmt.Sprintf("the page navigated before the tool answered, and is now at %s", t.address())
	default:
		failure.Code, failure.Detail = backend.CodeInternal, err.Error()
		failure.Message = "the browser could not carry out the call"
	}
	return failure
}

func (t *tab) evaluate(ctx context.Context, d *document, expression string) (gjson.Result, error) {
	return t.call(ctx, "Runtime.evaluate", t.evaluation(d, expression))
}

func (t *tab) evaluation(d *document, expression string) devtools.Params {
	params := devtools.Params{"expression": expression, "awaitPromise": true, "returnByValue": true, "silent": true}
	t.locked(func() { params["uniqueContextId"] = d.uniqueContext })
	return params
}

// prepareForm keeps an earlier call's values out of this one. The browser would leave them in the form.
func (t *tab) prepareForm(ctx context.Context, called *tool, args json.RawMessage) error {
	if !called.isForm {
		return nil
	}
	return t.onForm(ctx, called, "prepareForm", args)
}

// releaseForm lets the browser take note of the options that have changed during a call.
func (t *tab) releaseForm(ctx context.Context, called *tool) {
	if called.isForm {
		ctx, cancel := context.WithTimeout(ctx, answerGrace)
		defer cancel()
		_ = t.onForm(ctx, called, "releaseForm", json.RawMessage("{}")) // The document may be gone.
	}
}

// onForm runs one of our functions for forms in the page.
func (t *tab) onForm(ctx context.Context, called *tool, function string, args json.RawMessage) error {
	reply, err := t.evaluate(ctx, called.document,
		fmt.Sprintf("%s.%s(%s, JSON.parse(%s))",
			inPage, function, jsontext.Marshal(called.Tool.Tool), jsontext.Marshal(string(args))))
	if thrown := reply.Get("exceptionDetails.exception"); thrown.Exists() {
		return fmt.Errorf("setting the form's fields: %s", t.describeThrown(thrown))
	}
	return err
}

// interruption returns a function, to run under the lock, that says why a call will not be answered any more.
func (t *tab) interruption(called *tool) func() error {
	// A form that is sent to another window gets its answer there.
	refusals := func() int {
		if called.isForm {
			return t.blocked + t.windows
		}
		return t.blocked
	}
	var before int
	var since time.Time
	t.locked(func() { before = refusals() })
	return func() error {
		if !called.document.gone && refusals() == before || t.isLeaving() || t.parsedAt.IsZero() {
			since = time.Time{}
			return nil
		}
		if since.IsZero() {
			since = time.Now()
		}
		switch {
		case time.Since(since) < answerGrace:
			return nil
		case called.document.gone:
			return errNavigated
		}
		return errHeldBack
	}
}

func (t *tab) invokeShim(ctx context.Context, called *tool, args json.RawMessage) (backend.Result, error) {
	var id int
	t.locked(func() { t.lastID++; id = t.lastID })
	bounded, cancel := t.bound(ctx)
	defer cancel()
	waiting, stop := context.WithCancelCause(bounded)
	defer stop(nil)
	go func(interrupted func() error) {
		var cause error
		_ = t.await(waiting, func() bool { cause = interrupted(); return cause != nil })
		stop(cause)
	}(t.interruption(called))

	// As a literal, a key "__proto__" would set the prototype.
	expression := fmt.Sprintf("%s.invoke(%d, %s, JSON.parse(%s))",
		inPage, id, jsontext.Marshal(called.Tool.Tool), jsontext.Marshal(string(args)))
	reply, large, err := t.browser.CallLarge(waiting, t.session, "Runtime.evaluate",
		t.evaluation(called.document, expression))
	if _, refused := errors.AsType[*devtools.CommandError](err); refused {
		<-waiting.Done() // The document is gone, and the events will say where to.
		return backend.Result{}, context.Cause(waiting)
	}
	if err != nil {
		go func() {
			ctx, cancel := context.WithTimeout(context.Background(), backgroundTimeout)
			defer cancel()
			_, _ = t.evaluate(ctx, called.document, fmt.Sprintf("%s.cancel(%d)", inPage, id))
		}()
		return backend.Result{}, err
	}
	read := func(ctx context.Context, reply gjson.Result) (backend.Result, error) {
		return t.shimResult(ctx, called, args, reply)
	}
	if large != nil {
		return backend.Result{}, &largeAnswer{message: large, read: read}
	}
	return read(ctx, reply)
}

func (t *tab) shimResult(
	ctx context.Context, called *tool, args json.RawMessage, reply gjson.Result,
) (backend.Result, error) {
	switch thrown := reply.Get("exceptionDetails"); {
	case thrown.Exists():
		return backend.Result{}, backend.ToolFailure(t.describeThrown(thrown.Get("exception")))
	case called.awaitsPerson():
		return t.awaitingPerson(args), nil
	}
	return t.result(ctx, parseText(reply.Get("result.value").Str))
}

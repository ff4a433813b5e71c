package webmcp

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

var (
	//go:embed inpage/forms.js
	formsScript string
	//go:embed inpage/native.js
	nativeScript string
	//go:embed inpage/shim.js
	shimScript string
)

const (
	// binding is the page's channel to us. Our own functions in the page are at inPage.
	binding = "__sandmesh"
	inPage  = `window[Symbol.for("` + binding + `")]`

	maxNotes = 5
	// stuckAfter is how long a page may keep its thread busy between calls.
	stuckAfter = 10 * time.Second
)

// The reasons for which a tab is lost. They are fit for any caller.
var (
	errClosed  = errors.New("the page was closed")
	errCrashed = errors.New("the page crashed")
	errMemory  = errors.New(`the page was ended to keep the browser within its memory ("browser_memory")`)
	errStuck   = errors.New("the page stopped responding")
	errLeft    = errors.New("the page went to an address that could not be loaded or is not allowed")
)

// tab is one open page.
type tab struct {
	*browserContext
	// session and target are set when attachedTo is closed. The target's id is also that of the top frame.
	session, target      string
	attachedTo, detached chan struct{}
	alive                context.Context
	lose                 context.CancelCauseFunc
	// onChange, if set, gets a token whenever the tools may have changed.
	onChange chan<- struct{}

	mu sync.Mutex
	// changed is closed and replaced after each event.
	changed chan struct{}
	pageState
	invocations
	notes []string
}

// openTab replaces the context's tab with one at address.
func (c *browserContext) openTab(ctx context.Context, address string, onChange chan<- struct{}) (*tab, error) {
	if old := c.current.Load(); old != nil {
		old.lose(errClosed)
		// A new tab could otherwise join the old one's process, which may be stuck.
		select {
		case <-old.detached:
		case <-c.browser.Alive().Done():
		case <-ctx.Done():
		}
	}
	t := &tab{
		browserContext: c, onChange: onChange,
		attachedTo: make(chan struct{}), detached: make(chan struct{}), changed: make(chan struct{}),
		pageState:   pageState{documents: map[string]*document{}},
		invocations: invocations{responses: map[string][]*response{}},
	}
	t.alive, t.lose = context.WithCancelCause(context.Background())
	c.expected.Store(t)
	err := t.setUp(ctx)
	if err == nil {
		err = t.navigate(ctx, address)
	}
	if err != nil {
		t.lose(errClosed)
		return nil, err
	}
	return t, nil
}

// attach ties the tab's life to its target's. It is called before any of the session's events.
func (t *tab) attach(session, target string) {
	t.session, t.target = session, target
	t.current.Store(t)
	t.browser.tabs.Store(session, t)
	stopHandling := t.browser.Handle(session, t.handle)
	stopWatching := context.AfterFunc(t.browser.Alive(), func() { t.lose(t.browser.blame(devtools.ErrGone)) })
	context.AfterFunc(t.alive, func() {
		stopWatching()
		stopHandling()
		concurrent.Signal(t.onChange)
		t.browser.closeTab(target)
	})
	close(t.attachedTo)
}

// setUp comes before the first navigation, since enabling WebMCP later would miss the tools of frames.
func (t *tab) setUp(ctx context.Context) error {
	if _, err := t.browser.Call(ctx, "", "Target.createTarget",
		devtools.Params{"url": "about:blank", "browserContextId": t.id}); err != nil {
		return fmt.Errorf("the browser opened no tab: %w", err)
	}
	select {
	case <-t.attachedTo:
	case <-t.browser.Alive().Done():
		return devtools.ErrGone
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	ctx, cancel := t.bound(ctx)
	defer cancel()
	if _, err := t.call(ctx, "Runtime.runIfWaitingForDebugger", nil); err != nil {
		return err
	}
	_, err := t.call(ctx, "WebMCP.invokeTool", nil)
	native := refusedWith(err, devtools.InvalidParams)
	script := fmt.Sprintf("(() => {\"use strict\";\n%s\n%s\n%s\ninstall(%q, %t)})()",
		formsScript, nativeScript, shimScript, binding, native)
	commands := []devtools.Command{
		{Method: "Inspector.enable"},
		{Method: "Page.enable"},
		{Method: "Page.setLifecycleEventsEnabled", Params: devtools.Params{"enabled": true}},
		{Method: "Runtime.enable"},
		{Method: "Runtime.addBinding", Params: devtools.Params{"name": binding}},
		{Method: "Page.addScriptToEvaluateOnNewDocument", Params: devtools.Params{"source": script}},
		{Method: "Fetch.enable", Params: devtools.Params{"patterns": t.interceptions()}},
	}
	if native {
		commands = append(commands, devtools.Command{Method: "WebMCP.enable"})
	}
	// Older browsers lack this command, and a page that leaves its origins is closed in any case.
	_, _ = t.call(ctx, "Page.setPrerenderingAllowed", devtools.Params{"isAllowed": false})
	return t.browser.CallAll(ctx, t.session, commands)
}

func refusedWith(err error, code int) bool {
	refusal, ok := errors.AsType[*devtools.CommandError](err)
	return ok && refusal.Code == code
}

// bound returns a context that also ends with the tab, and for the same cause.
func (t *tab) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(t.alive, func() { cancel(context.Cause(t.alive)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

func (t *tab) call(ctx context.Context, method string, params devtools.Params) (gjson.Result, error) {
	ctx, cancel := t.bound(ctx)
	defer cancel()
	return t.browser.Call(ctx, t.session, method, params)
}

// await returns once done, which runs under the lock and may depend on the time, says so.
func (t *tab) await(ctx context.Context, done func() bool) error {
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for {
		t.mu.Lock()
		isDone, changed := done(), t.changed
		t.mu.Unlock()
		switch {
		case isDone:
			return nil
		case t.alive.Err() != nil:
			return context.Cause(t.alive)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		select {
		case <-changed:
		case <-tick.C:
		case <-t.alive.Done():
		case <-ctx.Done():
		}
	}
}

func (t *tab) locked(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}

// closeIfStuck closes a tab whose thread stays busy. A running call or a navigation is excuse enough.
func (t *tab) closeIfStuck(patience time.Duration) {
	excused := func() bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.running > 0 || t.isLeaving()
	}
	if excused() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	switch _, err := t.call(ctx, "Runtime.evaluate", devtools.Params{"expression": "0"}); {
	case errors.Is(err, devtools.ErrGone):
		t.lose(err)
	case errors.Is(err, context.DeadlineExceeded) && !excused():
		t.lose(errStuck)
	}
}

// note keeps something that happened in the page for the caller of the current or the next call.
func (t *tab) note(text string) { t.locked(func() { t.addNote(text) }) }

func (t *tab) addNote(text string) {
	if text = plaintext.Clip(t.site.secrets.Message(text), 500); len(t.notes) < maxNotes &&
		!slices.Contains(t.notes, text) {
		t.notes = append(t.notes, text)
	}
}

func (t *tab) takeNotes() (notes []string) {
	t.locked(func() { notes, t.notes = t.notes, nil })
	return notes
}

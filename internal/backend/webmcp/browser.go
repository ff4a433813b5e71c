package webmcp

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
	"github.com/sandmesh/sandmesh/internal/concurrent"
)

// backgroundTimeout bounds the commands that no caller waits for.
const backgroundTimeout = 20 * time.Second

var errStopped = errors.New("the backend was stopped")

// browserSettings are what two backends must agree on to share a browser.
type browserSettings struct {
	program, devTools string
	maxMessage        int
	maxMemory         int64
}

var sharedBrowsers sync.Map

// sharedBrowser is started on demand, again after a crash, and ended with the last backend that holds it.
type sharedBrowser struct {
	settings browserSettings
	lock     concurrent.Slots
	holders  int
	current  *browser
}

func shareBrowser(spec backend.Spec) *sharedBrowser {
	page := settingsOf(spec)
	// The protocol's escapes make text up to three times as long.
	maxMessage := 3 * max(int(min(spec.MaxResult, 512<<20)), maxToolBytes)
	settings := browserSettings{
		page.Browser, page.DevTools, maxMessage, cmp.Or(page.BrowserMemory, defaultBrowserMemory),
	}
	found, _ := sharedBrowsers.LoadOrStore(settings,
		&sharedBrowser{settings: settings, lock: make(concurrent.Slots, 1)})
	return found.(*sharedBrowser)
}

func (s *sharedBrowser) hold() (release func()) {
	change := func(by int) {
		s.lock <- struct{}{}
		defer s.lock.Release()
		if s.holders += by; s.holders == 0 && s.current != nil {
			s.current.Close()
			s.current = nil
		}
	}
	change(1)
	return func() { change(-1) }
}

func (s *sharedBrowser) get(ctx context.Context) (*browser, error) {
	if s.lock.Take(ctx) != nil {
		return nil, context.Cause(ctx)
	}
	defer s.lock.Release()
	if s.holders == 0 {
		return nil, errStopped
	}
	if s.current != nil {
		if s.current.answers() {
			return s.current, nil
		}
		s.current.Close()
	}
	var err error
	s.current, err = connect(ctx, s.settings)
	return s.current, err
}

// browser is one connection. It sees every new tab before that loads anything.
type browser struct {
	*devtools.Conn
	// contexts holds a *browserContext by its id, and tabs a *tab by its session.
	contexts, tabs sync.Map
}

func (s browserSettings) open(ctx context.Context) (*devtools.Conn, error) {
	if s.devTools != "" {
		return devtools.Dial(ctx, s.devTools, s.maxMessage)
	}
	return devtools.Launch(ctx, s.program, s.maxMessage, s.maxMemory)
}

func connect(ctx context.Context, settings browserSettings) (*browser, error) {
	conn, err := settings.open(ctx)
	if err != nil {
		return nil, err
	}
	b := &browser{Conn: conn}
	conn.Handle("", b.handle)
	err = conn.CallAll(ctx, "", []devtools.Command{{Method: "Target.setAutoAttach", Params: devtools.Params{
		"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true,
		"filter": []devtools.Params{{"type": "page"}},
	}}})
	if err != nil {
		conn.Close()
		return nil, err
	}
	return b, nil
}

// blame returns the cause for which a page or the browser was lost just now, given what it looked like.
func (b *browser) blame(seeming error) error {
	if b.RanOutOfMemory() {
		return errMemory
	}
	return seeming
}

func (b *browser) answers() bool { return b.send("", "Browser.getVersion", nil) == nil }

// send is for commands that fail only when what they act on is gone anyway.
func (b *browser) send(session, method string, params devtools.Params) error {
	ctx, cancel := context.WithTimeout(context.Background(), backgroundTimeout)
	defer cancel()
	_, err := b.Call(ctx, session, method, params)
	return err
}

// post is send without waiting, for event handlers.
func (b *browser) post(session, method string, params devtools.Params) {
	go func() { _ = b.send(session, method, params) }()
}

// closeTab asks until the tab is unknown, since one that is in the middle of a navigation can miss the request.
func (b *browser) closeTab(target string) {
	for began := time.Now(); time.Since(began) < backgroundTimeout; time.Sleep(time.Second) {
		if b.send("", "Target.closeTarget", devtools.Params{"targetId": target}) != nil {
			return
		}
	}
}

func (b *browser) handle(event devtools.Event) {
	session := event.Params.Get("sessionId").Str
	switch event.Method {
	case "Target.attachedToTarget":
		target := event.Params.Get("targetInfo")
		if ours, ok := b.contexts.Load(target.Get("browserContextId").Str); ok {
			ours.(*browserContext).attached(session, target.Get("targetId").Str)
			return
		}
		// Somebody else's tab in a running browser.
		go func() {
			_ = b.send(session, "Runtime.runIfWaitingForDebugger", nil)
			_ = b.send("", "Target.detachFromTarget", devtools.Params{"sessionId": session})
		}()
	case "Target.detachedFromTarget":
		if t, ok := b.tabs.LoadAndDelete(session); ok {
			t.(*tab).lose(errClosed)
			close(t.(*tab).detached)
		}
	}
}

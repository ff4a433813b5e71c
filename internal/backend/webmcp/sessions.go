package webmcp

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// A user's reads overlap, up to sharedCalls of them. Any other call has the page to itself.
const (
	sharedCalls = 32
	shared      = 1
	exclusive   = sharedCalls
)

// sessionBytes is what a context takes of Sandmesh's own memory: its proxy, its connections and its tools.
const sessionBytes = 1 << 20

// sessions holds a browser context for each user who has called lately.
type sessions struct {
	site    *site
	serving sync.WaitGroup

	mu      sync.Mutex
	byUser  map[string]*session
	stopped bool
}

type session struct {
	who   access.Caller
	turns *semaphore.Weighted
	// wanted takes requests for the tab, which is opened apart from any call's deadline.
	wanted chan chan<- opening
	life   context.Context
	end    context.CancelFunc

	// These are guarded by the lock of sessions.
	calls    int
	lastUsed time.Time
	// uncharge is nil until the session is charged to its user.
	uncharge func()

	// These belong to serve.
	context *browserContext
	tab     *tab
}

type opening struct {
	tab *tab
	err error
}

// enter makes room, if need be, by closing the context that has been unused the longest.
func (s *sessions) enter(who access.Caller) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return nil, errStopped
	}
	user := s.byUser[who.User]
	if user == nil {
		if len(s.byUser) >= s.site.settings.MaxContexts && !s.evict() {
			return nil, &backend.Error{Code: backend.CodeUnavailable, RetryAfter: 1, Message: fmt.Sprintf(
				`not sent: %d other users have calls running in this page, `+
					`which is the limit ("max_contexts"); try again`, len(s.byUser))}
		}
		who.Credentials = nil // The session outlives the request.
		user = &session{who: who, turns: semaphore.NewWeighted(sharedCalls), wanted: make(chan chan<- opening)}
		user.life, user.end = context.WithCancel(context.Background())
		s.byUser[who.User] = user
		s.serving.Go(func() { s.serve(user) })
	}
	user.calls++
	return user, nil
}

// charge has the user pay for their session until it ends. While they have no room for that, each call pays for it.
func (s *sessions) charge(ctx context.Context, user *session) error {
	lease := ledger.From(ctx)
	s.mu.Lock()
	if user.uncharge == nil && user.life.Err() == nil {
		user.uncharge, _ = lease.Keep(ledger.Connection, sessionBytes)
	}
	charged := user.uncharge != nil
	s.mu.Unlock()
	if charged {
		return nil
	}
	return lease.Grow(ctx, ledger.Call, sessionBytes)
}

func (s *sessions) leave(user *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	user.calls--
	user.lastUsed = time.Now()
}

func (s *sessions) evict() bool {
	var oldest *session
	for _, user := range s.byUser {
		if user.calls == 0 && (oldest == nil || user.lastUsed.Before(oldest.lastUsed)) {
			oldest = user
		}
	}
	if oldest != nil {
		s.remove(oldest)
	}
	return oldest != nil
}

func (s *sessions) remove(user *session) {
	if user.life.Err() == nil {
		delete(s.byUser, user.who.User)
		if user.end(); user.uncharge != nil {
			user.uncharge()
		}
	}
}

// expire removes a session that is idle, and returns the time after which to look again.
func (s *sessions) expire(user *session) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	left := s.site.settings.IdleTimeout
	if user.calls == 0 {
		left -= time.Since(user.lastUsed)
	}
	if left <= 0 {
		s.remove(user)
	}
	return left
}

func (s *sessions) stop() {
	s.mu.Lock()
	s.stopped = true
	for _, user := range s.byUser {
		s.remove(user)
	}
	s.mu.Unlock()
	s.serving.Wait()
}

func (s *sessions) serve(user *session) {
	defer user.closeContext()
	for idle := time.NewTimer(s.site.settings.IdleTimeout); ; {
		select {
		case <-user.life.Done():
			return
		case <-idle.C:
			idle.Reset(s.expire(user))
		case reply := <-user.wanted:
			err := user.ensureTab(s.site)
			reply <- opening{user.tab, err}
		}
	}
}

func (u *session) closeContext() {
	if u.context != nil {
		u.context.close()
		u.context = nil
	}
}

// ensureTab replaces a tab that is lost or stuck. Cookies outlast that, unless the browser was lost too.
func (u *session) ensureTab(s *site) (err error) {
	if u.tab != nil {
		if u.tab.closeIfStuck(stuckAfter); u.tab.alive.Err() == nil {
			return nil
		}
	}
	ctx, cancel := s.starting(u.life)
	defer cancel()
	lost := "what it showed"
	if u.context == nil || !u.context.browser.answers() {
		u.closeContext()
		if u.context, err = s.newContext(ctx); err != nil {
			return err
		}
		lost = "its cookies and all other state"
	}
	var onChange chan<- struct{}
	if u.who.IsLocal() {
		onChange = s.changed
	}
	t, err := u.context.openTab(ctx, s.spec.URL, onChange)
	if err != nil {
		if ctx.Err() != nil {
			u.closeContext() // A tab may still arrive in it.
		}
		return err
	}
	if u.tab != nil {
		t.note(fmt.Sprintf("the page was opened again and has lost %s, because %v", lost, context.Cause(u.tab.alive)))
	}
	if u.tab = t; u.who.IsLocal() {
		s.localTab.Store(t)
		concurrent.Signal(s.changed)
	}
	return nil
}

// take waits for the user's turn at their tab.
func (u *session) take(ctx context.Context, turn int64) (t *tab, release func(), err error) {
	if err := u.turns.Acquire(ctx, turn); err != nil {
		return nil, nil, err
	}
	release = func() { u.turns.Release(turn) }
	reply := make(chan opening, 1)
	for wanted := u.wanted; err == nil; {
		select {
		case wanted <- reply:
			wanted = nil
		case opened := <-reply:
			if err = opened.err; err == nil {
				return opened.tab, release, nil
			}
		case <-u.life.Done():
			err = errStopped
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	release()
	return nil, nil, err
}

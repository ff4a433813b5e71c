package webmcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
)

// quietFor is how long a page's tools must stay the same, with its network and timers idle, for it to have settled.
const quietFor = 500 * time.Millisecond

// timeouts bound the waits for a page's tools, since no page says when it has registered everything.
type timeouts struct {
	// settle and load count from when the HTML was read. After the first, a restless page counts as settled.
	// Until the second, a call waits for its tool in a page whose network is busy.
	settle, load time.Duration
	// lateTool is how long a call waits for its tool in any case.
	lateTool time.Duration
	// navigation is how long a call's answer is held back for the page that it has led to.
	navigation time.Duration
}

var defaultTimeouts = timeouts{
	settle: 5 * time.Second, load: 15 * time.Second, lateTool: 2 * time.Second, navigation: 2 * time.Second,
}

// navigate returns when the document at address has been read.
func (t *tab) navigate(ctx context.Context, address string) error {
	var before *document
	var blocked int
	t.locked(func() { t.opened, t.landed, before, blocked = address, "", t.documents[t.target], t.blocked })
	t.unreachable.Store(nil)
	reply, err := t.call(ctx, "Page.navigate", devtools.Params{"url": address})
	if text := reply.Get("errorText").Str; text != "" {
		err = errors.New(text)
	}
	if err == nil {
		err = t.await(ctx, func() bool {
			replaced := before == nil || before.gone || !reply.Get("loaderId").Exists()
			return replaced && !t.parsedAt.IsZero()
		})
	}
	if err == nil {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.blocked > blocked {
		return fmt.Errorf(`%s leads to %s; use that in "url", or add it to "origins"`, address, t.lastBlocked)
	}
	if reason := t.unreachable.Load(); reason != nil && ctx.Err() == nil {
		return fmt.Errorf("cannot load %s: %s", address, *reason)
	}
	return fmt.Errorf("cannot load %s: %w", address, err)
}

// The methods from here to usable run under the lock.

func (t *tab) isLeaving() bool { return time.Now().Before(t.leavingUntil) }

func (t *tab) hasSettled() bool {
	if !t.settled && !t.parsedAt.IsZero() {
		quiet := t.networkIdle && !t.timersPending && len(t.tools) > 0 && time.Since(t.toolsChangedAt) > quietFor
		t.settled = quiet || time.Since(t.parsedAt) > t.site.timeouts.settle
	}
	return t.settled
}

// isAt also holds where address has redirected to, by itself and before any call.
func (t *tab) isAt(address string) bool {
	return t.url == address || t.opened == address && (t.landed == "" || t.landed == t.url)
}

// toolSet prefers the top frame's tool to a frame's of the same name.
func (t *tab) toolSet() toolSet {
	return unite(slices.DeleteFunc(slices.Clone(t.tools), func(other *tool) bool {
		return other.document.frame != t.target
	}), t.tools)
}

func (t *tab) usable(name string) *tool {
	if t.isLeaving() {
		return nil
	}
	return t.toolSet().find(name)
}

// lacksTool says that the tab is not at a listed tool's page and does not have the tool either.
func (t *tab) lacksTool(ctx context.Context, listed *tool) (lacks bool) {
	if listed == nil {
		return false
	}
	err := t.await(ctx, func() bool {
		lacks = t.usable(listed.Tool.Tool) == nil && !t.isAt(listed.home)
		return !t.isLeaving() && (!lacks || t.hasSettled())
	})
	return lacks && err == nil
}

func (t *tab) returnToStart(ctx context.Context) (backend.Result, error) {
	err := t.navigate(ctx, t.site.spec.URL)
	if err == nil {
		err = t.await(ctx, t.hasSettled)
	}
	return backend.Result{Value: jsontext.Marshal(map[string]string{"status": "navigated", "url": t.address()})}, err
}

// status is the HTTP status with which the page came.
func (t *tab) status(ctx context.Context) (int64, error) {
	reply, err := t.call(ctx, "Runtime.evaluate", devtools.Params{
		"expression": `performance.getEntriesByType("navigation")[0].responseStatus`,
	})
	return reply.Get("result.value").Int(), err
}

// address is the page's, for callers. It leaves out the password and the query of a configured address.
func (t *tab) address() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, rest, _ := strings.Cut(t.url, "://")
	_, path, _ := strings.Cut(rest, "/")
	if t.url == t.opened {
		path, _, _ = strings.Cut(path, "?")
	}
	return fmt.Sprintf("%s/%.2000s", t.origin, path)
}

// awaitTool allows for a navigation that is under way, and for a late registration.
func (t *tab) awaitTool(ctx context.Context, name string) (found *tool, err error) {
	began := time.Now()
	err = t.await(ctx, func() bool {
		if found = t.usable(name); found != nil && t.landed == "" {
			t.landed = t.url
		}
		loaded := t.hasSettled() && (t.networkIdle || time.Since(t.parsedAt) > t.site.timeouts.load)
		return found != nil || !t.isLeaving() && loaded && time.Since(began) > t.site.timeouts.lateTool
	})
	if err != nil || found != nil {
		return found, err
	}
	return nil, backend.Errorf(backend.CodeNotFound,
		"your page, which is at %s, does not offer %q at the moment; "+
			"another call may have to come first, or discover the tools again", t.address(), name)
}

// settledTool returns a tool as the page has it once it has settled, or nil.
func (t *tab) settledTool(ctx context.Context, name string) (found *tool) {
	_ = t.await(ctx, func() bool { found = t.usable(name); return t.hasSettled() })
	return found
}

// newlyUnlisted returns the names of the tools that listed lacks, when those have changed.
func (t *tab) newlyUnlisted(listed *toolSet) (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, own := range t.toolSet() {
		if listed.find(own.Tool.Tool) == nil {
			names = append(names, own.Tool.Tool)
		}
	}
	if slices.Equal(names, t.toldOf) {
		return nil
	}
	t.toldOf = names
	return names
}

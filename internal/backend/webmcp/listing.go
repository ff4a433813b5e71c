package webmcp

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/concurrent"
)

const (
	shortestBackoff = time.Second
	longestBackoff  = time.Minute
	// rest lies between two looks at the tools, so that a restless page cannot keep the catalog busy.
	rest = 100 * time.Millisecond
)

// lister is the state of one Run.
type lister struct {
	*site
	report func(backend.Listing)
	last   backend.Listing
	// start holds the start page's tools when it had last settled, and local the same for followed, the local caller's
	// tab.
	start, further, local toolSet
	followed              *tab
	warnings              []string
}

// Run keeps the start page open, and loads it afresh at each refresh.
func (s *site) Run(ctx context.Context, report func(backend.Listing)) {
	defer s.browser.hold()()
	defer s.sessions.stop()
	l := &lister{site: s, report: report}
	for pause := time.Duration(0); concurrent.Sleep(ctx, pause); {
		began := time.Now()
		if err := l.watch(ctx); err != nil && ctx.Err() == nil {
			l.last.State, l.last.Err = backend.Failed, err
			report(l.last)
		} else if time.Since(began) >= min(longestBackoff, s.spec.Refresh) {
			pause = 0
			continue
		}
		pause = min(max(2*pause, shortestBackoff), longestBackoff)
	}
}

func (s *site) starting(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.spec.StartTimeout,
		fmt.Errorf(`no answer within %v ("start_timeout")`, s.spec.StartTimeout))
}

// watch follows the tools until the page is lost or due for a refresh. It fails only if the page cannot be opened.
func (l *lister) watch(ctx context.Context) error {
	t, err := l.visit(ctx, l.spec.URL, l.changed)
	if err != nil {
		return err
	}
	defer t.close()
	l.listFurther(ctx)
	for refresh := time.After(l.spec.Refresh); t.alive.Err() == nil; {
		if settled := l.publish(t); !settled {
			concurrent.Signal(l.changed)
		}
		if !concurrent.Sleep(ctx, rest) {
			break
		}
		select {
		case <-l.changed:
		case <-refresh:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// visit opens an address in a context of its own, and waits for its tools.
func (l *lister) visit(ctx context.Context, address string, onChange chan<- struct{}) (*tab, error) {
	ctx, cancel := l.starting(ctx)
	defer cancel()
	c, err := l.newContext(ctx)
	if err != nil {
		return nil, err
	}
	t, err := c.openTab(ctx, address, onChange)
	if err == nil {
		err = t.awaitListing(ctx, address)
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return t, nil
}

// awaitListing takes an error status for a failure only without tools: some sites answer every path with 404 and their
// app.
func (t *tab) awaitListing(ctx context.Context, address string) error {
	var empty bool
	if err := t.await(ctx, func() bool { empty = len(t.tools) == 0; return t.hasSettled() }); err != nil {
		return fmt.Errorf("cannot load %s: %w", address, err)
	}
	if !empty {
		return nil
	}
	status, err := t.status(ctx)
	if status >= 400 {
		return fmt.Errorf("%s answered with HTTP status %d; check the address", address, status)
	}
	return err
}

// listFurther keeps what it knew of a page that fails.
func (l *lister) listFurther(ctx context.Context) {
	var found []*tool
	l.warnings = nil
	for _, address := range l.settings.Pages {
		t, err := l.visit(ctx, address, nil)
		if err != nil {
			l.warnings = append(l.warnings, err.Error())
			found = append(found, slices.DeleteFunc(slices.Clone(l.further), func(old *tool) bool {
				return old.home != address
			})...)
			continue
		}
		t.locked(func() { found = append(found, t.toolSet().foundAt(address)...) })
		t.close()
	}
	l.further = unite(found)
}

// follow returns a tab's tools. Until its page has settled, those that it had before stay too.
func follow(t *tab, before *toolSet) (tools toolSet, settled bool) {
	t.locked(func() { tools, settled = t.toolSet(), t.hasSettled() })
	if settled && t.alive.Err() == nil {
		*before = tools
	}
	return unite(tools, *before), settled
}

// publish reports the tools if they have changed, and says whether the pages that supply them have settled.
func (l *lister) publish(start *tab) bool {
	tools, settled := follow(start, &l.start)
	listed := unite(tools.foundAt(l.spec.URL), l.further)
	l.listed.Store(&listed)
	offered := listed
	if local := l.localTab.Load(); local != nil && local.alive.Err() == nil {
		var localSettled bool
		offered, localSettled = l.offerLocal(local, tools, listed)
		settled = settled && localSettled
	}

	listing := backend.Listing{State: backend.Ready, Warnings: slices.Clone(l.warnings)}
	for _, t := range offered {
		listing.Tools = append(listing.Tools, t.Tool)
	}
	start.locked(func() {
		listing.Warnings = append(listing.Warnings, start.notes...)
		if start.overflowed {
			listing.Warnings = append(listing.Warnings,
				fmt.Sprintf("tools were left out: a page may have %d, of %d MiB in all", maxTools, maxToolBytes>>20))
		}
	})
	if len(listed) == 0 {
		listing.Warnings = append(listing.Warnings, "the page has registered no tools")
	}
	if !reflect.DeepEqual(listing, l.last) {
		l.last = listing
		l.report(listing)
	}
	return settled
}

// offerLocal returns the tools of the local caller's own page, and the ways from there to others.
func (l *lister) offerLocal(local *tab, start, listed toolSet) (offered toolSet, settled bool) {
	if local != l.followed {
		l.followed, l.local = local, start
	}
	own, settled := follow(local, &l.local)
	local.mu.Lock()
	defer local.mu.Unlock()
	switch {
	case len(l.settings.Pages) > 0:
		return unite(own, slices.DeleteFunc(slices.Clone(listed), func(t *tool) bool {
			return local.isAt(t.home)
		})), settled
	case local.isAt(l.spec.URL):
		return own, settled
	}
	return unite(toolSet{startPageTool}, own), settled
}

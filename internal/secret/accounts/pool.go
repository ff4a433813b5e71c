package accounts

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// What a link is charged as, besides an MCP server's tools. An MCP session over HTTP measures 210 KiB, and an idle
// server on Node.js has 27 MiB of private memory, which grows with use.
const apiLinkBytes, sessionBytes, processBytes = 64 << 10, 256 << 10, 40 << 20

// userLinks are those of all per_user backends, since they share the memory. A link counts until it is gone.
type userLinks struct {
	mu    sync.Mutex
	links []*link
}

// pool is one backend's view of them.
type pool struct {
	*userLinks
	upstream *upstream
}

// call makes a call over the credential's link. Where its user has no room to keep a new one, the call waits for
// that memory as its own, and the link ends with it unless there is room by then.
func (p *pool) call(ctx context.Context, c credential, call backend.Call) (*link, backend.Result, *backend.Error) {
	lease := ledger.From(ctx)
	l, lacking, failure := p.hold(c, lease, false)
	if lacking > 0 {
		if err := lease.Grow(ctx, ledger.Connection, lacking); err != nil {
			return nil, backend.Result{}, backend.Errorf(backend.CodeUnavailable, "the call was not carried out: %v", err)
		}
		l, _, failure = p.hold(c, lease, true)
		defer p.settle(l, lease, lacking)
	}
	if failure != nil {
		return nil, backend.Result{}, failure
	}
	if l.exchanger != nil {
		ctx = l.exchanger.forCall(ctx, c.subject)
	}
	result, failure := l.call(ctx, call)
	return l, result, failure
}

// settle moves the charge for a link, which may be nil, from a call to its user.
func (p *pool) settle(l *link, lease *ledger.Lease, size int64) {
	lease.Shrink(ledger.Connection, size)
	p.mu.Lock()
	defer p.mu.Unlock()
	if l != nil && l.uncharge == nil && slices.Contains(p.links, l) {
		if l.uncharge, _ = lease.Keep(ledger.Connection, size); l.uncharge == nil {
			l.retire()
		}
	}
}

// hold returns the credential's link, and starts it if need be. Unless the caller has prepaid, it charges a new one
// to the lease's user, or else returns only the memory that is lacking.
func (p *pool) hold(c credential, lease *ledger.Lease, prepaid bool) (_ *link, lacking int64, _ *backend.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var all, own []*link
	for _, l := range p.links {
		if l.upstream != p.upstream {
			continue
		}
		switch all = append(all, l); {
		case l.credential.user != c.user:
			continue
		case l.credential.id == c.id && l.hold():
			return l, 0, nil
		case !c.fromRequest && !l.credential.fromRequest:
			l.retire()
		}
		own = append(own, l)
	}
	replaced, failure := p.makeRoom(c.user, all, own)
	if failure != nil {
		return nil, 0, failure
	}
	size := p.upstream.linkBytes()
	var uncharge func()
	if !prepaid {
		if uncharge = p.charge(c.user, lease, size, &replaced); uncharge == nil {
			return nil, size, nil
		}
	}
	owner := p.upstream.service.ownerOf(c.user)
	if c.fromRequest {
		owner = p.upstream.service.userSecrets(c.user)
	}
	l := p.upstream.newLink(c, owner)
	l.size, l.uncharge, p.links = size, uncharge, append(p.links, l)
	l.hold()
	started := p.upstream.work.Go(func() {
		l.run(replaced, func(listed backend.Listing) {
			// Some servers answer a wrong key with 403, which from a call could also be about its arguments.
			if p.upstream.spec.URL != "" && errors.Is(listed.Err, backend.ErrTurnedAway) {
				p.upstream.noteRefused(l.life, c, true)
			}
		})
		p.mu.Lock()
		defer p.mu.Unlock()
		p.drop(l)
	})
	if !started {
		p.drop(l)
		return nil, 0, stopped()
	}
	return l, 0, nil
}

func (u *upstream) linkBytes() int64 {
	if u.api != nil {
		return apiLinkBytes
	}
	if u.spec.Program().Command != "" {
		return processBytes + u.listing.toolBytes.Load()
	}
	return sessionBytes + u.listing.toolBytes.Load()
}

// makeRoom returns the link whose place a new one takes, unless there is a free one.
func (p *pool) makeRoom(user string, all, own []*link) ([]*link, *backend.Error) {
	bounds := &p.upstream.spec.Account
	candidates, whose := own, fmt.Sprintf("your %d connections to this backend (max_per_user)", bounds.MaxPerUser)
	if len(own) < bounds.MaxPerUser {
		if len(all) < bounds.MaxConnections {
			return nil, nil
		}
		candidates = all
		whose = fmt.Sprintf("the %d users' connections to this backend (max_connections)", bounds.MaxConnections)
	}
	if closed := p.evict(user, candidates); closed != nil {
		return []*link{closed}, nil
	}
	return nil, &backend.Error{
		Code: backend.CodeUnavailable, RetryAfter: 1,
		Message: "the call was not carried out: all of " + whose + " are busy; try again shortly",
	}
}

// charge closes idle links, of any backend, until a new one fits or as much has been freed as it needs.
// It adds them to replaced, and returns nil if that was not enough.
func (p *pool) charge(user string, lease *ledger.Lease, size int64, replaced *[]*link) (uncharge func()) {
	for freed := int64(0); ; {
		if uncharge, _ = lease.Keep(ledger.Connection, size); uncharge != nil || freed >= size {
			return uncharge
		}
		// Closing a small link for a large one would cost many users theirs.
		worthwhile := slices.DeleteFunc(slices.Clone(p.links), func(l *link) bool {
			return l.uncharge == nil || l.size < size/8
		})
		closed := p.evict(user, worthwhile)
		if closed == nil {
			return nil
		}
		*replaced, freed = append(*replaced, closed), freed+closed.size
	}
}

// evict closes an idle link for a user's new one: of whoever has most, the one that has been idle longest.
// Nobody loses one to a user who has more.
func (p *pool) evict(user string, candidates []*link) (chosen *link) {
	held := map[string]int64{}
	for _, l := range candidates {
		held[l.credential.user] += l.size
	}
	least := held[user]
	if least > 0 {
		held[user]++ // Among equals, they give up their own.
	}
	var most int64
	var longest time.Duration
	for _, l := range candidates {
		idle, isIdle := l.idleFor()
		has := held[l.credential.user]
		if l.life.Err() != nil {
			has = math.MaxInt64 // It is closing anyway.
		}
		if isIdle && has >= least && (has > most || has == most && idle > longest) {
			chosen, most, longest = l, has, idle
		}
	}
	if chosen != nil {
		chosen.retire()
		p.drop(chosen)
	}
	return chosen
}

// drop ends a link's charge. One that takes its place does not start until it is gone.
func (p *pool) drop(l *link) {
	if l.uncharge != nil {
		l.uncharge()
		l.uncharge = nil
	}
	p.links = slices.DeleteFunc(p.links, func(other *link) bool { return other == l })
}

func (p *pool) retire(which func(*link) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		if l.upstream == p.upstream && which(l) {
			l.retire()
		}
	}
}

func (p *pool) retireStored(user string) {
	p.retire(func(l *link) bool { return l.credential.user == user && !l.credential.fromRequest })
}

// closeIdle runs until ctx ends.
func (p *pool) closeIdle(ctx context.Context) {
	const shortestLook = 10 * time.Millisecond
	limit := p.upstream.spec.Account.Idle
	ticker := time.NewTicker(max(limit/4, shortestLook))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			p.retire(func(l *link) bool {
				idle, isIdle := l.idleFor()
				return isIdle && idle >= limit
			})
		}
	}
}

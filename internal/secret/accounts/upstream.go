package accounts

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/secret/conceal"
)

// upstream is a backend that may be called with an account other than the one in its entry.
type upstream struct {
	service *Service
	spec    backend.Spec
	log     *zap.Logger
	life    context.Context
	end     context.CancelFunc
	work    workers

	dial Dial
	// api is nil for an MCP server, whose tools come through listing.
	api     API
	listing *listing
	pool    *pool

	discovering concurrent.Flight[*discovery]
	discovered  atomic.Pointer[discovery]
	// postsSecret says that a token exchange has shown the provider to want the client's secret in the body.
	postsSecret atomic.Bool

	// shared holds the tokens of a REST API that all users call with one sign-in.
	shared struct {
		sync.Mutex
		id     string
		tokens *tokens
	}
}

func newUpstream(s *Service, spec backend.Spec) *upstream {
	u := &upstream{service: s, spec: spec, log: s.opts.Log.With(zap.String("backend", spec.Name))}
	u.life, u.end = context.WithCancel(context.Background())
	u.pool, u.listing = &pool{userLinks: &s.userLinks, upstream: u}, newListing(u)
	u.discovered.Store(&discovery{})
	return u
}

func (u *upstream) Run(ctx context.Context, report func(backend.Listing)) {
	defer u.work.close()
	defer u.service.remove(u)
	defer u.end()
	if u.spec.Account.PerUser {
		u.work.Go(func() { u.pool.closeIdle(ctx) })
	}
	if u.api != nil {
		u.api.Run(ctx, func(listed backend.Listing) {
			if n, _ := u.needs(); n.provider != nil {
				u.service.keepsAccounts.Store(true)
			}
			report(listed)
		})
	} else {
		u.listing.run(ctx, report)
	}
}

func (u *upstream) Call(ctx context.Context, call backend.Call) (result backend.Result, _ error) {
	var failure *backend.Error
	switch _, isVisitor := call.Caller.Site(); {
	case u.spec.Account.PerUser && isVisitor:
		return result, authRequired("this tool needs an account of the caller's own, which a site's visitor cannot have")
	case u.spec.Account.Exchange != nil:
		if result, failure = u.callByExchange(ctx, call); failure != nil {
			return result, failure // There is no account to connect, and so no advice on that.
		}
	case u.spec.Account.PerUser:
		result, failure = u.callAsUser(ctx, call)
	case u.api == nil:
		result, failure = u.callShared(ctx, call)
	default:
		var err error
		if result, err = u.api.Call(ctx, call); err != nil {
			failure = err.(*backend.Error) //nolint:errorlint // Backend.Call promises it.
		}
	}
	if failure == nil {
		return result, nil
	}
	if failure.Code == backend.CodeAuthRequired {
		failure = u.withAdvice(ctx, call.Caller, failure, "")
	}
	return backend.Result{}, failure
}

func (u *upstream) callAsUser(ctx context.Context, call backend.Call) (backend.Result, *backend.Error) {
	c, failure := u.credentialOf(ctx, call.Caller)
	if failure != nil {
		if failure.Code == backend.CodeAuthRequired {
			u.pool.retireStored(call.Caller.User)
		}
		return backend.Result{}, failure
	}
	l, result, failure := u.pool.call(ctx, c, call)
	if failure == nil {
		u.noteRefused(ctx, c, false)
	}
	if failure == nil || l == nil {
		return result, failure
	}
	var lead string
	switch {
	case failure.Code == backend.CodeForbidden:
		return result, u.stepUp(ctx, &c, failure)
	case failure.Code == backend.CodeUnauthorized:
		lead = "your credential was refused: "
	case u.spec.Program().Command != "" && failure.Code == backend.CodeUnavailable && !failure.Unanswered && ctx.Err() == nil:
		lead = "the server did not start with your credential: "
	case failure.Code != backend.CodeAuthRequired:
		return result, failure
	}
	if u.api == nil {
		l.retire() // An MCP link would go on knocking.
	}
	if lead != "" {
		u.noteRefused(ctx, c, true)
		failure = u.withAdvice(ctx, call.Caller, failure, lead)
	}
	return result, failure
}

// callShared learns from a 401 that an MCP server wants a sign-in, which another process may have made by now.
func (u *upstream) callShared(ctx context.Context, call backend.Call) (backend.Result, *backend.Error) {
	for again := false; ; again = true {
		l := u.listing.hold(ctx)
		if l == nil {
			return backend.Result{}, stopped()
		}
		result, failure := l.call(ctx, call)
		switch {
		case failure != nil && failure.Code == backend.CodeForbidden:
			return result, u.stepUp(ctx, &l.credential, failure)
		case failure == nil || failure.HTTPStatus != http.StatusUnauthorized:
			return result, failure
		case l.credential.grant != nil:
			return result, u.withAdvice(ctx, call.Caller, failure, "the sign-in was refused: ")
		}
		if _, err := u.provider(ctx); err != nil {
			return result, failure
		}
		// A server that lists its tools for anybody says only now what a sign-in must ask for.
		u.noteDemandedScopes(ctx, "", failure.Scopes)
		if demanded := u.listing.demanded.Swap(true); demanded || again {
			u.listing.wake()
			return result, &backend.Error{Code: backend.CodeAuthRequired, HTTPStatus: failure.HTTPStatus, Message: "the server wants a sign-in"}
		}
	}
}

// sharedToken goes on with the tokens that it has while the store cannot be read.
func (u *upstream) sharedToken(ctx context.Context, rejected string) (string, *backend.Error) {
	c, failure := u.stored(ctx, "")
	u.shared.Lock()
	switch {
	case failure == nil && c.id != u.shared.id:
		u.shared.id, u.shared.tokens = c.id, u.newTokens(c, conceal.New(u.spec))
	case failure != nil && failure.Code != backend.CodeStoreUnavailable:
		u.shared.id, u.shared.tokens = "", nil
	}
	t := u.shared.tokens
	u.shared.Unlock()
	if n, _ := u.needs(); t == nil || t.target != n.target {
		return "", cmp.Or(failure, authRequired(signInEnded))
	}
	return t.get(ctx, rejected)
}

// Package accounts decides whose account a backend is called with. It keeps users' credentials and the
// tokens of sign-ins, sealed, and gives each user of a per_user backend connections of their own.
package accounts

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/secret/conceal"
	"github.com/sandmesh/sandmesh/internal/secret/redact"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/internal/secret/signin"
	"github.com/sandmesh/sandmesh/internal/store"
)

// Options are what a [Service] works with.
type Options struct {
	Store store.Secrets
	Keys  *seal.Keys
	// Audit may be nil.
	Audit *audit.Log
	Log   *zap.Logger
	// BaseURL returns the address of Sandmesh's routes, or "" if it serves none.
	BaseURL func() string
	// Flags are those that a command needs to reach this configuration and store, each after a space.
	Flags string
	// Secrets are the operator's, to which those of shared accounts are added. They may be nil.
	Secrets *redact.Set
}

// Service is safe for concurrent use.
type Service struct {
	opts Options
	// secretCache, by user, spares discovery a look at the store for each backend.
	secretCache *lru.Cache[string, cachedSecrets]
	// unsaved holds an [unsavedGrant] by its [store.SecretKey].
	unsaved sync.Map
	// users holds each user's own secrets.
	users *lru.Cache[string, *redact.Set]
	// keepsAccounts says that a backend has accounts that no request shows: in the store, or by token exchange.
	keepsAccounts atomic.Bool
	userLinks     userLinks

	mu sync.Mutex
	// upstreams holds those of each name, the newest last. During a reload there are two.
	upstreams map[string][]*upstream
}

// New returns a service.
func New(opts Options) *Service {
	const remembered = 1024
	secretCache, _ := lru.New[string, cachedSecrets](remembered) // The size is valid.
	// A set must outlast its user's connections, which add their tokens to it.
	users, _ := lru.New[string, *redact.Set](8 * remembered)
	opts.Secrets = cmp.Or(opts.Secrets, redact.NewSet(nil))
	return &Service{opts: opts, secretCache: secretCache, users: users, upstreams: map[string][]*upstream{}}
}

// Session is what one connection is opened with, besides its entry. The zero value is for the entry's own account.
type Session struct {
	// Tokens is nil unless the account has signed in.
	Tokens  backend.Tokens
	Secrets *conceal.Secrets
	Log     *zap.Logger
}

// Dial opens a server, which lists its own tools, with the credential that spec and session hold. It starts nothing.
type Dial func(spec backend.Spec, session Session) backend.Backend

// API is a backend whose tools come from a description, which all accounts share. Its own calls are the operator's.
type API interface {
	backend.Backend
	// Load reads the description once, for a caller that does not run the backend.
	Load() error
	// Needs returns false until a description is loaded.
	Needs() (signin.Needs, bool)
	// As returns the API as one user calls it, given that user's entry. tokens may be nil.
	As(spec backend.Spec, tokens backend.Tokens) backend.Backend
}

// Server returns a backend that calls a server with the right account, over a connection for each.
func (s *Service) Server(spec backend.Spec, dial Dial) backend.Backend {
	if !spec.Account.PerUser && !maySignIn(spec) {
		return dial(spec, Session{Log: s.opts.Log})
	}
	u := newUpstream(s, spec)
	u.dial = dial
	return s.add(u)
}

// API returns a backend that calls an API with the right account. open gets the tokens of a shared sign-in, or nil.
func (s *Service) API(spec backend.Spec, open func(backend.Tokens) API) backend.Backend {
	u := newUpstream(s, spec)
	var shared backend.Tokens
	if !spec.Account.PerUser {
		shared = u.sharedToken
	}
	u.api = open(shared)
	u.dial = func(spec backend.Spec, session Session) backend.Backend { return u.api.As(spec, session.Tokens) }
	return s.add(u)
}

func (s *Service) add(u *upstream) *upstream {
	if u.spec.Account.Stored || u.spec.Account.Exchange != nil {
		s.keepsAccounts.Store(true)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.upstreams[u.spec.Name] = append(s.upstreams[u.spec.Name], u)
	return u
}

// Load lets a command manage the accounts of a backend that has been opened, without running it.
func (s *Service) Load(name string) error {
	if u := s.find(name); u != nil && u.api != nil {
		return u.api.Load()
	}
	return nil
}

// Address returns where an API's calls go, or "" for any other backend, and whether that must be a public address.
func (s *Service) Address(name string) (address string, publicOnly bool) {
	if u := s.find(name); u != nil && u.api != nil {
		described, _ := u.api.Needs()
		return described.Base, described.PublicOnly
	}
	return "", false
}

// find returns nil for a backend that takes no account.
func (s *Service) find(name string) *upstream {
	s.mu.Lock()
	defer s.mu.Unlock()
	if named := s.upstreams[name]; len(named) > 0 {
		return named[len(named)-1]
	}
	return nil
}

func (s *Service) remove(u *upstream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := u.spec.Name
	if s.upstreams[name] = slices.DeleteFunc(s.upstreams[name], func(other *upstream) bool { return other == u }); len(s.upstreams[name]) == 0 {
		delete(s.upstreams, name)
	}
}

// Ref names an account, and who acts on it. The operator's and the local caller's User and By are empty.
type Ref struct{ Backend, User, By string }

func (r Ref) key() store.SecretKey {
	return store.SecretKey{User: r.User, Backend: r.Backend, Kind: kindCredential}
}

// changed records a change, and ends this process's use of what was there before.
func (s *Service) changed(ctx context.Context, ref Ref, action string) {
	s.secretCache.Remove(ref.User)
	if u := s.find(ref.Backend); u != nil {
		u.pool.retireStored(ref.User)
		u.listing.wake()
	}
	subject := ref.Backend
	if ref.User != "" && ref.User != ref.By {
		subject += " for " + ref.User
	}
	s.record(ctx, ref.By, action, subject)
}

func (s *Service) record(ctx context.Context, by, action, subject string) {
	if s.opts.Audit != nil {
		s.opts.Audit.Event(audit.Event{User: by, Source: access.SourceIn(ctx), Action: action, Subject: subject})
	}
}

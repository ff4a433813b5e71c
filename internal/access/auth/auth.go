// Package auth finds out who sent a bearer token, which is an API key or a JWT from an OpenID provider.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/access"
)

const (
	// maxToken leaves room for a token that lists a few hundred groups.
	maxToken     = 32 << 10
	cachedTokens = 4096
)

// The errors of [Authenticator.Authenticate] that do not mean an invalid token.
var (
	ErrScope       = errors.New("the token lacks a scope")
	ErrUnavailable = errors.New("the identity provider cannot be reached, so the token cannot be checked: " +
		"try again shortly")

	errUnknown = errors.New("the bearer token is not a known key")
)

// Outage is [ErrUnavailable] in other words.
type Outage string

func (o Outage) Error() string { return string(o) }

// Is makes every Outage an [ErrUnavailable].
func (Outage) Is(target error) bool { return target == ErrUnavailable }

// Authenticator checks tokens against whichever configuration is current.
type Authenticator struct {
	config func() *Config
	log    *zap.Logger

	rules atomic.Pointer[rules]
	// replacing is held while rules are made for a new configuration.
	replacing sync.Mutex
}

type digest = [sha256.Size]byte

// rules are what one configuration admits. Nothing that they remember outlives a reload, but for the provider's keys.
type rules struct {
	config *Config
	// keys are found by the start of their hash, and then compared in constant time.
	keys map[[4]byte][]Key
	// provider is nil without OIDC.
	provider *provider
	verified *lru.Cache[digest, verified]
}

// New starts to fetch the provider's keys, so that a wrong issuer shows in the log before anybody calls.
func New(current func() *Config, log *zap.Logger) *Authenticator {
	a := &Authenticator{config: current, log: log}
	a.rules.Store(&rules{})
	a.currentRules()
	return a
}

// Keys returns those of the current configuration.
func (a *Authenticator) Keys() []Key {
	if cfg := a.config(); cfg != nil {
		return cfg.Keys
	}
	return nil
}

func (a *Authenticator) currentRules() *rules {
	if r := a.rules.Load(); r.config == a.config() {
		return r
	}
	a.replacing.Lock()
	defer a.replacing.Unlock()
	old, cfg := a.rules.Load(), a.config()
	if old.config == cfg {
		return old
	}
	r := &rules{config: cfg, keys: map[[4]byte][]Key{}}
	if cfg != nil {
		for _, key := range cfg.Keys {
			start := [4]byte(key.SHA256[:])
			r.keys[start] = append(r.keys[start], key)
		}
		if oidc := cfg.OIDC; oidc != nil {
			r.verified, _ = lru.New[digest, verified](cachedTokens) // fails only for a size of zero
			if r.provider = old.provider; r.provider == nil || r.provider.issuer != oidc.Issuer {
				r.provider = newProvider(oidc.Issuer, a.log)
			}
		}
	}
	a.rules.Store(r)
	return r
}

// Authenticate returns the caller that a token stands for, whose roles must not be changed.
// An error is fit to be shown to the sender, and holds no part of the token.
func (a *Authenticator) Authenticate(ctx context.Context, token string) (access.Caller, error) {
	if len(token) > maxToken {
		return access.Caller{}, fmt.Errorf("the bearer token is longer than %d bytes", maxToken)
	}
	r, hash := a.currentRules(), sha256.Sum256([]byte(token))
	for _, key := range r.keys[[4]byte(hash[:])] {
		if subtle.ConstantTimeCompare(key.SHA256[:], hash[:]) != 1 {
			continue
		}
		if key.HasExpired() {
			return access.Caller{}, fmt.Errorf("the key %s expired at %s: ask the operator for a new one",
				key.RecordedID(), key.Expires.UTC().Format(time.RFC3339))
		}
		return access.Caller{
			User: key.User, Email: key.Email, Name: key.Name, Roles: key.Roles, Key: key.SHA256,
			Source: access.Source{KeyID: key.RecordedID()},
		}, nil
	}
	switch {
	case r.provider == nil:
		return access.Caller{}, errUnknown
	case r.config.OIDC.Audience == "":
		return access.Caller{}, fmt.Errorf("%w, nor an access token that this server issued", errUnknown)
	case strings.Count(token, ".") != 2:
		return access.Caller{}, fmt.Errorf("%w, nor a signed JWT", errUnknown)
	}
	return r.checkToken(ctx, token, hash)
}

// Endpoints are where a client signs in and out. Not every provider has the last.
type Endpoints struct {
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
	EndSession    string `json:"end_session_endpoint"`
}

// Endpoints returns the provider's, or [ErrUnavailable].
func (a *Authenticator) Endpoints(ctx context.Context) (Endpoints, error) {
	provider := a.currentRules().provider
	if provider == nil {
		return Endpoints{}, errors.New("auth.oidc is not configured")
	}
	known, err := provider.current(ctx)
	if err != nil {
		return Endpoints{}, err
	}
	return known.Endpoints, nil
}

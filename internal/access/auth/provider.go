package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/sandmesh/sandmesh/internal/concurrent"
)

const (
	// After refreshAge keys are fetched again in the background, which is how a withdrawn one is noticed.
	refreshAge = 5 * time.Minute
	// maxAge is how long keys serve while the provider is down.
	maxAge = time.Hour

	// Anybody can cause a fetch, by naming an unknown key.
	fetchInterval = 10 * time.Second
	fetchBurst    = 3
	retryInterval = time.Second

	fetchTimeout = 5 * time.Second
)

// provider keeps an issuer's signing keys. go-oidc's own key set would fetch for every unknown key, keep
// a withdrawn one for good, and not tell an outage from a forgery.
type provider struct {
	issuer string
	log    *zap.Logger
	known  atomic.Pointer[published]
	// failures thins out the log of failed sign-ins, which anybody can begin.
	failures rate.Sometimes

	// updating guards the rest.
	updating concurrent.Flight[error]
	// failedAt is zero if the last fetch worked.
	failedAt time.Time
	fetches  *rate.Limiter
}

// published is what one fetch brought.
type published struct {
	metadata
	keys []jose.JSONWebKey
	at   time.Time
}

func newProvider(issuer string, log *zap.Logger) *provider {
	p := &provider{
		issuer: issuer, log: log.With(zap.String("issuer", issuer)),
		fetches: rate.NewLimiter(rate.Every(fetchInterval), fetchBurst),
	}
	p.failures.Interval = fetchInterval
	p.updating.Start(p.update)
	return p
}

// current waits for the provider only if there are no keys to go by.
func (p *provider) current(ctx context.Context) (*published, error) {
	known := p.known.Load()
	if known == nil || time.Since(known.at) > maxAge {
		return p.refresh(ctx)
	}
	if time.Since(known.at) > refreshAge {
		p.updating.Start(p.update)
	}
	return known, nil
}

// refresh returns the newest keys that the limit on fetches allows.
func (p *provider) refresh(ctx context.Context) (*published, error) {
	if err, ended := p.updating.Do(ctx, p.update); err != nil || !ended {
		return nil, ErrUnavailable
	}
	return p.known.Load(), nil
}

// update repeats the last outcome if it is too soon for another fetch.
func (p *provider) update() error {
	failing := !p.failedAt.IsZero()
	switch {
	case failing && time.Since(p.failedAt) < retryInterval:
		return ErrUnavailable
	case !failing && !p.fetches.Allow():
		return nil
	}
	fresh, err := p.fetch(failing)
	if err != nil {
		if p.failedAt = time.Now(); !failing {
			p.log.Error("cannot get the identity provider's keys; check auth.oidc.issuer",
				zap.String("error", fmt.Sprintf("%.500s", err)))
		}
		return err
	}
	if p.failedAt = (time.Time{}); failing {
		p.log.Info("the identity provider answers again")
	}
	p.known.Store(fresh)
	return nil
}

func (p *provider) fetch(rediscover bool) (*published, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	var fresh published
	if known := p.known.Load(); known != nil && !rediscover && time.Since(known.at) < refreshAge {
		fresh = *known
	} else {
		var err error
		if fresh.metadata, err = discover(ctx, p.issuer); err != nil {
			return nil, err
		}
	}
	var err error
	fresh.keys, err = fetchKeys(ctx, fresh.KeysURL)
	fresh.at = time.Now()
	return &fresh, err
}

func fetchKeys(ctx context.Context, url string) (keys []jose.JSONWebKey, _ error) {
	var set struct{ Keys []json.RawMessage }
	if _, err := getJSON(ctx, url, "", &set); err != nil {
		return nil, err
	}
	for _, text := range set.Keys {
		// One key of an unknown kind must not cost us the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New(url + " has no public signing key")
	}
	return keys, nil
}

// verify also says whether the key that the token names is among these.
func (p *published) verify(token *jose.JSONWebSignature) (valid, keyKnown bool) {
	header := token.Signatures[0].Header
	for _, key := range p.keys {
		if header.KeyID != "" && key.KeyID != header.KeyID {
			continue
		}
		keyKnown = header.KeyID != ""
		if key.Algorithm == "" || key.Algorithm == header.Algorithm {
			if _, err := token.Verify(key); err == nil {
				return true, keyKnown
			}
		}
	}
	return false, keyKnown
}

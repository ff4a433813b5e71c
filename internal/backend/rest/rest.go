// Package rest offers a REST API as tools. Its sub-packages dadl and openapi load a description
// into the model of package api; this package makes the requests.
package rest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/jq"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/document"
)

// pollInterval is the time between looks at the files' sizes and times.
const pollInterval = 500 * time.Millisecond

// API is a backend whose own calls are made as the operator.
type API struct {
	spec     backend.Spec
	operator *account
	current  atomic.Pointer[description]
}

// New returns the backend for an entry of transport rest. It reads nothing before it runs.
// tokens serves the flow of [signin.Needs.Provider], and may be nil.
func New(spec backend.Spec, tokens backend.Tokens) *API {
	spec = spec.WithDefaults()
	b := &API{spec: spec}
	if spec.Account.PerUser {
		spec = spec.ForUser(nil, nil)
	}
	b.operator = b.newAccount(spec, tokens)
	return b
}

// Run keeps the description as its files have it.
func (b *API) Run(ctx context.Context, report func(backend.Listing)) {
	defer b.operator.client.close()
	defer jq.StopIdle()
	var last *service
	for ctx.Err() == nil {
		loaded, files, err := b.load()
		switch {
		case err == nil:
			last = loaded
			report(loaded.listing())
		case last == nil:
			report(backend.Listing{State: backend.Failed, Err: err})
		default:
			listing := last.listing()
			warning := "the changed file cannot be used, so the earlier one stays: " + err.Error()
			listing.Warnings = append([]string{warning}, listing.Warnings...)
			report(listing)
		}
		b.awaitChange(ctx, files)
	}
}

// Load reads the description once, for a caller that does not run the backend.
func (b *API) Load() error {
	_, _, err := b.load()
	return err
}

func (b *API) load() (*service, *document.Files, error) {
	d, files, err := describe(b.spec)
	if err != nil {
		return nil, files, err
	}
	s, err := b.operator.join(d)
	if err != nil {
		return nil, files, err
	}
	if !b.spec.Account.PerUser && !s.usesTokens() {
		d.needs.Provider = nil
	}
	b.operator.joined.Store(s)
	b.current.Store(d)
	return s, files, nil
}

// awaitChange returns once the files have other content and have stopped changing, or ctx has ended.
func (b *API) awaitChange(ctx context.Context, files *document.Files) {
	var checked int64
	checkedAt, stamp := time.Now(), files.Stamp()
	for concurrent.Sleep(ctx, pollInterval) {
		previous := stamp
		stamp = files.Stamp()
		due := b.spec.Refresh > 0 && time.Since(checkedAt) >= b.spec.Refresh
		if stamp != previous || stamp == checked && !due {
			continue
		}
		if files.Changed() {
			return
		}
		checked, checkedAt = stamp, time.Now()
	}
}

// Call implements [backend.Backend].
func (b *API) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	return b.operator.Call(ctx, call)
}

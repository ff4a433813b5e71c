// Package folder serves a folder of documents, or the embedded manual, as a read connector
// with the tools search, get and list.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/connector"
	"github.com/sandmesh/sandmesh/internal/backend/folder/extract"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/secret/conceal"
	"github.com/sandmesh/sandmesh/internal/semantic"
)

const (
	// checkInterval is the time between looks at whether the folder is there.
	checkInterval = 2 * time.Second
	// defaultTimeout lets an early search wait for most indexes.
	defaultTimeout = 10 * time.Second
	// indexLockWait is how long a search waits for indexing in the background to give way.
	indexLockWait = 100 * time.Millisecond
)

type folder struct {
	spec      backend.Spec
	settings  Settings
	contract  *connector.Contract
	bounds    bounds
	secrets   *conceal.Secrets
	cache     *cache
	extractor extract.Extractor

	// scanning is held to replace known, the last scan. A scan is never changed. Users take turns at it,
	// and at indexing, which is held to use the index. Neither is held during a wait for memory.
	scanning *ledger.Shares
	known    atomic.Pointer[scan]
	indexing *ledger.Shares
	index    searchIndex
}

// New returns the backend for a folder entry, which searches by words alone.
func New(spec backend.Spec, options ...connector.Option) backend.Backend {
	return NewRanked(spec, nil, options...)
}

// NewRanked returns one that ranks by meaning too, until its Run has ended.
func NewRanked(spec backend.Spec, meaning *semantic.Service, options ...connector.Option) backend.Backend {
	settings, _ := spec.Settings.(Settings)
	subject := "a folder of pages and documents"
	if settings.Path == "" {
		subject = "the Sandmesh manual: documentation and help on scripts, configuration, backends and limits"
	}
	settings.Description = cmp.Or(settings.Description, subject)
	settings.Timeout = cmp.Or(settings.Timeout, defaultTimeout)
	return &folder{
		spec: spec, settings: settings, contract: connector.NewContract(spec, settings.Settings, options...),
		bounds: defaultBounds, secrets: conceal.New(spec), cache: newCache(),
		scanning: ledger.NewShares(1, 0), indexing: ledger.NewShares(1, 0),
		index: searchIndex{collection: meaning.Collection("folder " + spec.Name)},
	}
}

func (f *folder) Run(ctx context.Context, report func(backend.Listing)) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	defer f.extractor.Close()
	defer f.index.collection.Close()
	var last backend.Listing
	update := func(listing backend.Listing) {
		same := listing.State == last.State && fmt.Sprint(listing.Err) == fmt.Sprint(last.Err)
		if ctx.Err() == nil && (!same || !slices.Equal(listing.Warnings, last.Warnings)) {
			listing.Tools, last = f.contract.Tools(), listing
			report(listing)
		}
	}
	for {
		switch src, err := openSource(f.settings.Path); {
		case err != nil:
			update(backend.Listing{State: backend.Failed, Err: err})
		case f.settings.Path == "":
			// The manual is small, and most servers are never asked for it.
			update(backend.Listing{State: backend.Ready})
		default:
			var extraction sync.WaitGroup
			if last.State != backend.Ready {
				update(backend.Listing{State: backend.Ready, Warnings: f.survey(ctx, src, &extraction)})
			}
			update(backend.Listing{State: backend.Ready, Warnings: f.indexInBackground(ctx, src)})
			extraction.Wait()
			src.close()
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (f *folder) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	request, failure := f.contract.Parse(ctx, call)
	if failure != nil {
		return backend.Result{}, failure
	}
	if refusal, ok := request.Refusal(); ok {
		return refusal, nil
	}
	ctx, cancel := ledger.WithTimeout(ctx, f.settings.Timeout)
	defer cancel()
	result, err := f.answer(ctx, call.Tool, request)
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, context.DeadlineExceeded):
		_, failure = request.Fail(&backend.Error{Code: backend.CodeTimeout})
	case ledger.IsRefusal(err):
		failure = backend.Errorf(backend.CodeUnavailable, "%v", err)
	default:
		failure = &backend.Error{
			Code:    backend.CodeUnavailable,
			Message: "the folder of " + f.spec.Name + " cannot be read; tell the operator", Detail: err.Error(),
		}
	}
	return backend.Result{}, failure
}

// answer opens the folder anew for each call, so that one replaced as a whole is seen.
func (f *folder) answer(ctx context.Context, tool string, request connector.Request) (backend.Result, error) {
	src, err := openSource(f.settings.Path)
	if err != nil {
		return backend.Result{}, err
	}
	defer src.close()
	found, err := f.scan(ctx, src)
	if err != nil {
		return backend.Result{}, err
	}
	// A ranking has a few numbers for each file, and a call notes each one that is skipped.
	const perFile = 128
	memory := int64(perFile * (len(found.files) + len(found.skipped)))
	if err := ledger.From(ctx).Grow(ctx, ledger.Call, memory); err != nil {
		return backend.Result{}, err
	}
	v := visit{folder: f, request: request, src: src, found: found}
	switch tool {
	case "search":
		return v.search(ctx)
	case "get":
		return v.get(ctx)
	}
	return v.list(ctx)
}

// scan looks at a small folder for every call, and at a large one once in a while. A slow one is left to Run.
func (f *folder) scan(ctx context.Context, src *source) (*scan, error) {
	if known := f.known.Load(); known != nil && known.slow() {
		return known, nil
	}
	return f.renew(ctx, src)
}

func (f *folder) renew(ctx context.Context, src *source) (*scan, error) {
	asked := time.Now()
	slot, err := f.scanning.Take(ctx)
	if err != nil {
		return nil, err
	}
	defer slot.Release()
	// A scan that began during the wait is as good as a new one.
	if known := f.known.Load(); known == nil || known.expired() && !known.ended.Add(-known.took).After(asked) {
		found, err := src.scan(ctx, f.bounds)
		if err != nil {
			return nil, err
		}
		f.known.Store(found)
	}
	return f.known.Load(), ctx.Err()
}

// indexInBackground does what calls should not wait for: the first indexing, slow scans, and what a search had to
// leave. It returns the backend's warnings.
func (f *folder) indexInBackground(ctx context.Context, src *source) []string {
	found := f.known.Load()
	if found == nil || found.slow() {
		var err error
		if found, err = f.renew(ctx, src); err != nil {
			return []string{"the folder cannot be read: " + err.Error()}
		}
	}
	v := visit{folder: f, src: src}
	slot, err := f.indexing.Take(ctx)
	for more := err == nil; more; more = more && slot.Yield(ctx) == nil {
		turn, cancel := context.WithTimeout(ctx, indexLockWait)
		f.index.plan(found)
		f.index.work(turn, v.readForIndex(context.Background()))
		cancel()
		more = len(f.index.queue) > 0 && ctx.Err() == nil
	}
	slot.Release()
	v.indexExtracted(ctx)
	var unreadable map[string]error
	f.withIndex(ctx, func(x *searchIndex) {
		unreadable = x.unreadable()
		x.passages()
	})
	return found.warnings(unreadable)
}

// Package folder serves a folder of Markdown, text and HTML files, or the embedded manual, as a read
// connector with the tools search, get and list.
package folder

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/connector"
)

const (
	// checkInterval is the time between looks at whether the folder is there.
	checkInterval = 2 * time.Second
	// defaultTimeout leaves the first search time to read a large folder.
	defaultTimeout = 10 * time.Second
)

type folder struct {
	spec     config.Backend
	contract *connector.Contract
	bounds   bounds

	// scanning guards known, the last scan. A scan is never changed.
	scanning lock
	known    *scan
	indexing lock
	index    searchIndex
}

// lock is one that a call can stop waiting for.
type lock chan struct{}

func (l lock) take(ctx context.Context) error {
	select {
	case l <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l lock) release() { <-l }

// New returns the backend for a folder entry. It reads no document before the first call.
func New(spec config.Backend, options ...connector.Option) backend.Backend {
	subject := "a folder of pages and documents"
	if spec.Path == "" {
		subject = "the Sandmesh manual: documentation and help on scripts, configuration, backends and limits"
	}
	spec.Connector.Description = cmp.Or(spec.Connector.Description, subject)
	spec.Connector.Timeout = cmp.Or(spec.Connector.Timeout, defaultTimeout)
	return &folder{spec: spec, contract: connector.NewContract(spec, options...), bounds: defaultBounds, scanning: make(lock, 1), indexing: make(lock, 1)}
}

func (f *folder) Run(ctx context.Context, report func(backend.Listing)) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	var last backend.Listing
	for {
		listing := backend.Listing{State: backend.Ready}
		if src, err := openSource(f.spec.Path); err != nil {
			listing.State, listing.Err = backend.Failed, err
		} else {
			src.close()
		}
		if listing.State != last.State || listing.Err != nil && listing.Err.Error() != last.Err.Error() {
			listing.Tools, last = f.contract.Tools(), listing
			report(listing)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

func (f *folder) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	request, failure := f.contract.Parse(call)
	if failure != nil {
		return backend.Result{}, failure
	}
	if refusal, ok := request.Refusal(); ok {
		return refusal, nil
	}
	ctx, cancel := context.WithTimeout(ctx, f.spec.Connector.Timeout)
	defer cancel()
	result, err := f.answer(ctx, call.Tool, request)
	switch {
	case err == nil:
		return result, nil
	case errors.Is(err, context.DeadlineExceeded):
		_, failure = request.Fail(&backend.Error{Code: backend.CodeTimeout})
		failure.Message += " (The folder is still being read; the next call goes on from there.)"
	default:
		failure = &backend.Error{Code: backend.CodeUnavailable, Message: "the folder of " + f.spec.Name + " cannot be read; tell the operator", Detail: err.Error()}
	}
	return backend.Result{}, failure
}

// answer opens the folder anew for each call, so that one replaced as a whole is seen.
func (f *folder) answer(ctx context.Context, tool string, request connector.Request) (backend.Result, error) {
	src, err := openSource(f.spec.Path)
	if err != nil {
		return backend.Result{}, err
	}
	defer src.close()
	found, err := f.scan(ctx, src)
	if err != nil {
		return backend.Result{}, err
	}
	v := visit{f, request, src, found}
	switch tool {
	case "search":
		return v.search(ctx)
	case "get":
		return v.get()
	}
	return v.list(ctx)
}

// scan looks at a small folder for every call, and at a large one once in a while.
func (f *folder) scan(ctx context.Context, src *source) (*scan, error) {
	if err := f.scanning.take(ctx); err != nil {
		return nil, err
	}
	defer f.scanning.release()
	if f.known == nil || time.Since(f.known.ended) >= f.known.lifetime() {
		found, err := src.scan(ctx, f.bounds)
		if err != nil {
			return nil, err
		}
		f.known = found
	}
	return f.known, ctx.Err()
}

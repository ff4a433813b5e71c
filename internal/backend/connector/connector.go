// Package connector makes read connectors: the tools search, get and list, with one shape whatever lies behind
// them. A [Contract] defines the tools and enforces that shape. [New] puts an operator's scripts behind one.
package connector

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/runtime"
)

const (
	defaultTimeout = 5 * time.Second
	// maxCalls is enough to look up each of a search's hits twice.
	maxCalls = 50
)

type mapped struct{ *Contract }

// New returns the backend for an entry under connectors.
func New(spec backend.Spec, options ...Option) backend.Backend {
	settings, _ := spec.Settings.(Settings)
	settings.Timeout = cmp.Or(settings.Timeout, defaultTimeout)
	return mapped{NewContract(spec, settings, options...)}
}

func (m mapped) Run(ctx context.Context, report func(backend.Listing)) {
	listing := backend.Listing{State: backend.Ready, Tools: m.Tools()}
	if err := m.checkScripts(ctx); err != nil {
		listing = backend.Listing{State: backend.Failed, Err: err}
	}
	report(listing)
	<-ctx.Done()
}

func (m mapped) checkScripts(ctx context.Context) error {
	var faults []error
	for _, name := range toolNames {
		tool := m.settings.Tool(name)
		if tool.Script == "" {
			continue
		}
		// Any other fault is that of a busy machine, and the first call tries again.
		if _, err := runtime.Prepare(ctx, tool.Script); err != nil &&
			(err.Code == runtime.SyntaxError || err.Code == runtime.ForbiddenCode) {
			faults = append(faults, fmt.Errorf("%s: %w", cmp.Or(tool.File, "the script of "+name), err))
		}
	}
	return errors.Join(faults...)
}

func (m mapped) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	request, failure := m.Parse(ctx, call)
	if failure != nil {
		return backend.Result{}, failure
	}
	if refusal, ok := request.Refusal(); ok {
		return refusal, nil
	}
	request.cleaner = &cleaner{declared: m.settings.Format}
	input := map[string]any{}
	for name, value := range request.filters {
		input[name] = value
	}
	var finish func(context.Context, backend.Result) (backend.Result, *backend.Error)
	switch call.Tool {
	case "search":
		input["query"], input["limit"], finish = request.Query, request.Limit, request.finishSearch
	case "get":
		input["id"], finish = request.ID, request.finishGet
	default:
		page, ok := request.page()
		if !ok {
			return request.StaleCursor(), nil
		}
		input["limit"], finish = page.Limit, page.finish
		if request.Parent != "" {
			input["parent"] = request.Parent
		}
		if page.Cursor != nil {
			input["cursor"] = page.Cursor
		}
	}
	return backend.Result{Script: &backend.Script{
		Mapping: true, Body: m.settings.Tool(call.Tool).Script, Params: jsontext.Marshal(input),
		Timeout: m.settings.Timeout, MaxCalls: maxCalls,
		Finish: func(
			ctx context.Context, result backend.Result, failure *backend.Error,
		) (backend.Result, *backend.Error) {
			if failure != nil {
				return request.Fail(failure)
			}
			return request.finish(ctx, result, finish)
		},
	}}, nil
}

// finish turns a mapping's value into the tool's.
func (r Request) finish(
	ctx context.Context, result backend.Result,
	shape func(context.Context, backend.Result) (backend.Result, *backend.Error),
) (backend.Result, *backend.Error) {
	done, err := admit(ctx, result.Value, memberMemory(result.Value))
	if ledger.IsRefusal(err) {
		return backend.Result{}, backend.Errorf(backend.CodeUnavailable, "%v", err)
	}
	if err != nil {
		return r.Fail(&backend.Error{Code: backend.CodeTimeout})
	}
	defer done()
	if failure := returnedFailure(result.Value); failure != nil {
		return r.Fail(failure)
	}
	result, failure := shape(ctx, result)
	if ctx.Err() != nil {
		return r.Fail(&backend.Error{Code: backend.CodeTimeout})
	}
	if r.cleaner.sawTags {
		result.Warnings = append(result.Warnings, undeclaredWarning)
	}
	return result, failure
}

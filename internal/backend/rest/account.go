package rest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
)

// account has its own connections, tokens, cookies and rate limit.
type account struct {
	api    *API
	spec   backend.Spec
	client *client
	tokens backend.Tokens

	joining sync.Mutex
	joined  atomic.Pointer[service]
}

// As returns the API as one user calls it, given that user's entry. It shares only the description,
// and reports no listing. tokens may be nil.
func (b *API) As(spec backend.Spec, tokens backend.Tokens) backend.Backend {
	spec.MaxResult = b.spec.MaxResult
	return b.newAccount(spec, tokens)
}

func (b *API) newAccount(spec backend.Spec, tokens backend.Tokens) *account {
	return &account{api: b, spec: spec, client: newClient(spec), tokens: tokens}
}

func (a *account) Run(ctx context.Context, _ func(backend.Listing)) {
	<-ctx.Done()
	a.client.close()
}

func (a *account) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	s, failure := a.service()
	if failure != nil {
		return backend.Result{}, a.client.secrets.Failure(failure)
	}
	run, ok := s.handlers[call.Tool]
	if !ok {
		return backend.Result{}, backend.Errorf(backend.CodeNotFound,
			"the API's description no longer has %q; discover its tools again", call.Tool)
	}
	result, failure := run(s, ctx, call)
	if failure != nil {
		return backend.Result{}, a.client.secrets.Failure(failure)
	}
	return result, nil
}

// service follows the description, and keeps its tokens and cookies for as long as that stays.
func (a *account) service() (*service, *backend.Error) {
	a.joining.Lock()
	defer a.joining.Unlock()
	d, s := a.api.current.Load(), a.joined.Load()
	switch {
	case d == nil:
		return nil, backend.Errorf(backend.CodeUnavailable,
			"the API's description is not loaded; see why with sandmesh check")
	case s != nil && (s.description == d || a == a.api.operator):
		return s, nil
	}
	s, err := a.join(d)
	if _, astray := errors.AsType[trustError](err); astray {
		return nil, &backend.Error{
			Code: backend.CodeUnavailable, Detail: err.Error(),
			Message: "the call was not carried out, " +
				"because your credential would go to a host that the operator has not allowed",
		}
	}
	if err != nil {
		return nil, backend.Errorf(backend.CodeUnauthorized, "the call was not carried out: %v", err)
	}
	a.joined.Store(s)
	return s, nil
}

func (a *account) join(d *description) (*service, error) {
	s := &service{
		client: a.client, description: d, spec: a.spec, settings: api.SettingsOf(a.spec), tokens: a.tokens,
		logins: map[*api.Scheme]*login{},
	}
	for _, op := range d.operations {
		if err := s.prepareAuth(op); err != nil {
			return nil, err
		}
	}
	return s, nil
}

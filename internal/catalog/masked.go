package catalog

import (
	"context"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/conceal"
)

// masked hides a backend's secrets in its listings, results and errors.
type masked struct {
	inner   backend.Backend
	secrets *conceal.Secrets
}

func (m masked) Run(ctx context.Context, report func(backend.Listing)) {
	m.inner.Run(ctx, func(listing backend.Listing) { report(m.secrets.Listing(listing)) })
}

func (m masked) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	result, failure := m.secrets.Outcome(m.inner.Call(ctx, call))
	if failure != nil {
		return result, failure
	}
	return result, nil
}

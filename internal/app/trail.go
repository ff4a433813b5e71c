package app

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/audit"
)

// OpenTrail opens the audit trail without a backend, and leaves its stream alone.
func (h *Home) OpenTrail(ctx context.Context) (_ *audit.Log, closeTrail func(), _ error) {
	cfg, err := h.LoadConfig()
	if err != nil {
		return nil, nil, err
	}
	cfg.Audit.Stream = ""
	s, err := h.openState(ctx, cfg, false)
	if err != nil {
		return nil, nil, err
	}
	return s.audit, s.close, nil
}

// Accept puts held changes to use, reports each, and notes them in the audit trail.
func (h *Home) Accept(ctx context.Context, changes []trust.Change, accepted func(path string)) error {
	// The store is opened as it was before, or else as it is afterwards. A change may be what keeps it from opening.
	trail, closeTrail, unopened := h.OpenTrail(ctx)
	var failed error
	for i, change := range changes {
		if err := h.Guard.Accept(change); err != nil {
			changes, failed = changes[:i], fmt.Errorf("cannot accept %s: %w", change.Path, err)
			break
		}
		accepted(change.Path)
	}
	if unopened != nil {
		if trail, closeTrail, unopened = h.OpenTrail(ctx); unopened != nil {
			return cmp.Or(failed,
				fmt.Errorf("the changes are accepted, but that is not in the audit trail: %w", unopened))
		}
	}
	defer closeTrail()
	for _, change := range changes {
		trail.Event(audit.Event{Time: time.Now(), Action: "accept", Subject: change.Path})
	}
	return failed
}

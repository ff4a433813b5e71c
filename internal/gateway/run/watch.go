package run

import (
	"context"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/store"
)

// LastAnswer returns how one of the caller's running or stored runs stands. Unlike a resume it never waits, and never
// carries a paused run on. From then on, a running run's answer is stored.
func (rr *Runner) LastAnswer(ctx context.Context, who access.Caller, id string) (last Answer, _ error) {
	if who.IsNobody() {
		return last, errNobody()
	}
	ctx, end := rr.opts.Budget.Open(ctx, who.User)
	defer end()
	found, err := rr.find(ctx, id, who.User)
	switch {
	case err != nil:
		return last, err
	case found.State == store.Running && !found.Abandoned:
		return rr.progressOf(found), nil
	case found.State != store.Finished && (found.Cancelled || found.Kind == store.Detached):
		return rr.progressOf(found), rr.endStored(ctx, found)
	}
	if err := rr.opts.Approvals.OpenAnswer(found, &last); err != nil {
		return Answer{}, err
	}
	// Such a background run is about to go on by itself.
	if found.State != store.Finished && found.Kind == store.Background && (found.Due || found.Abandoned) {
		return rr.progressOf(found), nil
	}
	return rr.deliver(ctx, who, last), nil
}

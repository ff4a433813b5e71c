package run

import (
	"context"
	"errors"
	"slices"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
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
	if found.Kind == store.Paused && found.State != store.Finished && found.Epoch > 0 {
		if err := rr.addCallsSincePause(ctx, found, &last); err != nil {
			return Answer{}, err
		}
	}
	return rr.deliver(ctx, who, last), nil
}

// addCallsSincePause is for a run whose resume may have been cut off. Its stored answer is still that of the pause,
// and lists as held what may have been sent since.
func (rr *Runner) addCallsSincePause(ctx context.Context, found store.PausedRun, last *Answer) error {
	_, calls, err := rr.opts.Audit.Show(ctx, found.ID, &found.User)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return errStoreUnread()
	}
	wentOn := slices.ContainsFunc(calls, func(known audit.Call) bool {
		return known.Status != call.StatusHeld &&
			slices.ContainsFunc(last.Approvals, func(asked approval.Approval) bool { return asked.ID == known.Approval })
	})
	if !wentOn {
		return nil
	}
	last.Calls = make([]call.Report, len(calls))
	for i, known := range calls {
		if last.Calls[i] = callFromTrail(known).Report; known.Status == store.StatusSent {
			last.Calls[i].Status = backend.CodeOutcomeUnknown
		}
	}
	last.Warnings = append(last.Warnings, "the run went on after this pause, and was interrupted: its calls show "+
		"what has been sent. Continue it, since a new run would repeat them")
	return nil
}

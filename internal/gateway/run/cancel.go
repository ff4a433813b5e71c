package run

import (
	"context"
	"errors"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/runtime"
)

// cancelWait is how long a request to cancel waits for the writes that are out.
const cancelWait = 10 * time.Second

func errCancelled() *runtime.Error {
	return runtime.Errorf(runtime.Cancelled, "the run was cancelled. Nothing is rolled back: see calls for what was done")
}

// Cancel stops a running or paused run, in whichever process: the caller's own, or anybody's for an admin. It
// returns the run's last answer, of which an admin gets only the status. That is running while a write is still out.
func (rr *Runner) Cancel(ctx context.Context, who access.Caller, id string) (Answer, error) {
	if who.IsNobody() {
		return Answer{}, errNobody()
	}
	ctx, end := rr.opts.Budget.Open(ctx, who.User)
	defer end()
	whose := &who.User
	if rr.opts.Views.Rights(who).Admin {
		whose = nil
	}
	owner, reached := who.User, false
	answer, err := rr.await(ctx, id, time.Now().Add(cancelWait), func() (Answer, bool, error) {
		// It is asked again each time, since the run may have paused or moved.
		switch user, err := rr.signalCancel(ctx, id, whose); {
		case err == nil && !reached:
			rr.opts.Audit.Event(audit.Event{User: who.User, Source: who.Source, Action: "cancel", Subject: id, Run: id})
			owner, reached = user, true
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return Answer{}, true, err
		}
		return rr.lookAtCancelled(ctx, id, owner)
	})
	switch {
	case err != nil:
		return Answer{}, err
	case answer.Status == StatusRunning:
		answer.Message = "The run is cancelled, and ends as soon as the writes that are out have been answered."
	case !answer.IsCancelled():
		answer.Warnings = append(answer.Warnings, "the run had ended already, so nothing was cancelled")
	}
	if owner != who.User {
		return answer.statusOnly(), nil
	}
	return answer, nil
}

func (rr *Runner) signalCancel(ctx context.Context, id string, whose *string) (owner string, _ error) {
	signal := store.Signal{Run: id, Cancel: true}
	r := rr.live.get(id)
	if r == nil || (whose != nil && r.who.User != *whose) {
		return rr.opts.Approvals.Signal(ctx, signal, whose)
	}
	_ = r.obey(signal) // If the store is down, the next step says so.
	// The mark outlasts this process.
	if _, err := rr.opts.Approvals.Signal(ctx, signal, whose); err != nil && !errors.Is(err, store.ErrNotFound) {
		return "", access.Refuse(access.Unavailable, "the run was stopped here, but the store cannot be reached to "+
			"record that: cancel it again shortly").WithCode(backend.CodeStoreUnavailable)
	}
	return r.who.User, nil
}

func (rr *Runner) lookAtCancelled(ctx context.Context, id, owner string) (last Answer, done bool, _ error) {
	found, err := rr.find(ctx, id, owner)
	switch {
	case err != nil:
	case found.State == store.Finished:
		err = rr.opts.Approvals.OpenAnswer(found, &last)
		return last, true, err
	case found.State == store.Waiting || found.Abandoned:
		found.Cancelled = true
		err = rr.endStored(ctx, found)
	}
	return rr.progressOf(found), false, err
}

// IsCancelled says that the run ended because it was stopped from outside.
func (a Answer) IsCancelled() bool { return a.Error != nil && a.Error.Code == runtime.Cancelled }

func (a Answer) statusOnly() Answer {
	bare := Answer{ID: a.ID, Status: a.Status, Logs: []runtime.Log{}, Calls: []call.Report{}}
	if a.Status == StatusRunning {
		bare.Message = a.Message
	}
	if a.IsCancelled() {
		bare.Error = errCancelled()
	}
	return bare
}

// endStored ends a run that no process has: one that was cancelled or has stalled for too long, or a detached one
// whose process has died. If somebody else is first, it leaves the run to them.
func (rr *Runner) endStored(ctx context.Context, found store.PausedRun) error {
	// Runs that fill all places must not keep each other from being cancelled.
	ctx, account, err := rr.opts.Budget.AdmitToEnd(ctx, found.User, rr.Limits())
	if err != nil {
		return err
	}
	request := journal.Request{Limits: rr.Limits(), Background: found.Kind == store.Background}
	ctx, r := rr.newRun(ctx, access.Caller{User: found.User}, found.ID, request, account, runtime.ErrTimeout)
	defer r.close()
	chunks, err := r.claim(ctx, found.Epoch)
	if errors.Is(err, store.ErrConflict) {
		return nil
	} else if err != nil {
		return err
	}
	rr.carried.take(r.id)
	cause := errCancelled()
	switch {
	case found.Cancelled:
	case found.Kind == store.Background:
		cause = runtime.Errorf(runtime.Timeout, "the run waited %v (approvals.expiry) for a backend, a credential or "+
			"a server that could carry it on: see calls for what was done, and do the rest in a new run",
			r.settings.Approvals.Expiry)
	default:
		cause = runtime.Errorf(store.CodeInterrupted, "the run ended when its server stopped: see calls for what was "+
			"done, and do the rest in a new run. One with background: true would have gone on")
	}
	if past, err := journal.Load(chunks, rr.Limits()); err == nil {
		r.request, r.limits = past.Request, past.Request.Limits
		r.restoreCalls(past)
	} else if err := r.restoreFromTrail(ctx); err != nil {
		r.durable.claim.Release(ctx)
		return err
	}
	r.stop(cause)
	r.conclude(runtime.Outcome{Err: cause})
	return nil
}

// restoreFromTrail gives a run without a journal the calls that the audit trail knows of, which are all its writes.
func (r *run) restoreFromTrail(ctx context.Context) error {
	record, calls, err := r.runner.opts.Audit.Show(ctx, r.id, &r.who.User)
	if errors.Is(err, store.ErrNotFound) {
		r.warnings.Add("the audit trail has no record of the run's calls")
		return nil
	} else if err != nil {
		return errStoreUnread()
	}
	r.request.Started, r.clock.earlier = record.Started, time.Duration(record.DurationMS)*time.Millisecond
	for _, known := range calls {
		r.calls.list = append(r.calls.list, callFromTrail(known))
	}
	return nil
}

func errStoreUnread() error {
	return access.Refuse(access.Unavailable, "the store cannot be read: try again shortly").
		WithCode(backend.CodeStoreUnavailable)
}

func callFromTrail(known audit.Call) *call.Call {
	c := &call.Call{Place: known.Place, Name: known.Tool, Via: known.Via, Access: known.Access}
	// The trail has names that a script tool used, and that are not for the caller to learn.
	c.Unnamed = c.Via != "" && c.Access == ""
	c.Abridged, c.Sent = known.Arguments, known.Status == store.StatusSent
	if c.Report = c.Line(); !c.Sent && known.Status != call.StatusHeld {
		c.Finished, c.Report.Status, c.Report.DurationMS = true, known.Status, known.DurationMS
		if c.IsWrite() {
			c.Report.Arguments, _ = jsontext.Shorten(known.Arguments, maxLostArguments)
		}
		if known.Code != "" {
			c.Report.Error = &call.ReportError{Code: known.Code}
		}
	}
	return c
}

const maxLostArguments = 400

package run

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/runtime"
)

// resumePaused carries on a paused run that is at this epoch, or gives [store.ErrConflict].
func (rr *Runner) resumePaused(
	ctx context.Context, who access.Caller, request Request, epoch int64, p patience,
) (Answer, error) {
	if request.Async {
		ctx = context.WithoutCancel(ctx)
	}
	// These bound the work in this process. The run's own are in its journal.
	limits := rr.LimitsOf(who)
	timedOut := runtime.Errorf(runtime.Timeout, "the run reached its time limit of %v (limits.timeout): "+
		"run calls side by side with Promise.all, or split the work", limits.Timeout)
	working, r, err := rr.admit(p.context(ctx), who, request.Resume, journal.Request{Limits: limits}, timedOut)
	if err != nil {
		return Answer{}, err
	}
	r.onCall = request.OnCall
	chunks, err := r.claim(working, epoch)
	if err != nil {
		r.close()
		return Answer{}, err
	}
	return r.attend(ctx, p, func() (Answer, error) {
		outcome, err := r.continueFrom(working, chunks, request)
		if err != nil {
			r.durable.claim.Release(working)
			return Answer{}, err
		}
		return r.conclude(outcome), nil
	})
}

// continueFrom replays a run's journal, and goes on from its end. After an error nothing was done, and the run can
// be resumed again.
func (r *run) continueFrom(ctx context.Context, chunks [][]byte, request Request) (runtime.Outcome, error) {
	current := r.runner.LimitsOf(r.who)
	past, err := journal.Load(chunks, current)
	if err != nil {
		return runtime.Outcome{}, r.runner.opts.Approvals.Unreadable(err)
	}
	clear(chunks)
	r.account.Shrink(ledger.Journal, math.MaxInt64) // The journal that goes on reserves its entries anew.
	// What a resume asks for holds for the rest of the run.
	r.request = past.Request
	r.request.Limits = request.Limits.lower(past.Request.Limits)
	r.request.IncludeResults = r.request.IncludeResults || request.IncludeResults
	if r.request.Background {
		current = current.InBackground()
	}
	r.limits = access.Lowest(r.request.Limits, current)
	r.account.SetLimits(r.limits)
	r.clock.replaying.Store(true)

	outcome := runtime.Outcome{Err: r.restore(past)}
	r.list()
	if r.runner.opts.Budget.Draining() {
		r.handOver("the server is shutting down")
	}
	if outcome.Err == nil {
		if outcome.Err = cmp.Or(r.checkOwner(), r.checkLimits()); outcome.Err != nil {
			return outcome, nil //nolint:nilerr // A run that fails is an outcome, and no refusal.
		}
		if outcome.Err, err = r.checkPending(ctx); err != nil {
			return outcome, err
		}
	}
	if outcome.Err == nil {
		if past.IsEmpty() {
			r.restartClock()
		}
		outcome = r.runAgain(ctx)
	}
	// A background run has had all of its time to catch up in.
	passing := outcome.Err != nil && (outcome.Err.Code == runtime.Cancelled || outcome.Err.Code == runtime.Overloaded ||
		outcome.Err.Code == runtime.Timeout && r.background == nil)
	if passing && r.clock.replaying.Load() && r.presence.stopped.Load() == nil {
		return outcome, access.Refuse(access.Busy, "the run could not be taken up, and is still paused: %s",
			outcome.Err.Message)
	}
	return outcome, nil
}

// restoreCalls gives a run the calls of its journal.
func (r *run) restoreCalls(past *journal.Past) {
	r.calls.list, r.clock.earlier, r.durable.overflowed = past.Calls, past.Elapsed, past.Overflowed
	r.warnings.Restore(past.Warnings)
	r.seen.Restore(past.Seen...)
	for _, c := range past.Calls {
		r.durable.decisions.Learn(c.Approval, c.Definition)
		r.account.Spend(c.Fuel)
		for _, attachment := range c.Attachments {
			r.attachments.Add(attachment)
		}
		if c.Finished {
			r.calls.finished.Add(1)
		}
		if past.Overflowed {
			c.Sent, c.ScriptBegun = c.IsWrite(), false
		}
	}
	if past.Overflowed {
		r.warnings.Add("calls may lack the run's last ones: the audit trail has them all")
	}
}

// restore puts a run where its journal left it, short of running its guests.
func (r *run) restore(past *journal.Past) *runtime.Error {
	if r.restoreCalls(past); past.Overflowed {
		return journal.Incompatible("it was cut off after its journal had filled up")
	}
	size := past.Size()
	if r.settings.Record {
		size *= 1 + journal.SavedCopies
	}
	if err := r.account.Grow(r.working, ledger.Journal, size); err != nil {
		return asRunError(err)
	}
	r.durable.journal = past.Continue(r.journalOptions())
	r.warnings.Added = r.durable.journal.Warned
	return nil
}

// checkLimits ends a run that is past a limit which has been lowered since it paused.
func (r *run) checkLimits() *runtime.Error {
	switch made := len(r.calls.all()); {
	case made > r.limits.Calls:
		return runtime.Errorf(runtime.CallLimit,
			"the run has made %d tool calls, and its limit is now %d: do the rest in a new run", made, r.limits.Calls)
	case r.clock.earlier >= r.limits.Timeout:
		return runtime.Errorf(runtime.Timeout,
			"the run has taken %v, and its time limit is %v: do the rest in a new run",
			r.clock.earlier.Round(time.Millisecond), r.limits.Timeout)
	}
	return nil
}

// checkPending picks the view, and makes sure that the calls still to be sent mean what they did. A failure ends the
// run, while after a refusal it stays paused.
func (r *run) checkPending(ctx context.Context) (failure *runtime.Error, refusal error) {
	var pending []*call.Call
	var names []string
	for _, c := range r.calls.all() {
		if !c.Finished && !c.MayHaveHappened() && c.Definition != "" {
			pending, names = append(pending, c), append(names, c.Name)
		}
	}
	// The script may go on to any tool, and this process may have just started.
	r.runner.opts.Views.AwaitLoaded(ctx, catalog.EmptyStartupWait)
	if r.background != nil {
		names = append(names, r.mentioned(ctx)...)
	}
	r.view = r.runner.opts.Views.AwaitTools(ctx, r.who, names).Narrow(r.request.Tools)
	if err := r.checkReady(names); err != nil {
		return nil, err
	}
	for _, c := range pending {
		// A right that was withdrawn is the pipeline's to refuse.
		tool, listed := r.view.Listed(c.Name)
		if owner, unready := r.view.UnreadyOwner(c.Name); !listed && unready {
			return nil, access.Refuse(access.Busy, "the run is still paused, because it needs %s. %s", c.Name,
				r.view.UnreadyNote(owner))
		}
		if !listed || r.view.Route(tool.Backend).Definition(tool) != c.Definition {
			return journal.Incompatible(c.Name + " has changed or gone since it was called"), nil
		}
		// An approval is not spent on a call that could not be sent, as when a resume lacks its credential header.
		if r.durable.decisions.On(c.Approval, "", "", false) != approval.Approved || !r.view.Allows(tool) ||
			r.needsOwner(tool.Backend) {
			continue
		}
		if advice := r.runner.opts.Advice(ctx, r.who, &r.view.Route(tool.Backend).Spec); advice != "" {
			return nil, access.Refuse(access.Conflict,
				`the run is still paused: send {"resume": %q} again with an account. %s`,
				r.id, advice).WithCode(backend.CodeAuthRequired)
		}
	}
	return nil, nil
}

// mentioned returns the names of the tools that the script spells out.
func (r *run) mentioned(ctx context.Context) []string {
	script, err := r.runner.scripts.prepare(ctx, r.who.User, r.request.Code)
	if err != nil {
		return nil // Running it says why.
	}
	return mentionedIn(script)
}

// checkReady keeps a background run waiting while a backend that it needs is down, as one may be after a restart.
func (r *run) checkReady(names []string) error {
	for _, name := range names {
		_, known := r.view.Lookup(name)
		owner, unready := r.view.UnreadyOwner(name)
		if r.background == nil || known || !unready {
			continue
		}
		if r.needsOwner(owner.Name) {
			r.background.waitsFor.Store(&owner.Name)
			return errNeedsOwner
		}
		if owner.State != backend.SignIn {
			return access.Refuse(access.Busy, "the run waits for %s. %s", name, r.view.UnreadyNote(owner))
		}
	}
	return nil
}

// runAgain runs what a journal's request says. Its script has been checked before.
func (r *run) runAgain(ctx context.Context) runtime.Outcome {
	if r.request.Tool != "" {
		return r.callTool(ctx)
	}
	script, err := r.runner.scripts.prepare(ctx, r.who.User, r.request.Code)
	if err != nil && !journal.Interrupted(err) {
		err = journal.Incompatible("this version of Sandmesh refuses its script (" + err.Message + ")")
	}
	if err != nil {
		return runtime.Outcome{Err: err}
	}
	return r.runScript(ctx, script.WithFieldWarnings(r.resultType))
}

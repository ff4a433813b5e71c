package run

import (
	"context"
	"errors"
	"math"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/runtime"
)

// runOverhead is about the most that the host holds for a script beside its calls and its output: its parsed text,
// and ten thousand sleeps.
const runOverhead = 512 << 10

// Execute runs a script, or resumes, waits for or cancels a run.
func (rr *Runner) Execute(ctx context.Context, who access.Caller, request Request) (Answer, error) {
	answer, err := rr.execute(ctx, who, request)
	return rr.deliver(ctx, who, answer), err
}

func (rr *Runner) execute(ctx context.Context, who access.Caller, request Request) (Answer, error) {
	limits := rr.LimitsOf(who)
	if err := request.check(limits); err != nil {
		return Answer{}, err
	}
	if request.Cancel != "" {
		return rr.Cancel(ctx, who, request.Cancel)
	}
	if !request.Poll || who.IsNobody() {
		if err := rr.throttle(who); err != nil {
			return Answer{}, err
		}
	}
	switch {
	case request.Resume != "":
		return rr.resume(ctx, who, request, limits)
	case request.IdempotencyKey != "":
		return rr.executeOnce(ctx, who, request, limits)
	}
	return rr.start(ctx, who, request, limits)
}

// start begins a new run.
func (rr *Runner) start(ctx context.Context, who access.Caller, request Request, limits access.Limits) (Answer, error) {
	if request.Async {
		ctx = context.WithoutCancel(ctx)
	}
	if err := rr.checkSave(ctx, who, request); err != nil {
		return Answer{}, err
	}
	if request.Background {
		return rr.submit(ctx, who, request)
	}
	ordered, p := request.ordered(limits), request.patience()
	if p.limit >= ordered.Limits.Timeout {
		p = patience{}
	}
	// The wait for memory to read the request in has been part of its client's.
	if p.limit > 0 {
		p.until = p.until.Add(-ledger.From(ctx).Waited())
	}
	working, r, err := rr.admit(p.context(ctx), who, request.newID(), ordered, runtime.ErrTimeout)
	if err != nil {
		return Answer{}, err
	}
	r.onCall = request.OnCall
	r.kept.asked = request.IdempotencyKey != ""
	r.list()
	return r.attend(ctx, p, func() (Answer, error) {
		script, failure := r.preflight(working)
		if failure != nil {
			return r.conclude(runtime.Outcome{Err: failure}), nil //nolint:nilerr // A run that fails is an answer.
		}
		r.startJournal()
		for _, warning := range request.inputWarnings() {
			r.warnings.Add("%s", warning)
		}
		return r.conclude(r.runScript(working, script)), nil
	})
}

func (r *run) runScript(ctx context.Context, script *runtime.Script) runtime.Outcome {
	limits := runtime.Limits{
		Fuel: r.limits.Fuel, Memory: r.limits.Memory, Timeout: r.limits.Timeout, Output: int(r.limits.Output),
		Calls:   math.MaxInt, // The run counts the calls of all frames.
		Spend:   r.account.Spend,
		Reserve: func(bytes int64) error { return r.account.Grow(ctx, ledger.Guest, bytes) },
		Borrow:  func(bytes int64) (func(), error) { return r.account.Borrow(ctx, bytes) },

		Shortening: r.holdWhole,
	}
	if r.request.IncludeResults {
		limits.Output /= 2
	}
	if err := r.account.Grow(ctx, ledger.Data, runOverhead+2*r.limits.Output); err != nil {
		return runtime.Outcome{Err: asRunError(err)}
	}
	return r.newFrame(r.origin()).host(0, func(host runtime.Host) runtime.Outcome {
		return r.runner.opts.Runtime.Run(ctx, script, r.request.Input, host, limits)
	})
}

// asRunError words a failure that came before the runtime could.
func asRunError(err error) *runtime.Error {
	if known, ok := errors.AsType[*runtime.Error](err); ok {
		return known
	}
	return runtime.Errorf(runtime.Cancelled, "the run was cancelled by its caller")
}

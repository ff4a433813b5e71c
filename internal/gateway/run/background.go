package run

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/runtime"
)

const (
	// A sleep gives its guest up from shortestPark on. Waking replays the run, so a sleep must also be sleepPerReplay
	// times as long as that would take, or else reach longestHeld.
	shortestPark, longestHeld = 2 * time.Second, time.Minute
	sleepPerReplay            = 10
	// tick is about the time of one unit of fuel.
	tick = 6 * time.Nanosecond
	// A run that could not go on for a passing reason waits a tenth as long as it already has, within these bounds.
	retryWait, slowestRetry = 3 * time.Second, time.Minute
	// unsavedReads is how much a background run may have read before it stores that without a write.
	unsavedReads = 256 << 10
)

const (
	codeForbidden runtime.Code = backend.CodeForbidden
	// codeStorageFull ends a background run that its user has no room for.
	codeStorageFull runtime.Code = "storage_full"
)

// background is the part of a run that goes on by itself, in one process, from a wake to its end or its next wait.
type background struct {
	owner approval.Owner
	// sleepsUntil is set when the guest is given up for a sleep, and waitsFor to the backend of a call that lacks the
	// owner's credential.
	sleepsUntil time.Time
	waitsFor    atomic.Pointer[string]
	// stalls says that the run is about to wait for something that may never come.
	stalls bool
}

// submit checks a background run's script and stores the run. It begins as it later goes on: by being woken.
func (rr *Runner) submit(ctx context.Context, who access.Caller, request Request) (Answer, error) {
	limits := rr.LimitsOf(who)
	if limits.Background.Off {
		return Answer{}, access.Refuse(access.Forbidden, "background runs are not open to you (limits.background): "+
			"leave background out, and do the work in runs of at most %d calls and %v", limits.Calls, limits.Timeout)
	}
	ordered := request.ordered(limits.InBackground())
	ctx, r, err := rr.admit(ctx, who, request.newID(), ordered, runtime.ErrTimeout)
	if err != nil {
		return Answer{}, err
	}
	defer r.close()
	r.startJournal()
	checking, cancel := context.WithTimeoutCause(ctx, min(limits.Timeout, limits.MCPTimeout), runtime.ErrTimeout)
	defer cancel()
	if _, failure := r.preflight(checking); failure != nil {
		if r.request.Background = false; request.Detach {
			err = r.detach()
		}
		return r.conclude(runtime.Outcome{Err: failure}), err
	}
	for _, warning := range request.inputWarnings() {
		r.warnings.Add("%s", warning)
	}
	if err := r.seen.Inherit(checking); err != nil {
		return Answer{}, err
	}
	answer := r.running()
	first := approval.Pause{Answer: jsontext.Marshal(answer), Keeper: r.carry(0)}
	err = r.durable.save(checking, func(chunk []byte) error {
		first.Journal = chunk
		return rr.opts.Approvals.Submit(ctx, r.stored(), who, first)
	})
	if err != nil {
		rr.carried.take(r.id)
		return Answer{}, rr.refuseSubmit(err, limits.Background)
	}
	// The run may be over before this record is made, which therefore must not outrank a later one.
	rr.opts.Audit.Submitted(r.audited(StatusRunning))
	rr.Nudge()
	answer.Warnings = r.warnings.List()
	return answer, nil
}

func (rr *Runner) refuseSubmit(err error, limits access.BackgroundLimits) error {
	switch {
	case errors.Is(err, store.ErrTooMany):
		return access.Refuse(access.Busy, "you have %d unfinished background runs, which is your limit "+
			"(limits.background.runs): wait for one to end, or cancel one", limits.Runs)
	case errors.Is(err, store.ErrStorageFull):
		return access.Refuse(access.Busy, "%s: wait for one to end, or cancel one", storageIsFull(limits)).
			WithCode(string(codeStorageFull))
	}
	return rr.opts.Budget.Refuse(err)
}

func storageIsFull(limits access.BackgroundLimits) string {
	return fmt.Sprintf("your unfinished background runs would store more than %d bytes (limits.background.storage)",
		limits.Storage)
}

func (r *run) errStorageFull() *runtime.Error {
	return runtime.Errorf(codeStorageFull, "%s: see calls for what was done, and do the rest in runs that read less",
		storageIsFull(r.limits.Background))
}

// parksFor says whether a guest that has nothing else to wait for is to be given up until then.
func (r *run) parksFor(due time.Time) bool {
	if r.background == nil || r.durable.journal.Overflow() != nil {
		return false
	}
	replay := max(r.clock.replayTook, time.Duration(r.account.Fuel())*tick)
	// The margin lets a sleep of exactly that length count.
	if time.Until(due)+100*time.Millisecond < min(max(shortestPark, sleepPerReplay*replay), longestHeld) {
		return false
	}
	r.background.sleepsUntil = due
	return true
}

// handOver ends this process's work on a background run, which is then woken anew. It reports false if the run could
// not go on from its journal.
func (r *run) handOver(why string) bool {
	if r.background == nil || r.durable.journal.Overflow() != nil {
		return false
	}
	r.cancel(runtime.Errorf(runtime.Cancelled, "%s", why))
	return true
}

// stillHolds says that a background run's next call may go by the rights that it woke with. If not, the run is ending.
func (r *run) stillHolds() bool {
	if r.background == nil {
		return true
	}
	switch now := r.who.Current(); {
	case now.IsNobody():
		r.stop(errOwnerGone())
	case r.runner.settings.Load() == r.settings && slices.Equal(now.Roles, r.who.Roles):
		return true
	case r.handOver("the configuration or its owner's roles have changed"):
	case reflect.DeepEqual(r.runner.opts.Views.Rights(now), r.view.Rights.Narrow(nil)) &&
		!r.runner.LimitsOf(now).Background.Off:
		return true
	default:
		r.stop(runtime.Errorf(codeForbidden, "your rights have changed, and the run is too large to take on the new "+
			"ones (limits.background.journal), so nothing more was sent: see calls for what was done"))
	}
	return false
}

func errOwnerGone() *runtime.Error {
	return runtime.Errorf(codeForbidden, "the key or sign-in that started the run is no longer valid, so nothing more "+
		"was sent: see calls for what was done")
}

// park stores a background run whose guest has ended for a sleep, for a credential, or to be woken anew. It reports
// false if the run is over or waits for approval; the outcome may then have gained an error.
func (r *run) park(outcome *runtime.Outcome) bool {
	b, d, answer := r.background, &r.durable, r.running()
	var wait time.Duration
	switch lacking := b.waitsFor.Load(); {
	case r.presence.stopped.Load() != nil || d.journal.Overflow() != nil:
		return false
	case outcome.Err != nil && outcome.Err.Code == runtime.Cancelled:
	case !outcome.Suspended || r.awaitsPerson():
		return false
	case lacking != nil:
		answer, wait, b.stalls = r.waitingFor(*lacking), r.settings.Approvals.Expiry, true
	default:
		// The sleep is part of the run's time, and so ends with that.
		left := r.limits.Timeout - r.clock.elapsed()
		if wait = max(0, time.Until(b.sleepsUntil)); wait > left {
			wait = max(0, left)
			answer.Warnings = []string{fmt.Sprintf("this sleep outlasts the run's time limit of %v, so the run will "+
				"end there as timeout: cancel it, and sleep less", r.limits.Timeout)}
		}
		answer.Progress.SleepsUntil = b.sleepsUntil.UTC().Truncate(time.Millisecond)
		d.journal.Slept(time.Now().Add(wait))
	}
	r.account.Shrink(ledger.Guest, math.MaxInt64)
	r.runner.opts.Audit.Running(r.audited(StatusRunning))
	if err := r.wait(answer, wait); errors.Is(err, store.ErrStorageFull) {
		outcome.Suspended, outcome.Err = false, r.errStorageFull()
		return false
	}
	// After any other error the claim lapses, and the run goes on from its last checkpoint.
	return true
}

// wait stores the journal, and gives the claim up for so long.
func (r *run) wait(answer Answer, wait time.Duration) error {
	pause := approval.Pause{Answer: jsontext.Marshal(answer), Wait: wait, Stalled: r.background.stalls}
	save := func(chunk []byte) error {
		pause.Journal = chunk
		return r.runner.opts.Approvals.Pause(r.traced, r.stored(), r.durable.claim, pause)
	}
	if answer.Progress.WaitsFor == "" {
		pause.Keeper = r.carry(wait)
	}
	if r.durable.journal == nil || r.clock.replaying.Load() {
		return save(nil)
	}
	return r.durable.save(r.traced, save)
}

func (r *run) awaitsPerson() bool {
	for _, c := range r.calls.all() {
		if c.Hold != nil {
			return true
		}
	}
	return false
}

// checkpointPatiently outlasts an outage of the store, since nobody is there to resume a background run.
func (r *run) checkpointPatiently(ctx context.Context) error {
	for {
		err := r.durable.checkpoint(ctx)
		if errors.Is(err, store.ErrStorageFull) {
			r.stop(r.errStorageFull())
			return err
		}
		if err == nil || r.background == nil || r.durable.claim.Lost() || r.presence.stopped.Load() != nil ||
			!concurrent.Sleep(ctx, beat) {
			return err
		}
	}
}

// retriesLater is for a write of a background run that was not sent because the store is down. It reports whether
// the run is handed over, so that its script never learns of that.
func (r *run) retriesLater(c *call.Call) bool {
	if !c.IsWrite() || c.Outcome() != backend.CodeStoreUnavailable || c.Failure.RetryAfter == 0 ||
		!r.handOver("the store cannot be reached") {
		return false
	}
	c.Fatal = context.Cause(r.working)
	return true
}

// newBackoff gives nil for a run that a request waits for. Its script is told of a rate limit, and decides.
func (r *run) newBackoff() *call.Backoff {
	if r.background == nil {
		return nil
	}
	return &call.Backoff{MayGoOn: r.stillHolds, Unsent: func(c *call.Call) {
		r.durable.journal.Unsent(c)
		_ = r.durable.checkpoint(r.working) // or else a crash leaves its outcome unknown
	}}
}

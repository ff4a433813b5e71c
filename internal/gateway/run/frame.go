package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/runtime"
)

const (
	// lingerFor is how long reads and sleeps that the script did not await may still take once it has returned.
	lingerFor = 500 * time.Millisecond
	// writeGrace is how long a write may go on past the run's deadline. With the default mcp_timeout the
	// answer still comes within the minute that clients wait.
	writeGrace = 4 * time.Second
	// callRecord is about what a finished call takes: its abridged arguments, its line and its failure.
	// One that succeeded takes plainRecord beside those arguments.
	callRecord, plainRecord = 8 << 10, 2 << 10
)

// frame is the live [runtime.Host] of one guest: that of the caller's script, or of a script tool.
type frame struct {
	run    *run
	origin call.Origin
	// mapping says that the guest runs a connector's tool.
	mapping                    bool
	cancelReads, abandonWrites context.CancelFunc
	// waiting ends the guest's waits for memory.
	waiting context.Context
	workers workers

	// These belong to the guest's goroutine. Sleeps are sorted with the next one last.
	calls                 []*call.Call
	sleeps                []sleep
	openCalls, openWrites int
	lingerUntil           time.Time
	// delivered is the lease of the last reply, which the guest may still be reading.
	delivered *ledger.Lease
	// sawCut says that a backend cut one of the results short.
	sawCut bool
}

type sleep struct {
	id  int
	due time.Time
}

// newFrame must be followed by [frame.host].
func (r *run) newFrame(origin call.Origin) *frame {
	f := &frame{run: r, origin: origin, waiting: r.working}
	f.origin.Reads, f.cancelReads = context.WithCancel(origin.Reads)
	f.origin.Writes, f.abandonWrites = context.WithCancel(origin.Writes)
	f.origin.RunScript = f.runScriptTool
	f.workers.init(r.limits.ParallelCalls, f.perform)
	return f
}

// host runs the frame's guest, and returns when none of its calls is in flight. number names the frame in the journal.
func (f *frame) host(number int, guest func(runtime.Host) runtime.Outcome) (outcome runtime.Outcome) {
	defer func() { f.settle(outcome.Suspended) }()
	return f.run.durable.journal.Host(number, f, guest)
}

func (f *frame) Seed() (seed [16]byte) {
	rand.Read(seed[:])
	return seed
}

func (f *frame) Now() time.Time { return time.Now() }

func (f *frame) Start(_ context.Context, task runtime.Task) error {
	if task.Args == nil {
		f.addSleep(sleep{task.ID, time.Now().Add(task.Sleep)})
		return nil
	}
	c, err := f.Enlist(task)
	if err == nil {
		f.Dispatch(c)
	}
	return err
}

func (f *frame) addSleep(next sleep) {
	i, _ := slices.BinarySearchFunc(f.sleeps, next, func(a, b sleep) int {
		return cmp.Or(b.due.Compare(a.due), b.id-a.id)
	})
	f.sleeps = slices.Insert(f.sleeps, i, next)
}

// Enlist gives a call its tool and its place in the answer. Its arguments are held until it has finished.
func (f *frame) Enlist(task runtime.Task) (*call.Call, error) {
	r := f.run
	if err := f.holdArguments(task); err != nil {
		return nil, err
	}
	c := call.NewCall(&f.origin, task, f.resolve(task.Tool), r.clock.elapsed())
	if c.Tool != nil && r.durable.journal != nil {
		c.Definition = r.view.Route(c.Backend).Definition(c.Tool)
	}
	if err := r.addCall(c); err != nil {
		return nil, err
	}
	f.open(c)
	return c, nil
}

// holdArguments also reserves the call's record, which stays until the run ends.
func (f *frame) holdArguments(task runtime.Task) error {
	account := f.run.account
	if err := account.Grow(f.waiting, ledger.Data, callRecord); err != nil {
		return err
	}
	return account.Hold(f.waiting, ledger.Data, len(task.Args), "a call's arguments")
}

func (f *frame) open(c *call.Call) {
	f.calls = append(f.calls, c)
	f.openCalls++
	if c.IsWrite() {
		f.openWrites++
	}
}

func (f *frame) Dispatch(c *call.Call) { f.workers.dispatch(c) }

// perform runs on a worker's goroutine.
func (f *frame) perform(c *call.Call) {
	r, asked := f.run, c.Approval
	if !r.stillHolds() {
		r.abandon(&f.origin, c)
		c.Fatal = context.Cause(r.working)
		return
	}
	if r.holdsForOwner(c) {
		return
	}
	r.runner.opts.Pipeline.Make(&f.origin, c)
	if !c.Finished {
		if c.Approval != asked {
			r.durable.journal.Held(c,
				len(c.Hold.Arguments)+len(r.request.Code)+min(len(r.request.Input), maxShownInput))
		}
		return
	}
	if r.retriesLater(c) {
		return
	}
	// The next wake makes this call, so a script tool, whose guest ends later than the run's, must not see it fail.
	if r.background != nil && c.Outcome() == call.Cancelled && r.working.Err() != nil {
		c.Fatal = context.Cause(r.working)
	}
	r.durable.journal.Finished(c)
	r.calls.finished.Add(1)
	// Without a checkpoint, a crash would leave a write's outcome unknown.
	if c.IsWrite() && c.Outcome() != backend.CodeStoreUnavailable ||
		r.background != nil && r.durable.journal.Overflow() == nil && r.durable.journal.Unsaved() > unsavedReads {
		_ = r.checkpointPatiently(f.origin.Writes)
	}
	if r.onCall != nil {
		r.onCall()
	}
}

// Next waits for one of the guest's tasks, and gives a finished call before a sleep that is due.
//
// While a call is held no sleep ends, so that no timer wins a race against a person. Once nothing but held calls is
// left, the run is suspended, unless the script has returned and they are all reads. After the script has returned,
// writes are still waited for, and reads and sleeps for [lingerFor]. A background run is also suspended for a long
// sleep, if it has no call open.
func (f *frame) Next(ctx context.Context, awaited bool) (int, runtime.Reply, error) {
	f.delivered.Close()
	if !awaited && f.lingerUntil.IsZero() {
		f.lingerUntil = time.Now().Add(lingerFor)
	}
	needed := awaited || f.openWrites > 0
	for {
		c, busy, held := f.workers.takeFinished()
		switch {
		case c != nil && c.Fatal != nil:
			return 0, runtime.Reply{}, c.Fatal
		case c != nil:
			return c.Task.ID, f.Deliver(c), nil
		case held && !busy && needed:
			return 0, runtime.Reply{}, runtime.ErrSuspended
		}
		var next sleep
		if len(f.sleeps) > 0 && !held {
			next = f.sleeps[len(f.sleeps)-1]
		}
		wakeAt := next.due
		if !needed && (wakeAt.IsZero() || wakeAt.After(f.lingerUntil)) {
			if f.openCalls == 0 || time.Now().After(f.lingerUntil) {
				return 0, runtime.Reply{}, runtime.ErrNotWaiting
			}
			wakeAt = f.lingerUntil
		} else if !wakeAt.IsZero() && !wakeAt.After(time.Now()) {
			f.sleeps = f.sleeps[:len(f.sleeps)-1]
			return next.id, runtime.Reply{}, nil
		}
		if awaited && f.openCalls == 0 && f.origin.Owner == nil && f.run.parksFor(wakeAt) {
			return 0, runtime.Reply{}, runtime.ErrSuspended
		}
		if err := f.workers.await(ctx, wakeAt); err != nil {
			return 0, runtime.Reply{}, err
		}
	}
}

// Deliver returns a finished call's reply.
func (f *frame) Deliver(c *call.Call) runtime.Reply {
	reply := c.Reply
	f.openCalls--
	if c.IsWrite() {
		f.openWrites--
	}
	f.sawCut = f.sawCut || c.Truncated
	if !c.Restored && c.Failure == nil {
		f.run.account.Shrink(ledger.Data, callRecord-plainRecord-int64(len(c.Abridged)))
	}
	f.delivered.Close()
	f.delivered = f.letGo(c)
	return reply
}

// letGo drops a call's reply unless the answer is to show it. It returns the call's lease, to be closed.
func (f *frame) letGo(c *call.Call) *ledger.Lease {
	r, value, lease := f.run, c.Reply.Value, c.Lease
	c.Lease = nil
	// Results for the answer are kept whole, so that they can share its room, until they weigh on the run.
	if r.request.IncludeResults && r.account.Held()+int64(len(value)) <= r.limits.Memory/4 &&
		(lease == nil || r.account.Adopt(lease, len(value), "a result") == nil) {
		return lease
	}
	c.Reply = runtime.Reply{}
	if r.request.IncludeResults {
		c.Reply.Value, _ = jsontext.Shorten(value, int(r.limits.Output)/2/r.limits.Calls)
	}
	return lease
}

// Reopen takes up a call of the past. One that has not finished is authorised anew.
func (f *frame) Reopen(c *call.Call, task runtime.Task) error {
	f.open(c)
	if c.Finished {
		c.Task.ID = task.ID
		f.origin.Denials.Note(c, task.Args)
		return nil
	}
	if replay := f.origin.View == nil; c.Definition != "" && !replay {
		if c.Tool = f.resolve(task.Tool); c.Tool != nil && c.Tool.Name != c.Name {
			return journal.Incompatible("when it was run again, its script reached another tool")
		}
	}
	if err := f.holdArguments(task); err != nil {
		return err
	}
	c.Task = task
	return nil
}

// Continue sends the calls that are still to be sent. A write that was out when its process died is not one of them.
func (f *frame) Continue(calls []*call.Call, sleeps map[int]time.Duration) {
	if f.origin.Owner == nil {
		f.run.restartClock()
	}
	// Sleeps have stood still since the first call that was held.
	stopped := f.run.clock.elapsed()
	if i := slices.IndexFunc(calls,
		func(c *call.Call) bool { return !c.Finished && (c.Approval != "" || c.ScriptBegun) }); i >= 0 {
		stopped = calls[i].At
	}
	now := time.Now()
	for id, due := range sleeps {
		f.addSleep(sleep{id, now.Add(due - stopped)})
	}
	for _, c := range calls {
		switch {
		case c.Finished:
			f.workers.putAside(c)
		case c.MayHaveHappened():
			f.run.abandon(&f.origin, c)
			f.workers.putAside(c)
		default:
			f.Dispatch(c)
		}
	}
}

// settle returns when no call is in flight: reads are cancelled, queued calls are never sent, and writes finish if
// they can. Held calls stay so only if the guest was suspended for them.
func (f *frame) settle(suspended bool) {
	f.cancelReads()
	defer f.abandonWrites()
	queued, busy := f.workers.dropQueued()
	for _, c := range queued {
		f.run.abandon(&f.origin, c)
	}
	if busy {
		deadline := f.run.clock.deadline
		if soon := time.Now().Add(f.run.limits.CallTimeout); f.run.presence.stopped.Load() != nil && soon.Before(deadline) {
			deadline = soon
		}
		patience, cancel := context.WithDeadline(f.run.runner.opts.Stopping, deadline)
		defer cancel()
		defer context.AfterFunc(patience, func() { time.AfterFunc(writeGrace, f.abandonWrites) })()
	}
	for _, c := range f.workers.wait() {
		if !suspended {
			f.run.abandon(&f.origin, c)
		}
	}
	f.delivered.Close()
	for _, c := range f.calls {
		if c.Lease != nil {
			f.letGo(c).Close()
		}
	}
}

// CancelSleep implements [runtime.SleepCanceller].
func (f *frame) CancelSleep(id int) {
	if i := slices.IndexFunc(f.sleeps, func(s sleep) bool { return s.id == id }); i >= 0 {
		f.sleeps = slices.Delete(f.sleeps, i, i+1)
	}
}

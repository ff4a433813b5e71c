package journal

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/runtime"
)

// replayer is a [runtime.Host] that answers from the past while that lasts, and then leaves the guest to a recorder.
//
// The guest must start the same tasks and wait for them at the same points, or the run ends as incompatible. How
// often it asks for the seed, the time or the catalog in between can differ from one engine to the next.
type replayer struct {
	live *recorder
	past *Past
	// steps holds those still to replay, and the clock readings among them.
	steps []entry
	// repeats counts the readings taken from the first of steps, and lastReading is the latest.
	repeats     int
	lastReading int64
	seed        string
	// lookups holds the answers still to replay, by their question's digest.
	lookups map[string][]*reply
	// calls and sleeps hold the tasks that were started from the past and not delivered from it, by their id.
	calls  map[int]*call.Call
	sleeps map[int]time.Duration

	caughtUp bool
	// divergence is set once the guest has done something other than what the journal says.
	divergence *runtime.Error
}

func newReplayer(live *recorder) *replayer {
	past := live.journal.past
	r := &replayer{
		live: live, past: past, lastReading: past.Request.Started.UnixMilli(),
		lookups: map[string][]*reply{}, calls: map[int]*call.Call{}, sleeps: map[int]time.Duration{},
	}
	for _, e := range past.frames[live.number] {
		switch e.Kind {
		case sawSeed:
			r.seed = e.Text
		case sawLookup:
			r.lookups[e.Text] = append(r.lookups[e.Text], e.Reply)
		default:
			r.steps = append(r.steps, e)
		}
	}
	return r
}

func (r *replayer) host(guest func(runtime.Host) runtime.Outcome) runtime.Outcome {
	outcome := guest(r)
	if r.hasSteps() && !Interrupted(outcome.Err) {
		_ = r.diverge("ended earlier")
	}
	if r.divergence != nil {
		return runtime.Outcome{Err: r.divergence, Fuel: outcome.Fuel, Memory: outcome.Memory}
	}
	return outcome
}

func (r *replayer) diverge(how string) error {
	if r.divergence == nil {
		r.divergence = Incompatible("when it was run again, its script " + how)
	}
	return r.divergence
}

// hasSteps says that the past goes on. It drops the clock readings that the guest did not ask for.
func (r *replayer) hasSteps() bool {
	for len(r.steps) > 0 && r.steps[0].Kind == sawClock {
		r.lastReading, r.steps, r.repeats = r.steps[0].Time, r.steps[1:], 0
	}
	return len(r.steps) > 0
}

// take returns the next step, which must be of that kind and text.
func (r *replayer) take(want kind, text string) (entry, error) {
	next := r.steps[0]
	if r.divergence != nil || next.Kind != want || next.Text != text {
		return entry{}, r.diverge("took another course")
	}
	r.steps = r.steps[1:]
	return next, nil
}

// catchUp must succeed before anything live is started or waited for. A recording has no live part.
func (r *replayer) catchUp() error {
	switch end := r.past.Ending; {
	case r.divergence != nil:
		return r.divergence
	case end != nil && end.Error != nil:
		return end.Error
	case end != nil:
		return r.diverge("went on for longer")
	case !r.caughtUp:
		r.caughtUp = true
		calls := slices.SortedFunc(maps.Values(r.calls), func(a, b *call.Call) int { return a.Place - b.Place })
		r.live.frame.Continue(calls, r.sleeps)
	}
	return nil
}

func (r *replayer) Seed() (seed [16]byte) {
	if copy(seed[:], r.seed) == 0 {
		return r.live.Seed()
	}
	return seed
}

// Now stands still for a guest that reads the clock more often than was recorded.
func (r *replayer) Now() time.Time {
	if len(r.steps) == 0 {
		return r.live.Now()
	}
	if next := r.steps[0]; next.Kind == sawClock {
		r.lastReading = next.Time
		if r.repeats++; r.repeats >= next.Count {
			r.steps, r.repeats = r.steps[1:], 0
		}
	}
	return time.UnixMilli(r.lastReading)
}

func (r *replayer) Lookup(ctx context.Context, question runtime.Lookup) (runtime.Reply, error) {
	asked := lookupDigest(question)
	if answers := r.lookups[asked]; len(answers) > 0 {
		r.lookups[asked] = answers[1:]
		return answers[0].live(), nil
	}
	if len(r.steps) == 0 || r.past.Ending != nil {
		if err := r.catchUp(); err != nil {
			return runtime.Reply{}, err
		}
	}
	return r.live.Lookup(ctx, question)
}

func (r *replayer) Start(ctx context.Context, task runtime.Task) error {
	switch {
	case !r.hasSteps():
		if err := r.catchUp(); err != nil {
			return err
		}
		return r.live.Start(ctx, task)
	case task.Args == nil:
		step, err := r.take(startedSleep, "")
		r.sleeps[task.ID] = time.Duration(step.Time)
		return err
	}
	step, err := r.take(startedCall, taskDigest(task))
	if err != nil {
		return err
	}
	r.calls[task.ID] = r.past.Calls[step.Place]
	return r.live.frame.Reopen(r.calls[task.ID], task)
}

func (r *replayer) Next(ctx context.Context, awaited bool) (int, runtime.Reply, error) {
	switch {
	case !r.hasSteps():
		if err := r.catchUp(); err != nil {
			return 0, runtime.Reply{}, err
		}
		return r.live.Next(ctx, awaited)
	case r.steps[0].Kind == gaveUp:
		_, err := r.take(gaveUp, "")
		return 0, runtime.Reply{}, cmp.Or(err, runtime.ErrNotWaiting)
	}
	step, err := r.take(sawReply, "")
	if err != nil {
		return 0, runtime.Reply{}, err
	}
	id := step.Task
	if _, isSleep := r.sleeps[id]; isSleep {
		delete(r.sleeps, id)
		return id, runtime.Reply{}, nil
	}
	c := r.calls[id]
	if c == nil || !c.Finished {
		return 0, runtime.Reply{}, r.diverge("waited for something else")
	}
	delete(r.calls, id)
	return id, r.live.frame.Deliver(c), nil
}

// CancelSleep finds the sleep in the past or, once that has ended, in the frame.
func (r *replayer) CancelSleep(id int) {
	delete(r.sleeps, id)
	r.live.CancelSleep(id)
}

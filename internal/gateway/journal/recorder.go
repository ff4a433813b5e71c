package journal

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/runtime"
)

// Frame is the live host of one guest. The journal calls it from the guest's goroutine.
type Frame interface {
	runtime.Host
	// Enlist and Dispatch are the two halves of Start for a tool call. Nothing comes of a call before the second.
	Enlist(task runtime.Task) (*call.Call, error)
	Dispatch(c *call.Call)

	// Reopen takes the place of Start for a call of the past, and Deliver that of Next for one that had finished.
	Reopen(c *call.Call, task runtime.Task) error
	Deliver(c *call.Call) runtime.Reply
	// Continue hands over what was under way where the past ends: the calls that were reopened and not
	// delivered, in order, and when each sleep is due in the run's own time.
	Continue(calls []*call.Call, sleeps map[int]time.Duration)
}

// Host runs a guest against a frame, through the journal. The frame's number is 0 for the caller's script,
// and for a script tool the place of its call plus one.
func (j *Journal) Host(number int, frame Frame, guest func(runtime.Host) runtime.Outcome) runtime.Outcome {
	if j == nil {
		return guest(frame)
	}
	live := &recorder{journal: j, frame: frame, number: number}
	if j.past == nil {
		return guest(live)
	}
	return newReplayer(live).host(guest)
}

// recorder is a [runtime.Host] that notes what its frame answers.
type recorder struct {
	journal *Journal
	frame   Frame
	number  int
}

func (r *recorder) note(e entry) {
	e.Frame = r.number
	r.journal.add(e)
}

func (r *recorder) Seed() [16]byte {
	seed := r.frame.Seed()
	r.note(entry{Kind: sawSeed, Text: string(seed[:])})
	return seed
}

func (r *recorder) Now() time.Time {
	now := r.frame.Now().UnixMilli()
	r.note(entry{Kind: sawClock, Time: now, Count: 1})
	return time.UnixMilli(now)
}

func lookupDigest(question runtime.Lookup) string {
	return seal.Digest([]byte(question.Kind), []byte(question.Text), []byte(strconv.Itoa(question.Limit)))
}

func (r *recorder) Lookup(ctx context.Context, question runtime.Lookup) (runtime.Reply, error) {
	answer, err := r.frame.Lookup(ctx, question)
	if err == nil {
		r.note(entry{Kind: sawLookup, Text: lookupDigest(question), Reply: storedReply(answer)})
	}
	return answer, err
}

func taskDigest(task runtime.Task) string { return seal.Digest([]byte(task.Tool), task.Args) }

func (r *recorder) Start(ctx context.Context, task runtime.Task) error {
	j := r.journal
	if task.Args == nil {
		r.note(entry{Kind: startedSleep, Time: int64(j.opts.Elapsed() + task.Sleep)})
		return r.frame.Start(ctx, task)
	}
	digest := taskDigest(task)
	// Under the lock, so that the calls of all frames are noted in the order of their places.
	j.mu.Lock()
	c, err := r.frame.Enlist(task)
	if err == nil {
		j.addLocked(entry{Kind: startedCall, Frame: r.number, Place: c.Place, Text: digest, Start: storedStart(c)})
	}
	j.mu.Unlock()
	if err == nil {
		r.frame.Dispatch(c)
	}
	return err
}

func (r *recorder) Next(ctx context.Context, awaited bool) (int, runtime.Reply, error) {
	id, answer, err := r.frame.Next(ctx, awaited)
	if err == nil && ctx.Err() == nil {
		r.note(entry{Kind: sawReply, Task: id})
	} else if errors.Is(err, runtime.ErrNotWaiting) {
		r.note(entry{Kind: gaveUp})
	}
	return id, answer, err
}

// CancelSleep needs no entry: a guest that is replayed cancels the same sleeps at the same points.
func (r *recorder) CancelSleep(id int) {
	if frame, ok := r.frame.(runtime.SleepCanceller); ok {
		frame.CancelSleep(id)
	}
}

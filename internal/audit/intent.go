package audit

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sandmesh/sandmesh/internal/store"
)

const intentTimeout = 4 * time.Second

var (
	errClosed = errors.New("the audit trail is closed")
	errSlow   = errors.New("the store did not answer in time")
)

type intent struct {
	rows   store.TrailBatch
	stored chan<- error
}

// Intent stores a write and its run durably. If it fails, the write must not be sent; the records may
// have been stored all the same, so the caller records the call's failure with [Log.Call].
func (l *Log) Intent(ctx context.Context, run Run, call Call) error {
	if l == nil {
		return nil
	}
	run.Status, call.Status = cmp.Or(run.Status, statusRunning), cmp.Or(call.Status, statusSent)
	entries := []entry{callEntry(call)}
	if _, known := l.intended.Get(callKey{run.ID, wholeRun}); !known {
		entries = []entry{runEntry(run), entries[0]}
	}
	l.mu.Lock()
	revision := l.nextRevision()
	l.mu.Unlock()
	var rows store.TrailBatch
	for _, e := range entries {
		e.revision = revision
		l.prepare(&rows, e)
	}
	// Even a failed attempt may leave a record that awaits its outcome, if it came as far as the store.
	handedOver, err := l.commit(ctx, rows)
	if handedOver && (err == nil || ctx.Err() != nil || errors.Is(err, errSlow)) {
		l.intended.Add(callKey{call.Run, call.Place}, struct{}{})
	}
	if err != nil {
		return err
	}
	if known, _ := l.intended.ContainsOrAdd(callKey{run.ID, wholeRun}, struct{}{}); known {
		entries = entries[len(entries)-1:]
	}
	for _, e := range entries {
		l.stream.add(e)
	}
	return nil
}

func (l *Log) commit(ctx context.Context, rows store.TrailBatch) (handedOver bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, intentTimeout, errSlow)
	defer cancel()
	stored := make(chan error, 1)
	select {
	case l.intents <- intent{rows, stored}:
	case <-ctx.Done():
		return false, context.Cause(ctx)
	case <-l.alive.Done():
		return false, errClosed
	}
	select {
	case err := <-stored:
		return true, err
	case <-ctx.Done():
		return true, context.Cause(ctx)
	}
}

// writeIntents stores all that wait in one commit.
func (l *Log) writeIntents() {
	for {
		var group []intent
		select {
		case first := <-l.intents:
			group = l.waitingIntents(first)
		case <-l.alive.Done():
			return
		}
		var rows store.TrailBatch
		for _, member := range group {
			rows.Runs, rows.Calls = append(rows.Runs, member.rows.Runs...), append(rows.Calls, member.rows.Calls...)
		}
		ctx, cancel := context.WithTimeout(l.alive, intentTimeout)
		err := l.store.WriteTrail(ctx, rows)
		cancel()
		for _, member := range group {
			member.stored <- err
		}
	}
}

func (l *Log) waitingIntents(group ...intent) []intent {
	for len(group) < maxBatch {
		select {
		case next := <-l.intents:
			group = append(group, next)
		default:
			return group
		}
	}
	return group
}

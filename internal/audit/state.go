package audit

import (
	"context"
	"slices"

	"github.com/sandmesh/sandmesh/internal/store"
)

// What a run that is recorded as paused can have come to.
const (
	stateApproved  = "approved"
	stateDenied    = "denied"
	stateWithdrawn = "withdrawn"
	stateExpired   = "expired"
	// stateInterrupted is that of a run which was resumed and then cut off, perhaps after its approved calls.
	stateInterrupted = "interrupted"
)

// RunStates are all that a [Run] can be in.
var RunStates = append(slices.Clone(RunStatuses),
	stateApproved, stateDenied, stateWithdrawn, stateExpired, stateInterrupted)

// statusIn returns the status that runs in a state are recorded with.
func statusIn(state string) string {
	if state == "" || slices.Contains(RunStatuses, state) {
		return state
	}
	return statusPaused
}

// setStates asks the store about the runs that are recorded as paused, since an approval expires without a record.
func (l *Log) setStates(ctx context.Context, runs []Run) error {
	var ids []string
	paused := map[string]*Run{}
	for i := range runs {
		if run := &runs[i]; run.Status == statusPaused {
			ids, paused[run.ID] = append(ids, run.ID), run
		}
		runs[i].State = runs[i].Status
	}
	if ids == nil {
		return nil
	}
	holds, err := l.store.TrailHolds(ctx, ids)
	for _, hold := range holds {
		run := paused[hold.Run]
		run.State = stateOf(hold)
		run.Resumable = hold.Kind == store.Paused && hold.State != store.Finished && !hold.Claimed
	}
	return err
}

func stateOf(hold store.Hold) string {
	switch {
	case hold.State == store.Finished && hold.Code == "":
		return "ok"
	case hold.State == store.Finished:
		return "error"
	case hold.Claimed:
		return statusRunning
	case hold.Pending:
		return statusPaused
	case hold.Interrupted:
		return stateInterrupted
	case hold.Approved && hold.State != "":
		return stateApproved
	case hold.State != "" && !hold.Denied:
		return stateExpired
	case hold.LastAction == "withdraw":
		return stateWithdrawn
	case hold.Denied || hold.LastAction == "deny":
		return stateDenied
	}
	return stateExpired
}

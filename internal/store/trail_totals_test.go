package store

import (
	"time"
)

// sums gives u's totals of the last ten days by backend, and checks that everybody's are the same.
func (f fixture) sums() map[string]Total {
	f.Helper()
	since := past.Add(-240 * time.Hour).Truncate(time.Hour)
	query := TotalsQuery{Since: since, Step: 300 * time.Hour, Steps: 1, Backends: 9}
	all := must(f.TrailTotals(f.Context(), query))
	query.User = new("u")
	f.equal(must(f.TrailTotals(f.Context(), query)), all)
	sums := map[string]Total{}
	for _, total := range all {
		total.Start = time.Time{}
		sums[total.Backend] = total
	}
	return sums
}

func testTotals(f fixture) {
	run := func(id string, revision int64, status string, count int) RunRow {
		return RunRow{ID: id, User: "u", Started: past, Revision: revision, Status: status, Count: count}
	}
	call := func(place int, revision int64, status string, ms int64, count int) CallRow {
		return CallRow{
			Run: "a", User: "u", Started: past, Backend: "crm",
			Place: place, Revision: revision, Status: status, DurationMS: ms, Count: count,
		}
	}
	ended, nameless := run("a", 3, "ok", 0), call(3, 1, "error", 0, 0)
	ended.ToolBytes, ended.AnswerBytes, nameless.Backend = 900, 10, ""
	batches := []TrailBatch{
		{
			Runs:  []RunRow{run("a", 1, StatusPaused, 0), run("folded", 1, "error", 0), run("b", 1, StatusPaused, 0)},
			Calls: []CallRow{call(0, 1, StatusSent, 0, 0), call(1, 1, "error", 1, 0), nameless},
		},
		{
			Runs:  []RunRow{ended, run("folded", 2, "error", 7), run("c", 1, "running", 0)},
			Calls: []CallRow{call(0, 2, "ok", 10, 0), call(1, 2, "error", 1, 4), call(2, 1, "ok", 40_000, 0)},
		},
	}
	// Each batch comes several times, from two processes, and the earlier one again after the later.
	for _, batch := range append(batches, batches[0]) {
		f.race(4, nil, func(d *database, _ int) error { return d.WriteTrail(f.Context(), batch) })
	}
	calls := Total{Backend: "crm", Count: 6, Failed: 4, DurationMS: 40_010}
	calls.Took[2], calls.Took[len(LatencyBounds)] = 1, 1
	f.equal(f.sums(), map[string]Total{
		"": {Count: 9, Failed: 7, Held: 1, ToolBytes: 900, AnswerBytes: 10}, "crm": calls,
	})
	other := TotalsQuery{User: new("other"), Since: past.Truncate(time.Hour), Step: time.Hour, Steps: 3}
	f.equal(len(must(f.TrailTotals(f.Context(), other))), 0)
}

// Once a paused run is no longer stored, the trail alone says what became of it.
func testHoldsOfVanishedRuns(f fixture) {
	var batch TrailBatch
	for run, at := range map[string]time.Time{"before": past.Add(-time.Second), "since": past.Add(time.Second)} {
		batch.Runs = append(batch.Runs, RunRow{ID: run, Started: past, Status: StatusPaused})
		batch.Calls = append(batch.Calls, CallRow{Run: run, Started: past, Status: StatusPaused})
		batch.Events = append(batch.Events, EventRow{ID: run, Run: run, Time: at, Action: "deny"})
	}
	batch.Runs = append(batch.Runs, RunRow{ID: "paid", Started: past, Status: StatusPaused})
	batch.Calls = append(batch.Calls,
		CallRow{Run: "paid", Started: past, Status: StatusSent, Backend: "b", Approval: "a"},
		CallRow{Run: "paid", Place: 1, Started: past, Status: StatusPaused, Backend: "b"})
	f.ok(f.WriteTrail(f.Context(), batch))
	f.equal(must(f.TrailHolds(f.Context(), []string{"paid"})), []Hold{{Run: "paid", Interrupted: true}})
	f.equal(must(f.TrailHolds(f.Context(), []string{"before"})), []Hold{{Run: "before"}})
	f.equal(must(f.TrailHolds(f.Context(), []string{"since"})), []Hold{{Run: "since", LastAction: "deny"}})
}

func testTotalsOfLostRuns(f fixture) {
	batch := TrailBatch{
		Runs:  []RunRow{{ID: "a", User: "u", Started: past, Revision: 1, Status: "running"}},
		Calls: []CallRow{{Run: "a", User: "u", Started: past, Revision: 1, Status: StatusSent, Backend: "crm"}},
	}
	f.ok(f.WriteTrail(f.Context(), batch))
	f.race(4, nil, func(d *database, _ int) error { return d.EndLostRuns(f.Context(), time.Second) })
	f.equal(f.sums(), map[string]Total{"": {Count: 1, Failed: 1}, "crm": {Backend: "crm", Count: 1, Failed: 1}})

	// Its process was only cut off.
	batch.Runs[0].Status, batch.Runs[0].Revision, batch.Calls[0].Status, batch.Calls[0].Revision = "ok", 2, "ok", 2
	f.ok(f.WriteTrail(f.Context(), batch))
	call := Total{Backend: "crm", Count: 1}
	call.Took[0] = 1
	f.equal(f.sums(), map[string]Total{"": {Count: 1}, "crm": call})
}

func testOldTotals(f fixture) {
	const hours = 24
	first := past.Add(-4 * fineFor).Truncate(time.Hour)
	var batch TrailBatch
	for at := first; at.Before(first.Add(hours * time.Hour)); at = at.Add(FineStep) {
		batch.Runs = append(batch.Runs, RunRow{ID: at.String(), User: "u", Started: at, Status: "ok"})
	}
	f.ok(f.WriteTrail(f.Context(), batch))
	f.race(2, nil, func(d *database, _ int) error { return d.PruneTrail(f.Context(), first) })
	f.equal(f.rows("audit_totals"), 2*hours)
	f.equal(f.sums(), map[string]Total{"": {Count: int64(len(batch.Runs))}})
	f.ok(f.PruneTrail(f.Context(), past))
	f.equal(f.rows("audit_totals"), 0)
}

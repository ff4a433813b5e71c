package store

import (
	"fmt"
	"slices"
	"time"
)

func testTrailRevisions(f fixture) {
	ctx := f.Context()
	for _, together := range []bool{true, false} {
		id := fmt.Sprint(together)
		final := RunRow{
			id, "u", past, 3, "error", "timeout", 1, 2, 3, 4, 5, 6, nil, []byte("message"), []byte("recording"), nil,
			7, "",
		}
		outcome := CallRow{
			id, 0, "u", past, 3, "crm_send", "crm_flow", "write", "error", "denied", 5, 6, nil, []byte("why"), 8,
			"resumed", "crm", "apr_1",
		}
		runs := []RunRow{{ID: id, Revision: 1, Script: []byte("script")}, final, {ID: id, Revision: 2}}
		calls := []CallRow{{Run: id, Revision: 1, Arguments: []byte("arguments")}, outcome, {Run: id, Revision: 2}}
		runs[0].User, runs[0].Source, calls[0].Source = "u", "began", "began"
		if together {
			f.ok(f.WriteTrail(ctx, TrailBatch{Runs: runs, Calls: calls}))
		}
		for i := range runs {
			if !together {
				f.ok(f.WriteTrail(ctx, TrailBatch{Runs: runs[i : i+1], Calls: calls[i : i+1]}))
			}
		}
		run, got, err := f.TrailRun(ctx, RunQuery{ID: id, Recording: true})
		f.ok(err)
		final.Source, final.Script, outcome.Arguments = "began", []byte("script"), []byte("arguments")
		f.equal(run, final)
		f.equal(got, []CallRow{outcome})
	}
	_, _, err := f.TrailRun(ctx, RunQuery{ID: "absent"})
	f.is(err, ErrNotFound)
}

func testTrailQueries(f fixture) {
	ctx, local, reader := f.Context(), "", "reader"
	batch := TrailBatch{
		Runs: []RunRow{
			{ID: "a", Started: past, Status: "ok"}, {ID: "b", User: reader, Started: future, Status: "error"},
			{ID: "c", User: reader, Started: future, Status: "ok"},
		},
		Calls:  []CallRow{{Run: "a", Tool: "send", Via: "flow", Started: past}, {Run: "a", Place: 1, Tool: "send", Started: past}, {Run: "b", Tool: "send", Started: future}},
		Events: []EventRow{{"e", reader, future, "approve", "send", "b", 2, "", nil}, {ID: "d", Time: past}},
	}
	f.ok(f.WriteTrail(ctx, batch))
	f.ok(f.WriteTrail(ctx, batch))
	for _, c := range []struct {
		query TrailQuery
		want  string
	}{
		{TrailQuery{}, "[c b a]"},
		{TrailQuery{User: &local}, "[a]"},
		{TrailQuery{User: &reader, Status: "ok"}, "[c]"},
		{TrailQuery{Tool: "send"}, "[b a]"},
		{TrailQuery{Tool: "flow"}, "[a]"},
		{TrailQuery{Since: future}, "[c b]"},
		{TrailQuery{Before: future, BeforeID: "c"}, "[b a]"},
	} {
		c.query.Limit = 9
		f.equal(fmt.Sprint(each(must(f.TrailRuns(ctx, c.query)), func(r RunRow) string { return r.ID })), c.want)
	}
	f.equal(must(f.TrailEvents(ctx, TrailQuery{Limit: 9})), batch.Events)
	f.equal(must(f.TrailEvents(ctx, TrailQuery{Limit: 1})), batch.Events[:1])
	f.ok(f.PruneTrail(ctx, time.Now()))
	f.equal(each([]string{"audit_runs", "audit_calls", "audit_events"}, f.rows), []int{2, 1, 1})
}

func testConcurrentTrail(f fixture) {
	runs := make([]RunRow, deleteBatch+1)
	for i := range runs {
		runs[i] = RunRow{ID: fmt.Sprint(i), Started: past}
	}
	reversed := slices.Clone(runs)
	slices.Reverse(reversed)
	f.race(4, nil, func(d *database, i int) error {
		return d.WriteTrail(f.Context(), TrailBatch{Runs: [][]RunRow{runs, reversed}[i%2]})
	})
	f.equal(f.rows("audit_runs"), len(runs))
	f.ok(f.PruneTrail(f.Context(), future))
	f.equal(f.rows("audit_runs")+f.rows("audit_usage"), 0)
}

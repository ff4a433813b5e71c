package store

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// runsOf makes runs with one call each, of that status.
func runsOf(user string, first, count int, status string) (batch TrailBatch) {
	for i := first; i < first+count; i++ {
		id, at := fmt.Sprintf("%s%06d", user, i), past.Add(time.Duration(i)*time.Millisecond)
		batch.Runs = append(batch.Runs, RunRow{ID: id, User: user, Started: at, Status: "ok", CallCount: 1})
		batch.Calls = append(batch.Calls,
			CallRow{Run: id, User: user, Started: at, Tool: "t", Status: status, Arguments: make([]byte, 2100)})
	}
	return batch
}

func (f fixture) ids(query TrailQuery) []string {
	f.Helper()
	query.Limit = cmp.Or(query.Limit, 1000)
	return each(must(f.TrailRuns(f.Context(), query)), func(r RunRow) string { return r.ID })
}

// size is the trail's, after a check that each user's sum is right and that no row has lost its run.
func (f fixture) size() (total int64) {
	f.Helper()
	f.equal(f.rows(`(SELECT owner FROM (SELECT owner, kept, size FROM audit_runs UNION ALL
		SELECT owner, TRUE, size FROM audit_events UNION ALL SELECT owner, TRUE, -kept FROM audit_usage UNION ALL
		SELECT owner, FALSE, -reads FROM audit_usage) parts GROUP BY owner, kept HAVING SUM(size) <> 0) wrong`), 0)
	f.equal(f.rows("audit_calls WHERE run NOT IN (SELECT id FROM audit_runs)"), 0)
	f.equal(f.rows("audit_tools WHERE id NOT IN (SELECT id FROM audit_runs)"), 0)
	f.ok(f.read(f.Context(), func(s session) error {
		return s.one([]any{&total}, "SELECT COALESCE(SUM(reads + kept), 0) FROM audit_usage")
	}))
	return total
}

// Runs and calls come in any order and from two processes. Every search, page by page, gives what a plain filter does.
func testRandomTrail(f fixture) {
	random, users, tools := rand.New(rand.NewPCG(1, 2)), []string{"", "a", "b"}, []string{"", "x", "y"}
	statuses := []string{"", "ok", "error", StatusPaused}
	latest, called, batches := map[string]RunRow{}, map[[2]string]bool{}, make([]TrailBatch, 12)
	for revision := range 200 {
		n, batch := random.IntN(40), &batches[random.IntN(len(batches))]
		id, user, at := fmt.Sprintf("r%02d", n), users[n%3], past.Add(time.Duration(n/4)*time.Second)
		if revision%2 == 0 {
			status := statuses[1+random.IntN(3)]
			latest[id] = RunRow{ID: id, User: user, Started: at, Revision: int64(revision), Status: status}
			batch.Runs = append(batch.Runs, latest[id])
			continue
		}
		call := CallRow{Run: id, Place: revision, User: user, Started: future}
		call.Tool, call.Via = tools[1+random.IntN(2)], tools[random.IntN(2)]
		batch.Calls = append(batch.Calls, call)
		called[[2]string{id, call.Tool}], called[[2]string{id, call.Via}] = true, true
		batch.Events = append(batch.Events, EventRow{ID: id, User: user, Time: at, Count: revision})
	}
	f.race(2*len(batches), nil, func(d *database, i int) error { return d.WriteTrail(f.Context(), batches[i/2]) })
	f.size()
	for n := range 4 * len(tools) * len(statuses) {
		query := TrailQuery{Tool: tools[n/4%3], Status: statuses[n/12], Since: past.Add(time.Second), Limit: 7}
		if n%4 < len(users) {
			query.User = &users[n%4]
		}
		var got, want []string
		for _, id := range slices.Backward(slices.Sorted(maps.Keys(latest))) {
			run := latest[id]
			if (query.User == nil || *query.User == run.User) &&
				(query.Tool == "" || called[[2]string{id, query.Tool}]) &&
				cmp.Or(query.Status, run.Status) == run.Status && !run.Started.Before(query.Since) {
				want = append(want, id)
			}
		}
		for page := f.ids(query); len(page) > 0; page = f.ids(query) {
			got, query.BeforeID = append(got, page...), page[len(page)-1]
			query.Before = latest[query.BeforeID].Started
		}
		f.equal(got, want)
	}
	f.ok(f.PruneTrail(f.Context(), future.Add(time.Second)))
	f.equal([]int{int(f.size()), f.rows("audit_runs"), f.rows("audit_events")}, []int{0, 0, 0})
}

func testFloodOfReads(f fixture) {
	const limit = 1 << 20
	ctx, flooder, neighbour := f.Context(), "flooder", "neighbour"
	f.LimitTrail(limit)
	f.ok(f.WriteTrail(ctx, runsOf(neighbour, 0, 80, "ok")))
	f.ok(f.WriteTrail(ctx, runsOf(flooder, 0, 1, StatusSent)))
	f.ok(f.WriteTrail(ctx, runsOf(flooder, 1, 1, StatusPaused)))
	f.race(8, nil, func(d *database, i int) error {
		d.LimitTrail(limit)
		return d.WriteTrail(ctx, runsOf(flooder, 2+50*i, 50, "ok"))
	})
	f.equal(f.size() < limit, true)
	f.equal(len(f.ids(TrailQuery{User: &neighbour})), 80)
	left := f.ids(TrailQuery{User: &flooder})
	f.equal(append(left[:1], left[len(left)-2:]...), []string{"flooder000401", "flooder000001", "flooder000000"})

	// The flood has made the neighbour's share smaller than what they have. They pay only for what they add.
	f.ok(f.WriteTrail(ctx, runsOf(neighbour, 80, 1, "ok")))
	f.equal(len(f.ids(TrailQuery{User: &neighbour})), 80)
	f.ok(f.WriteTrail(ctx, runsOf("newcomer", 0, 3, "ok")))
	f.equal(len(f.ids(TrailQuery{User: new("newcomer")})), 3)

	before := f.size()
	f.LimitTrail(limit / 4)
	f.ok(f.WriteTrail(ctx, runsOf(neighbour, 81, 1, "ok")))
	f.equal(f.size() <= before-shrinkStep, true)
}

func testFloodOfWrites(f fixture) {
	const limit = 256 << 10
	f.LimitTrail(limit)
	intend := func(user string, i int) error {
		batch := runsOf(user, i, 1, StatusSent)
		batch.Refusable = true
		return f.WriteTrail(f.Context(), batch)
	}
	f.ok(f.WriteTrail(f.Context(), runsOf("flooder", 1000, 100, "ok")))
	sent := 0
	for sent < 100 && intend("flooder", sent) == nil {
		sent++
	}
	full, _ := errors.AsType[*TrailFullError](intend("flooder", sent))
	f.equal(full, &TrailFullError{Users: []string{"flooder"}})
	f.equal([]any{sent > 20, f.rows("audit_runs WHERE kept"), f.size() < limit}, []any{true, sent, true})
	f.fails(f.Pause(f.Context(), "flooder", Progress{Run: "r", Expires: future}, 1), "audit.max_size")
	f.ok(intend("neighbour", 0))
	f.ok(f.PruneTrail(f.Context(), future))
	f.ok(intend("flooder", 0))
}

// raw opens the database without migrating it.
func (f fixture) raw() *sql.DB {
	if f.options.URL != "" {
		return must(sql.Open("pgx", f.options.URL))
	}
	return must(openFile(filepath.Join(f.options.DataDir, sqliteFile), ""))
}

// What was stored before the bound is found by every filter, is never pushed out, and keeps nobody from writing.
func testLargeOriginalsGiveWay(f fixture) {
	f.LimitTrail(1 << 20)
	const writes = 50 // Their originals alone are twice the user's share.
	for i := range writes {
		batch := runsOf("u", i, 1, StatusSent)
		batch.Refusable, batch.Runs[0].Original = true, make([]byte, 20<<10)
		if i == writes-1 {
			batch.Runs[0].Original = []byte("small")
		}
		f.ok(f.WriteTrail(f.Context(), batch))
	}
	f.equal([]int{f.rows("audit_runs WHERE length(original) > 5"), f.rows("audit_runs WHERE length(original) = 5")},
		[]int{5, 1})
	f.size()
}

func testUpgrade(f fixture) {
	old, hour := f.raw(), time.Now().UTC().Truncate(time.Hour)
	earlier, recent := hour.Add(-48*time.Hour), hour.Add(-FineStep)
	first := createVersion + ";" + string(must(migrationFiles.ReadFile("migrations/0001_tables.sql")))
	first = strings.NewReplacer("{bytes}", "BYTEA", "{serial}", "BIGINT").Replace(first)
	must(old.ExecContext(f.Context(), first+fmt.Sprintf(`
		INSERT INTO %s VALUES (1, 1, TRUE);
		INSERT INTO audit_runs VALUES ('old', %d, 'u', 1, 1, 'ok', '', 0, 0, 0, 1, '%s', NULL, NULL);
		INSERT INTO audit_calls VALUES ('old', 0, 'u', 1, 1, 'step', 'flow', 'read', 'ok', '', 0, 0, NULL),
			('lost', 0, 'u', 1, 1, 'step', '', 'read', 'ok', '', 0, 0, NULL);
		INSERT INTO audit_runs VALUES ('a', %[2]d, 'u', %[4]d, 1, 'ok', '', 0, 0, 0, 0, NULL, NULL, NULL),
			('b', %[2]d, 'u', %[5]d, 1, 'error', '', 0, 0, 0, 0, NULL, NULL, NULL)`,
		versionTable, owner("u"), strings.Repeat("x", 200<<10),
		earlier.Add(FineStep).UnixMicro(), recent.Add(time.Second).UnixMicro())))
	f.ok(old.Close())
	f.database = f.open()
	for _, user := range []*string{nil, new("u")} {
		query := TotalsQuery{User: user, Since: earlier, Step: FineStep, Steps: 600}
		f.equal(must(f.TrailTotals(f.Context(), query)),
			[]Total{{Start: earlier, Count: 1}, {Start: recent, Count: 1, Failed: 1}})
	}
	f.LimitTrail(100 << 10)
	f.ok(f.WriteTrail(f.Context(), runsOf("u", 0, 50, "ok")))
	f.ok(f.WriteTrail(f.Context(), TrailBatch{Calls: runsOf("u", 50, 1, StatusSent).Calls, Refusable: true}))
	for _, tool := range []string{"step", "flow"} {
		f.equal(f.ids(TrailQuery{User: new("u"), Tool: tool, Status: "ok"}), []string{"old"})
	}
	f.ok(f.PruneTrail(f.Context(), future))
	f.equal(f.size()+int64(f.rows("audit_calls")), int64(0))
}

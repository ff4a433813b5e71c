package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	runColumns   = "id, user_name, started, revision, status, code, duration_ms, fuel, memory_bytes, call_count"
	runSealed    = "script, message, recording"
	callColumns  = "run, place, user_name, started, revision, tool, via, access, status, code, duration_ms, result_bytes"
	eventColumns = "id, user_name, started, action, subject, run"
	pruneBatch   = 500
)

var (
	replaceRun  = replacing("audit_runs", "id", runColumns, runSealed)
	replaceCall = replacing("audit_calls", "run, place", callColumns, "arguments")
)

func replacing(table, key, columns, sealed string) string {
	var sets []string
	for column := range strings.SplitSeq(strings.TrimPrefix(columns, key+", "), ", ") {
		sets = append(sets, fmt.Sprintf("%s = excluded.%[1]s", column))
	}
	for column := range strings.SplitSeq(sealed, ", ") {
		sets = append(sets, fmt.Sprintf("%s = COALESCE(excluded.%[1]s, %s.%[1]s)", column, table))
	}
	return fmt.Sprintf("ON CONFLICT (%s) DO UPDATE SET %s WHERE excluded.revision >= %s.revision", key, strings.Join(sets, ", "), table)
}

func (r *RunRow) fields() []any {
	return []any{&r.ID, &r.User, &r.Started, &r.Revision, &r.Status, &r.Code, &r.DurationMS, &r.Fuel, &r.MemoryBytes, &r.CallCount}
}

func (c *CallRow) fields() []any {
	return []any{&c.Run, &c.Place, &c.User, &c.Started, &c.Revision, &c.Tool, &c.Via, &c.Access, &c.Status, &c.Code, &c.DurationMS, &c.ResultBytes, &c.Arguments}
}

func (e *EventRow) fields() []any {
	return []any{&e.ID, &e.User, &e.Time, &e.Action, &e.Subject, &e.Run}
}

func (d *database) WriteTrail(ctx context.Context, batch TrailBatch) error {
	var runs, calls, events [][]any
	for _, r := range latestRuns(batch.Runs) {
		runs = append(runs, []any{owner(r.User), r.ID, r.User, r.Started, r.Revision, r.Status, r.Code, r.DurationMS, r.Fuel, r.MemoryBytes, r.CallCount, r.Script, r.Message, r.Recording})
	}
	for _, c := range latestCalls(batch.Calls) {
		calls = append(calls, []any{c.Run, c.Place, c.User, c.Started, c.Revision, c.Tool, c.Via, c.Access, c.Status, c.Code, c.DurationMS, c.ResultBytes, c.Arguments})
	}
	for _, e := range batch.Events {
		events = append(events, []any{owner(e.User), e.ID, e.User, e.Time, e.Action, e.Subject, e.Run})
	}
	return d.use(ctx, access{writes: true, bulk: true}, func(s session) error {
		if err := s.insert("audit_runs (owner, "+runColumns+", "+runSealed+")", runs, replaceRun); err != nil {
			return err
		}
		if err := s.insert("audit_calls ("+callColumns+", arguments)", calls, replaceCall); err != nil {
			return err
		}
		return s.insert("audit_events (owner, "+eventColumns+")", events, "ON CONFLICT (id) DO NOTHING")
	})
}

// latestRuns leaves one row for each key, since a statement may change a row only once. Its order
// keeps two batches from deadlocking.
func latestRuns(rows []RunRow) (latest []RunRow) {
	for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b RunRow) int {
		return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(a.Revision, b.Revision))
	}) {
		if last := len(latest) - 1; last >= 0 && latest[last].ID == row.ID {
			old := latest[last]
			row.Script, row.Message, row.Recording = orElse(row.Script, old.Script), orElse(row.Message, old.Message), orElse(row.Recording, old.Recording)
			latest = latest[:last]
		}
		latest = append(latest, row)
	}
	return latest
}

func latestCalls(rows []CallRow) (latest []CallRow) {
	for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b CallRow) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Place, b.Place), cmp.Compare(a.Revision, b.Revision))
	}) {
		if last := len(latest) - 1; last >= 0 && latest[last].Run == row.Run && latest[last].Place == row.Place {
			row.Arguments = orElse(row.Arguments, latest[last].Arguments)
			latest = latest[:last]
		}
		latest = append(latest, row)
	}
	return latest
}

func orElse(value, fallback []byte) []byte {
	if len(value) == 0 {
		return fallback
	}
	return value
}

func (d *database) TrailRuns(ctx context.Context, query TrailQuery) (runs []RunRow, err error) {
	clauses, args := query.clauses()
	err = d.search(ctx, func(s session) error {
		runs, err = list(s, (*RunRow).fields, "SELECT "+runColumns+" FROM audit_runs"+clauses, args...)
		return err
	})
	return runs, err
}

func (d *database) TrailEvents(ctx context.Context, query TrailQuery) (events []EventRow, err error) {
	query.Tool, query.Status = "", ""
	clauses, args := query.clauses()
	err = d.search(ctx, func(s session) error {
		events, err = list(s, (*EventRow).fields, "SELECT "+eventColumns+" FROM audit_events"+clauses, args...)
		return err
	})
	return events, err
}

func (q TrailQuery) clauses() (clauses string, args []any) {
	where := func(condition string, values ...any) {
		clauses, args = clauses+" AND "+condition, append(args, values...)
	}
	if q.User != nil {
		where("owner = ? AND user_name = ?", owner(*q.User), *q.User)
	}
	if q.Tool != "" {
		where("EXISTS (SELECT 1 FROM audit_calls c WHERE c.run = audit_runs.id AND (c.tool = ? OR c.via = ?))", q.Tool, q.Tool)
	}
	if q.Status != "" {
		where("status = ?", q.Status)
	}
	if !q.Since.IsZero() {
		where("started >= ?", q.Since)
	}
	if !q.Before.IsZero() {
		where("started <= ? AND (started < ? OR id < ?)", q.Before, q.Before, q.BeforeID)
	}
	return " WHERE TRUE" + clauses + " ORDER BY started DESC, id DESC LIMIT ?", append(args, q.Limit)
}

func (d *database) TrailRun(ctx context.Context, id string) (run RunRow, calls []CallRow, err error) {
	err = d.search(ctx, func(s session) error {
		fields := append(run.fields(), &run.Script, &run.Message, &run.Recording)
		if err := s.one(fields, "SELECT "+runColumns+", "+runSealed+" FROM audit_runs WHERE id = ?", id); err != nil {
			return err
		}
		calls, err = list(s, (*CallRow).fields, "SELECT "+callColumns+", arguments FROM audit_calls WHERE run = ? ORDER BY place", id)
		return err
	})
	return run, calls, err
}

// search is for reads that users can make slow.
func (d *database) search(ctx context.Context, work func(session) error) error {
	limited, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	if err := d.searchers.Take(limited); err != nil {
		return d.explain(ctx, err)
	}
	defer d.searchers.Release()
	return d.use(ctx, access{bulk: true}, work)
}

func (d *database) PruneTrail(ctx context.Context, before time.Time) error {
	for _, table := range []struct{ name, key string }{{"audit_runs", "id"}, {"audit_calls", "run, place"}, {"audit_events", "id"}} {
		query := fmt.Sprintf("DELETE FROM %s WHERE (%s) IN (SELECT %[2]s FROM %[1]s WHERE started < ? ORDER BY started LIMIT %[3]d)", table.name, table.key, pruneBatch)
		if err := d.deleteAll(ctx, pruneBatch, query, before); err != nil {
			return err
		}
	}
	return nil
}

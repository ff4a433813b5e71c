package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	runColumns = "id, user_name, started, revision, status, code, duration_ms, fuel, memory_bytes, " +
		"call_count, count, source, tool_bytes, answer_bytes"
	runSealed   = "script, message, recording, original"
	callColumns = "run, place, user_name, started, revision, tool, via, access, status, code, " +
		"duration_ms, result_bytes, count, source, backend, approval"
	callSealed   = "arguments, why"
	eventColumns = "id, user_name, started, action, subject, run, count, source, reason"
)

var (
	replaceRun  = replacing("audit_runs", "id", runColumns+", owner, size, kept", runSealed)
	replaceCall = replacing("audit_calls", "run, place", callColumns, callSealed)
	trailWrite  = access{writes: true, bulk: true, own: true, indexed: true}
)

func replacing(table, key, columns, sealed string) string {
	var sets []string
	for column := range strings.SplitSeq(strings.TrimPrefix(columns, key+", "), ", ") {
		value := "excluded." + column
		if column == "source" || column == "backend" || column == "approval" {
			value = fmt.Sprintf("COALESCE(NULLIF(%s, ''), %s.%s)", value, table, column)
		}
		sets = append(sets, column+" = "+value)
	}
	for column := range strings.SplitSeq(sealed, ", ") {
		sets = append(sets, fmt.Sprintf("%s = COALESCE(excluded.%[1]s, %s.%[1]s)", column, table))
	}
	return fmt.Sprintf("ON CONFLICT (%s) DO UPDATE SET %s WHERE excluded.revision >= %s.revision",
		key, strings.Join(sets, ", "), table)
}

func (r *RunRow) fields() []any {
	return []any{
		&r.ID, &r.User, &r.Started, &r.Revision, &r.Status, &r.Code, &r.DurationMS, &r.Fuel, &r.MemoryBytes,
		&r.CallCount, &r.Count, &r.Source, &r.ToolBytes, &r.AnswerBytes,
	}
}

func (c *CallRow) fields() []any {
	return []any{
		&c.Run, &c.Place, &c.User, &c.Started, &c.Revision, &c.Tool, &c.Via, &c.Access, &c.Status, &c.Code,
		&c.DurationMS, &c.ResultBytes, &c.Count, &c.Source, &c.Backend, &c.Approval, &c.Arguments, &c.Why,
	}
}

func (e *EventRow) fields() []any {
	return []any{&e.ID, &e.User, &e.Time, &e.Action, &e.Subject, &e.Run, &e.Count, &e.Source, &e.Reason}
}

func (d *database) WriteTrail(ctx context.Context, batch TrailBatch) error {
	users := batch.users()
	return d.use(ctx, trailWrite, func(s session) error {
		before, err := lockUsage(s, slices.Collect(maps.Keys(users)))
		if err != nil {
			return err
		}
		if batch.Refusable {
			if err := d.checkRoom(before, users); err != nil {
				return err
			}
		}
		change, counted := usages{}, totals{}
		if err := writeRuns(s, d.sparingRoom(before, batch), change, counted); err != nil {
			return err
		}
		if err := writeEvents(s, batch.Events, change); err != nil {
			return err
		}
		if err := d.keepWithinShares(s, before, change, users); err != nil {
			return err
		}
		if err := change.save(s); err != nil {
			return err
		}
		return counted.save(s)
	})
}

// users gives their names by [owner].
func (b TrailBatch) users() map[int64]string {
	names := map[string]struct{}{}
	for _, r := range b.Runs {
		names[r.User] = struct{}{}
	}
	for _, c := range b.Calls {
		names[c.User] = struct{}{}
	}
	for _, e := range b.Events {
		names[e.User] = struct{}{}
	}
	users := map[int64]string{}
	for name := range names {
		users[owner(name)] = name
	}
	return users
}

// storedRun is a run with what the store notes about it.
type storedRun struct {
	RunRow
	owner, size int64
	kept        bool
	// sealedBytes are the lengths of the fields in runSealed.
	sealedBytes [4]int
	// moved says that the copies in audit_tools are out of date.
	moved bool
}

func (r *storedRun) rowSize() int64 {
	sealed := r.sealedBytes[0] + r.sealedBytes[1] + r.sealedBytes[2] + r.sealedBytes[3]
	return diskSize(runOverhead, len(r.User)+len(r.Code)+len(r.Source)+sealed)
}

// replace takes a row's fields, unless it is of an earlier revision.
func (r *storedRun) replace(row RunRow) {
	if row.Revision < r.Revision {
		return
	}
	r.moved = r.moved || row.Status != r.Status || !row.Started.Equal(r.Started) || row.User != r.User
	r.size -= r.rowSize()
	for i, sealed := range [][]byte{row.Script, row.Message, row.Recording, row.Original} {
		r.sealedBytes[i] = cmp.Or(len(sealed), r.sealedBytes[i])
	}
	row.Script, row.Message = orElse(row.Script, r.Script), orElse(row.Message, r.Message)
	row.Recording, row.Original = orElse(row.Recording, r.Recording), orElse(row.Original, r.Original)
	row.Source = cmp.Or(r.Source, row.Source)
	r.RunRow = row
	r.size += r.rowSize()
}

func orElse(value, fallback []byte) []byte {
	if len(value) == 0 {
		return fallback
	}
	return value
}

// writeRuns writes a row for each run that the batch has a record or a call of, and then the calls.
func writeRuns(s session, batch TrailBatch, change usages, counted totals) error {
	runs := map[string]*storedRun{}
	for _, c := range batch.Calls {
		if runs[c.Run] == nil {
			runs[c.Run] = &storedRun{RunRow: RunRow{ID: c.Run, User: c.User, Started: c.Started}}
		}
	}
	for _, r := range batch.Runs {
		runs[r.ID] = &storedRun{RunRow: RunRow{ID: r.ID}}
	}
	for _, run := range runs {
		run.size = run.rowSize()
	}
	ids := slices.Sorted(maps.Keys(runs))
	earlier, err := listIn(s, func(r *storedRun) []any {
		return append(r.fields(), &r.owner, &r.size, &r.kept,
			&r.sealedBytes[0], &r.sealedBytes[1], &r.sealedBytes[2], &r.sealedBytes[3])
	}, "SELECT "+runColumns+", owner, size, kept, COALESCE(length(script), 0), COALESCE(length(message), 0), "+
		"COALESCE(length(recording), 0), COALESCE(length(original), 0) FROM audit_runs WHERE id IN {list}", ids)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, run := range earlier {
		change.add(run.owner, run.kept, -run.size)
		counted.countRun(-1, run.owner, &run.RunRow)
		if run.size == 0 {
			run.size = run.rowSize() // it is from before the bound, and counts from now on
		}
		runs[run.ID], known[run.ID] = &run, true
	}
	byRevision := func(a, b RunRow) int { return cmp.Compare(a.Revision, b.Revision) }
	for _, row := range slices.SortedStableFunc(slices.Values(batch.Runs), byRevision) {
		run := runs[row.ID]
		run.replace(row)
		run.kept = run.kept || row.Status == StatusPaused
	}
	for _, run := range runs {
		run.owner = owner(run.User)
	}
	if err := writeCalls(s, batch.Calls, runs, known, counted); err != nil {
		return err
	}
	var rows [][]any
	var moved []string
	for _, id := range ids {
		r := runs[id]
		change.add(r.owner, r.kept, r.size)
		counted.countRun(1, r.owner, &r.RunRow)
		rows = append(rows, []any{
			r.ID, r.User, r.Started, r.Revision, r.Status, r.Code, r.DurationMS, r.Fuel, r.MemoryBytes, r.CallCount,
			r.Count, r.Source, r.ToolBytes, r.AnswerBytes, r.Script, r.Message, r.Recording, r.Original,
			r.owner, r.size, r.kept,
		})
		if r.moved && known[id] {
			moved = append(moved, id)
		}
	}
	if err := s.insert("audit_runs ("+runColumns+", "+runSealed+", owner, size, kept)", rows, replaceRun); err != nil {
		return err
	}
	return execIn(s, `UPDATE audit_tools SET (owner, status, started) =
		(SELECT owner, status, started FROM audit_runs r WHERE r.id = audit_tools.id) WHERE id IN {list}`, moved)
}

// writeCalls also adds the calls to the sizes of their runs, of which the known ones were stored before.
func writeCalls(s session, calls []CallRow, runs map[string]*storedRun, known map[string]bool, counted totals) error {
	stored, err := storedCalls(s, calls, known)
	if err != nil {
		return err
	}
	for _, c := range calls {
		runs[c.Run].kept = runs[c.Run].kept || c.Status == StatusSent || c.Status == StatusPaused
	}
	var rows, tools [][]any
	listed := map[[2]string]bool{}
	for _, c := range latestCalls(calls) {
		rows = append(rows, []any{
			c.Run, c.Place, c.User, c.Started, c.Revision, c.Tool, c.Via, c.Access, c.Status, c.Code, c.DurationMS,
			c.ResultBytes, c.Count, c.Source, c.Backend, c.Approval, c.Arguments, c.Why,
		})
		run := runs[c.Run]
		if old := stored[callKey{c.Run, c.Place}]; old != nil {
			if c.Revision >= old.Revision {
				c.Backend = cmp.Or(c.Backend, old.Backend)
				counted.countCall(-1, run.owner, old)
				counted.countCall(1, run.owner, &c)
			}
			continue
		}
		counted.countCall(1, run.owner, &c)
		run.size += diskSize(callOverhead, len(c.User)+len(c.Tool)+len(c.Via)+len(c.Code)+len(c.Source)+
			len(c.Backend)+len(c.Approval)+len(c.Arguments)+len(c.Why))
		for _, tool := range []string{c.Tool, c.Via} {
			if key := [2]string{c.Run, tool}; tool != "" && !listed[key] {
				listed[key] = true
				run.size += diskSize(toolOverhead, 4*len(tool))
				tools = append(tools, []any{run.ID, tool, run.owner, run.Status, run.Started})
			}
		}
	}
	if err := s.insert("audit_calls ("+callColumns+", "+callSealed+")", rows, replaceCall); err != nil {
		return err
	}
	return s.insert("audit_tools (id, tool, owner, status, started)", tools, "ON CONFLICT DO NOTHING")
}

type callKey struct {
	run   string
	place int
}

// countedColumns are those of a call that the totals depend on.
const countedColumns = "run, place, started, revision, status, duration_ms, count, backend"

func (c *CallRow) countedFields() []any {
	return []any{&c.Run, &c.Place, &c.Started, &c.Revision, &c.Status, &c.DurationMS, &c.Count, &c.Backend}
}

// storedCalls gives the rows that the calls have already, with their countedColumns.
func storedCalls(s session, calls []CallRow, known map[string]bool) (map[callKey]*CallRow, error) {
	var runs []string
	var places []int
	for _, c := range calls {
		if known[c.Run] {
			runs, places = append(runs, c.Run), append(places, c.Place)
		}
	}
	if len(runs) == 0 {
		return map[callKey]*CallRow{}, nil
	}
	rows, err := listIn(s, (*CallRow).countedFields,
		"SELECT "+countedColumns+" FROM audit_calls WHERE place BETWEEN ? AND ? AND run IN {list}",
		runs, slices.Min(places), slices.Max(places))
	stored := map[callKey]*CallRow{}
	for i, row := range rows {
		stored[callKey{row.Run, row.Place}] = &rows[i]
	}
	return stored, err
}

// latestCalls leaves one row for each key, since a statement may change a row only once.
func latestCalls(rows []CallRow) (latest []CallRow) {
	for _, row := range slices.SortedStableFunc(slices.Values(rows), func(a, b CallRow) int {
		return cmp.Or(cmp.Compare(a.Run, b.Run), cmp.Compare(a.Place, b.Place), cmp.Compare(a.Revision, b.Revision))
	}) {
		if last := len(latest) - 1; last >= 0 && latest[last].Run == row.Run && latest[last].Place == row.Place {
			old := latest[last]
			row.Arguments, row.Why = orElse(row.Arguments, old.Arguments), orElse(row.Why, old.Why)
			row.Source, row.Backend = cmp.Or(row.Source, old.Source), cmp.Or(row.Backend, old.Backend)
			row.Approval = cmp.Or(row.Approval, old.Approval)
			latest = latest[:last]
		}
		latest = append(latest, row)
	}
	return latest
}

func writeEvents(s session, events []EventRow, change usages) error {
	latest := map[string]EventRow{}
	for _, e := range events {
		if e.Count >= latest[e.ID].Count {
			latest[e.ID] = e
		}
	}
	ids := slices.Sorted(maps.Keys(latest))
	stored, err := listIn(s, only[string], "SELECT id FROM audit_events WHERE id IN {list}", ids)
	if err != nil {
		return err
	}
	var rows [][]any
	for _, id := range ids {
		e := latest[id]
		size := diskSize(eventOverhead, len(e.User)+len(e.Action)+len(e.Subject)+len(e.Run)+len(e.Source)+len(e.Reason))
		if !slices.Contains(stored, id) {
			change.add(owner(e.User), true, size)
		}
		rows = append(rows, []any{
			e.ID, e.User, e.Time, e.Action, e.Subject, e.Run, e.Count, e.Source, e.Reason, owner(e.User), size,
		})
	}
	return s.insert("audit_events ("+eventColumns+", owner, size)", rows, `ON CONFLICT (id)
		DO UPDATE SET count = excluded.count, started = excluded.started WHERE excluded.count > audit_events.count`)
}

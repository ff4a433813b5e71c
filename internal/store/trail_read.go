package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/ledger"
)

// rowMemory is about what a row takes in memory, apart from its sealed fields and the names in it.
const rowMemory = 512

// eventMemory allows for a subject and a reason.
const eventMemory = 4 << 10

var trailRead = access{bulk: true, indexed: true}

// condition is a WHERE clause.
type condition struct {
	text string
	args []any
}

func where(text string, args ...any) condition { return condition{text, args} }

func (c condition) and(text string, args ...any) condition {
	return condition{c.text + " AND " + text, slices.Concat(c.args, args)}
}

// split makes a range of an index for each value of a column that comes before the time.
func split[T any](ranges []condition, column string, values []T) (parts []condition) {
	for _, whole := range ranges {
		for _, value := range values {
			parts = append(parts, whole.and(column+" = ?", value))
		}
	}
	return parts
}

// merged is a query for the first ids, by time, of several ranges of an index. It reads at most limit entries of
// each, so one index serves searches with and without a status, whatever the size of the table.
func merged(table string, ranges []condition, direction string, limit int) (query string, args []any) {
	first := fmt.Sprintf(" ORDER BY started %s, id %[1]s LIMIT %d", direction, limit)
	parts := make([]string, len(ranges))
	for i, r := range ranges {
		parts[i] = "SELECT * FROM (SELECT started, id FROM " + table + " WHERE " + r.text + first + ") part"
		args = append(args, r.args...)
	}
	return "SELECT id FROM (" + strings.Join(parts, " UNION ALL ") + ") parts" + first, args
}

// storedStatuses steps through the index from one status to the next.
func storedStatuses(s session) ([]string, error) {
	const next = "SELECT status FROM audit_runs WHERE id <> '' %s ORDER BY status LIMIT 1"
	return list(s, only[string], fmt.Sprintf("WITH RECURSIVE seen (last) AS (SELECT ("+next+") UNION ALL SELECT ("+next+
		") FROM seen WHERE last IS NOT NULL) SELECT last FROM seen WHERE last IS NOT NULL", "", "AND status > last"))
}

// condition has what applies to runs and events alike.
func (q TrailQuery) condition() condition {
	c := where("id <> ''")
	if q.User != nil {
		c = where("owner = ?", owner(*q.User))
	}
	if !q.Since.IsZero() {
		c = c.and("started >= ?", q.Since)
	}
	if !q.Before.IsZero() {
		c = c.and("(started, id) < (?, ?)", q.Before, q.BeforeID)
	}
	return c
}

// search gives the rows of a table whose ids are the newest in those ranges of an index.
func search[Row any](
	s session, q TrailQuery, fields func(*Row) []any, selection, indexed string, ranges []condition,
) ([]Row, error) {
	if len(ranges) == 0 {
		return nil, nil
	}
	keys, args := merged(indexed, ranges, "DESC", q.Limit)
	c := where("id IN ("+keys+")", args...)
	if q.User != nil {
		c = c.and("user_name = ?", *q.User)
	}
	return list(s, fields, selection+" WHERE "+c.text+" ORDER BY started DESC, id DESC", c.args...)
}

func (d *database) TrailRuns(ctx context.Context, query TrailQuery) (runs []RunRow, err error) {
	table, ranges := "audit_runs", []condition{query.condition()}
	if query.Tool != "" {
		table, ranges = "audit_tools", split(ranges, "tool", []string{query.Tool})
	} else if query.User != nil {
		ranges = split(ranges, "kept", []bool{false, true})
	}
	err = d.loadPage(ctx, query, 2*rowMemory, func(s session) (err error) {
		statuses := []string{query.Status}
		if query.Status == "" {
			if statuses, err = storedStatuses(s); err != nil {
				return err
			}
		}
		ranges := split(ranges, "status", slices.DeleteFunc(statuses, func(status string) bool { return status == "" }))
		runs, err = search(s, query, (*RunRow).fields, "SELECT "+runColumns+" FROM audit_runs", table, ranges)
		return err
	})
	return runs, err
}

func (d *database) TrailEvents(ctx context.Context, query TrailQuery) (events []EventRow, err error) {
	err = d.loadPage(ctx, query, eventMemory, func(s session) (err error) {
		events, err = search(s, query, (*EventRow).fields, "SELECT "+eventColumns+" FROM audit_events",
			"audit_events", []condition{query.condition()})
		return err
	})
	return events, err
}

func (d *database) loadPage(ctx context.Context, query TrailQuery, perRow int64, work func(session) error) error {
	size := int64(query.Limit) * perRow
	return load(ctx, ledger.Answer, size, size, func() error { return d.use(ctx, trailRead, work) })
}

func (d *database) TrailRun(ctx context.Context, query RunQuery) (run RunRow, calls []CallRow, err error) {
	recording, wanted := "NULL", where("id = ? AND status <> ''", query.ID)
	if query.Recording {
		recording = "recording"
	}
	original, ofRun := "NULL", "run = id"
	if query.Original {
		original, ofRun = "original", "FALSE"
	}
	if query.User != nil {
		wanted = wanted.and("user_name = ?", *query.User)
	}
	var size, count int64
	err = d.use(ctx, trailRead, func(s session) error {
		return s.one([]any{&size, &count}, `SELECT COALESCE(length(script), 0) + COALESCE(length(message), 0) +
			COALESCE(length(`+recording+`), 0) + COALESCE(length(`+original+`), 0) +
			(SELECT COALESCE(SUM(length(user_name) + length(tool) + length(via) + length(source) +
				COALESCE(length(arguments), 0) + COALESCE(length(why), 0)), 0) FROM audit_calls WHERE `+ofRun+`),
			(SELECT COUNT(*) FROM audit_calls WHERE `+ofRun+`) FROM audit_runs WHERE `+wanted.text, wanted.args...)
	})
	if err != nil {
		return run, nil, err
	}
	// The caller opens what is sealed, which takes as much again.
	size += (count + 1) * rowMemory
	err = load(ctx, ledger.Answer, 2*size, size/2, func() error {
		return d.use(ctx, trailRead, func(s session) error {
			err := s.one(append(run.fields(), &run.Script, &run.Message, &run.Recording, &run.Original),
				"SELECT "+runColumns+", script, message, "+recording+", "+original+" FROM audit_runs WHERE id = ?",
				query.ID)
			if err != nil {
				return err
			}
			calls, err = list(s, (*CallRow).fields,
				"SELECT "+callColumns+", "+callSealed+" FROM audit_calls WHERE run = ? ORDER BY place LIMIT ?",
				query.ID, count)
			return err
		})
	})
	return run, calls, err
}

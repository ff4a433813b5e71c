package store

import (
	"context"
	"strconv"

	"github.com/sandmesh/sandmesh/internal/ledger"
)

const (
	// searchedCalls is how many of a run's calls a search looks at, and listedTools how many tools a list names.
	searchedCalls = 200
	listedTools   = 8
	maxDecisions  = 200

	// decisionsOn needs a run's id. It repeats the condition of its index.
	decisionsOn = " FROM audit_events e WHERE e.run <> '' AND e.action IN ('approve', 'deny', 'withdraw') AND e.run = "
)

// Hold is what is known of a run that the trail shows as paused.
type Hold struct {
	Run string
	// State is empty once the run is no longer stored, and so cannot go on. Code is that of a finished one's error.
	State RunState
	Kind  RunKind
	Code  string
	// Claimed says that a process is working on it.
	Claimed bool
	// Pending says that a call still waits for a person, and Approved that one would be sent now. Denied says that
	// the last one that was asked about was refused.
	Pending, Approved, Denied bool
	// Interrupted says that no call is held any more: the run went on, and was cut off.
	Interrupted bool
	// LastAction is that of the last decision since the run paused, if the trail has one.
	LastAction string
}

func (d *database) TrailHolds(ctx context.Context, runs []string) (holds []Hold, err error) {
	const (
		heldCalls = "c.run = a.id AND c.status = '" + StatusPaused + "'"
		last      = " FROM approvals p WHERE p.run = r.id ORDER BY p.seq DESC LIMIT 1), FALSE)"
		// A call of an earlier release does not name its approval.
		approved = "EXISTS (SELECT 1 FROM audit_calls c JOIN approvals p ON p.id = c.approval WHERE " + heldCalls +
			" AND p.decision = 'approved' AND p.expires > {now})" +
			" OR COALESCE((SELECT p.decision = 'approved' AND p.expires > {now}" + last
		// Such a call has no backend either. Others without an approval were only unfinished.
		interrupted = "NOT EXISTS (SELECT 1 FROM audit_calls c WHERE " + heldCalls +
			" AND (c.approval <> '' OR c.backend = ''))"
		query = `SELECT a.id, COALESCE(r.state, ''), COALESCE(r.kind, ''), COALESCE(r.code, ''),
			COALESCE(r.state = 'running' AND r.lease_end > {now}, FALSE),
			EXISTS (SELECT 1 FROM approvals p WHERE p.run = r.id AND p.decision = 'pending' AND p.expires > {now}),
			` + approved + `, COALESCE((SELECT p.decision = 'denied'` + last + `, ` + interrupted + `,
			COALESCE((SELECT e.action` + decisionsOn + `a.id
				AND e.started >= (SELECT MAX(c.started) FROM audit_calls c WHERE ` + heldCalls + `)
				ORDER BY e.started DESC LIMIT 1), '')
			FROM audit_runs a LEFT JOIN paused_runs r ON r.id = a.id AND r.expires > {now} WHERE a.id IN {list}`
	)
	err = d.use(ctx, trailRead, func(s session) (err error) {
		holds, err = listIn(s, func(h *Hold) []any {
			return []any{
				&h.Run, &h.State, &h.Kind, &h.Code, &h.Claimed, &h.Pending, &h.Approved, &h.Denied, &h.Interrupted,
				&h.LastAction,
			}
		}, query, runs)
		return err
	})
	return holds, err
}

func (d *database) TrailDecisions(ctx context.Context, run string) (events []EventRow, err error) {
	const size = maxDecisions * eventMemory
	err = load(ctx, ledger.Answer, size, 0, func() error {
		return d.use(ctx, trailRead, func(s session) (err error) {
			events, err = list(s, (*EventRow).fields,
				"SELECT "+eventColumns+decisionsOn+"? ORDER BY e.started LIMIT ?", run, maxDecisions)
			return err
		})
	})
	if err == nil {
		ledger.From(ctx).Shrink(ledger.Answer, size-int64(len(events))*eventMemory)
	}
	return events, err
}

// RunTexts are what a run can be told by.
type RunTexts struct {
	// Script and Message are sealed.
	Script, Message []byte
	// Tools are the first few by name.
	Tools []string
	// Calls, if they were asked for, have Place, User, Tool, Via and Arguments.
	Calls []CallRow
	// Size is about what all that takes in memory.
	Size int64
}

// TextsQuery selects the texts of as many of Runs, from the first on, as fit Size. That is at least one.
type TextsQuery struct {
	Runs  []string
	Calls bool
	Size  int64
}

func (d *database) TrailTexts(ctx context.Context, query TextsQuery, use func([]RunTexts) error) error {
	texts, err := d.measureTexts(ctx, query)
	if err != nil {
		return err
	}
	var size, largest int64
	byID := map[string]*RunTexts{}
	for i := range texts {
		size, largest, byID[query.Runs[i]] = size+texts[i].Size, max(largest, texts[i].Size), &texts[i]
	}
	// The caller opens one run's at a time, and makes a copy to search in.
	size += 2 * largest
	err = load(ctx, ledger.Data, size, largest, func() error {
		return d.use(ctx, trailRead, func(s session) error {
			return readTexts(s, query.Runs[:len(texts)], query.Calls, byID)
		})
	})
	if err != nil {
		return err
	}
	defer ledger.From(ctx).Shrink(ledger.Data, size)
	return use(texts)
}

// measureTexts gives only the sizes of those that fit.
func (d *database) measureTexts(ctx context.Context, query TextsQuery) (texts []RunTexts, _ error) {
	type measured struct {
		id   string
		size int64
	}
	calls, args := "0", []any{}
	if query.Calls {
		calls = `(SELECT CAST(COALESCE(SUM(? + length(tool) + COALESCE(length(arguments), 0)), 0) AS BIGINT)
			FROM audit_calls WHERE run = id AND place < ?)`
		args = []any{rowMemory, searchedCalls}
	}
	sizes := map[string]int64{}
	err := d.use(ctx, trailRead, func(s session) error {
		rows, err := listIn(s, func(m *measured) []any { return []any{&m.id, &m.size} },
			"SELECT id, COALESCE(length(script), 0) + COALESCE(length(message), 0) + "+calls+
				" FROM audit_runs WHERE id IN {list}", query.Runs, args...)
		for _, row := range rows {
			sizes[row.id] = row.size
		}
		return err
	})
	left := query.Size
	for _, id := range query.Runs {
		size := sizes[id] + rowMemory
		if left -= size; left < 0 && len(texts) > 0 {
			break
		}
		texts = append(texts, RunTexts{Size: size})
	}
	return texts, err
}

func readTexts(s session, ids []string, withCalls bool, into map[string]*RunTexts) error {
	runs, err := listIn(s, func(r *RunRow) []any { return []any{&r.ID, &r.Script, &r.Message} },
		"SELECT id, script, message FROM audit_runs WHERE id IN {list}", ids)
	if err != nil {
		return err
	}
	for _, run := range runs {
		into[run.ID].Script, into[run.ID].Message = run.Script, run.Message
	}
	tools, err := listIn(s, func(c *CallRow) []any { return []any{&c.Run, &c.Tool} },
		`SELECT id, tool FROM (SELECT id, tool, ROW_NUMBER() OVER (PARTITION BY id ORDER BY tool) AS place
		FROM audit_tools WHERE id IN {list}) named WHERE place <= `+strconv.Itoa(listedTools)+" ORDER BY id, tool", ids)
	for _, named := range tools {
		into[named.Run].Tools = append(into[named.Run].Tools, named.Tool)
	}
	if err != nil || !withCalls {
		return err
	}
	calls, err := listIn(s, func(c *CallRow) []any {
		return []any{&c.Run, &c.Place, &c.User, &c.Tool, &c.Via, &c.Arguments}
	}, "SELECT run, place, user_name, tool, via, arguments FROM audit_calls WHERE place < ? AND run IN {list}",
		ids, searchedCalls)
	for _, call := range calls {
		into[call.Run].Calls = append(into[call.Run].Calls, call)
	}
	return err
}

package audit

import (
	"context"
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/store"
)

// The size of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// flushTimeout is how long a read waits for the buffer to be stored.
const flushTimeout = 2 * time.Second

// ErrCursor is a fault of the caller, unlike other errors of reads.
var ErrCursor = errors.New("the cursor is not one that an earlier page gave")

// Query selects records. A zero field selects all.
type Query struct {
	User *string
	// Tool selects the runs that called it, directly or as a composite. Neither it nor Status applies to events.
	Tool, Status string
	// Until is the first time that is left out.
	Since, Until time.Time
	// Before is the cursor that the previous page gave.
	Before string
	// Limit is [DefaultLimit] if zero, and at most [MaxLimit].
	Limit int
}

// Runs lists runs, the newest first and without their sealed fields. next is empty on the last page.
func (l *Log) Runs(ctx context.Context, query Query) (runs []Run, next string, err error) {
	if l == nil {
		return []Run{}, "", nil
	}
	runs, next, err = page(ctx, l, query, l.store.TrailRuns, func(row store.RunRow) (Run, string) {
		return runOf(row), cursor(row.Started, row.ID)
	})
	if err == nil {
		err = l.setStates(ctx, runs)
	}
	return runs, next, err
}

// Events is [Log.Runs] for events.
func (l *Log) Events(ctx context.Context, query Query) (events []Event, next string, err error) {
	if l == nil {
		return []Event{}, "", nil
	}
	return page(ctx, l, query, l.store.TrailEvents, func(row store.EventRow) (Event, string) {
		return l.eventOf(row), cursor(row.Time, row.ID)
	})
}

// Decisions lists those on a run's calls, the oldest first. They do not say where their requests came from.
func (l *Log) Decisions(ctx context.Context, run string) (decisions []Event, _ error) {
	rows, err := l.store.TrailDecisions(ctx, run)
	for _, row := range rows {
		row.Source = ""
		decisions = append(decisions, l.eventOf(row))
	}
	return decisions, err
}

func (l *Log) eventOf(row store.EventRow) Event {
	reason, _ := l.keys.Open(row.Reason, runContext(row.ID, row.User, "reason")...) // or else it stays empty
	return Event{
		Time: row.Time, User: row.User, Action: row.Action, Subject: row.Subject, Run: row.Run, Count: row.Count,
		Source: sourceOf(row.Source), Reason: string(reason),
	}
}

func (q Query) limit() int {
	if q.Limit <= 0 {
		return DefaultLimit
	}
	return min(q.Limit, MaxLimit)
}

// trailQuery asks for one more than a page, which tells whether there is another.
func (l *Log) trailQuery(query Query) (wanted store.TrailQuery, err error) {
	wanted = store.TrailQuery{
		User: query.User, Tool: query.Tool, Status: query.Status, Since: l.retentionCutoff(), Before: query.Until,
		Limit: query.limit() + 1,
	}
	if query.Since.After(wanted.Since) {
		wanted.Since = query.Since
	}
	if query.Before != "" {
		wanted.Before, wanted.BeforeID, err = parseCursor(query.Before)
	}
	if !query.Until.IsZero() && query.Until.Before(wanted.Before) {
		wanted.Before, wanted.BeforeID = query.Until, ""
	}
	return wanted, err
}

func page[Row, Record any](
	ctx context.Context, l *Log, query Query,
	fetch func(context.Context, store.TrailQuery) ([]Row, error), convert func(Row) (record Record, cursor string),
) (records []Record, next string, err error) {
	limit := query.limit()
	wanted, err := l.trailQuery(query)
	if err != nil {
		return nil, "", err
	}
	l.catchUp(ctx, query.User)
	rows, err := fetch(ctx, wanted)
	if err != nil {
		return nil, "", err
	}
	records = make([]Record, min(len(rows), limit))
	for i := range records {
		records[i], next = convert(rows[i])
	}
	if len(rows) <= limit {
		next = ""
	}
	return records, next, nil
}

func cursor(at time.Time, id string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strconv.FormatInt(at.UnixMicro(), 10) + " " + id))
}

func parseCursor(text string) (at time.Time, id string, err error) {
	decoded, decodeErr := base64.RawURLEncoding.DecodeString(text)
	number, id, found := strings.Cut(string(decoded), " ")
	micros, parseErr := strconv.ParseInt(number, 10, 64)
	if decodeErr != nil || parseErr != nil || !found {
		return at, "", ErrCursor
	}
	return time.UnixMicro(micros), id, nil
}

// Get returns a run and its calls, or [store.ErrNotFound]. Sealed fields that cannot be opened stay empty.
func (l *Log) Get(ctx context.Context, id string) (Run, []Call, error) {
	return l.get(ctx, store.RunQuery{ID: id, Recording: true})
}

// Show is [Log.Get] without the recording, and only for that user's run unless user is nil.
func (l *Log) Show(ctx context.Context, id string, user *string) (Run, []Call, error) {
	return l.get(ctx, store.RunQuery{ID: id, User: user})
}

func (l *Log) read(ctx context.Context, query store.RunQuery) (store.RunRow, []store.CallRow, error) {
	if l == nil {
		return store.RunRow{}, nil, store.ErrNotFound
	}
	l.catchUp(ctx, query.User)
	row, calls, err := l.store.TrailRun(ctx, query)
	if err == nil && row.Started.Before(l.retentionCutoff()) {
		err = store.ErrNotFound
	}
	return row, calls, err
}

func (l *Log) get(ctx context.Context, query store.RunQuery) (Run, []Call, error) {
	row, callRows, err := l.read(ctx, query)
	if err != nil {
		return Run{}, nil, err
	}
	var unopened error
	open := func(sealed []byte, context []string) []byte {
		if len(sealed) == 0 {
			return nil
		}
		plain, err := l.keys.Open(sealed, context...)
		if err != nil {
			unopened = err
		}
		return plain
	}
	id, run := row.ID, runOf(row)
	run.Script = string(open(row.Script, runContext(id, row.User, "script")))
	run.Message = string(open(row.Message, runContext(id, row.User, "message")))
	run.Recording = open(row.Recording, runContext(id, row.User, "recording"))
	calls := make([]Call, len(callRows))
	for i, c := range callRows {
		calls[i] = Call{
			Run: c.Run, Place: c.Place, User: c.User, Tool: c.Tool, Via: c.Via, Access: c.Access, Started: c.Started,
			Status: c.Status, Code: c.Code, DurationMS: c.DurationMS, ResultBytes: c.ResultBytes, Count: c.Count,
			Source: sourceOf(c.Source), Backend: c.Backend, Approval: c.Approval,
			Why:       string(open(c.Why, whyContext(id, c.User, c.Place))),
			Arguments: open(c.Arguments, callContext(id, c.User, c.Place)),
		}
	}
	if unopened != nil {
		l.log.Warn("a run's sealed fields cannot be opened", zap.String("run", id), zap.Error(unopened))
	}
	one := []Run{run}
	err = l.setStates(ctx, one)
	return one[0], calls, err
}

func runOf(row store.RunRow) Run {
	if row.Status == statusRunning {
		// Its revision is when it was recorded, which for a run that sleeps is long ago.
		row.DurationMS += max(0, time.Since(time.UnixMicro(row.Revision)).Milliseconds())
	}
	return Run{
		ID: row.ID, User: row.User, Started: row.Started, Status: row.Status, Code: row.Code,
		DurationMS: row.DurationMS, Fuel: row.Fuel, MemoryBytes: row.MemoryBytes, CallCount: row.CallCount,
		Count: row.Count, Source: sourceOf(row.Source), ToolBytes: row.ToolBytes, AnswerBytes: row.AnswerBytes,
	}
}

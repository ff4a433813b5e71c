package store

import (
	"context"
	"time"
)

// Trail holds the audit trail.
type Trail interface {
	// WriteTrail stores all of batch durably, or none of it. It is safe to repeat. A row replaces one with
	// the same key unless that has a higher revision; sealed fields that it leaves empty are kept.
	WriteTrail(ctx context.Context, batch TrailBatch) error
	// TrailRuns lists runs without their sealed fields, and TrailEvents events. Both give the newest first.
	TrailRuns(ctx context.Context, query TrailQuery) ([]RunRow, error)
	TrailEvents(ctx context.Context, query TrailQuery) ([]EventRow, error)
	// TrailRun returns a run and its calls in order. Like the lists, it reserves them as the caller's answer.
	TrailRun(ctx context.Context, query RunQuery) (RunRow, []CallRow, error)
	// TrailHolds says what has become of runs that are shown as paused, in no order.
	TrailHolds(ctx context.Context, runs []string) ([]Hold, error)
	// TrailDecisions lists the first decisions on a run's calls, the oldest first.
	TrailDecisions(ctx context.Context, run string) ([]EventRow, error)
	// TrailTexts passes runs' texts to use, in the query's order. They are reserved until that returns.
	TrailTexts(ctx context.Context, query TextsQuery, use func([]RunTexts) error) error
	// TrailTotals gives the steps in which anything was counted, by time and backend. Records that were pushed out
	// of a full share still count.
	TrailTotals(ctx context.Context, query TotalsQuery) ([]Total, error)
	// EndLostRuns corrects the runs that are shown as running, although no process has had them for so long and
	// none will take them up.
	EndLostRuns(ctx context.Context, silence time.Duration) error
	// PruneTrail deletes what started before a time, in steps that let other writers in.
	PruneTrail(ctx context.Context, before time.Time) error
	// LimitTrail bounds the trail's size; 0 does not. A user above their [Share] loses their own oldest runs as they
	// add records. Events, and runs that have had [StatusSent] or [StatusPaused] in any row, leave only by age.
	LimitTrail(bytes int64)
}

// The statuses of a write that is about to be sent, and of a run or call that waits for a person.
const (
	StatusSent   = "sent"
	StatusPaused = "approval_required"
)

const statusUnknown = "outcome_unknown"

// TrailFullError names the users whose share of the trail is filled by records that must be kept.
type TrailFullError struct{ Users []string }

func (*TrailFullError) Error() string {
	return "the records of this user's writes and approvals fill their share of the audit trail; " +
		"the operator can raise audit.max_size or shorten audit.retention"
}

// TrailBatch is written in one transaction.
type TrailBatch struct {
	Runs   []RunRow
	Calls  []CallRow
	Events []EventRow
	// Refusable says that the rows announce what has yet to happen. They may get a [*TrailFullError].
	Refusable bool
}

// RunRow is a run as it is stored. Its key is ID. A run without a status is not shown.
type RunRow struct {
	ID, User                      string
	Started                       time.Time
	Revision                      int64
	Status, Code                  string
	DurationMS, Fuel, MemoryBytes int64
	CallCount                     int
	// ToolBytes are the results that the script received, and AnswerBytes what it gave back.
	ToolBytes, AnswerBytes int64
	// Script, Message, Recording and Original are sealed.
	Script, Message, Recording, Original []byte
	// Count is above 0 in a row that stands for several.
	Count int
	// Source says where the request came from. The first that is stored stays.
	Source string
}

// CallRow is a call as it is stored. Its key is Run and Place. Tool and Via are indexed, and have at most 512 bytes.
type CallRow struct {
	Run                             string
	Place                           int
	User                            string
	Started                         time.Time
	Revision                        int64
	Tool, Via, Access, Status, Code string
	DurationMS, ResultBytes         int64
	// Arguments and Why are sealed.
	Arguments, Why []byte
	Count          int
	// Source, Backend and Approval, unless empty, replace the ones that are stored.
	Source, Backend, Approval string
}

// EventRow is an event as it is stored. Its key is ID, and only a higher Count replaces it.
type EventRow struct {
	ID, User             string
	Time                 time.Time
	Action, Subject, Run string
	Count                int
	Source               string
	// Reason is sealed.
	Reason []byte
}

// RunQuery selects one run, if it is that user's or User is nil.
type RunQuery struct {
	ID   string
	User *string
	// Recording asks for that field too, which may be large.
	Recording bool
	// Original asks for that field in place of the calls.
	Original bool
}

// TrailQuery selects rows. A zero field selects all, except for Limit.
type TrailQuery struct {
	User *string
	// Tool selects the runs that called it, and Status those that have it. Neither applies to events.
	Tool, Status string
	Since        time.Time
	// Before and BeforeID are the time and id of the last row of the previous page.
	Before   time.Time
	BeforeID string
	Limit    int
}

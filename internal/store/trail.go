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
	// TrailRun returns a run and its calls in order.
	TrailRun(ctx context.Context, id string) (RunRow, []CallRow, error)
	// PruneTrail deletes what started before a time, in steps that let other writers in.
	PruneTrail(ctx context.Context, before time.Time) error
}

// TrailBatch is written in one transaction.
type TrailBatch struct {
	Runs   []RunRow
	Calls  []CallRow
	Events []EventRow
}

// RunRow is a run as it is stored. Its key is ID.
type RunRow struct {
	ID, User                      string
	Started                       time.Time
	Revision                      int64
	Status, Code                  string
	DurationMS, Fuel, MemoryBytes int64
	CallCount                     int
	// Script, Message and Recording are sealed.
	Script, Message, Recording []byte
}

// CallRow is a call as it is stored. Its key is Run and Place.
type CallRow struct {
	Run                             string
	Place                           int
	User                            string
	Started                         time.Time
	Revision                        int64
	Tool, Via, Access, Status, Code string
	DurationMS, ResultBytes         int64
	// Arguments are sealed.
	Arguments []byte
}

// EventRow is an event as it is stored. Its key is ID, and it is never replaced.
type EventRow struct {
	ID, User             string
	Time                 time.Time
	Action, Subject, Run string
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

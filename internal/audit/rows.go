package audit

import (
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/store"
)

const (
	// maxName bounds what a script can choose, such as the name of a tool that does not exist.
	maxName    = 512
	maxMessage = 16 << 10
	maxWhy     = 2 << 10
	// finalRevision is added to the revision of a final record, so that no passing state replaces it.
	finalRevision = 1 << 62
)

// The statuses that a later one follows.
const (
	statusRunning = "running"
	statusSent    = store.StatusSent
	statusPaused  = store.StatusPaused
)

// entry is a record on its way to the store. One of run, call and event is set, until rows replace it.
type entry struct {
	run     *Run
	call    *Call
	event   *Event
	eventID string
	rows    store.TrailBatch
	// unstreamed is for a record that is only stored, and earliest for one that ranks as of its run's start.
	unstreamed, earliest bool
	originalTooLarge     bool

	user string
	// revision is when it was made.
	revision int64
	// size is what it takes of the buffer. release, if set, gives back what it takes of the ledger.
	size    int64
	release func()
	queue   *queue
	fold    *fold
}

// entryOverhead is about what an entry takes apart from its texts.
const entryOverhead = 512

func entrySize(texts int) int64 { return int64(entryOverhead + texts) }

func (e *entry) discard() {
	if e.release != nil {
		e.release()
	}
}

// clip copies what it shortens, so that a buffered name does not hold on to all that a script gave.
func clip(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.Clone(plaintext.Clip(text, most))
}

func runEntry(run Run) *entry {
	run.ID, run.Code, run.Message = clip(run.ID, maxName), clip(run.Code, maxName), clip(run.Message, maxMessage)
	run.Lease = nil
	e := &entry{run: &run, user: run.User}
	var original int
	if run.Script == "" {
		run.Original = nil
	} else if run.Original != nil {
		run.Original, original, e.originalTooLarge = run.Original.detached()
		original += len(run.Script) // If it is masked, it is kept twice.
	}
	e.size = entrySize(len(run.User) + len(run.Client) + len(run.Script) + len(run.Message) + len(run.Recording) +
		original)
	return e
}

func callEntry(call Call) *entry {
	for _, name := range []*string{&call.Run, &call.Tool, &call.Via, &call.Code, &call.Backend} {
		*name = clip(*name, maxName)
	}
	call.Why = clip(call.Why, maxWhy)
	size := entrySize(len(call.User) + len(call.Client) + len(call.Tool) + len(call.Via) + len(call.Arguments) +
		len(call.Why))
	return &entry{call: &call, user: call.User, size: size}
}

func eventEntry(event Event) *entry {
	event.Subject = clip(event.Subject, maxMessage)
	size := entrySize(len(event.User) + len(event.Client) + len(event.Subject) + len(event.Reason))
	return &entry{event: &event, eventID: rand.Text(), user: event.User, size: size}
}

// prepare masks an entry's record in place, and makes its rows, sealed.
func (l *Log) prepare(e *entry) {
	batch, hide := &e.rows, l.secrets.Redactor()
	switch {
	case e.run != nil:
		r := e.run
		r.Started = orRevision(r.Started, e)
		shown := maskScript(hide.Text(r.Script))
		batch.Runs = append(batch.Runs, store.RunRow{
			ID: r.ID, User: r.User, Started: r.Started, Revision: rank(isFinal(r.Status), e),
			Status: r.Status, Code: r.Code, Count: r.Count, Source: l.storedSource(&r.Source),
			DurationMS: r.DurationMS, Fuel: r.Fuel, MemoryBytes: r.MemoryBytes, CallCount: r.CallCount,
			ToolBytes: r.ToolBytes, AnswerBytes: r.AnswerBytes, Original: l.storedOriginal(e, shown),
			Script:    l.seal([]byte(shown), runContext(r.ID, r.User, "script")),
			Message:   l.seal([]byte(maskText(hide.Text(r.Message))), runContext(r.ID, r.User, "message")),
			Recording: l.seal(r.Recording, runContext(r.ID, r.User, "recording")),
		})
		r.Script, r.Message, r.Recording, r.Original = "", "", nil, nil
	case e.call != nil:
		c := e.call
		c.Started, c.Arguments = orRevision(c.Started, e), maskArguments(hide.JSON(c.Arguments))
		c.Why = maskText(hide.Text(c.Why))
		batch.Calls = append(batch.Calls, store.CallRow{
			Run: c.Run, Place: c.Place, User: c.User, Started: c.Started, Tool: c.Tool, Via: c.Via,
			Revision: rank(isFinal(c.Status) && !mayBeRetried(c), e),
			Access:   c.Access, Status: c.Status, Code: c.Code, DurationMS: c.DurationMS, ResultBytes: c.ResultBytes,
			Count: c.Count, Source: l.storedSource(&c.Source), Backend: c.Backend, Approval: c.Approval,
			Arguments: l.seal(c.Arguments, callContext(c.Run, c.User, c.Place)),
			Why:       l.seal([]byte(c.Why), whyContext(c.Run, c.User, c.Place)),
		})
	default:
		v := e.event
		v.Time, v.Reason = orRevision(v.Time, e), maskText(hide.Text(v.Reason))
		batch.Events = append(batch.Events, store.EventRow{
			ID: e.eventID, User: v.User, Time: v.Time, Action: v.Action, Subject: v.Subject, Run: v.Run, Count: v.Count,
			Source: l.storedSource(&v.Source),
			Reason: l.seal([]byte(v.Reason), runContext(e.eventID, v.User, "reason")),
		})
	}
}

// storedSource masks the client's name in place.
func (l *Log) storedSource(source *access.Source) string {
	if *source == (access.Source{}) {
		return ""
	}
	source.Client = l.secrets.Redactor().Text(source.Client)
	return string(jsontext.Marshal(source))
}

func sourceOf(stored string) (source access.Source) {
	_ = json.Unmarshal([]byte(stored), &source) // It is empty where a record has none.
	return source
}

func orRevision(given time.Time, e *entry) time.Time {
	if given.IsZero() {
		given = time.UnixMicro(e.revision)
	}
	return given.UTC().Truncate(time.Microsecond)
}

func isFinal(status string) bool {
	return status != statusRunning && status != statusSent && status != statusPaused
}

// mayBeRetried says that a resume could still send the call, whose "sent" must then replace this record.
func mayBeRetried(c *Call) bool { return c.Status == "cancelled" || c.Code == "store_unavailable" }

func rank(final bool, e *entry) int64 {
	switch {
	case final:
		return e.revision + finalRevision
	case e.earliest:
		return e.run.Started.UnixMicro()
	}
	return e.revision
}

func runContext(id, user, field string) []string { return []string{"audit", id, user, field} }

func callContext(run, user string, place int) []string {
	return runContext(run, user, "call "+strconv.Itoa(place))
}

func whyContext(run, user string, place int) []string {
	return runContext(run, user, "why "+strconv.Itoa(place))
}

func (l *Log) seal(plain []byte, context []string) []byte {
	if len(plain) == 0 {
		return nil
	}
	return l.keys.Seal(plain, context...)
}

func appendRows(to *store.TrailBatch, rows store.TrailBatch) {
	to.Runs = append(to.Runs, rows.Runs...)
	to.Calls = append(to.Calls, rows.Calls...)
	to.Events = append(to.Events, rows.Events...)
}

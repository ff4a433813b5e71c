package gateway

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/runtime"
)

// journalFormat changes when an older build could not read the result. The types below are stored with
// encoding/gob, which keeps every byte as JSON would not. Their field names and the kinds' numbers are the format.
const journalFormat = 1

// order is what a run was asked to do: a script, or else one call of Tool with Input as its arguments.
type order struct {
	Code, Tool     string
	Input          []byte
	IncludeResults bool
	Limits         config.Limits
	Started        time.Time
}

type entryKind int

const (
	// What the guest of Frame saw and did, in its order.
	sawSeed      entryKind = 1
	sawClock     entryKind = 2
	sawLookup    entryKind = 3
	startedCall  entryKind = 4
	startedSleep entryKind = 5
	sawReply     entryKind = 6
	gaveUp       entryKind = 7
	// What became of the call at Place.
	callHeld     entryKind = 8
	callSent     entryKind = 9
	callIsScript entryKind = 10
	callFinished entryKind = 11
	// The run as a whole.
	warned     entryKind = 12
	overflowed entryKind = 13
)

type entry struct {
	Kind entryKind
	// Frame is 0 for the caller's script, and for a script tool the place of its call plus one.
	Frame, Task, Place int
	// Text is a seed, a digest, an approval's id or a warning.
	Text string
	// Time is a clock reading in milliseconds, made Count times in a row, or when a sleep is due in the run's own time.
	Time  int64
	Count int
	// Beside is the size of what is stored with an approval, which counts towards the journal's.
	Beside int
	Reply  *runtime.Reply
	Start  *callStart
	End    *callEnd
}

// callStart is what is known of a call when it is made.
type callStart struct {
	// Name is the one that discovery prints, however the script spelled it. Via is the script tool that calls.
	Name, Via string
	Backend   string
	// Access and Definition, a digest, are empty if the name is of no tool that the caller may use.
	Access, Definition string
	// Unnamed says that Name, which a script tool used, is not for the caller to learn.
	Unnamed bool
	// Arguments are abridged.
	Arguments json.RawMessage
	// At is in the run's own time, which leaves out pauses.
	At time.Duration
}

type callEnd struct {
	Report      Call
	Failure     *backend.Error
	Fatal       *runtime.Error
	Attachments []backend.Attachment
	Truncated   bool
	// Fuel is what a script tool's guest used.
	Fuel int64
}

// weight is about the memory that an entry takes.
func (e *entry) weight() int64 {
	const fixed = 100
	size := int64(fixed + len(e.Text) + e.Beside)
	if e.Reply != nil {
		size += int64(fixed + len(e.Reply.Value) + len(e.Reply.Meta))
	}
	if e.Start != nil {
		size += int64(2*fixed + len(e.Start.Name) + len(e.Start.Arguments))
	}
	if e.End != nil {
		size += 10*fixed + sizeOf(backend.Result{Attachments: e.End.Attachments})
		if failure := e.End.Failure; failure != nil {
			size += 2 * int64(len(failure.Message))
		}
	}
	return size
}

// chunk is a stretch of a journal as it is stored.
type chunk struct {
	Format int
	Engine string
	// Order is in a chunk that starts the journal.
	Order *order
	// First is the number of the first entry. A chunk whose storing seemed to fail is sent again within the next.
	First   int
	Entries []entry
	// Elapsed is the run's own time so far.
	Elapsed time.Duration
	// Outcome is set in a recording of a whole run.
	Outcome *Recorded
}

// journal is the list of all that a run's guests observed, and of what became of their calls.
// A nil journal records nothing.
type journal struct {
	pool  *memoryPool
	limit int64

	mu      sync.Mutex
	entries []entry
	size    int64
	full    bool
	// frozen entries may have been stored, and so must not change.
	frozen int
}

func (j *journal) add(e entry) {
	if j == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.full {
		return
	}
	if last := len(j.entries) - 1; e.Kind == sawClock && last >= j.frozen {
		if before := &j.entries[last]; before.Kind == sawClock && before.Frame == e.Frame && before.Time == e.Time {
			before.Count++
			return
		}
	}
	if !j.reserve(e.weight()) {
		j.full, e = true, entry{Kind: overflowed}
	}
	j.entries = append(j.entries, e)
}

// reserve is called with mu held, or before the journal is shared.
func (j *journal) reserve(bytes int64) bool {
	if j.size+bytes > j.limit || !j.pool.reserve(bytes) {
		return false
	}
	j.size += bytes
	return true
}

func (j *journal) isWhole() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return !j.full
}

func (j *journal) since(first int) []entry {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.frozen = len(j.entries)
	return j.entries[first:j.frozen]
}

func (j *journal) close() {
	if j != nil {
		j.pool.used.Add(-j.size)
	}
}

// chunkFrom returns the run's journal from an entry on.
func (r *run) chunkFrom(first int) chunk {
	c := chunk{Format: journalFormat, Engine: r.gateway.runtime.Fingerprint(), First: first, Entries: r.journal.since(first), Elapsed: r.elapsed()}
	if first == 0 {
		c.Order = &r.order
	}
	return c
}

func (c chunk) encode() []byte {
	var buffer bytes.Buffer
	if err := gob.NewEncoder(&buffer).Encode(c); err != nil {
		panic(fmt.Errorf("gateway: a journal does not encode: %w", err))
	}
	return buffer.Bytes()
}

// extend adds the next stored chunk to those before it.
func (c *chunk) extend(encoded []byte) error {
	var next chunk
	switch err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&next); {
	case err != nil || next.Format != journalFormat:
		return errors.New("its journal was written by a newer version of Sandmesh")
	case next.First > len(c.Entries) || (next.Order == nil && c.Order == nil):
		return errors.New("part of its journal is missing")
	case next.Order == nil:
		next.Order = c.Order
	}
	next.First, next.Entries = 0, append(c.Entries[:next.First], next.Entries...)
	*c = next
	return nil
}

func digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:", len(part))
		hash.Write(part)
	}
	return string(hash.Sum(nil))
}

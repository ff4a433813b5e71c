// Package audit keeps the trail of runs, calls and decisions.
package audit

import (
	"encoding/json"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// Run is one run. A later record with the same ID replaces it.
type Run struct {
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Started time.Time `json:"started_at"`
	// Source is that of the request which began the run.
	access.Source
	// Status is one of [RunStatuses]. Code is the error's.
	Status      string `json:"status"`
	Code        string `json:"code,omitempty"`
	DurationMS  int64  `json:"duration_ms"`
	Fuel        int64  `json:"fuel"`
	MemoryBytes int64  `json:"memory_bytes"`
	CallCount   int    `json:"call_count"`
	// State is one of [RunStates]. It is the status, except that it says what has become of a run that has paused.
	// Resumable says that such a run waits for its owner's resume. Both are set by a read.
	State     string `json:"state,omitempty"`
	Resumable bool   `json:"resumable,omitempty"`
	// ToolBytes are the results that a script which has ended received, and AnswerBytes what it gave back.
	ToolBytes   int64 `json:"tool_bytes,omitempty"`
	AnswerBytes int64 `json:"answer_bytes,omitempty"`
	// Original, if set, is kept for [Log.Original]. Its Code is left out, since that is Script.
	Original *Original `json:"-"`
	// Script and Message, the error's, are stored sealed, and are left out of lists and the stream.
	Script  string `json:"script,omitempty"`
	Message string `json:"message,omitempty"`
	// Recording, if any, is what a replay needs. It is stored sealed.
	Recording []byte `json:"-"`
	// Count, if set, is how many runs the record stands for. All had this script, and were refused before they began.
	Count int `json:"count,omitempty"`
	// Lease, if set, names the account in the ledger that holds a large record until it is stored.
	Lease *ledger.Lease `json:"-"`
}

// RunStatuses are all that a [Run] can have.
var RunStatuses = []string{"ok", "error", statusRunning, statusPaused}

// Call is one tool call. A later record with the same Run and Place replaces it.
type Call struct {
	Run string `json:"run"`
	// Place counts a run's calls from 0, in the order in which they were made.
	Place   int       `json:"place"`
	User    string    `json:"user"`
	Tool    string    `json:"tool"`
	Via     string    `json:"via,omitempty"`
	Access  string    `json:"access,omitempty"`
	Started time.Time `json:"started_at"`
	// Source differs from the run's if another request resumed it.
	access.Source
	// Status is sent (a write with no outcome so far), ok, error, cancelled, outcome_unknown or approval_required.
	Status      string `json:"status"`
	Code        string `json:"code,omitempty"`
	DurationMS  int64  `json:"duration_ms"`
	ResultBytes int64  `json:"result_bytes"`
	// Arguments are abridged. They are stored sealed, with the values of secret-looking keys masked.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Backend is empty for a tool that does not exist.
	Backend string `json:"backend,omitempty"`
	// Approval is the last one that was asked for the call. Why is the reason that rules gave, and is stored sealed.
	Approval string `json:"approval,omitempty"`
	Why      string `json:"why,omitempty"`
	// Count, if set, is how many calls the record stands for: this one, and later ones that were refused alike.
	Count int `json:"count,omitempty"`
	// Refused says that nothing was sent and nobody was asked, so that the record may be folded. It is not stored.
	Refused bool `json:"-"`
}

// Event is something that a person did outside a run, such as a decision or the change of a credential.
type Event struct {
	Time time.Time `json:"time"`
	User string    `json:"user"`
	access.Source
	// Action is a fixed word, such as approve, deny or credential_set.
	Action string `json:"action"`
	// Subject is what it was done to. It holds no secret.
	Subject string `json:"subject"`
	Run     string `json:"run,omitempty"`
	// Reason is the one that a person gave for a decision. It is stored sealed.
	Reason string `json:"reason,omitempty"`
	// Count, if set, is how many times it happened. Time is then the last.
	Count int `json:"count,omitempty"`
}

// Package approval keeps the runs that outlive their request, lets people decide on the calls that hold them, and hands
// a run to the one process that carries it on. Answers and journals are opaque to it. docs/design.md has the states.
package approval

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/internal/telemetry"
)

// Options are what a [Service] works with.
type Options struct {
	Store   store.Pauses
	Keys    *seal.Keys
	Audit   *audit.Log
	Metrics *telemetry.Metrics
	Log     *zap.Logger
	Rights  func(access.Caller) access.Rights
	// RequirePerson refuses a reply to a question that a script may have sent.
	RequirePerson func(access.Caller) error
	// Stopping ends when the process can wait no longer for the store.
	Stopping context.Context
	// Deployment is the same for all processes that may wake each other's background runs.
	Deployment string
	// Decided, if set, is called after each decision.
	Decided func()
	// BaseURL is where the console is served, if anywhere.
	BaseURL string
}

// Service is safe for concurrent use. The errors that it gives a caller are [*access.Refusal]s.
type Service struct {
	opts Options
	// process names this one as a keeper.
	process string
	// late holds the ids of resumed runs that ended while the store was down, until their answer is stored.
	late        sync.Map
	storingLate sync.WaitGroup

	webhook atomic.Pointer[Webhook]
	// requested wakes the announcer.
	requested  chan struct{}
	announcing sync.WaitGroup
}

// New returns a service that must be closed.
func New(opts Options) *Service {
	s := &Service{opts: opts, process: NewID("process"), requested: make(chan struct{}, 1)}
	s.UseWebhook(Webhook{})
	return s
}

// Close waits for the answers that are still to be stored, or given up on, and for the announcer.
func (s *Service) Close() {
	s.storingLate.Wait()
	s.announcing.Wait()
}

// Approval is a call that waits for a decision, as the run's answer shows it.
type Approval struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Arguments are abridged in an answer that would otherwise pass the output limit.
	Arguments json.RawMessage `json:"arguments"`
	Via       string          `json:"via,omitempty"`
	ExpiresAt time.Time       `json:"expires_at"`
	Cause
}

// Cause says why a call is held. It is empty where only the caller's roles ask for an approval.
type Cause struct {
	// Rule names the rules that ask, and Why explains that in a sentence.
	Rule string `json:"rule,omitempty"`
	Why  string `json:"why,omitempty"`
}

// Details are what an approver sees of a call. They are stored sealed, as JSON.
type Details struct {
	Arguments json.RawMessage `json:"arguments"`
	Via       string          `json:"via,omitempty"`
	Script    string          `json:"script,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	// Pinned names the arguments that the operator sets.
	Pinned []string `json:"pinned,omitempty"`
	// UserName and UserEmail are the owner's.
	UserName  string `json:"user_name,omitempty"`
	UserEmail string `json:"user_email,omitempty"`
	Cause
}

// NewID starts with the time, so that new rows stand together in the store's indexes.
func NewID(kind string) string {
	return kind + "_" + strconv.FormatInt(time.Now().UnixMilli(), 36) + strings.ToLower(rand.Text()[:randomLength])
}

// TimeOf returns when an id was made.
func TimeOf(id string) time.Time {
	_, rest, _ := strings.Cut(id, "_")
	millis, _ := strconv.ParseInt(rest[:max(0, len(rest)-randomLength)], 36, 64)
	return time.UnixMilli(millis)
}

const randomLength = 20

// Each kind of sealed value is bound to its run and user, so that none can stand in for another.
const (
	sealedJournal  = "journal"
	sealedAnswer   = "answer"
	sealedApproval = "approval"
	sealedQuestion = "question"
	sealedOwner    = "owner"
	sealedNote     = "note"
)

func detailsBinding(a store.Approval) []string {
	return []string{sealedApproval, a.Run, a.User, a.ID, a.Name}
}

func (s *Service) storeDown(err error) error {
	if ledger.IsRefusal(err) {
		return access.Refuse(access.Busy, "nothing was done: %v", err)
	}
	s.opts.Log.Warn("the store cannot be used", zap.Error(err))
	return access.Refuse(access.Unavailable, "the store cannot be reached, so nothing was done: try again shortly").
		WithCode(backend.CodeStoreUnavailable)
}

// Unreadable refuses a request for a run whose stored data cannot be used.
func (s *Service) Unreadable(err error) error {
	s.opts.Log.Error("a paused run's data does not open", zap.Error(err))
	return access.Refuse(access.Conflict, "the run's stored data does not open with this server's seal keys, "+
		"so nothing was done: ask the operator").WithCode("resume_incompatible")
}

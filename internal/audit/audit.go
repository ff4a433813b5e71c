package audit

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/secret/redact"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/internal/store"
)

const (
	// maxIntended bounds the writes whose outcome is known to be vital.
	maxIntended = 4096
	// largeRun is the size from which a run's record is held on its user's account in the ledger, not in the buffer.
	largeRun     = 128 << 10
	closeTimeout = 5 * time.Second
)

// Config configures the trail.
type Config struct {
	Retention time.Duration
	// MaxSize bounds the trail in the store, in bytes. Zero does not.
	MaxSize int64
	// Stream is "stdout", "stderr", the path of a file, or empty for none.
	Stream string
	// Full keeps what a replay needs, results included.
	Full bool
}

// Options are what a [Log] needs.
type Options struct {
	Store  store.Store
	Keys   *seal.Keys
	Config Config
	Log    *zap.Logger
	// Secrets are the operator's, and may be nil. A user's are not masked by value, or they could hide anything from an auditor.
	Secrets *redact.Set
}

// Log writes and reads the trail. It is safe for concurrent use, and a nil Log is an empty trail that keeps nothing.
type Log struct {
	store     store.Trail
	keys      *seal.Keys
	retention time.Duration
	log       *zap.Logger
	stream    *stream
	secrets   *redact.Set

	mu sync.Mutex
	// fresh are the records that the writer has yet to see. queues and bytes also cover those that it has not stored.
	fresh  []*entry
	queues map[holder]*queue
	bytes  int64
	folds  *simplelru.LRU[foldKey, *fold]
	// attempted is closed, and replaced, when the writer has tried a batch. failing is how that went.
	attempted chan struct{}
	failing   bool
	// writingSince is zero unless a batch is on its way.
	writingSince time.Time
	revision     int64
	closed       bool

	lost atomic.Int64
	// correcting spaces the searches for runs whose process has died.
	correcting rate.Sometimes
	// intended holds the runs and calls that [Log.Intent] has stored and that still await their outcome.
	intended *lru.Cache[callKey, struct{}]
	intents  chan intent
	// intending shares the places in a commit of intents between users.
	intending   *ledger.Shares
	wake, hurry chan struct{}

	alive   context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	closing sync.Once
}

type callKey struct {
	run   string
	place int
}

const wholeRun = -1

// New starts a Log. It fails if the stream cannot be opened.
func New(options Options) (*Log, error) {
	l := &Log{
		store: options.Store, keys: options.Keys, retention: options.Config.Retention,
		log: cmp.Or(options.Log, zap.NewNop()), secrets: cmp.Or(options.Secrets, redact.NewSet(nil)),
		intents: make(chan intent), wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
		queues: map[holder]*queue{}, attempted: make(chan struct{}), intending: ledger.NewShares(maxIntents, maxIntents),
	}
	l.correcting.Interval = time.Second
	var err error
	if l.intended, err = lru.New[callKey, struct{}](maxIntended); err != nil {
		return nil, err
	}
	if l.folds, err = simplelru.NewLRU[foldKey, *fold](maxFolds, nil); err != nil {
		return nil, err
	}
	if l.stream, err = openStream(options.Config.Stream, l.log, &l.lost); err != nil {
		return nil, err
	}
	l.store.LimitTrail(options.Config.MaxSize)
	l.alive, l.stop = context.WithCancel(context.Background())
	l.workers.Go(l.writeBuffered)
	l.workers.Go(l.writeIntents)
	l.workers.Go(l.prune)
	return l, nil
}

// Run records a run. Like [Log.Call] and [Log.Event] it does not wait for the store, unless the user's records come
// faster than a working store takes them. The caller must not change the Recording afterwards.
func (l *Log) Run(run Run) {
	if l == nil {
		return
	}
	e, vital := runEntry(run), l.intended.Remove(callKey{run.ID, wholeRun})
	refused := run.Code != "" && run.Fuel == 0 && run.CallCount == 0
	if !vital && refused && len(run.Script)+len(run.Recording) <= largeRun {
		key := foldKeyOf("run", run.User, run.KeyID, run.Code, run.Script, run.Message)
		l.mu.Lock()
		defer l.mu.Unlock()
		l.addRepeated(e, false, key, runFoldWindow)
		return
	}
	if e.size > largeRun && run.Lease != nil {
		// It is held twice while it is sealed, and the driver copies it.
		if release, err := run.Lease.Keep(ledger.Journal, 3*e.size); err == nil {
			e.release, e.size = release, e.unsealed().size
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.add(e, vital) {
		return
	}
	e.discard()
	if e.size > largeRun {
		l.add(e.unsealed(), vital) // the rest may still fit
	}
}

// Call records a call.
func (l *Log) Call(call Call) {
	if l == nil {
		return
	}
	call.Arguments = slices.Clone(call.Arguments)
	e := callEntry(call)
	vital := l.intended.Remove(callKey{call.Run, call.Place}) || call.Status == "outcome_unknown"
	l.mu.Lock()
	defer l.mu.Unlock()
	if !call.Refused || vital {
		l.add(e, vital)
		return
	}
	tool := call.Tool
	if call.Access == "" {
		tool = "" // a script can make up any number of names
	}
	l.addRepeated(e, false, foldKeyOf("call", call.Run, call.Code, tool), callFoldWindow)
}

// Event records an event.
func (l *Log) Event(event Event) {
	if l == nil {
		return
	}
	e := eventEntry(event)
	l.mu.Lock()
	defer l.mu.Unlock()
	if event.Run != "" {
		l.add(e, true) // each is about a write or an approval of its own
		return
	}
	l.addRepeated(e, true, foldKeyOf("event", event.User, event.KeyID, event.Action, e.event.Subject), eventFoldWindow)
}

// Lost counts the records that this process could not bring to the store or to the stream.
func (l *Log) Lost() int64 {
	if l == nil {
		return 0
	}
	return l.lost.Load()
}

// Close stores what is buffered, as far as that is possible within a few seconds. It leaves the store open.
func (l *Log) Close() {
	if l == nil {
		return
	}
	l.closing.Do(func() {
		l.mu.Lock()
		l.closed = true
		l.mu.Unlock()
		l.flush(context.Background(), nil, closeTimeout)
		l.stop()
		l.workers.Wait()
		l.stream.close()
		l.discardBuffer()
		if lost := l.lost.Load(); lost > 0 {
			l.log.Error("audit records were lost", zap.Int64("records", lost))
		}
	})
}

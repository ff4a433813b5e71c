package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/secret/redact"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/internal/testing/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var testKeys = must(seal.New(strings.Repeat("k", 32)))

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func await(t *testing.T, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the condition was never met")
		}
	}
}

func start(t testing.TB, s store.Store, settings Config) *Log {
	l := must(New(Options{Store: s, Keys: testKeys, Config: settings}))
	t.Cleanup(l.Close)
	return l
}

// statuses gives a run's status and those of its calls.
func statuses(l *Log, id string) string {
	run, calls, err := l.Get(context.Background(), id)
	if err != nil {
		return err.Error()
	}
	for _, call := range calls {
		run.Status += " " + call.Status
	}
	return run.Status
}

// faulty is a store whose trail can be made unwritable.
type faulty struct {
	store.Store
	down atomic.Bool
}

func (f *faulty) WriteTrail(ctx context.Context, batch store.TrailBatch) error {
	if f.down.Load() {
		return errors.New("down")
	}
	return f.Store.WriteTrail(ctx, batch)
}

func TestRecordsAreMaskedSealedAndStreamed(t *testing.T) {
	dir, at := t.TempDir(), time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	streamPath := filepath.Join(t.TempDir(), "audit.jsonl")
	ok(os.WriteFile(streamPath, []byte("earlier\n"), 0o600))
	s := storetest.OpenWith(t, store.Options{DataDir: dir})
	l := start(t, s, Config{Stream: streamPath})
	from := access.Source{KeyID: "k", Client: "c\n", Address: "192.0.2.1"}
	run := Run{
		ID: "r", User: "u\n", Started: at, Source: from, Status: "error", Code: "timeout",
		DurationMS: 1, Fuel: 2, MemoryBytes: 3, CallCount: 1, Original: &Original{Input: []byte(`"planted"`)},
		Script: `planted({token: "abc"})`, Message: "planted password=abc", Recording: []byte("planted token=abc"),
	}
	call := Call{
		"r", 0, "u\n", "crm_send", "", "write", at, from, "ok", "", 4, 5,
		[]byte(`{"to":"planted","token":"abc"}`), "", "", "", 0, false,
	}
	event := Event{at, "lead", from, "approve", "crm_send", "r", "because", 0}
	l.Call(call)
	l.Run(run)
	l.Event(event)

	gotRun, gotCalls, err := l.Get(t.Context(), "r")
	ok(err)
	run.Script, run.Message, call.Arguments = `planted({token: "[redacted]"})`, "planted password=[redacted]", []byte(`{"to":"planted","token":"[redacted]"}`)
	run.State, run.Original = "error", nil
	equal(t, gotRun, run)
	equal(t, gotCalls, []Call{call})
	events, _, err := l.Events(t.Context(), Query{})
	equal(t, must(events, err), []Event{event})

	l.Close()
	equal(t, string(must(os.ReadFile(streamPath))), `earlier
{"type":"call","run":"r","place":0,"user":"u\n","tool":"crm_send","access":"write","started_at":"2026-01-02T03:04:05Z","key_id":"k","client":"c\n","address":"192.0.2.1","status":"ok","duration_ms":4,"result_bytes":5,"arguments":{"to":"planted","token":"[redacted]"}}
{"type":"run","id":"r","user":"u\n","started_at":"2026-01-02T03:04:05Z","key_id":"k","client":"c\n","address":"192.0.2.1","status":"error","code":"timeout","duration_ms":1,"fuel":2,"memory_bytes":3,"call_count":1}
{"type":"event","time":"2026-01-02T03:04:05Z","user":"lead","key_id":"k","client":"c\n","address":"192.0.2.1","action":"approve","subject":"crm_send","run":"r","reason":"because"}
`)
	var stored string
	for _, file := range must(os.ReadDir(dir)) {
		stored += string(must(os.ReadFile(filepath.Join(dir, file.Name()))))
	}
	equal(t, []bool{strings.Contains(stored, "crm_send"), strings.Contains(stored, "planted")}, []bool{true, false})

	withoutKey := must(New(Options{Store: s, Keys: must(seal.New(strings.Repeat("n", 32)))}))
	defer withoutKey.Close()
	gotRun, gotCalls, err = withoutKey.Get(t.Context(), "r")
	run.Script, run.Message, run.Recording, call.Arguments = "", "", nil, nil
	equal(t, []any{gotRun, gotCalls, err}, []any{run, []Call{call}, nil})
}

func TestIntentIsStoredAtOnceAndNeverUndoesAnOutcome(t *testing.T) {
	s := storetest.Open(t)
	l, other, run := start(t, s, Config{}), start(t, s, Config{}), Run{ID: "r", Script: "script"}
	l.Call(Call{Run: "r", Status: statusPaused})
	l.Run(Run{ID: "r", Status: statusPaused})
	var writes sync.WaitGroup
	for place := range 3 {
		writes.Go(func() { ok(l.Intent(t.Context(), run, Call{Run: "r", Place: place})) })
	}
	writes.Wait()
	equal(t, statuses(other, "r"), "running sent sent sent")
	equal(t, statuses(l, "r"), "running sent sent sent")

	l.Call(Call{Run: "r", Status: "ok"})
	l.Run(Run{ID: "r", Status: statusPaused})
	equal(t, statuses(l, "r"), "approval_required ok sent sent")
	other.Run(Run{ID: "r", Status: "error"})
	other.Close()
	ok(l.Intent(t.Context(), run, Call{Run: "r"}))
	equal(t, statuses(l, "r"), "error ok sent sent")
}

func TestIntentReplacesAnAttemptThatSentNothing(t *testing.T) {
	l := start(t, storetest.Open(t), Config{})
	for place, attempt := range []Call{{Status: "cancelled", Code: "cancelled"}, {Status: "error", Code: "store_unavailable"}} {
		attempt.Run, attempt.Place = "r", place
		l.Call(attempt)
		l.Flush(t.Context())
		ok(l.Intent(t.Context(), Run{ID: "r"}, Call{Run: "r", Place: place}))
	}
	equal(t, statuses(l, "r"), "running sent sent")
}

func TestOutageKeepsOutcomesAndCountsLoss(t *testing.T) {
	s := &faulty{Store: storetest.Open(t)}
	l := start(t, s, Config{})
	ok(l.Intent(t.Context(), Run{ID: "write"}, Call{Run: "write"}))
	s.down.Store(true)
	if l.Intent(t.Context(), Run{ID: "refused"}, Call{Run: "refused"}) == nil {
		t.Fatal("an intent succeeded without the store")
	}
	l.Run(Run{ID: "huge", Status: "ok", Recording: make([]byte, maxBuffered)})
	equal(t, l.Lost(), int64(1))
	for range maxBuffered/2/entryOverhead + 6 {
		l.Run(Run{ID: "read", Status: "ok"})
	}
	l.Call(Call{Run: "write", Status: "ok"})
	l.Run(Run{ID: "write", Status: "ok"})
	equal(t, statuses(l, "write"), "running sent")
	equal(t, l.Lost(), int64(8))

	s.down.Store(false)
	reader := start(t, s, Config{})
	await(t, func() bool {
		return statuses(reader, "write")+statuses(reader, "read")+statuses(reader, "huge") == "ok okokok"
	})
	l.Close()
	equal(t, l.Lost(), int64(8))
}

func TestCloseCountsWhatItCannotStore(t *testing.T) {
	s := &faulty{Store: storetest.Open(t)}
	l := start(t, s, Config{})
	s.down.Store(true)
	l.Run(Run{ID: "before"})
	l.Close()
	l.Run(Run{ID: "after"})
	equal(t, l.Lost(), int64(2))
	equal(t, l.Intent(t.Context(), Run{}, Call{}), errClosed)
}

func TestPages(t *testing.T) {
	l, at := start(t, storetest.Open(t), Config{}), time.Now()
	for i := range 6 {
		l.Run(Run{ID: fmt.Sprint(i), Status: "ok", Started: at.Add(time.Duration(i/4) * time.Second), Script: "sealed"})
	}
	var seen string
	for query := (Query{Limit: 3}); ; {
		runs, next, err := l.Runs(t.Context(), query)
		for _, run := range must(runs, err) {
			seen += run.ID + run.Script
		}
		if seen, query.Before = seen+"|", next; next == "" {
			break
		}
	}
	equal(t, seen, "543|210|")
	_, _, err := l.Runs(t.Context(), Query{Before: "\x00"})
	equal(t, err, ErrCursor)
}

func TestRetention(t *testing.T) {
	s := storetest.Open(t)
	forever, brief := start(t, s, Config{}), start(t, s, Config{Retention: time.Second})
	brief.Run(Run{ID: "old", Status: "ok", Started: time.Now().Add(-time.Hour)})
	brief.Run(Run{ID: "new", Status: "ok", Started: time.Now().Add(time.Hour)})
	equal(t, statuses(brief, "old"), store.ErrNotFound.Error())
	await(t, func() bool { return statuses(forever, "old") != "ok" && statuses(forever, "new") == "ok" })
}

func TestNilLog(t *testing.T) {
	var l *Log
	l.Run(Run{})
	l.Call(Call{})
	l.Event(Event{})
	l.Close()
	runs, _, err := l.Runs(t.Context(), Query{})
	equal(t, []any{runs, err, l.Intent(t.Context(), Run{}, Call{}), l.Lost(), statuses(l, "r")}, []any{[]Run{}, nil, nil, int64(0), store.ErrNotFound.Error()})
}

// BenchmarkRun includes the work in the background. Ids that grow with time halve its cost.
func BenchmarkRun(b *testing.B) {
	l := start(b, storetest.Open(b), Config{})
	for i := 1; b.Loop(); i++ {
		id := fmt.Sprintf("%08d%s", i, rand.Text())
		l.Call(Call{Run: id, Tool: "crm_get", Status: "ok", Arguments: []byte(`{"id":1}`)})
		if l.Run(Run{ID: id, Status: "ok", Script: "return 1"}); i%maxBatch == 0 {
			l.flush(b.Context(), nil, time.Minute)
		}
	}
}

func BenchmarkIntent(b *testing.B) {
	l := start(b, storetest.Open(b), Config{})
	for b.Loop() {
		id := rand.Text()
		ok(l.Intent(b.Context(), Run{ID: id, Script: "return 1"}, Call{Run: id, Arguments: []byte(`{"id":1}`)}))
	}
}

func TestTheOperatorsSecretsAreMaskedUnderAnyName(t *testing.T) {
	secrets := redact.NewSet(nil)
	secrets.Keep("plain looking")
	l := must(New(Options{Store: storetest.Open(t), Keys: testKeys, Secrets: secrets}))
	t.Cleanup(l.Close)
	l.Call(Call{Run: "r", Status: "ok", Arguments: []byte(`{"note":"plain looking"}`)})
	l.Run(Run{ID: "r", Status: "error", Script: `send("plain looking")`, Message: "bad plain%20looking"})

	run, calls, err := l.Get(t.Context(), "r")
	ok(err)
	equal(t, []string{run.Script, run.Message, string(calls[0].Arguments)}, []string{`send("[redacted]")`, "bad [redacted]", `{"note":"[redacted]"}`})
}

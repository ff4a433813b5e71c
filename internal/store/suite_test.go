package store

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

// fixture is one empty database. Each call of open stands for another process.
type fixture struct {
	*testing.T
	options Options
	*database
}

func (f fixture) open() *database {
	f.Helper()
	opened, err := Open(f.Context(), f.options)
	f.ok(err)
	f.Cleanup(func() { f.ok(opened.Close()) })
	return opened.(*database)
}

func (f fixture) ok(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) is(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got error %v, want %v", err, want)
	}
}

func (f fixture) equal(got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Fatalf("got %+v, want %+v", got, want)
	}
}

func (f fixture) sql(query string, args ...any) {
	f.Helper()
	f.ok(f.write(f.Context(), func(s session) error { return s.exec(query, args...) }))
}

func (f fixture) rows(table string) (count int) {
	f.Helper()
	f.ok(f.read(f.Context(), func(s session) error { return s.one([]any{&count}, "SELECT COUNT(*) FROM "+table) }))
	return count
}

// race makes attempts at once, from two processes, and returns how many won. The others must give lost.
func (f fixture) race(attempts int, lost error, attempt func(d *database, i int) error) (won int) {
	f.Helper()
	processes, errs := []*database{f.database, f.open()}, make([]error, attempts)
	var racers sync.WaitGroup
	for i := range attempts {
		racers.Go(func() { errs[i] = attempt(processes[i%2], i) })
	}
	racers.Wait()
	for _, err := range errs {
		if err == nil {
			won++
		} else {
			f.is(err, lost)
		}
	}
	return won
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func each[T, R any](items []T, pick func(T) R) (picked []R) {
	for _, item := range items {
		picked = append(picked, pick(item))
	}
	return picked
}

var (
	future = time.Now().Add(time.Hour).Truncate(time.Second).UTC()
	past   = future.Add(-2 * time.Hour)
)

var suite = map[string]func(fixture){
	"secrets":                  testSecrets,
	"grants":                   testGrants,
	"cut off":                  testCutOff,
	"single use":               testSingleUseSecret,
	"any text":                 testAnyText,
	"lock":                     testLock,
	"lock of a dead process":   testLapsedLock,
	"pause and restart":        testPauseAndRestart,
	"concurrent claims":        testClaims,
	"stalled runs":             testStalledRuns,
	"finished runs make room":  testFinishedRunsMakeRoom,
	"limit of paused runs":     testPauseLimit,
	"decisions":                testDecisions,
	"decisions for a run":      testDecisionsForRun,
	"expiry":                   testExpiry,
	"trail revisions":          testTrailRevisions,
	"trail queries":            testTrailQueries,
	"concurrent trail batches": testConcurrentTrail,
	"totals":                   testTotals,
	"totals of lost runs":      testTotalsOfLostRuns,
	"old totals":               testOldTotals,
	"vanished runs":            testHoldsOfVanishedRuns,
	"random trail":             testRandomTrail,
	"flood of reads":           testFloodOfReads,
	"flood of writes":          testFloodOfWrites,
	"large inputs":             testLargeOriginalsGiveWay,
	"upgrade":                  testUpgrade,
	"reservations":             testReservations,
	"shared connections":       testSharedConnections,
	"first start of several":   testConcurrentMigration,
	"newer schema":             testNewerSchema,
}

func runSuite(t *testing.T, empty func(*testing.T) Options) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) {
			f := fixture{T: t, options: empty(t)}
			if name != "first start of several" && name != "upgrade" {
				f.database = f.open()
			}
			test(f)
		})
	}
}

func TestSQLite(t *testing.T) {
	runSuite(t, func(t *testing.T) Options { return Options{DataDir: t.TempDir()} })
}

func TestPostgres(t *testing.T) {
	server := testenv.StartPostgres(t)
	admin := fixture{T: t, options: Options{URL: server.URL}}.open()
	runSuite(t, func(t *testing.T) Options {
		must(admin.pool.ExecContext(t.Context(), "DROP SCHEMA IF EXISTS suite CASCADE; CREATE SCHEMA suite"))
		return Options{URL: server.URL + "&search_path=suite"}
	})
	t.Run("bad settings", func(t *testing.T) { testBadSettings(t, server) })
	t.Run("hang", func(t *testing.T) { testHang(fixture{T: t}, server) })
	t.Run("failover", func(t *testing.T) { testFailover(fixture{T: t, options: Options{URL: server.URL}}, server) })
	t.Run("several hosts", func(t *testing.T) { testSeveralHosts(fixture{T: t}, server) })
	t.Run("outage", func(t *testing.T) { testOutage(fixture{T: t}, server, admin) })
}

func TestPgBouncer(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	pooled := Options{URL: server.StartPooler(t, 3)}
	empty := func(*testing.T) Options {
		server.Exec("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
		return pooled
	}
	// The others hold many connections, or only wait.
	for _, name := range []string{"secrets", "concurrent claims", "limit of paused runs", "decisions", "random trail"} {
		t.Run(name, func(t *testing.T) {
			f := fixture{T: t, options: empty(t)}
			f.database = f.open()
			suite[name](f)
		})
	}
	t.Run("failover", func(t *testing.T) { testFailover(fixture{T: t, options: pooled}, server) })
	t.Run("first start of several on one connection", func(t *testing.T) {
		empty(t)
		testConcurrentMigration(fixture{T: t, options: Options{URL: server.StartPooler(t, 1)}})
	})
	t.Run("bad settings", func(t *testing.T) {
		f := fixture{T: t}
		f.fails(errorOf(Open(t.Context(), Options{URL: pooled.URL + "&search_path=x"})), "search_path")
		wrong := strings.Replace(pooled.URL, server.Password, "wrong", 1)
		f.fails(errorOf(Open(t.Context(), Options{URL: wrong})), "authentication failed")
	})
}

package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

const (
	// FineStep is what totals are kept by for fineFor. Then they are kept by the hour, until totalsFor.
	FineStep  = 5 * time.Minute
	fineFor   = 26 * time.Hour
	totalsFor = 32 * 24 * time.Hour
	// isFine is spelled as its index is.
	isFine = "bucket % 3600000000 <> 0"
	// totalsLock is negative, which no [owner] is.
	totalsLock int64 = -0x746f74616c73
)

// LatencyBounds are the upper ends, in milliseconds, of all but the last of the classes in [Total.Took].
var LatencyBounds = [...]int64{2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 30_000}

// everybody has the owners whose rows add up to all users' totals. A process writes to one of them, so that replicas
// seldom wait for the same row.
var (
	everybody   = []int64{-1, -2, -3, -4, -5, -6, -7, -8}
	ownEveryone = everybody[rand.IntN(len(everybody))] //nolint:gosec // It only spreads the load.
)

// Total sums the runs, or one backend's calls, that started within one step. Those that are under way do not count.
type Total struct {
	Start time.Time
	// Backend is empty for runs.
	Backend       string
	Count, Failed int64
	// Held, ToolBytes and AnswerBytes are about runs. Those that are held have paused, and not gone on.
	Held, ToolBytes, AnswerBytes int64
	// DurationMS and Took are about the calls that succeeded.
	DurationMS int64
	Took       [len(LatencyBounds) + 1]int64
}

// TotalsQuery selects one user's totals, or everybody's for nil.
type TotalsQuery struct {
	User *string
	// Since is a multiple of [FineStep], as Step is. Beyond a day both are whole hours.
	Since time.Time
	Step  time.Duration
	Steps int
	// Backends is how many to give, of those with the most calls.
	Backends int
}

var totalColumns = func() []string {
	columns := []string{"count", "failed", "held", "tool_bytes", "answer_bytes", "duration_ms"}
	for i := range len(LatencyBounds) + 1 {
		columns = append(columns, fmt.Sprint("took_", i))
	}
	return columns
}()

// eachTotalColumn joins what a format makes of each column's name.
func eachTotalColumn(format string) string {
	parts := make([]string, len(totalColumns))
	for i, column := range totalColumns {
		parts[i] = fmt.Sprintf(format, column)
	}
	return strings.Join(parts, ", ")
}

var (
	totalsTable = "audit_totals (owner, bucket, backend, " + eachTotalColumn("%s") + ")"
	addToTotals = "ON CONFLICT (owner, bucket, backend) DO UPDATE SET " +
		eachTotalColumn("%s = audit_totals.%[1]s + excluded.%[1]s")
)

// sums are in the order of totalColumns.
func (t *Total) sums() []*int64 {
	sums := make([]*int64, 0, len(totalColumns))
	sums = append(sums, &t.Count, &t.Failed, &t.Held, &t.ToolBytes, &t.AnswerBytes, &t.DurationMS)
	for i := range t.Took {
		sums = append(sums, &t.Took[i])
	}
	return sums
}

// Add adds another's sums.
func (t *Total) Add(other Total) {
	more := other.sums()
	for i, sum := range t.sums() {
		*sum += *more[i]
	}
}

func (t *Total) fields() []any {
	fields := []any{&t.Start, &t.Backend}
	for _, sum := range t.sums() {
		fields = append(fields, sum)
	}
	return fields
}

type totalKey struct {
	owner, bucket int64
	backend       string
}

// totals are one transaction's changes. A row of the trail that is replaced is taken out with the sign -1, and its
// successor put in with 1, so that a batch which is written twice counts once.
type totals map[totalKey]*Total

func (t totals) of(owner int64, bucket time.Time, backend string) *Total {
	key := totalKey{owner, bucket.UnixMicro(), backend}
	if t[key] == nil {
		t[key] = &Total{}
	}
	return t[key]
}

func (t totals) countRun(sign, owner int64, run *RunRow) {
	if run.Status != "ok" && run.Status != "error" && run.Status != StatusPaused {
		return
	}
	for _, owner := range [...]int64{owner, ownEveryone} {
		total, runs := t.of(owner, run.Started.Truncate(FineStep), ""), sign*int64(max(1, run.Count))
		total.Count += runs
		total.ToolBytes += runs * run.ToolBytes
		total.AnswerBytes += runs * run.AnswerBytes
		switch run.Status {
		case "error":
			total.Failed += runs
		case StatusPaused:
			total.Held += runs
		}
	}
}

func (t totals) countCall(sign, owner int64, call *CallRow) {
	if call.Backend == "" || call.Status != "ok" && call.Status != "error" && call.Status != statusUnknown {
		return
	}
	for _, owner := range [...]int64{owner, ownEveryone} {
		total, calls := t.of(owner, call.Started.Truncate(FineStep), call.Backend), sign*int64(max(1, call.Count))
		if total.Count += calls; call.Status != "ok" {
			total.Failed += calls
			continue
		}
		class, _ := slices.BinarySearch(LatencyBounds[:], call.DurationMS)
		total.Took[class] += calls
		total.DurationMS += calls * call.DurationMS
	}
}

// save comes last in its transaction, and goes in order, so that two of them cannot deadlock.
func (t totals) save(s session) error {
	var rows [][]any
	for _, key := range slices.SortedFunc(maps.Keys(t), func(a, b totalKey) int {
		return cmp.Or(cmp.Compare(a.owner, b.owner), cmp.Compare(a.bucket, b.bucket), cmp.Compare(a.backend, b.backend))
	}) {
		if *t[key] == (Total{}) {
			continue
		}
		row := []any{key.owner, key.bucket, key.backend}
		for _, sum := range t[key].sums() {
			row = append(row, *sum)
		}
		rows = append(rows, row)
	}
	return s.insert(totalsTable, rows, addToTotals)
}

func (d *database) TrailTotals(ctx context.Context, query TotalsQuery) (found []Total, err error) {
	owners := everybody
	if query.User != nil {
		owners = []int64{owner(*query.User)}
	}
	since, step := query.Since.UnixMicro(), query.Step.Microseconds()
	rows := fmt.Sprintf("FROM audit_totals WHERE bucket >= %d AND bucket < %d AND owner IN (%s)",
		since, since+int64(query.Steps)*step, strings.ReplaceAll(strings.Trim(fmt.Sprint(owners), "[]"), " ", ", "))
	text := fmt.Sprintf(`SELECT bucket - (bucket - %d) %% %d, backend, %s %s AND (backend = '' OR backend IN
		(SELECT backend %[4]s AND backend <> '' GROUP BY backend ORDER BY SUM(count) DESC, backend LIMIT %d))
		GROUP BY 1, 2 ORDER BY 1, 2`, since, step, eachTotalColumn("CAST(SUM(%s) AS BIGINT)"), rows, query.Backends)
	err = load(ctx, ledger.Answer, int64(query.Steps*(query.Backends+1))*rowMemory, 0, func() error {
		return d.use(ctx, trailRead, func(s session) (err error) {
			found, err = list(s, (*Total).fields, text)
			return err
		})
	})
	return found, err
}

// pruneTotals deletes those that ended before a time, and merges fine ones that are no longer needed into their hours.
func (d *database) pruneTotals(ctx context.Context, before time.Time) error {
	const oldest = "DELETE FROM audit_totals WHERE (owner, bucket, backend) IN " +
		"(SELECT owner, bucket, backend FROM audit_totals WHERE bucket < ? %s ORDER BY bucket LIMIT %d)"
	before = slices.MaxFunc([]time.Time{before, time.Now().Add(-totalsFor)}, time.Time.Compare).Truncate(time.Hour)
	if err := d.deleteAll(ctx, deleteBatch, fmt.Sprintf(oldest, "", deleteBatch), before); err != nil {
		return err
	}
	type row struct {
		owner int64
		Total
	}
	for {
		var fine []row
		err := d.use(ctx, trailWrite, func(s session) (err error) {
			if err := d.dialect.serialize(s, totalsLock); err != nil {
				return err
			}
			fine, err = list(s, func(r *row) []any { return append(r.fields(), &r.owner) },
				fmt.Sprintf(oldest, "AND "+isFine, deleteBatch)+
					" RETURNING bucket, backend, "+eachTotalColumn("%s")+", owner", time.Now().Add(-fineFor))
			if err != nil {
				return err
			}
			hours := totals{}
			for _, r := range fine {
				hours.of(r.owner, r.Start.Truncate(time.Hour), r.Backend).Add(r.Total)
			}
			return hours.save(s)
		})
		if err != nil || len(fine) < deleteBatch {
			return err
		}
		concurrent.Sleep(ctx, deletePause)
	}
}

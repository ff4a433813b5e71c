package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

var trailSizes = [2]int{100_000, 1_000_000}

// BenchmarkSearch compares each filter's best time for a page in a small trail and in a large one.
func BenchmarkSearch(b *testing.B) {
	for _, kind := range []string{"SQLite", "PostgreSQL"} {
		b.Run(kind, func(b *testing.B) {
			var trails [2]*database
			for i, rows := range trailSizes {
				options := Options{DataDir: b.TempDir()}
				if kind == "PostgreSQL" {
					options.URL = testenv.StartPostgres(b).URL
				}
				trails[i] = must(Open(b.Context(), options)).(*database)
				b.Cleanup(func() { _ = trails[i].Close() })
				fillTrail(b, trails[i], rows)
			}
			for _, user := range []string{"", "many", "few", "none"} {
				for _, tool := range []string{"", "common", "rare", "none"} {
					for _, status := range []string{"", "ok", "error"} {
						query := TrailQuery{Tool: tool, Status: status, Since: time.UnixMicro(1), Limit: 51}
						if user != "" {
							query.User = &user
						}
						name := fmt.Sprintf("user=%s,tool=%s,status=%s", user, tool, status)
						b.Run(name, func(b *testing.B) { compareSearches(b, trails, query) })
					}
				}
			}
		})
	}
}

// fillTrail gives "many" nine runs in ten, which all succeed and call "common". The others' fail, and call "other".
func fillTrail(b *testing.B, d *database, rows int) {
	must(d.pool.ExecContext(b.Context(), fmt.Sprintf(`
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO audit_runs (%s, owner)
		SELECT 'run_' || (10000000 + i), CASE i %% 10 WHEN 0 THEN 'few' ELSE 'many' END, i, 1,
			CASE i %% 10 WHEN 0 THEN 'error' ELSE 'ok' END, '', 0, 0, 0, 1, 0, '', 0, 0,
			CASE i %% 10 WHEN 0 THEN %d ELSE %d END
		FROM n;
		INSERT INTO audit_tools
		SELECT id, CASE WHEN started < 6 THEN 'rare' WHEN status = 'ok' THEN 'common' ELSE 'other' END,
			owner, status, started
		FROM audit_runs`, rows, runColumns, owner("few"), owner("many"))))
	if _, isPostgres := d.dialect.(postgres); isPostgres {
		must(d.pool.ExecContext(b.Context(), "ANALYZE"))
	}
}

// compareSearches reads the first page, and one from the middle.
func compareSearches(b *testing.B, trails [2]*database, query TrailQuery) {
	best := [2]time.Duration{time.Hour, time.Hour}
	for b.Loop() {
		for i, d := range trails {
			middle, began := query, time.Now()
			middle.Before, middle.BeforeID = time.UnixMicro(int64(trailSizes[i]/2)), "run"
			must(d.TrailRuns(b.Context(), query))
			must(d.TrailRuns(b.Context(), middle))
			best[i] = min(best[i], time.Since(began))
		}
	}
	b.ReportMetric(float64(best[1].Microseconds())/2, "large-µs/page")
	b.ReportMetric(float64(best[1])/float64(best[0]), "large/small")
}

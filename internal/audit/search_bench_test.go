package audit

import (
	"fmt"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/internal/testing/storetest"
)

// BenchmarkHistory compares the best time of the console's reads in a trail with that in one ten times as large. The
// runs are spread over 30 days, 100 users and 10 backends.
func BenchmarkHistory(b *testing.B) {
	trails := [2]*Log{filledTrail(b, 100_000), filledTrail(b, 1_000_000)}
	for name, read := range map[string]func(*Log){
		"list":     func(l *Log) { must(l.Search(b.Context(), Search{})) },
		"no match": func(l *Log) { must(l.Search(b.Context(), Search{Text: "absent"})) },
		"overview": func(l *Log) { must(l.Overview(b.Context(), nil, Periods[len(Periods)-1], 0)) },
	} {
		b.Run(name, func(b *testing.B) {
			best := [2]time.Duration{time.Hour, time.Hour}
			for b.Loop() {
				for i, l := range trails {
					began := time.Now()
					read(l)
					best[i] = min(best[i], time.Since(began))
				}
			}
			b.ReportMetric(float64(best[1].Microseconds())/1000, "large-ms")
			b.ReportMetric(float64(best[1])/float64(best[0]), "large/small")
		})
	}
}

func filledTrail(b *testing.B, runs int) *Log {
	const month, perBatch = 30 * 24 * time.Hour, 5000
	s, first := storetest.Open(b), time.Now().Add(-month)
	l := start(b, s, Config{})
	var batch store.TrailBatch
	for i := range runs {
		id, user := fmt.Sprintf("run_%08d", i), fmt.Sprint("user", i%100)
		at := first.Add(month / time.Duration(runs) * time.Duration(i))
		for _, e := range []*entry{
			runEntry(Run{ID: id, User: user, Started: at, Status: "ok", Script: "return toolmesh.crm_get({id: 1})"}),
			callEntry(Call{
				Run: id, User: user, Started: at, Status: "ok", Tool: "crm_get", Backend: fmt.Sprint("crm", i%10),
				Arguments: []byte(`{"id":1}`),
			}),
		} {
			l.prepare(e)
			appendRows(&batch, e.rows)
		}
		if len(batch.Runs) == perBatch {
			ok(s.WriteTrail(b.Context(), batch))
			batch = store.TrailBatch{}
		}
	}
	ok(s.PruneTrail(b.Context(), first))
	return l
}

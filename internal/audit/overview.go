package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/internal/store"
)

// maxBackends is how many an overview has, of those with the most calls.
const maxBackends = 50

// Period is a stretch of time that ends with the step which is under way.
type Period struct {
	Name  string
	step  time.Duration
	steps int
}

// Periods are those that an overview can cover.
var Periods = []Period{
	{"1h", store.FineStep, 12}, {"24h", time.Hour, 24}, {"7d", 6 * time.Hour, 28}, {"30d", 24 * time.Hour, 30},
}

// Overview has the figures of one period. Runs and calls count in the step in which they started.
type Overview struct {
	Since       time.Time `json:"since"`
	StepSeconds int64     `json:"step_seconds"`
	// KeptSince is set if audit.retention ends within the period, so that earlier steps are empty.
	KeptSince time.Time          `json:"kept_since,omitzero"`
	Runs      Series[RunFigures] `json:"runs"`
	Backends  []BackendSeries    `json:"backends"`
	// MoreBackends says that those with the fewest calls are left out.
	MoreBackends bool `json:"more_backends,omitempty"`
}

// Series has figures for the whole period, and for each of its steps.
type Series[Figures any] struct {
	Total Figures   `json:"total"`
	Steps []Figures `json:"steps"`
}

// BackendSeries is about one backend's calls.
type BackendSeries struct {
	Name string `json:"name"`
	Series[CallFigures]
}

// RunFigures leave out the runs that are running. Held ones have paused, and not gone on.
type RunFigures struct {
	OK     int64 `json:"ok"`
	Failed int64 `json:"failed"`
	Held   int64 `json:"held"`
	// ToolBytes and AnswerBytes are the sums of a [Run]'s.
	ToolBytes   int64 `json:"tool_bytes"`
	AnswerBytes int64 `json:"answer_bytes"`
}

// CallFigures count a call with an unknown outcome as failed. The times are those of the calls that succeeded.
type CallFigures struct {
	OK     int64    `json:"ok"`
	Failed int64    `json:"failed"`
	MeanMS *float64 `json:"mean_ms,omitempty"`
	// P95MS is the least of [store.LatencyBounds] within which 95% ended, if there is one.
	P95MS int64 `json:"p95_within_ms,omitempty"`
}

func runFigures(t store.Total) RunFigures {
	// A run that an earlier release paused during an upgrade is taken out of Held without having been put in.
	return RunFigures{t.Count - t.Failed - t.Held, t.Failed, max(0, t.Held), t.ToolBytes, t.AnswerBytes}
}

func callFigures(t store.Total) CallFigures {
	figures := CallFigures{OK: t.Count - t.Failed, Failed: t.Failed}
	if figures.OK <= 0 {
		return figures
	}
	figures.MeanMS = new(float64(100*t.DurationMS/figures.OK) / 100)
	var within int64
	for class, bound := range store.LatencyBounds {
		if within += t.Took[class]; 100*within >= 95*figures.OK {
			figures.P95MS = bound
			break
		}
	}
	return figures
}

func seriesOf[Figures any](steps []store.Total, figures func(store.Total) Figures) (series Series[Figures]) {
	var whole store.Total
	for _, step := range steps {
		whole.Add(step)
		series.Steps = append(series.Steps, figures(step))
	}
	series.Total = figures(whole)
	return series
}

// Overview gives one user's figures, or everybody's for nil. Steps of several hours begin where the day does in a
// zone at that offset from UTC, to the hour.
func (l *Log) Overview(ctx context.Context, user *string, period Period, offset time.Duration) (Overview, error) {
	offset = offset.Truncate(time.Hour)
	last := time.Now().UTC().Add(offset).Truncate(period.step).Add(-offset)
	overview := Overview{
		Since: last.Add(-time.Duration(period.steps-1) * period.step), StepSeconds: int64(period.step.Seconds()),
		Backends: []BackendSeries{},
	}
	var totals []store.Total
	if l != nil {
		if cutoff := l.retentionCutoff(); cutoff.After(overview.Since) {
			overview.KeptSince = cutoff.UTC().Truncate(time.Second)
		}
		l.catchUp(ctx, user)
		var err error
		totals, err = l.store.TrailTotals(ctx, store.TotalsQuery{
			User: user, Since: overview.Since, Step: period.step, Steps: period.steps, Backends: maxBackends + 1,
		})
		if err != nil {
			return Overview{}, err
		}
	}
	byBackend := map[string][]store.Total{"": make([]store.Total, period.steps)}
	for _, total := range totals {
		if byBackend[total.Backend] == nil {
			byBackend[total.Backend] = make([]store.Total, period.steps)
		}
		byBackend[total.Backend][total.Start.Sub(overview.Since)/period.step] = total
	}
	for name, steps := range byBackend {
		if name == "" {
			overview.Runs = seriesOf(steps, runFigures)
		} else {
			overview.Backends = append(overview.Backends, BackendSeries{name, seriesOf(steps, callFigures)})
		}
	}
	slices.SortFunc(overview.Backends, func(a, b BackendSeries) int {
		return cmp.Or(cmp.Compare(b.Total.OK+b.Total.Failed, a.Total.OK+a.Total.Failed), cmp.Compare(a.Name, b.Name))
	})
	if len(overview.Backends) > maxBackends {
		overview.Backends, overview.MoreBackends = overview.Backends[:maxBackends], true
	}
	return overview, nil
}

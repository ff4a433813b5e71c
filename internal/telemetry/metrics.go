// Package telemetry holds the Prometheus metrics and sets up OpenTelemetry traces.
package telemetry

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const namespace = "sandmesh"

// Metrics has only labels whose values come from the configuration or from a fixed set: none names a user or a tool.
type Metrics struct {
	registry                         *prometheus.Registry
	runs, calls, refusals, approvals *prometheus.CounterVec
	runSeconds                       prometheus.Histogram
	callSeconds                      *prometheus.HistogramVec
	fuel                             prometheus.Counter
}

// NewMetrics returns metrics in a registry of their own.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) prometheus.HistogramOpts {
		return prometheus.HistogramOpts{
			Namespace: namespace, Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 4, 10),
		}
	}
	return &Metrics{
		registry:  registry,
		runs:      counter("runs_total", "Runs that ended or paused, by status or error code.", "outcome"),
		calls:     counter("calls_total", "Tool calls, by backend and status.", "backend", "outcome"),
		refusals:  counter("refusals_total", "Requests that were turned away for load or rate.", "code"),
		approvals: counter("approvals_total", "Approvals that were asked for, given and denied.", "event"),
		fuel:      counter("fuel_ticks_total", "Fuel that runs used.").WithLabelValues(),
		runSeconds: factory.NewHistogram(seconds("run_duration_seconds",
			"Time from a run's admission to its answer.")),
		callSeconds: factory.NewHistogramVec(seconds("call_duration_seconds", "Time of a tool call."),
			[]string{"backend"}),
	}
}

// Handler serves the metrics to Prometheus.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Run counts a run.
func (m *Metrics) Run(outcome string, took time.Duration, fuel int64) {
	m.runs.WithLabelValues(outcome).Inc()
	m.runSeconds.Observe(took.Seconds())
	m.fuel.Add(float64(fuel))
}

// Call counts a call. The backend is empty for a name that led nowhere.
func (m *Metrics) Call(backend, outcome string, took time.Duration) {
	m.calls.WithLabelValues(backend, outcome).Inc()
	m.callSeconds.WithLabelValues(backend).Observe(took.Seconds())
}

// Refusal counts a request that was turned away.
func (m *Metrics) Refusal(code string) { m.refusals.WithLabelValues(code).Inc() }

// Approvals counts so many events of one kind.
func (m *Metrics) Approvals(event string, count int) {
	m.approvals.WithLabelValues(event).Add(float64(count))
}

// Gauge adds a value that is read at each scrape. labels are pairs of a name and a value.
func (m *Metrics) Gauge(name, help string, read func() float64, labels ...string) {
	opts := prometheus.GaugeOpts{Namespace: namespace, Name: name, Help: help, ConstLabels: prometheus.Labels{}}
	for pair := range slices.Chunk(labels, 2) {
		opts.ConstLabels[pair[0]] = pair[1]
	}
	m.registry.MustRegister(prometheus.NewGaugeFunc(opts, read))
}

// Counter is [Metrics.Gauge] for a value that only grows.
func (m *Metrics) Counter(name, help string, read func() float64) {
	opts := prometheus.CounterOpts{Namespace: namespace, Name: name, Help: help}
	m.registry.MustRegister(prometheus.NewCounterFunc(opts, read))
}

package run

import (
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
	"github.com/sandmesh/sandmesh/internal/gateway/keep"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// maxAuditedMessage is the room for a run's error in the audit trail, in characters.
const maxAuditedMessage = 500

func (r *run) audited(status string) audit.Run {
	record := audit.Run{
		ID: r.id, User: r.who.User, Started: r.request.Started, Status: status, Script: r.request.Code,
		DurationMS: r.clock.elapsed().Milliseconds(), CallCount: len(r.calls.all()), Source: r.who.Source,
	}
	if keep.MayKeep(r.who) {
		record.Original = &audit.Original{Input: r.request.Input, Tools: r.request.Tools}
	}
	return record
}

// audit puts a run's answer in the audit trail, the metrics, its span and the log.
func (r *run) audit(answer Answer) {
	opts, record := &r.runner.opts, r.audited(answer.Status)
	record.Fuel, record.MemoryBytes = answer.Usage.Fuel, answer.Usage.MemoryBytes
	record.DurationMS = answer.Usage.DurationMS
	record.Lease = ledger.From(r.traced)
	if r.outcome = answer.Status; answer.Error != nil {
		r.outcome = string(answer.Error.Code)
	}
	if r.durable.interrupted {
		record.Status = call.StatusHeld
	} else if answer.Error != nil {
		record.Code, record.Message = r.outcome, fmt.Sprintf("%.*s", maxAuditedMessage, answer.Error.Message)
	}
	if record.Status != call.StatusHeld && r.request.Tool == "" {
		record.ToolBytes, record.AnswerBytes = r.toolBytes(), answer.contentBytes()
	}
	if r.settings.Record && record.Status != call.StatusHeld {
		ending := journal.Ending{Result: answer.Result, Error: answer.Error, Fuel: answer.Usage.Fuel}
		record.Recording = r.durable.journal.Recording(r.limits, ending)
	}
	for _, c := range r.calls.all() {
		if !c.Finished {
			held := c.Audited(r.id, r.who.User, call.StatusHeld)
			held.Source = r.who.Source
			opts.Audit.Call(held)
		}
	}
	opts.Audit.Run(record)
	opts.Metrics.Run(r.outcome, time.Since(r.clock.began), answer.Usage.Fuel)
	if line := opts.Log.Check(zap.DebugLevel, "run"); line != nil {
		line.Write(zap.String("id", r.id), zap.String("user", r.who.User), zap.String("outcome", r.outcome),
			zap.Int("calls", len(answer.Calls)), zap.Int64("fuel", answer.Usage.Fuel),
			zap.Int64("ms", answer.Usage.DurationMS))
	}
}

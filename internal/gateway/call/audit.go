package call

import (
	"cmp"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/store"
)

// Audited describes a call for the audit trail.
func (c *Call) Audited(run, user, status string) audit.Call {
	record := audit.Call{
		Run: run, Place: c.Place, User: user, Tool: c.shownName(), Via: c.Via, Access: c.Access,
		Started: cmp.Or(c.began, time.Now()), Status: status, Arguments: c.Abridged,
		Backend: c.Backend, Approval: c.Approval,
	}
	if c.Hold != nil {
		record.Why = c.Hold.Why
	}
	return record
}

// recordWrite stores a write durably before it is sent, in the audit trail and in the journal of a resumed run.
// Only the holder of the run's [approval.Claim] can store the journal, which is why no write is sent twice.
func recordWrite(a *attempt) Verdict {
	if !a.IsWrite() {
		return proceed
	}
	origin, opts := a.origin, &a.pipeline.opts
	run := origin.AuditedRun()
	err := opts.Audit.Intent(origin.Writes, run, a.Audited(run.ID, run.User, "sent"))
	// A saved script does nothing but through its own calls, so it can always be begun again.
	if err == nil && !a.route.Spec.HasScripts() {
		err = origin.Checkpoint(origin.Writes, a.Call)
	}
	if err == nil {
		return proceed
	}
	opts.Log.Warn("a write was refused, because it cannot be recorded",
		zap.String("run", run.ID), zap.String("tool", a.Name), zap.Error(err))
	if full, isFull := errors.AsType[*store.TrailFullError](err); isFull {
		return Fail(backend.CodeStoreUnavailable, "not sent: every write is recorded first, and %v", full)
	}
	return Verdict{Failure: &backend.Error{
		Code: backend.CodeStoreUnavailable, RetryAfter: 5,
		Message: "not sent: every write is recorded first, and the store cannot be reached; try again shortly",
	}}
}

// wasRefused says that a failed call reached neither a backend nor a person. Of a write, the trail knows that best:
// it folds none whose intent it has stored.
func (a *attempt) wasRefused() bool {
	if a.Approval != "" || a.ScriptBegun || a.Sent {
		return false
	}
	switch a.Failure.Code {
	case backend.CodeInvalidInput, backend.CodeForbidden, backend.CodeStoreUnavailable:
		return a.IsWrite() || a.args == nil
	}
	return a.Access == "" && a.Report.Status != Cancelled
}

// auditCall puts a finished call in the audit trail, the metrics and the log.
func auditCall(a *attempt) {
	opts, took := &a.pipeline.opts, a.took()
	record := a.Audited(a.origin.Run, a.origin.User, a.Report.Status)
	record.DurationMS, record.ResultBytes = a.Report.DurationMS, a.Report.ResultBytes
	if a.Failure != nil {
		record.Code, record.Refused = a.Failure.Code, a.wasRefused()
	}
	if view := a.origin.View; view != nil {
		record.Source = view.Caller.Source
	}
	opts.Audit.Call(record)
	opts.Metrics.Call(a.Backend, a.Report.Status, took)

	level := zap.DebugLevel
	if record.Code == backend.CodeOutcomeUnknown {
		level = zap.WarnLevel
	}
	if line := opts.Log.Check(level, "tool call"); line != nil && a.Access != "" {
		line.Write(zap.String("run", a.origin.Run), zap.String("tool", a.Name),
			zap.String("outcome", a.Outcome()), zap.Duration("took", took))
	}
}

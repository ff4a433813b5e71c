package call

import (
	"errors"
	"fmt"

	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/telemetry"
)

// send makes the request. A write outlives its run, since cancelling one would leave its outcome unknown.
func send(a *attempt) Verdict {
	// A script tool's own calls need the slots.
	defer a.giveBack()
	ctx, who := a.reads, a.origin.View.Caller
	if a.IsWrite() {
		ctx = a.writes
	}
	if secretsOf := a.pipeline.opts.SecretsOf; secretsOf != nil {
		a.masks.Caller = secretsOf(ctx, who)
	}
	_, span := telemetry.StartSpan(a.traced, "upstream", trace.SpanKindClient, "sandmesh.backend", a.Backend)
	limited, cancel := ledger.WithTimeout(trace.ContextWithSpan(a.masks.Attach(ctx), span), a.bounds.CallTimeout)
	defer cancel()
	var err error
	a.asked = true
	a.result, err = a.route.Backend.Call(backend.WithClock(limited, limited), backend.Call{
		Caller: who, Tool: a.Tool.Tool, Access: a.Tool.Access, Args: a.args,
		Attachment: a.origin.Attachments.Content, NoRetry: a.origin.Denials != nil,
	})
	if err != nil {
		a.Failure = failureOf(a, err)
		switch refusal, _ := errors.AsType[*ledger.Error](a.Lease.Refusal()); {
		case ctx.Err() != nil && !a.Failure.Done:
			a.Failure.Code, a.Failure.Message = Cancelled, "the run ended before the tool answered"
		case refusal != nil && a.Failure.Done && (a.IsWrite() || refusal.Never):
			a.Failure.Code = backend.CodeResponseTooLarge
			a.Failure.Message = "the call was carried out, but its result could not be read: " + refusal.Error()
		case refusal != nil:
			a.Failure.Code, a.Failure.Message = backend.CodeUnavailable, refusal.Error()
		case limited.Err() != nil && a.Failure.Unanswered:
			a.Failure.Code = backend.CodeTimeout
			a.Failure.Message = fmt.Sprintf("no answer within the call timeout of %v", a.bounds.CallTimeout)
		}
		a.origin.Denials.Note(a.Call, a.Task.Args)
	}
	// This comes before the slots are free, so that no other call slips through.
	a.again = a.origin.Backoff.note(a.Backend, a.Failure) && a.origin.Denials == nil
	telemetry.EndSpan(span, a.Outcome())
	return Verdict{Failure: a.Failure}
}

// failureOf gives an error's detail to an admin, and otherwise to the log.
func failureOf(a *attempt, err error) *backend.Error {
	failure := backend.Error{Code: backend.CodeInternal, Message: "the backend failed", Unanswered: true}
	if known, ok := errors.AsType[*backend.Error](err); ok {
		failure = *known
	}
	a.maskFailure(&failure)
	switch {
	case failure.Detail == "":
	case a.origin.View.Rights.Admin:
		failure.Message += " (" + failure.Detail + ")"
	default:
		a.pipeline.opts.Log.Info("tool call failed",
			zap.String("run", a.origin.Run), zap.String("tool", a.Name), zap.String("detail", failure.Detail))
	}
	failure.Detail = ""
	failure.Details, _ = jsontext.Shorten(failure.Details, maxFailureDetails)
	return &failure
}

// runScriptTool runs a tool whose backend has answered with a script.
func runScriptTool(a *attempt) (verdict Verdict) {
	if script := a.result.Script; script != nil {
		a.result, verdict = a.origin.RunScript(a.traced, a.Call, script, a.bounds.ToolResult)
		a.maskFailure(verdict.Failure)
	}
	return verdict
}

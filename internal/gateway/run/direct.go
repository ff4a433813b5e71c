package run

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/document/arguments"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/budget"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/runtime"
)

// Call calls one tool without a script, under the same limits and through the same path. args may be empty or null.
func (rr *Runner) Call(
	ctx context.Context, who access.Caller, name string, args json.RawMessage, maxTimeout time.Duration,
) (Answer, error) {
	if gjson.ParseBytes(args).Type == gjson.Null {
		args = json.RawMessage("{}")
	}
	if err := rr.throttle(who); err != nil {
		return Answer{}, err
	}
	request := journal.Request{Tool: name, Input: args, Limits: rr.limitsFor(who, maxTimeout)}
	ctx, r, err := rr.admit(ctx, who, approval.NewID("run"), request, runtime.ErrTimeout)
	if err != nil {
		return Answer{}, err
	}
	defer r.close()
	if err := r.refuseRepeatedKey(ctx, args); err != nil {
		return Answer{}, err
	}
	r.list()
	r.view = rr.opts.Views.AwaitTools(ctx, who, []string{name})
	r.startJournal()
	return rr.deliver(ctx, who, r.conclude(r.callTool(ctx))), nil
}

// refuseRepeatedKey matters since the check, an approver and the tool might each go by another of the values.
func (r *run) refuseRepeatedKey(ctx context.Context, args json.RawMessage) error {
	size := arguments.DecodedSize(args)
	if err := r.runner.opts.Budget.Reserve(ctx, ledger.Data, size); err != nil {
		return err
	}
	defer r.account.Shrink(ledger.Data, size)
	done, err := budget.Compute(ctx, len(args))
	if err != nil {
		return err
	}
	defer done()
	if key, repeated := jsontext.RepeatedKey(args); repeated {
		return access.Refuse(access.BadRequest, "the arguments have the key %.80q twice in one object: give it once", key)
	}
	return nil
}

const partialWarning = "the result is partial"

// Partial says that the result of a [Runner.Call] was shortened, or is only a part of what its backend has.
func (a Answer) Partial() bool {
	return a.Truncated || slices.ContainsFunc(a.Warnings, func(text string) bool {
		return strings.HasPrefix(text, partialWarning)
	})
}

// callTool plays the guest of a script that makes the one call.
func (r *run) callTool(ctx context.Context) runtime.Outcome {
	return r.newFrame(r.origin()).host(0, func(host runtime.Host) runtime.Outcome {
		var reply runtime.Reply
		err := host.Start(ctx, runtime.Task{ID: 1, Tool: r.request.Tool, Args: r.request.Input})
		if err == nil {
			_, reply, err = host.Next(ctx, true)
		}
		return r.outcomeOfCall(reply, err)
	})
}

func (r *run) outcomeOfCall(reply runtime.Reply, err error) (outcome runtime.Outcome) {
	switch known, isKnown := errors.AsType[*runtime.Error](err); {
	case isKnown:
		outcome.Err = known
	case errors.Is(err, runtime.ErrSuspended):
		outcome.Suspended = true
	case errors.Is(err, runtime.ErrTimeout):
		outcome.Err = runtime.Errorf(runtime.Timeout, "%s did not answer within %v", r.request.Tool, r.limits.Timeout)
	case err != nil:
		outcome.Err = runtime.Errorf(runtime.Cancelled, "the call was cancelled by its caller")
	case reply.Err != nil:
		outcome.Err = &runtime.Error{
			Code: runtime.ToolFailure, Message: reply.Err.Message, Tool: reply.Err.Tool, ToolCode: reply.Err.Code,
		}
	default:
		if reply.Meta != nil {
			r.warnings.Add("%s: %.400s", partialWarning, reply.Meta)
		}
		if outcome.Result, outcome.Truncated = jsontext.Shorten(reply.Value, int(r.limits.Output)); outcome.Truncated {
			r.holdWhole(reply.Value)
		}
	}
	return outcome
}

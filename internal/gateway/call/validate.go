package call

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/document/arguments"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

const slowCheck = 250 * time.Millisecond

// validate drops the arguments that the operator pins, expands attachments, and checks the rest against the schema.
func validate(a *attempt) Verdict {
	origin := a.origin
	var overridden []string
	if a.chosen, overridden = a.route.WithoutPins(a.Task.Args); len(overridden) > 0 {
		origin.Warnings.Add("%s: the operator sets %.200s, so your value was not used", a.Name,
			strings.Join(overridden, ", "))
	}
	limit := origin.Limits.Request
	if size := int64(len(a.chosen)); size > limit {
		return Fail(backend.CodeInvalidInput, "the arguments have %d bytes and the limit is %d: send less at once",
			size, limit)
	}
	size, expand, err := origin.Attachments.expand(a.chosen, a.Tool.InputSchema, limit+2*origin.Limits.ToolResult)
	if err != nil {
		return Fail(backend.CodeInvalidInput, "%v", err)
	}
	if verdict := a.grow(size * (1 + min(1, len(a.route.Spec.Pin)))); verdict != proceed {
		return verdict
	}
	given := expand()

	began := time.Now()
	var warnings []string
	a.args, warnings, err = a.pipeline.check(a.reads, a.Tool, given)
	if ledger.IsRefusal(err) {
		return a.withoutMemory(err)
	}
	switch {
	// A quick check does not race the end of the script, so that a write that it has made is sent.
	case errors.Is(err, arguments.ErrInterrupted), origin.Reads.Err() != nil && time.Since(began) > slowCheck:
		return Verdict{Failure: notSent()}
	case err != nil && origin.Direct:
		return Fail(backend.CodeInvalidInput, "invalid arguments: %v", err) // Its caller has the schema.
	case err != nil:
		return Fail(backend.CodeInvalidInput, "%s", origin.View.ExplainInvalid(a.Tool, err))
	}
	// An approver sees the defaults too, and attachments by their ids if that can be had.
	if !bytes.Equal(a.args, given) {
		filled := a.pipeline.checker.WithDefaults(a.reads, a.Tool.InputSchema, a.chosen)
		if a.chosen = bytes.Clone(filled); filled == nil {
			a.chosen = bytes.Clone(a.args)
		}
	}
	for _, warning := range warnings {
		origin.Warnings.Add("%s: %s", a.Name, warning)
	}
	return proceed
}

// check returns the arguments to send, which have defaults filled in if they would not do without.
func (p *Pipeline) check(
	ctx context.Context, tool *index.Tool, args []byte, holes ...[]string,
) (_ []byte, warnings []string, err error) {
	if warnings, err = p.checker.Check(ctx, tool.InputSchema, args, holes...); err == nil || ctx.Err() != nil {
		return args, warnings, err
	}
	if filled := p.checker.WithDefaults(ctx, tool.InputSchema, args); filled != nil {
		args = filled
		warnings, err = p.checker.Check(ctx, tool.InputSchema, args, holes...)
	}
	return args, warnings, err
}

// Precheck says what [validate] will refuse in arguments that a script's text spells out. holes are the paths of
// the values that only the run will know.
func (p *Pipeline) Precheck(
	ctx context.Context, view *catalog.View, tool *index.Tool, args json.RawMessage, holes [][]string,
) error {
	args, _ = view.Route(tool.Backend).WithoutPins(args)
	_, _, err := p.check(ctx, tool, args, holes...)
	if err != nil && !ledger.IsRefusal(err) &&
		!errors.Is(err, arguments.ErrInterrupted) {
		return errors.New(view.ExplainInvalid(tool, err))
	}
	return nil
}

// pin adds the arguments that the operator sets.
func pin(a *attempt) Verdict {
	var err error
	if a.args, err = a.route.WithPins(a.Tool.Tool, a.args, a.origin.View.Caller); err != nil {
		return Fail(backend.CodeForbidden, "not sent: %v", err)
	}
	return proceed
}

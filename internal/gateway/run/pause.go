package run

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/runtime"
)

// codeCannotPause ends a run that needs an approval and is too large to keep.
const codeCannotPause runtime.Code = "cannot_pause"

// maxShownInput bounds the copy of a run's input that goes with each approval.
const maxShownInput = 4_000

// pause stores a suspended run. If that fails, the run ends with the error.
func (r *run) pause(outcome runtime.Outcome) (Answer, *runtime.Error) {
	const unsent = "a call needs approval and was not sent, because "
	answer, d, settings := r.answer(outcome), &r.durable, r.settings
	noMemory := runtime.Errorf(runtime.Overloaded, unsent+"no memory was left to keep this run "+
		"(limits.total_memory is %d bytes): see calls for what was done, and try the rest later",
		settings.Limits.TotalMemory)
	switch overflow := d.journal.Overflow(); {
	case errors.Is(overflow, journal.ErrFull):
		limit, key := r.journalLimit()
		return answer, runtime.Errorf(codeCannotPause, unsent+"the run's results and arguments are too large to keep "+
			"(%s is %d bytes): make that call in a run that reads less", key, limit)
	case overflow != nil:
		return answer, noMemory
	}

	var pause approval.Pause
	answer.Approvals, pause.Requests = r.questions()
	answer.Message = r.pauseAdvice()
	pause.Answer, pause.Wait = jsontext.Marshal(answer), firstExpiry(answer.Approvals)
	r.account.Shrink(ledger.Guest, math.MaxInt64)
	err := d.save(r.working, func(chunk []byte) error {
		pause.Journal = chunk
		return r.runner.opts.Approvals.Pause(r.traced, r.stored(), r.anyClaim(), pause)
	})
	switch {
	case ledger.IsRefusal(err):
		return answer, noMemory
	case errors.Is(err, store.ErrTooMany):
		return answer, runtime.Errorf(runtime.Overloaded, unsent+"%d of your runs are paused already: "+
			"have their calls decided, and resume them", settings.Approvals.MaxPaused)
	case errors.Is(err, store.ErrStorageFull):
		return answer, r.errStorageFull()
	case errors.As(err, new(*store.TrailFullError)):
		return answer, runtime.Errorf(codeStoreUnavailable, unsent+"%v", err)
	case err != nil:
		r.runner.opts.Log.Warn("cannot store a paused run", zap.String("run", r.id), zap.Error(err))
		return answer, runtime.Errorf(codeStoreUnavailable,
			unsent+"the store cannot be reached: see calls for what was done, and try again later")
	}
	return answer, nil
}

// questions returns the held calls as the answer shows them, and the requests for those that are new.
func (r *run) questions() (shown []approval.Approval, fresh []approval.Request) {
	newExpiry := time.Now().Add(r.settings.Approvals.Expiry).Truncate(time.Millisecond)
	var input json.RawMessage
	if r.request.Code != "" {
		input, _ = jsontext.Shorten(r.request.Input, maxShownInput)
	}
	var sizes []int
	for _, c := range r.calls.all() {
		if c.Hold == nil {
			continue
		}
		args, cause := c.Hold.Arguments, approval.Cause{Rule: c.Hold.Rule, Why: c.Hold.Why}
		expires, asked := r.durable.decisions.Asked(c.Approval)
		if !asked {
			expires = newExpiry
			details := approval.Details{
				Via: c.Via, Script: r.request.Code, Input: input,
				UserName: r.who.Name, UserEmail: r.who.Email, Cause: cause,
			}
			details.Arguments, details.Pinned = r.withPins(c)
			fresh = append(fresh, approval.Request{
				ID: c.Approval, Name: c.Name, Backend: c.Backend, Tool: c.Tool.Tool,
				Separate: c.Hold.Separate, Expires: expires, Details: details,
			})
		}
		shown = append(shown, approval.Approval{
			ID: c.Approval, Tool: c.Name, Arguments: args, Via: c.Via, ExpiresAt: expires.UTC(), Cause: cause,
		})
		sizes = append(sizes, len(args))
	}
	share := jsontext.Share(sizes, int(r.limits.Output/2))
	for i := range shown {
		shown[i].Arguments, _ = jsontext.Shorten(shown[i].Arguments, share)
	}
	return shown, fresh
}

// withPins returns a held call's arguments as they will be sent, and names those that the operator sets. These are
// for a person, and not for the model. Secrets among them are masked.
func (r *run) withPins(c *call.Call) (args json.RawMessage, pinned []string) {
	route, args := r.view.Route(c.Backend), c.Hold.Arguments
	pins, _ := route.WithPins(c.Tool.Tool, json.RawMessage("{}"), r.view.Caller) // The call has passed this step.
	for name := range gjson.ParseBytes(pins).ForEach {
		pinned = append(pinned, name.Str)
	}
	if pinned == nil {
		return args, nil
	}
	if masks := route.Spec.Masks; masks != nil {
		pins = masks.Redactor().JSON(pins)
	}
	args, _ = route.WithoutPins(args) // A default may have been filled in for one.
	if len(args) <= len("{}") {
		return pins, pinned
	}
	return slices.Concat(args[:len(args)-1], []byte(","), pins[1:]), pinned
}

// pauseAdvice tells the model what a person must do, and how to go on.
func (r *run) pauseAdvice() string {
	var where string
	if base := r.runner.opts.BaseURL; base != "" {
		where = "at " + base + "/#/approvals"
	}
	person := "An approver must decide on the calls under approvals, " +
		cmp.Or(where, "in the console") + "; you cannot."
	if r.who.IsLocal() {
		if where != "" {
			where += ", or "
		}
		person = fmt.Sprintf("The user must decide on the calls under approvals, %sby running `%s %s` in a terminal. "+
			"Never do that for them.", where, r.runner.opts.ApproveCommand, r.id)
	}
	if r.request.Background {
		return fmt.Sprintf(`The run is paused. %s Tell the user so. Once it is decided, the run goes on by itself, and `+
			`{"resume": %q} waits for its result. Do not send the script again.`, person, r.id)
	}
	return fmt.Sprintf(`The run is paused. %s Tell the user so. Once it is decided, send just {"resume": %q} to `+
		"execute_code or POST /execute. Do not send the script again: that would repeat the calls that are done.",
		person, r.id)
}

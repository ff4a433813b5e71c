package run

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/gateway/keep"
	"github.com/sandmesh/sandmesh/runtime"
)

// Answer is how a run ended, in the shape of POST /execute.
type Answer struct {
	ID string `json:"id"`
	// Status is ok, error, running or approval_required.
	Status    string          `json:"status"`
	Result    json.RawMessage `json:"result,omitempty"`
	Truncated bool            `json:"truncated,omitempty"`
	Error     *runtime.Error  `json:"error,omitempty"`
	// ErrorDetails is ToolError.details, abridged, if that is what the script threw.
	ErrorDetails json.RawMessage `json:"error_details,omitempty"`
	// Saved is the name of the tool that the script has become.
	Saved string `json:"saved,omitempty"`
	// Progress is that of a running run, and Approvals those of a paused one. Message says how to go on.
	Progress  *Progress           `json:"progress,omitempty"`
	Approvals []approval.Approval `json:"approvals,omitempty"`
	Message   string              `json:"message,omitempty"`
	Warnings  []string            `json:"warnings,omitempty"`
	Logs      []runtime.Log       `json:"logs"`
	Calls     []call.Report       `json:"calls"`
	// OmittedCalls counts those that a failed run does not list.
	OmittedCalls []CallCount       `json:"omitted_calls,omitempty"`
	Attachments  []call.Attachment `json:"attachments,omitempty"`
	Usage        Usage             `json:"usage"`
	// Sources are the labelled backends whose data the run had. Only a stored answer has them.
	Sources []keep.Source `json:"sources,omitempty"`

	deadline time.Time
}

// code is that of the error, if there is one.
func (a Answer) code() string {
	if a.Error == nil {
		return ""
	}
	return string(a.Error.Code)
}

// Usage is what a run took.
type Usage struct {
	Fuel        int64 `json:"fuel"`
	MemoryBytes int64 `json:"memory_bytes"`
	DurationMS  int64 `json:"duration_ms"`
}

// answer reports a run that has no call in flight. It finishes every call that the run is not suspended for.
func (r *run) answer(outcome runtime.Outcome) Answer {
	for _, c := range r.calls.all() {
		waits := c.Hold != nil || c.ScriptBegun || r.background != nil // or for its owner's credential
		if !c.Finished && (!outcome.Suspended || !waits) {
			r.abandon(new(r.origin()), c)
		}
	}
	answer := Answer{
		ID: r.id, Status: call.StatusOK, Result: outcome.Result, Truncated: outcome.Truncated, Error: outcome.Err,
		Logs:  append([]runtime.Log{}, outcome.Logs...),
		Usage: Usage{r.account.Fuel(), outcome.Memory, r.clock.elapsed().Milliseconds()}, Sources: r.seen.Own(),
	}
	switch {
	case outcome.Suspended:
		answer.Status = call.StatusHeld
	case outcome.Err != nil:
		answer.Status, answer.ErrorDetails = call.StatusError, r.errorDetails(outcome.Err)
	default:
		r.completeResult(&answer)
	}
	answer.Calls = r.reports(answer.Status != call.StatusOK)
	if slices.ContainsFunc(answer.Calls, func(c call.Report) bool { return c.Status == backend.CodeOutcomeUnknown }) {
		r.warnings.Add("a write may or may not have happened (outcome_unknown in calls): check before you repeat it")
	}
	if r.background != nil && r.durable.journal.Overflow() != nil {
		r.warnings.Add("the run outgrew limits.background.journal, so from there on it kept its memory while it " +
			"slept, and would not have survived a restart: read less in one run")
	}
	// A recording shows every call.
	if answer.Error != nil && !r.durable.journal.IsRecording() {
		answer.Calls, answer.OmittedCalls = summarise(r.calls.all(), answer.Calls)
	}
	answer.Warnings = slices.Concat(outcome.Warnings, r.warnings.List(), r.offerBackground(answer.Error))
	return answer
}

// offerBackground tells a script that has reached a limit of the larger one, if its caller can have that.
func (r *run) offerBackground(failure *runtime.Error) []string {
	if failure == nil || r.request.Background || r.request.Tool != "" {
		return nil
	}
	// A limit that the request has lowered is the caller's own choice.
	switch most := r.runner.LimitsOf(r.who); {
	case most.Background.Off:
	case r.calls.exhausted.Load() && r.limits.Calls == most.Calls && most.Background.Calls > most.Calls,
		failure.Code == runtime.Timeout && r.limits.Timeout == most.Timeout && most.Background.Timeout > most.Timeout:
		return []string{fmt.Sprintf("a run with background: true may make %d calls and take %v: "+
			"do the rest in one of those", most.Background.Calls, most.Background.Timeout)}
	}
	return nil
}

func (r *run) completeResult(answer *Answer) {
	if len(answer.Result) == 0 {
		answer.Result = json.RawMessage("null")
		if len(answer.Logs) == 0 && !r.request.IncludeResults {
			r.warnings.Add("the script ran and returned nothing: use return for what you need to see")
		}
	}
	var omitted int
	if answer.Attachments, omitted = r.attachments.MentionedIn(answer.Result, r.limits.ToolResult); omitted > 0 {
		r.warnings.Add("%d attachments were left out, since together they pass %d bytes: return fewer at once",
			omitted, r.limits.ToolResult)
	}
}

// reports gives the details of writes only where a retry might follow.
func (r *run) reports(failed bool) []call.Report {
	calls := r.calls.all()
	lines, sizes := make([]call.Report, len(calls)), make([]int, len(calls))
	for i, c := range calls {
		lines[i], sizes[i] = c.Line(), len(c.Reply.Value)
		if !failed && lines[i].OK() {
			lines[i].Arguments, lines[i].Result = nil, nil
		}
	}
	if r.request.IncludeResults {
		share := jsontext.Share(sizes, int(r.limits.Output/2))
		for i, c := range calls {
			var shortened bool
			if lines[i].Result, shortened = jsontext.Shorten(c.Reply.Value, share); shortened {
				r.warnings.Add("results in calls were shortened to fit the output limit")
			}
		}
	}
	return lines
}

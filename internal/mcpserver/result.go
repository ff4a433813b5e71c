package mcpserver

import (
	"encoding/json"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/call"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
	"github.com/sandmesh/sandmesh/runtime"
)

// report is what a model needs of an answer: no timings or sizes.
type report struct {
	Status    string          `json:"status"`
	Result    json.RawMessage `json:"result,omitempty"`
	Truncated bool            `json:"truncated,omitempty"`
	Error     *runtime.Error  `json:"error,omitempty"`
	Logs      []string        `json:"logs,omitempty"`
	Saved     string          `json:"saved,omitempty"`
	// ID is empty if the request was refused.
	ID           string              `json:"id,omitempty"`
	Progress     *run.Progress       `json:"progress,omitempty"`
	Approvals    []approval.Approval `json:"approvals,omitempty"`
	Message      string              `json:"message,omitempty"`
	Warnings     []string            `json:"warnings,omitempty"`
	Calls        []callReport        `json:"calls,omitempty"`
	OmittedCalls []run.CallCount     `json:"omitted_calls,omitempty"`
}

type callReport struct {
	Tool      string            `json:"tool"`
	Via       string            `json:"via,omitempty"`
	Status    string            `json:"status"`
	Error     *call.ReportError `json:"error,omitempty"`
	Arguments json.RawMessage   `json:"arguments,omitempty"`
	Result    json.RawMessage   `json:"result,omitempty"`
	// Times counts equal entries in a row.
	Times int `json:"times,omitempty"`
}

func textResult(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

func refused(err error) *mcp.CallToolResult {
	refusal := access.RefusalOf(err)
	failure := &runtime.Error{Code: runtime.Code(refusal.Code), Message: refusal.Message}
	return runResult(run.Answer{Status: call.StatusError, Error: failure})
}

// runResult leaves out the attachments, whose blocks depend on the client.
func runResult(answer run.Answer) *mcp.CallToolResult {
	r := report{
		Status: answer.Status, Result: answer.Result, Truncated: answer.Truncated, Error: answer.Error,
		ID: answer.ID, Progress: answer.Progress, Approvals: answer.Approvals, Message: answer.Message,
		Warnings: answer.Warnings, Saved: answer.Saved,
	}
	for _, line := range answer.Logs {
		if line.Level != "log" {
			line.Text = line.Level + ": " + line.Text
		}
		r.Logs = append(r.Logs, line.Text)
	}
	isNotable := func(c call.Report) bool { return !c.OK() || c.Result != nil }
	if answer.Error != nil || slices.ContainsFunc(answer.Calls, isNotable) {
		r.Calls, r.OmittedCalls = reportCalls(answer.Calls), answer.OmittedCalls
		r.shortenCalls()
	}
	result := textResult(string(jsontext.Marshal(r)))
	result.IsError = answer.Error != nil
	return result
}

// maxReported is more lines than a run has within the default limit on calls.
const maxReported = 250

// shortenCalls keeps a bulk run's calls from flooding a model. It lists the first and the last, and between them those
// that did not succeed, with unknown outcomes first. The rest are counted.
func (r *report) shortenCalls() {
	const first, last, between = 10, 40, 100
	if len(r.Calls) <= maxReported {
		return
	}
	middle := r.Calls[first : len(r.Calls)-last]
	chosen := map[int]bool{}
	for _, status := range []string{backend.CodeOutcomeUnknown, call.StatusError} {
		for i := 0; i < len(middle) && len(chosen) < between; i++ {
			if middle[i].Status == status {
				chosen[i] = true
			}
		}
	}
	listed, counts := slices.Clone(r.Calls[:first]), slices.Clone(r.OmittedCalls)
	for i, line := range middle {
		if chosen[i] {
			listed = append(listed, line)
			continue
		}
		kind := run.CallCount{Tool: line.Tool, Via: line.Via, Status: line.Status}
		if len(counts) >= between {
			kind = run.CallCount{Tool: "*", Status: line.Status}
		}
		at := slices.IndexFunc(counts, func(c run.CallCount) bool { c.Count = 0; return c == kind })
		if at < 0 {
			at, counts = len(counts), append(counts, kind)
		}
		counts[at].Count += max(line.Times, 1)
	}
	r.Calls, r.OmittedCalls = append(listed, r.Calls[len(r.Calls)-last:]...), counts
	r.Warnings = append(slices.Clip(r.Warnings), "calls lists the first, the last and those that failed. The writes "+
		"that omitted_calls counts as ok were made too: do not repeat them. GET /runs/"+r.ID+" has every call")
}

func reportCalls(calls []call.Report) (reports []callReport) {
	var previous string
	for _, c := range calls {
		next := callReport{
			Tool: c.Tool, Via: c.Via, Status: c.Status, Error: c.Error, Arguments: c.Arguments, Result: c.Result,
		}
		if text := string(jsontext.Marshal(next)); text != previous {
			reports, previous = append(reports, next), text
			continue
		}
		last := &reports[len(reports)-1]
		last.Times = max(last.Times, 1) + 1
	}
	return reports
}

package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/document/arguments"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	questionKey = "approval"
	// maxRounds stays below the ten after which clients give up, and lose the run's id.
	maxRounds = 8
	// Nobody is asked about arguments that they cannot see whole. Larger ones are for the console.
	maxQuestion    = 32 << 10
	maxShownScript = 3_000
	// leastWait is for the run of a person who has taken all of the request's time to decide.
	leastWait = 2 * time.Second
	// The SDK withdraws a question in the background, on the request's stream, which the answer closes.
	withdrawalTime = 100 * time.Millisecond
)

var scopeSchema = json.RawMessage(`{"type":"object","properties":{"scope":{"type":"string","title":"Approve",` +
	`"enum":["call","run"],"default":"call",` +
	`"description":"call: only the calls shown. run: ` +
	`also every later call of these tools in this run, whatever its arguments."}}}`)

// startOrResume returns either a question for the client or the run's answer.
func (s *Server) startOrResume(
	ctx context.Context, call *mcp.CallToolRequest, resumed run.Request,
	start func(context.Context) (run.Answer, error),
) (*mcp.CallToolResult, run.Answer, error) {
	return s.withDialogs(ctx, call, func(ctx context.Context) (ended outcome) {
		ended.approval, ended.answer, ended.err = s.runWithApprovals(ctx, call, resumed, start)
		return ended
	})
}

// runWithApprovals starts a run, or resumes the one that a reply belongs to, and asks the client's user
// about each pause. It returns either a question for the client or the last answer.
func (s *Server) runWithApprovals(ctx context.Context, call *mcp.CallToolRequest, resumed run.Request,
	start func(context.Context) (run.Answer, error)) (_ *mcp.CallToolResult, answer run.Answer, err error) {
	who, rounds := callerIn(ctx), roundsIn(ctx)
	binding := sync.OnceValues(func() (string, error) { return s.binding(ctx, call) })
	// The model must get an answer before its client gives up on the request.
	waiting, cancel := context.WithTimeout(ctx, resumed.MaxWait)
	defer cancel()
	resume := func(state string, reply *mcp.ElicitResult) {
		var bound string
		var round int
		if bound, err = binding(); err == nil {
			resumed.Resume, round, err = s.gateway.Approvals.Reply(ctx, who, state, bound, decisionOf(reply))
			rounds.Store(int64(round))
		}
		if err == nil {
			deadline, _ := waiting.Deadline()
			resumed.MaxWait = max(time.Until(deadline), leastWait)
			answer, err = s.gateway.Execute(ctx, who, resumed)
		}
		if refusal, ok := errors.AsType[*access.Refusal](err); ok && refusal.RetryAfter > 0 {
			refusal.Message += fmt.Sprintf(`. The run is still paused: go on with {"resume": %q}, `+
				`and do not send the script again`, resumed.Resume)
		}
	}
	asking := personAt(call).Forms
	if call.Params.RequestState == "" && len(call.Params.InputResponses) == 0 {
		answer, err = start(ctx)
	} else {
		reply, _ := call.Params.InputResponses[questionKey].(*mcp.ElicitResult)
		resume(call.Params.RequestState, reply)
		asking = asking && decisionOf(reply) != nil
	}
	for asking && err == nil && len(answer.Approvals) > 0 {
		bound, unasked := binding()
		if unasked != nil {
			break
		}
		round := int(rounds.Load())
		question, unasked := s.gateway.Approvals.Ask(ctx, who, answer.ID, answer.Approvals, bound, round+1)
		form := approvalForm(question)
		if unasked != nil || form.Message == "" {
			break
		}
		if call.ProtocolVersion() >= firstStatelessRevision {
			if round >= maxRounds {
				break
			}
			asked := mcp.InputRequestMap{questionKey: form}
			return &mcp.CallToolResult{InputRequests: asked, RequestState: question.State}, answer, nil
		}
		// The SDK could ask for us, but if the client then failed, the model would not learn that the run is paused.
		reply, unanswered := call.Session.Elicit(waiting, form)
		if unanswered != nil && waiting.Err() != nil && ctx.Err() == nil {
			time.Sleep(withdrawalTime)
		}
		if unanswered != nil || decisionOf(reply) == nil {
			break
		}
		resume(question.State, reply)
	}
	return nil, answer, err
}

// approvalForm has no message if there is nothing to ask, or too much to show.
func approvalForm(question approval.Question) *mcp.ElicitParams {
	return &mcp.ElicitParams{Mode: "form", Message: formatQuestion(question.Calls), RequestedSchema: scopeSchema}
}

// binding is the same for a request and its repetition, in which a client may order keys differently.
func (s *Server) binding(ctx context.Context, call *mcp.CallToolRequest) (string, error) {
	raw := call.Params.Arguments
	done, err := s.gateway.BeginDecoding(ctx, raw, arguments.DecodedSize(raw))
	if err != nil {
		return "", err
	}
	defer done()
	var decoded any
	decoder := json.NewDecoder(strings.NewReader(cmp.Or(string(raw), "null")))
	decoder.UseNumber()
	if decoder.Decode(&decoded) != nil {
		decoded = string(raw)
	}
	return string(jsontext.Marshal([]any{call.Params.Name, decoded})), nil
}

// decisionOf is nil if the person closed the question without deciding.
func decisionOf(reply *mcp.ElicitResult) *approval.Decision {
	switch {
	case reply == nil:
	case reply.Action == "decline":
		return &approval.Decision{Decision: "deny"}
	case reply.Action == "accept" && reply.Content["scope"] == "run":
		return &approval.Decision{Decision: "approve", Scope: "run"}
	case reply.Action == "accept":
		return &approval.Decision{Decision: "approve"}
	}
	return nil
}

// formatQuestion returns "" if there is nothing to ask, or too much to show.
func formatQuestion(calls []approval.Review) string {
	if len(calls) == 0 {
		return ""
	}
	var text strings.Builder
	if len(calls) == 1 {
		text.WriteString("Allow this call?\n")
	} else {
		fmt.Fprintf(&text, "Allow these %d calls?\n", len(calls))
	}
	for _, call := range calls {
		fmt.Fprintf(&text, "\n%s(%s)", call.Tool, plaintext.Reveal(string(call.Arguments)))
		if call.Why != "" {
			fmt.Fprintf(&text, "\n  Why: %s", plaintext.RevealLine(call.Why))
		}
	}
	if text.Len() > maxQuestion {
		return ""
	}
	if script := calls[0].Script; script != "" {
		shown := plaintext.Head(script, maxShownScript)
		if shown != script {
			shown += "\n[shortened]"
		}
		fmt.Fprintf(&text, "\n\nThe model's script, which waits for this:\n\n%s", plaintext.Reveal(shown))
	}
	return text.String()
}

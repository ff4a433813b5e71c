package mcpserver

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/gateway"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

// progressEvery is often enough for clients that restart their timeout at each notification.
const progressEvery = time.Second

func (s *Server) decode(ctx context.Context, call *mcp.CallToolRequest, target any) error {
	if err := s.checkSize(ctx, call); err != nil {
		return err
	}
	return gateway.Decode(call.Params.Arguments, target)
}

func (s *Server) checkSize(ctx context.Context, call *mcp.CallToolRequest) error {
	if size, limit := int64(len(call.Params.Arguments)), s.gateway.LimitsOf(callerIn(ctx)).Request; size > limit {
		return access.Refuse(access.TooLarge, "the arguments have %d bytes and the limit is %d: send less at once",
			size, limit)
	}
	return nil
}

func (s *Server) discover(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	var request index.Request
	if err := s.decode(ctx, call, &request); err != nil {
		return refused(err), nil
	}
	answer, err := s.gateway.Discover(ctx, callerIn(ctx), request)
	if err != nil {
		return refused(err), nil
	}
	return textResult(answer.Text), nil
}

func (s *Server) execute(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	request := run.Request{Detach: asksForTask(call)}
	if call.Extra != nil {
		request.IdempotencyKey = call.Extra.Header.Get("Idempotency-Key")
	}
	if err := s.decode(ctx, call, &request); err != nil {
		clientIn(ctx).refusal = err
		return refused(err), nil
	}
	return s.executeRequest(ctx, call, request), nil
}

// executeRequest notes in the context's [client] what a task is to be made of.
func (s *Server) executeRequest(
	ctx context.Context, call *mcp.CallToolRequest, request run.Request,
) *mcp.CallToolResult {
	var calls atomic.Int64
	request.OnCall = func() { calls.Add(1) }
	request.MaxWait = s.gateway.LimitsOf(callerIn(ctx)).MCPTimeout
	defer reportProgress(ctx, call, &calls)()

	resumed := run.Request{OnCall: request.OnCall, MaxWait: request.MaxWait}
	question, answer, err := s.startOrResume(ctx, call, resumed, func(ctx context.Context) (run.Answer, error) {
		return s.gateway.Execute(ctx, callerIn(ctx), request)
	})
	switch {
	case question != nil:
		return question
	case err != nil:
		clientIn(ctx).refusal = err
		return refused(err)
	}
	// Whoever stops a run, or only looks at it, does not want to wait for a task.
	if request.Detach || request.Cancel == "" && (request.Resume == "" || !request.Background) {
		clientIn(ctx).answer = &answer
	}
	result := withAttachments(runResult(answer), answer.Attachments, call.ProtocolVersion())
	result.IsError = result.IsError && request.Cancel == ""
	return result
}

// reportProgress notifies a client that asked for it, until stop returns.
func reportProgress(ctx context.Context, call *mcp.CallToolRequest, calls *atomic.Int64) (stop func()) {
	token := call.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	finished, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(progressEvery)
		defer ticker.Stop()
		for step := 1; ; step++ {
			select {
			case <-finished:
				return
			case <-ticker.C:
			}
			message := fmt.Sprintf("running; %d tool calls finished", calls.Load())
			progress := &mcp.ProgressNotificationParams{ProgressToken: token, Progress: float64(step), Message: message}
			if call.Session.NotifyProgress(ctx, progress) != nil {
				return
			}
		}
	}()
	return func() {
		close(finished)
		<-stopped
	}
}

package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
)

// A task is a run, under the run's id, so any replica answers for it. Under 2026-07-28 a client that has the extension
// gets one in place of a running answer. Under 2025-11-25 the client asks for one: see legacytasks.go.
const (
	tasksExtension = "io.modelcontextprotocol/tasks"

	taskWorking, taskInputRequired           = "working", "input_required"
	taskCompleted, taskFailed, taskCancelled = "completed", "failed", "cancelled"

	codeMissingCapability = -32021
	// taskLife is how long after its last news a task is sure to be found.
	taskLife = time.Hour
)

type taskParams struct {
	mcp.ParamsBase
	TaskID         string               `json:"taskId"`
	InputResponses mcp.InputResponseMap `json:"inputResponses,omitempty"`
}

// task has the fields of both generations, of which each uses its own.
type task struct {
	mcp.ResultBase
	ResultType string `json:"resultType,omitempty"`

	TaskID        string    `json:"taskId"`
	Status        string    `json:"status"`
	StatusMessage string    `json:"statusMessage,omitempty"`
	CreatedAt     time.Time `json:"createdAt"`
	LastUpdatedAt time.Time `json:"lastUpdatedAt"`

	TTLMS          int64               `json:"ttlMs,omitempty"`
	PollIntervalMS int64               `json:"pollIntervalMs,omitempty"`
	InputRequests  mcp.InputRequestMap `json:"inputRequests,omitempty"`
	Result         json.RawMessage     `json:"result,omitempty"`

	TTL          int64 `json:"ttl,omitempty"`
	PollInterval int64 `json:"pollInterval,omitempty"`
}

type acknowledgement struct {
	mcp.ResultBase
	ResultType string `json:"resultType"`
}

// client is what a request says of its sender, which the SDK does not tell the handler of a method that it does not
// know.
type client struct {
	revision string
	offers   *mcp.ClientCapabilities
	// answer is that of the request's call of execute_code, once it has one.
	answer *run.Answer
	// refusal is set if it has none.
	refusal error
}

type clientKey struct{}

func clientIn(ctx context.Context) *client {
	if c, ok := ctx.Value(clientKey{}).(*client); ok {
		return c
	}
	return new(client)
}

func (c *client) isLegacy() bool { return c.revision < firstStatelessRevision }

func (c *client) hasExtension() bool {
	return !c.isLegacy() && c.offers != nil && c.offers.Extensions[tasksExtension] != nil
}

func (s *Server) addTaskMethods() {
	for method, handle := range map[string]func(context.Context, *mcp.ServerSession, *taskParams) (mcp.Result, error){
		"tasks/get": s.getTask, "tasks/update": s.updateTask, "tasks/cancel": s.cancelTask,
		"tasks/result": s.taskResult,
	} {
		_ = mcp.AddReceivingCustomMethod(s.mcp, method, // They are not the SDK's.
			func(ctx context.Context, session *mcp.ServerSession, params *taskParams) (mcp.Result, error) {
				if err := clientIn(ctx).mayUse(method); err != nil {
					return nil, err
				}
				if params == nil || params.TaskID == "" {
					return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "taskId is missing"}
				}
				return handle(ctx, session, params)
			})
	}
}

func (c *client) mayUse(method string) error {
	switch {
	case c.revision < legacyTasksRevision, c.isLegacy() && method == "tasks/update",
		!c.isLegacy() && method == "tasks/result":
		return &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this protocol revision has no " + method}
	case !c.isLegacy() && !c.hasExtension():
		return &jsonrpc.Error{
			Code: codeMissingCapability, Message: "the request does not declare the extension " + tasksExtension,
			Data: json.RawMessage(`{"requiredCapabilities":{"extensions":{"` + tasksExtension + `":{}}}}`),
		}
	}
	return nil
}

// withTasks answers a call with a task where one is due, and tells clients of 2025-11-25 that they can ask for one.
func withTasks(next mcp.MethodHandler) mcp.MethodHandler {
	type described interface {
		ProtocolVersion() string
		ClientCapabilities() *mcp.ClientCapabilities
	}
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		c := new(client)
		if sender, ok := request.(described); ok {
			c.revision, c.offers = sender.ProtocolVersion(), sender.ClientCapabilities()
		}
		call, _ := request.(*mcp.CallToolRequest)
		asked := call != nil && asksForTask(call)
		if asked && call.Params.Name != executeTool.Name {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "only execute_code runs as a task"}
		}
		result, err := next(context.WithValue(ctx, clientKey{}, c), method, request)
		switch {
		case err != nil:
			return result, err
		case asked && c.answer == nil:
			return nil, taskError(c.refusal)
		case asked:
			created := c.taskOf(*c.answer)
			created.Status = taskWorking // as every task must begin
			return &createdLegacyTask{Task: created}, nil
		case c.answer != nil && c.answer.Status == run.StatusRunning && c.hasExtension():
			created := c.taskOf(*c.answer)
			created.ResultType = "task"
			return created, nil
		}
		return offerLegacyTasks(c, result), nil
	}
}

// taskOf lacks what the task asks for or gives.
func (c *client) taskOf(answer run.Answer) *task {
	now, created := time.Now().UTC().Truncate(time.Millisecond), approval.TimeOf(answer.ID).UTC()
	t := &task{TaskID: answer.ID, Status: taskCompleted, CreatedAt: created, LastUpdatedAt: now}
	switch {
	case answer.Progress != nil && answer.Progress.WaitsFor != "", len(answer.Approvals) > 0:
		t.Status, t.StatusMessage = taskWorking, answer.Message
		if c.isLegacy() {
			t.Status = taskInputRequired
		}
	case answer.Progress != nil:
		t.Status, t.StatusMessage = taskWorking, fmt.Sprintf("%d tool calls finished", answer.Progress.Calls)
	case answer.IsCancelled():
		t.Status, t.StatusMessage = taskCancelled, answer.Error.Message
	case answer.Error != nil && c.isLegacy():
		t.Status, t.StatusMessage = taskFailed, answer.Error.Error()
	}
	age := max(0, now.Sub(created))
	life, poll := (age + taskLife).Milliseconds(), min(max(age/10, 100*time.Millisecond), 5*time.Second).Milliseconds()
	if c.isLegacy() {
		t.TTL, t.PollInterval = life, poll
	} else {
		t.ResultType, t.TTLMS, t.PollIntervalMS = "complete", life, poll
	}
	return t
}

func taskError(err error) error {
	refusal := access.RefusalOf(err)
	if refusal.RetryAfter > 0 {
		return &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: refusal.Message}
	}
	return &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: refusal.Message}
}

// poll looks at a run without waiting, and lets it go on if it can.
func (s *Server) poll(ctx context.Context, id string) (run.Answer, error) {
	answer, err := s.gateway.Execute(ctx, callerIn(ctx), run.Request{Resume: id, Background: true, Poll: true})
	if err != nil {
		return answer, taskError(err)
	}
	return answer, nil
}

func (s *Server) getTask(ctx context.Context, _ *mcp.ServerSession, params *taskParams) (mcp.Result, error) {
	c := clientIn(ctx)
	answer, err := s.poll(ctx, params.TaskID)
	if err != nil {
		return nil, err
	}
	t := c.taskOf(answer)
	switch {
	case c.isLegacy():
	case t.Status == taskCompleted:
		reserveAnswer(ctx, &answer)
		result := jsontext.Marshal(withAttachments(runResult(answer), answer.Attachments, c.revision))
		t.Result = slices.Concat([]byte(`{"resultType":"complete",`), result[1:])
	default:
		if key, _, form := s.questionOf(ctx, answer); form != nil {
			t.Status, t.InputRequests = taskInputRequired, mcp.InputRequestMap{key: form}
		}
	}
	return t, nil
}

// questionOf returns what the client's user can decide of a paused run, if anything. The key is that of these calls.
func (s *Server) questionOf(ctx context.Context, answer run.Answer) (key, state string, _ *mcp.ElicitParams) {
	if len(answer.Approvals) == 0 || !personOffered(clientIn(ctx).offers).Forms {
		return "", "", nil
	}
	question, err := s.gateway.Approvals.Ask(ctx, callerIn(ctx), answer.ID, answer.Approvals, answer.ID, 0)
	form := approvalForm(question)
	if err != nil || form.Message == "" {
		return "", "", nil
	}
	var ids [][]byte
	for _, call := range question.Calls {
		ids = append(ids, []byte(call.ID))
	}
	return fmt.Sprintf("%s-%.12x", questionKey, seal.Digest(ids...)), question.State, form
}

func (s *Server) updateTask(ctx context.Context, _ *mcp.ServerSession, params *taskParams) (mcp.Result, error) {
	answer, err := s.poll(ctx, params.TaskID)
	if err != nil {
		return nil, err
	}
	key, state, form := s.questionOf(ctx, answer)
	if reply, _ := params.InputResponses[key].(*mcp.ElicitResult); form != nil && decisionOf(reply) != nil {
		if _, _, err := s.gateway.Approvals.Reply(ctx, callerIn(ctx), state, answer.ID, decisionOf(reply)); err != nil {
			return nil, taskError(err)
		}
	}
	return &acknowledgement{ResultType: "complete"}, nil
}

func (s *Server) cancelTask(ctx context.Context, _ *mcp.ServerSession, params *taskParams) (mcp.Result, error) {
	c := clientIn(ctx)
	answer, err := s.gateway.Execute(ctx, callerIn(ctx), run.Request{Cancel: params.TaskID})
	switch {
	case err != nil:
		return nil, taskError(err)
	case !c.isLegacy():
		return &acknowledgement{ResultType: "complete"}, nil
	case answer.Status != run.StatusRunning && !answer.IsCancelled():
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "the task has ended already"}
	}
	t := c.taskOf(answer)
	t.Status = taskCancelled
	return t, nil
}

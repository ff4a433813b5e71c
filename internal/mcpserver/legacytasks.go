package mcpserver

import (
	"bytes"
	"context"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

// The SDK has no types for the tasks of 2025-11-25, so these stand in for its own.
const (
	legacyTasksRevision = "2025-11-25"
	// askedForTask is the key in _meta under which a call's "task" gets past the SDK, which drops unknown fields.
	askedForTask = "sandmesh/task"
	relatedTask  = "io.modelcontextprotocol/related-task"
)

// markTask returns a message with that key, if it is a call that asks for a task.
func markTask(message []byte) []byte {
	if !bytes.Contains(message, []byte(`"task"`)) || !gjson.GetBytes(message, "params.task").IsObject() {
		return message
	}
	mark, into := `"`+askedForTask+`":true`, gjson.GetBytes(message, "params._meta")
	if into.Raw == "null" {
		return slices.Concat(message[:into.Index], []byte("{"+mark+"}"), message[into.Index+len(into.Raw):])
	}
	if !into.IsObject() {
		mark, into = `"_meta":{`+mark+`}`, gjson.GetBytes(message, "params")
	}
	at := into.Index + 1
	if !bytes.HasPrefix(bytes.TrimSpace(message[at:]), []byte("}")) {
		mark += ","
	}
	return slices.Concat(message[:at], []byte(mark), message[at:])
}

func asksForTask(call *mcp.CallToolRequest) bool {
	return call.Params != nil && call.Params.Meta[askedForTask] == true && call.ProtocolVersion() == legacyTasksRevision
}

type createdLegacyTask struct {
	mcp.ResultBase
	Task *task `json:"task"`
}

type initializedWithTasks struct {
	Capabilities struct {
		Tools *mcp.ToolCapabilities `json:"tools"`
		Tasks any                   `json:"tasks,omitempty"`
	} `json:"capabilities"`
	*mcp.InitializeResult
}

type toolsWithTasks struct {
	*mcp.ListToolsResult
	Tools []toolWithTasks `json:"tools"`
}

type toolWithTasks struct {
	*mcp.Tool
	Execution map[string]string `json:"execution,omitempty"`
}

// offerLegacyTasks adds them to the server's capabilities and to execute_code. Any other result stays as it is.
func offerLegacyTasks(c *client, result mcp.Result) mcp.Result {
	type object = map[string]any
	switch result := result.(type) {
	case *mcp.InitializeResult:
		// This also leaves out the extension, which no revision with a handshake has.
		offered := &initializedWithTasks{InitializeResult: result}
		offered.Capabilities.Tools = result.Capabilities.Tools
		if result.ProtocolVersion == legacyTasksRevision {
			offered.Capabilities.Tasks = object{
				"cancel": object{}, "requests": object{"tools": object{"call": object{}}},
			}
		}
		return offered
	case *mcp.ListToolsResult:
		if c.revision != legacyTasksRevision {
			break
		}
		offered := &toolsWithTasks{result, make([]toolWithTasks, len(result.Tools))}
		for i, tool := range result.Tools {
			if offered.Tools[i].Tool = tool; tool.Name == executeTool.Name {
				offered.Tools[i].Execution = map[string]string{"taskSupport": "optional"}
			}
		}
		return offered
	}
	return result
}

// taskResult waits for the run's end, and asks about its approvals on the way. Where nobody can be asked, it gives the
// paused answer, so that the model learns of it.
func (s *Server) taskResult(ctx context.Context, session *mcp.ServerSession, params *taskParams) (mcp.Result, error) {
	c := clientIn(ctx)
	resume := &mcp.CallToolRequest{Session: session, Params: &mcp.CallToolParamsRaw{
		Name: executeTool.Name, Arguments: jsontext.Marshal(map[string]string{"resume": params.TaskID}),
	}}
	for {
		result := s.executeRequest(ctx, resume, run.Request{Resume: params.TaskID, Poll: true})
		answer := c.answer
		c.answer = nil
		switch {
		case answer == nil:
			return nil, taskError(c.refusal)
		case answer.Status != run.StatusRunning || ctx.Err() != nil || s.gateway.Draining():
			result.Meta = mcp.Meta{relatedTask: map[string]string{"taskId": params.TaskID}}
			return result, nil //nolint:nilerr // A client that has left reads neither.
		}
	}
}

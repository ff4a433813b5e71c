package mcpserver

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/gateway"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

// Connector is a read connector as one caller sees it.
type Connector struct {
	gateway  *gateway.Gateway
	caller   access.Caller
	entry    backend.Spec
	settings backend.Connector
	tools    []catalog.Description
}

// FindConnector gives the same refusal for a backend that is missing, of another kind, or not the caller's to use.
func FindConnector(ctx context.Context, g *gateway.Gateway, who access.Caller, name string) (*Connector, error) {
	entry, tools := g.BackendTools(ctx, who, name)
	settings, isConnector := entry.Settings.(backend.Connector)
	if !isConnector {
		return nil, access.Refuse(access.NotFound,
			"there is no connector or folder %.200q that you may use; /backends lists the names", name)
	}
	return &Connector{g, who, entry, settings, tools}, nil
}

// Call calls search, get or list.
func (c *Connector) Call(ctx context.Context, tool string, args json.RawMessage) (run.Answer, error) {
	for _, candidate := range c.tools {
		if candidate.Tool == tool {
			return c.gateway.Call(ctx, c.caller, candidate.Name, args, c.gateway.LimitsOf(c.caller).MCPTimeout)
		}
	}
	return run.Answer{}, access.Refuse(access.NotFound, "%s has no tool %s that you may use", c.entry.Name, tool)
}

// Serve answers one Streamable HTTP request of any protocol revision. It keeps no session.
func (c *Connector) Serve(w http.ResponseWriter, r *http.Request, version string) {
	server := mcp.NewServer(&mcp.Implementation{Name: c.entry.Name, Version: version}, &mcp.ServerOptions{
		Instructions: strings.TrimSpace(c.settings.Subject() + "\n\n" + c.entry.Hint),
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	var exchange context.Context
	for _, tool := range c.tools {
		title, reads := c.settings.Title(tool.Tool), tool.Access == index.Read
		server.AddTool(&mcp.Tool{
			Name: tool.Tool, Title: title, Description: tool.Description, InputSchema: tool.InputSchema,
			OutputSchema: tool.OutputSchema,
			Annotations: &mcp.ToolAnnotations{
				Title: title, ReadOnlyHint: reads, IdempotentHint: reads, DestructiveHint: new(!reads),
				OpenWorldHint: new(false),
			},
		}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			// The request's context also ends when the client hangs up.
			endDecoding(exchange)
			return c.result(exchange, tool.Tool, call.Params.Arguments), nil
		})
	}
	serverFor := func(*http.Request) *mcp.Server { return server }
	handler := mcp.NewStreamableHTTPHandler(serverFor, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: -1,
	})
	limit := func() int64 { return c.gateway.LimitsOf(c.caller).Request }
	metered(c.gateway, limit, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		exchange = r.Context()
		handler.ServeHTTP(w, r)
	})).ServeHTTP(w, r)
}

func (c *Connector) result(ctx context.Context, tool string, args json.RawMessage) *mcp.CallToolResult {
	answer, err := c.Call(ctx, tool, args)
	reserveAnswer(ctx, &answer)
	switch {
	case err != nil:
		return refused(err)
	case answer.Truncated:
		return refused(access.Refuse(access.TooLarge, "the result is larger than limits.output: "+
			"ask for fewer hits, or have the operator raise it to the default"))
	case answer.Error != nil:
		// The calls behind a connector mean nothing to an assistant that cannot make them.
		answer.Calls, answer.Logs = nil, nil
		return runResult(answer)
	case len(answer.Result) == 0:
		// The run is paused. Clients take a result without structured content only as an error.
		result := runResult(answer)
		result.IsError = true
		return result
	}
	result := textResult(string(answer.Result))
	result.StructuredContent = answer.Result
	if len(answer.Warnings) > 0 {
		warnings := "Warnings:\n" + strings.Join(answer.Warnings, "\n")
		result.Content = append(result.Content, &mcp.TextContent{Text: warnings})
	}
	return result
}

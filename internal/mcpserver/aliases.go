package mcpserver

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

// followCatalog keeps the exposed tools current, which makes the SDK notify clients.
func (s *Server) followCatalog(ctx context.Context) {
	for {
		changed := s.gateway.Changed()
		s.syncAliases(ctx)
		s.withdrawPromises()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Server) syncAliases(ctx context.Context) {
	s.aliasesMu.Lock()
	defer s.aliasesMu.Unlock()
	current := map[string]catalog.Alias{}
	for _, alias := range s.gateway.Aliases(ctx) {
		if alias.Name == discoverTool.Name || alias.Name == executeTool.Name {
			continue
		}
		current[alias.Name] = alias
		schema := alias.Tool.InputSchema
		if !reflect.DeepEqual(alias, s.aliases[alias.Name]) && (!json.Valid(schema) || !s.register(alias, schema)) {
			s.register(alias, json.RawMessage(`{"type":"object"}`))
		}
	}
	for alias := range s.aliases {
		if _, kept := current[alias]; !kept {
			s.mcp.RemoveTools(alias)
		}
	}
	s.aliases = current
}

// register reports whether the SDK accepts the schema. It says no by panicking.
func (s *Server) register(alias catalog.Alias, schema json.RawMessage) (accepted bool) {
	defer func() { accepted = recover() == nil }()
	tool := alias.Tool
	annotations := &mcp.ToolAnnotations{ReadOnlyHint: tool.Access == index.Read}
	if tool.Access == index.Dangerous {
		annotations.DestructiveHint = new(true)
	}
	definition := &mcp.Tool{
		Name: alias.Name, Description: tool.Description, InputSchema: schema, Annotations: annotations,
	}
	s.mcp.AddTool(definition, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return s.callAlias(ctx, call, tool.Name), nil
	})
	return true
}

func (s *Server) callAlias(ctx context.Context, call *mcp.CallToolRequest, name string) *mcp.CallToolResult {
	if err := s.checkSize(ctx, call); err != nil {
		return refused(err)
	}
	resumed := run.Request{MaxWait: s.gateway.LimitsOf(callerIn(ctx)).MCPTimeout}
	question, answer, err := s.startOrResume(ctx, call, resumed, func(ctx context.Context) (run.Answer, error) {
		return s.gateway.Call(ctx, callerIn(ctx), name, call.Params.Arguments, resumed.MaxWait)
	})
	switch {
	case question != nil:
		return question
	case err != nil:
		return refused(err)
	case answer.Result == nil || answer.Truncated || len(answer.Warnings) > 0:
		return withAttachments(runResult(answer), answer.Attachments, call.ProtocolVersion())
	}
	text := string(answer.Result)
	if value := gjson.Parse(text); value.Type == gjson.String {
		text = value.Str
	}
	return withAttachments(textResult(text), answer.Attachments, call.ProtocolVersion())
}

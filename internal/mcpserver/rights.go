package mcpserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/access"
)

// withRights shows each caller their own list of tools. An exposed tool that they may not use does not exist.
func (s *Server) withRights(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if call, ok := request.(*mcp.CallToolRequest); ok && call.Params != nil &&
			s.isHidden(callerIn(ctx), call.Params.Name) {
			return nil, &jsonrpc.Error{
				Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %q", call.Params.Name),
			}
		}
		if method != "tools/list" {
			return next(ctx, method, request)
		}
		// Some clients list tools only once, as soon as they have connected.
		s.syncAliases(ctx)
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
			who := callerIn(ctx)
			list.Tools = slices.DeleteFunc(slices.Clone(list.Tools), func(tool *mcp.Tool) bool {
				return s.isHidden(who, tool.Name)
			})
			i := slices.IndexFunc(list.Tools, func(tool *mcp.Tool) bool { return tool.Name == executeTool.Name })
			if i >= 0 && s.promiseReadOnly(who) {
				readOnly := *executeTool
				readOnly.Annotations = &mcp.ToolAnnotations{ReadOnlyHint: true}
				list.Tools[i] = &readOnly
			}
		}
		return result, err
	}
}

func (s *Server) isHidden(who access.Caller, alias string) bool {
	if alias == discoverTool.Name || alias == executeTool.Name {
		return false
	}
	s.aliasesMu.Lock()
	exposed, ok := s.aliases[alias]
	s.aliasesMu.Unlock()
	return !ok || !s.gateway.Rights(who).Allows(&exposed.Tool)
}

// promiseReadOnly says whether the caller can only read, and remembers callers with such roles.
func (s *Server) promiseReadOnly(who access.Caller) bool {
	if !s.gateway.ReadsOnly(who) {
		return false
	}
	roles := s.gateway.Rights(who).Roles()
	who.Roles, who.Credentials = roles, nil
	s.promised.Store(fmt.Sprint(who.IsLocal(), strings.Join(roles, "\x00")), who)
	return true
}

// withdrawPromises makes clients list tools again when one that was told "read-only" could now write.
func (s *Server) withdrawPromises() {
	s.promised.Range(func(key, who any) bool {
		if !s.gateway.ReadsOnly(who.(access.Caller)) {
			s.promised.Delete(key)
			s.mcp.AddTool(executeTool, s.execute)
		}
		return true
	})
}

// Package mcpserver offers the gateway to MCP clients, as discover_tools and execute_code.
package mcpserver

import (
	"context"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/gateway"
)

// Server serves any number of clients, over HTTP and stdio.
type Server struct {
	gateway *gateway.Gateway
	mcp     *mcp.Server
	pending pendingAnswers

	aliasesMu sync.Mutex
	// aliases holds the exposed tools that are registered, by their name.
	aliases map[string]catalog.Alias
	// promised holds a caller for each set of roles to which execute_code was shown as read-only.
	promised sync.Map
	sessions sessionTable
	// openQuestions holds each [openQuestion] by the state that its client was given.
	openQuestions sync.Map

	stopFollowing context.CancelFunc
	following     sync.WaitGroup
}

// New returns a server that must be closed.
func New(g *gateway.Gateway, version string) *Server {
	s := &Server{gateway: g}
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "sandmesh", Title: "Sandmesh", Version: version},
		&mcp.ServerOptions{
			// The default would also advertise logging.
			Capabilities: &mcp.ServerCapabilities{
				Tools: &mcp.ToolCapabilities{ListChanged: true}, Extensions: map[string]any{tasksExtension: struct{}{}},
			},
			// The list depends on the caller.
			SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
		})
	s.mcp.AddTool(discoverTool, s.discover)
	s.mcp.AddTool(executeTool, s.execute)
	s.addTaskMethods()
	s.mcp.AddReceivingMiddleware(s.withCaller, withTrace, withTasks, s.withRights)

	var ctx context.Context
	ctx, s.stopFollowing = context.WithCancel(context.Background())
	s.following.Go(func() { s.followCatalog(ctx) })
	return s
}

// Close ends every session once its calls in progress have been answered. Drain the gateway first.
func (s *Server) Close() {
	s.stopFollowing()
	s.following.Wait()
	s.pending.await()
	var closing sync.WaitGroup
	for session := range s.mcp.Sessions() {
		closing.Go(func() { _ = session.Close() })
	}
	closing.Wait()
}

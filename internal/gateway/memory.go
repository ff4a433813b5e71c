package gateway

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/gateway/budget"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// RequestWait is how long a request waits for the memory to be read in, before it is refused.
const RequestWait = 30 * time.Second

// Open returns a context with an account in the ledger, for a server that reads a request or writes its answer.
// Without one, each method charges an account of its own.
func (g *Gateway) Open(ctx context.Context, who access.Caller) (_ context.Context, end func()) {
	return g.budget.Open(ctx, who.User)
}

// Reserve takes memory in such an account, and waits for it until ctx ends.
func (g *Gateway) Reserve(ctx context.Context, kind ledger.Kind, bytes int64) error {
	return g.budget.Reserve(ctx, kind, bytes)
}

// RefuseMemory turns an error of the ledger into a refusal.
func (g *Gateway) RefuseMemory(err error) error { return g.budget.Refuse(err) }

// BeginDecoding reserves memory for the rest of a request, and a processor until done is called. request is the JSON
// of a [run.Request] or of any other. The wait ends with the time that it asks for.
func (g *Gateway) BeginDecoding(ctx context.Context, request []byte, memory int64) (done func(), err error) {
	patience := min(RequestWait, g.Limits().Timeout, g.Limits().MCPTimeout)
	if asked := gjson.GetBytes(request, "limits.timeout_ms").Int(); asked > 0 && asked < patience.Milliseconds() {
		patience = time.Duration(asked) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, max(patience, budget.QueueWait)-ledger.From(ctx).Waited())
	defer cancel()
	if err := g.Reserve(ctx, ledger.Request, memory); err != nil {
		return nil, err
	}
	return budget.Compute(ctx, len(request))
}

// Ledger is where all memory for callers is reserved.
func (g *Gateway) Ledger() *ledger.Ledger { return g.budget.Ledger() }

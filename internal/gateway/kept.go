package gateway

import (
	"context"
	"encoding/json"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

// Result returns the whole result that is kept of one of the caller's runs. It is reserved in the context's account.
func (g *Gateway) Result(ctx context.Context, who access.Caller, id string) (json.RawMessage, error) {
	return g.runner.Result(ctx, who, id)
}

// LastAnswer returns how one of the caller's runs stands, and never carries it on.
func (g *Gateway) LastAnswer(ctx context.Context, who access.Caller, id string) (run.Answer, error) {
	return g.runner.LastAnswer(ctx, who, id)
}

// Scripts lists the caller's saved scripts, also those that their roles no longer let them call.
func (g *Gateway) Scripts(ctx context.Context, who access.Caller) ([]catalog.SavedScript, error) {
	return g.runner.Scripts(ctx, who)
}

// Script returns one of the caller's saved scripts with its code, given its name or its tool's.
func (g *Gateway) Script(ctx context.Context, who access.Caller, name string) (catalog.SavedScript, string, error) {
	return g.runner.Script(ctx, who, name)
}

// DeleteScript removes one of the caller's saved scripts, given its tool's name.
func (g *Gateway) DeleteScript(ctx context.Context, who access.Caller, tool string) error {
	return g.runner.DeleteScript(ctx, who, tool)
}

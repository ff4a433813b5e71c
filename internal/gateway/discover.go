package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/caller"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/policy"
	"github.com/sandmesh/sandmesh/runtime"
)

// A client that starts Sandmesh may ask before any backend has answered. For so long after the start
// a discovery waits for all of them, and then for longer only if it has nothing to show.
const (
	startupWait      = 2 * time.Second
	emptyStartupWait = 10 * time.Second
)

// scope is the catalog as one caller sees it at one moment.
type scope struct {
	*catalog.Snapshot
	caller caller.Caller
	rights policy.Rights
	view   index.View
}

// scopeFor must be followed by Release.
func (g *Gateway) scopeFor(who caller.Caller) *scope {
	s := &scope{Snapshot: g.catalog.Acquire(), caller: who, rights: g.Rights(who)}
	if !s.rights.Unrestricted() {
		s.view.Allow = s.rights.Allows
	}
	if g.config.Load().LearnTypes {
		s.view.Observed = func(tool *index.Tool) json.RawMessage { return g.observed.Schema(who.User, tool.Name) }
	}
	return s
}

// awaitScope returns the first scope that is good enough, or the one at hand when ctx ends.
func (g *Gateway) awaitScope(ctx context.Context, who caller.Caller, goodEnough func(*scope) bool) *scope {
	for {
		changed := g.catalog.Changed()
		s := g.scopeFor(who)
		if goodEnough(s) {
			return s
		}
		select {
		case <-changed:
			s.Release()
		case <-ctx.Done():
			return s
		}
	}
}

func (g *Gateway) awaitStartup(ctx context.Context) {
	if left := startupWait - time.Since(g.started); left > 0 {
		select {
		case <-g.Loaded():
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

func (s *scope) isLoading() bool {
	return slices.ContainsFunc(s.Unready(), func(status catalog.Status) bool { return status.State == backend.Loading })
}

// Discover searches the catalog.
func (g *Gateway) Discover(ctx context.Context, who caller.Caller, request index.Request) (answer index.Answer, _ *Refusal) {
	g.awaitStartup(ctx)
	ctx, cancel := context.WithDeadline(ctx, g.started.Add(emptyStartupWait))
	defer cancel()
	var err error
	g.awaitScope(ctx, who, func(s *scope) bool {
		for _, status := range s.Unready() {
			s.view.Notes = append(s.view.Notes, unreadyNote(status))
		}
		answer, err = s.Index().Discover(request, s.view)
		return answer.Matched > 0 || !s.isLoading() || (err != nil && request.Backend == "")
	}).Release()
	if err != nil {
		return answer, Refuse(BadRequest, "%v", err)
	}
	return answer, nil
}

func unreadyNote(status catalog.Status) string {
	if status.State == backend.Loading {
		return fmt.Sprintf("Backend %s is still loading; try again shortly.", status.Name)
	}
	return fmt.Sprintf("Backend %s has failed; `sandmesh check` shows why.", status.Name)
}

// Summary is a tool as toolmesh.discover gives it.
type Summary struct {
	Name        string       `json:"name"`
	Backend     string       `json:"backend"`
	Description string       `json:"description"`
	Access      index.Access `json:"access"`
}

// Description is all that is known about a tool.
type Description struct {
	Summary
	Tool         string          `json:"tool"`
	Signature    string          `json:"signature"`
	Notes        string          `json:"notes,omitempty"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
}

func summarise(tool *index.Tool) Summary {
	return Summary{tool.Name, tool.Backend, tool.Description, tool.Access}
}

func (s *scope) describe(tool *index.Tool) Description {
	d := Description{Summary: summarise(tool), Tool: tool.Tool, Notes: tool.Notes, Signature: index.Signature(tool, s.view), InputSchema: tool.InputSchema}
	if !json.Valid(d.InputSchema) {
		d.InputSchema = json.RawMessage(`{"type":"object"}`)
	}
	if json.Valid(tool.OutputSchema) {
		d.OutputSchema = tool.OutputSchema
	}
	return d
}

// Describe returns one tool.
func (g *Gateway) Describe(ctx context.Context, who caller.Caller, name string) (Description, *Refusal) {
	ctx, cancel := context.WithDeadline(ctx, g.started.Add(emptyStartupWait))
	defer cancel()
	s := g.awaitScope(ctx, who, func(s *scope) bool { return !s.mayStillLoad(name) })
	defer s.Release()
	tool, ok := s.lookup(name)
	if !ok {
		return Description{}, &Refusal{Reason: NotFound, Message: s.explainUnknown(name), code: runtime.UnknownTool}
	}
	return s.describe(tool), nil
}

// lookup resolves a name and authorises it: a tool that the caller may not use does not exist.
func (s *scope) lookup(name string) (*index.Tool, bool) { return s.Index().Lookup(name, s.view) }

// unreadyOwner returns the loading or failed backend that a name would belong to.
func (s *scope) unreadyOwner(name string) (owner catalog.Status, found bool) {
	for _, status := range s.Unready() {
		if strings.HasPrefix(name, index.Prefix(status.Name)) && (!found || status.State == backend.Loading) {
			owner, found = status, true
		}
	}
	return owner, found
}

func (s *scope) mayStillLoad(name string) bool {
	if _, known := s.lookup(name); known {
		return false
	}
	owner, found := s.unreadyOwner(name)
	return found && owner.State == backend.Loading
}

func (s *scope) explainUnknown(name string) string {
	message := fmt.Sprintf("there is no tool %.200q.", name)
	if owner, found := s.unreadyOwner(name); found {
		message += " " + unreadyNote(owner)
	}
	switch nearest := s.Index().Nearest(name, 3, s.view); {
	case name == "discover_tools" || name == "search":
		return message + " In a script, use toolmesh.discover(query)."
	case len(nearest) > 0:
		message += " Did you mean " + strings.Join(nearest, ", ") + "?"
	}
	return message + " Find names with discover_tools."
}

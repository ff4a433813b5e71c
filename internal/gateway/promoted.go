package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"time"

	"github.com/sandmesh/sandmesh/internal/caller"
	"github.com/sandmesh/sandmesh/internal/jsontext"
	"github.com/sandmesh/sandmesh/runtime"
)

// Promoted is a tool that the operator offers beside the two meta-tools.
type Promoted struct {
	Description
	// Alias is the tool's own name, or its name in scripts where that would be ambiguous.
	Alias string
}

// reservedAliases are the meta-tools, and names that clients keep for their built-in tools.
var reservedAliases = []string{"discover_tools", "execute_code", "web_search", "code_interpreter", "file_search", "computer_use"}

var portableAlias = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Promoted lists the tools under expose_tools, whatever the roles say. Just after the start it waits briefly for their backends.
func (g *Gateway) Promoted(ctx context.Context) []Promoted {
	// Counting in the configuration keeps an alias from changing when another backend loads.
	claims := map[string]int{}
	for _, spec := range g.config.Load().Backends {
		for _, name := range spec.ExposeTools {
			claims[name]++
		}
	}
	if len(claims) == 0 {
		return nil
	}
	for _, name := range reservedAliases {
		claims[name]++
	}
	g.awaitStartup(ctx, startupWait)
	s := &scope{Snapshot: g.catalog.Acquire()}
	defer s.Release()
	var tools []Promoted
	for _, tool := range s.Exposed() {
		alias := tool.Tool
		if other, taken := s.lookup(alias); claims[alias] > 1 || !portableAlias.MatchString(alias) || (taken && other != tool) {
			alias = tool.Name
		}
		tools = append(tools, Promoted{s.describe(tool), alias})
	}
	return tools
}

// Call calls one tool without a script, under the same limits and through the same path.
func (g *Gateway) Call(ctx context.Context, who caller.Caller, name string, args json.RawMessage, maxTimeout time.Duration) (Answer, *Refusal) {
	// The check, an approver and the tool might each go by another of the values.
	if key, repeated := jsontext.RepeatedKey(args); repeated {
		return Answer{}, Refuse(BadRequest, "the arguments have the key %.80q twice in one object: give it once", key)
	}
	limits, _ := Request{MaxTimeout: maxTimeout}.limitsWithin(g.LimitsOf(who))
	ctx, r, refusal := g.admit(ctx, who, newID("run"), order{Tool: name, Input: args, Limits: limits})
	if refusal != nil {
		return Answer{}, refusal
	}
	defer r.close()
	ctx, cancel := r.withDeadline(ctx)
	defer cancel()
	r.scope = g.scopeWith(ctx, who, []string{name})
	r.startJournal()
	return r.conclude(ctx, r.callTool(ctx)), nil
}

func (r *run) callTool(ctx context.Context) runtime.Outcome {
	return r.top.withHost(func(host runtime.Host) runtime.Outcome {
		var reply runtime.Reply
		err := host.Start(ctx, runtime.Task{ID: 1, Tool: r.order.Tool, Args: r.order.Input})
		if err == nil {
			_, reply, err = host.Next(ctx, true)
		}
		return r.outcomeOfCall(reply, err)
	})
}

func (r *run) outcomeOfCall(reply runtime.Reply, err error) runtime.Outcome {
	var outcome runtime.Outcome
	switch known, isKnown := errors.AsType[*runtime.Error](err); {
	case isKnown:
		outcome.Err = known
	case errors.Is(err, runtime.ErrSuspended):
		outcome.Suspended = true
	case errors.Is(err, runtime.ErrTimeout):
		outcome.Err = runtime.Errorf(runtime.Timeout, "%s did not answer within %v", r.order.Tool, r.limits.Timeout)
	case err != nil:
		outcome.Err = runtime.Errorf(runtime.Cancelled, "the call was cancelled by its caller")
	case reply.Err != nil:
		outcome.Err = &runtime.Error{Code: runtime.ToolFailure, Message: reply.Err.Message, Tool: reply.Err.Tool, ToolCode: reply.Err.Code}
	default:
		if reply.Meta != nil {
			r.warn("the result is partial: %.400s", reply.Meta)
		}
		outcome.Result, outcome.Truncated = jsontext.Shorten(reply.Value, int(r.limits.Output))
	}
	return outcome
}

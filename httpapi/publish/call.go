package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
)

const callTimeout = 30 * time.Second

func invalid(format string, args ...any) error {
	return access.Refuse(access.BadRequest, format, args...)
}

func tooMany(wait time.Duration) error {
	wait = max(time.Second, (wait + time.Second - 1).Truncate(time.Second))
	refusal := access.Refuse(access.RateLimited, "too many calls: try again in %v", wait)
	refusal.RetryAfter = wait
	return refusal
}

// Call returns a tool's result. A visitor has been admitted by [Site.Admit].
// The error repeats nothing that a backend or the gateway said.
func (s *Site) Call(ctx context.Context, name string, args []byte) (json.RawMessage, error) {
	tools := s.Tools(ctx)
	at := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == name })
	if at < 0 {
		return nil, access.Refuse(access.NotFound, "this site has no such tool now: load the page again").WithCode("unknown_tool")
	}
	args, err := s.check(ctx, tools[at], args)
	if err != nil {
		return nil, err
	}
	if !s.throttle.enter() {
		return nil, tooMany(0)
	}
	defer s.throttle.leave()
	visitor := access.Visitor(s.Origin)
	visitor.Source = access.SourceIn(ctx)
	answer, err := s.gateway.Call(ctx, visitor, tools[at].scriptName, args, callTimeout)
	switch {
	case err != nil:
		if refusal := access.RefusalOf(err); refusal.Reason == access.Busy || refusal.Reason == access.RateLimited {
			return nil, tooMany(refusal.RetryAfter)
		}
		return nil, access.Refuse(access.Unavailable, "the tool is unavailable: try again later")
	case answer.Error != nil:
		s.log.Info("published tool failed", zap.String("origin", s.Origin), zap.String("tool", name),
			zap.String("run", answer.ID), zap.String("code", string(answer.Error.Code)), zap.String("tool_code", answer.Error.ToolCode))
		return nil, conceal(answer.Error.ToolCode)
	case answer.Partial():
		return jsontext.Marshal(map[string]any{"partial": true, "result": answer.Result}), nil
	}
	return answer.Result, nil
}

// check returns the arguments as they were checked: without a repeated key, which a backend might read otherwise.
func (s *Site) check(ctx context.Context, tool Tool, args []byte) ([]byte, error) {
	if len(bytes.TrimSpace(args)) == 0 {
		args = []byte("{}")
	}
	named := decodeObject(args)
	if named == nil {
		return nil, invalid("send the arguments as one JSON object")
	}
	// The checker gives way to a schema that it cannot understand.
	for name := range named {
		if !slices.Contains(tool.arguments, name) {
			return nil, invalid("there is no argument %.80q; the tool takes %q", name, tool.arguments)
		}
	}
	args = jsontext.Marshal(named)
	if _, err := s.checker.Check(ctx, tool.InputSchema, args); err != nil {
		return nil, invalid("invalid arguments: %v", err)
	}
	return args, nil
}

func conceal(code string) error {
	switch code {
	case backend.CodeInvalidInput:
		return invalid("the tool did not accept these arguments")
	case backend.CodeNotFound:
		return access.Refuse(access.NotFound, "nothing was found for these arguments")
	case backend.CodeForbidden:
		return access.Refuse(access.Forbidden, "this call is not allowed here")
	case backend.CodeRateLimited:
		return tooMany(0)
	}
	return access.Refuse(access.ToolFailed, "the tool failed: try again later")
}

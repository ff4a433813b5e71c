package mcp

import (
	"context"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/concurrent"
)

const (
	// lastHandshakeRevision is the newest protocol revision that starts with initialize.
	lastHandshakeRevision = "2025-11-25"
	notStarted            = "the server's process could not be started"
	longestProbe          = 5 * time.Second
)

// link carries one connection's messages, and passes all that comes in through its tap.
type link interface {
	sdk.Transport
	// close ends all that the link started, within about two seconds. It may be called many times.
	close()
	// explain adds to a failure what the closed link knows about it.
	explain(error) error
}

func (s *server) dialConfigured(t *tap) (link, error) {
	switch s.spec.Transport {
	case backend.Stdio:
		child, err := startChild(s.spec.Program(), s.spec.Files, t)
		if err != nil {
			return nil, &privateError{notStarted, err}
		}
		return child, nil
	case backend.HTTP, backend.SSE:
		return newHTTPLink(s.spec, s.tokens, t, s.spec.Transport == backend.SSE)
	default:
		return nil, fmt.Errorf("the transport %q is not one of MCP's; use stdio, http or sse", s.spec.Transport)
	}
}

// connect makes a connection and reads its tools, all within StartTimeout.
func (s *server) connect(parent context.Context) (*connection, toolList, error) {
	late := fmt.Errorf("the server did not list its tools within %s; check that it speaks MCP, or raise start_timeout",
		s.spec.StartTimeout)
	ctx, cancel := context.WithTimeoutCause(parent, s.spec.StartTimeout, late)
	defer cancel()

	conn, err := s.open(ctx, s.dial)
	if s.spec.Transport == backend.HTTP && suggestsLegacySSE(err) {
		legacy, legacyErr := s.open(ctx, func(t *tap) (link, error) { return newHTTPLink(s.spec, s.tokens, t, true) })
		if legacyErr == nil {
			conn, err = legacy, nil
		}
	}
	if err != nil {
		return nil, toolList{}, err
	}
	list, err := conn.listTools(ctx)
	if err != nil {
		conn.close()
		return nil, toolList{}, conn.link.explain(fmt.Errorf("listing tools: %w", err))
	}
	return conn, list, nil
}

func (s *server) open(ctx context.Context, dial func(*tap) (link, error)) (*connection, error) {
	t := newTap(s.spec.MaxResult, newOutputLog(s.log, s.secrets))
	l, err := dial(t)
	if err != nil {
		return nil, err
	}
	// Parts of the SDK's handshake outlast their context.
	keep := context.AfterFunc(ctx, l.close)
	session, err := s.newClient(t).Connect(ctx, l, nil)
	if keep() && err == nil {
		conn := newConnection(session, l, t)
		if overHTTP, ok := l.(*httpLink); (!ok || overHTTP.legacy) && !s.spec.Account.PerUser {
			conn.pacer = newPacer(s.spec.CallTimeout)
		}
		return conn, nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	l.close()
	if session != nil {
		_ = session.Close()
	}
	return nil, l.explain(err)
}

// capabilities are the connection's. Under 2026-07-28 each call has those of its caller.
func capabilities() *sdk.ClientCapabilities {
	return &sdk.ClientCapabilities{Elicitation: &sdk.ElicitationCapabilities{
		Form: &sdk.FormElicitationCapabilities{}, URL: &sdk.URLElicitationCapabilities{},
	}}
}

func (s *server) newClient(t *tap) *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "sandmesh", Version: s.version}, &sdk.ClientOptions{
		Capabilities:   capabilities(),
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
		// The tap acts on the notices. Having a handler is what makes the SDK subscribe to them.
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) {},
	})
	client.AddReceivingMiddleware(answerQuestions(t))
	supportTasks(client)
	client.AddSendingMiddleware(resubscribe(t), sendEmptyCursor)
	if s.spec.Transport == backend.HTTP {
		client.AddSendingMiddleware(boundProbe(min(longestProbe, s.spec.StartTimeout/3)), keepRefusal(s.turnedAway))
	} else {
		client.AddSendingMiddleware(initializeFirst(s.version))
	}
	return client
}

// initializeFirst reverses the SDK's order, so that only a server that refuses initialize is probed
// with server/discover. On a single stream the probe is unsafe: old servers exit on it or ignore it,
// and no timeout can tell one that ignores it from one that is slow to start.
func initializeFirst(version string) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		var (
			tried  bool
			result sdk.Result
			err    error
		)
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			switch {
			case method == "initialize" && tried:
				return result, err
			case method == "server/discover" && !tried:
				tried = true
				session, _ := req.GetSession().(*sdk.ClientSession)
				result, err = next(ctx, "initialize",
					&sdk.InitializeRequest{Session: session, Params: &sdk.InitializeParams{
						ProtocolVersion: lastHandshakeRevision,
						ClientInfo:      &sdk.Implementation{Name: "sandmesh", Version: version},
						Capabilities:    capabilities(),
					}})
				if serverError(err) == nil {
					return nil, errors.New("no probe is needed") // The SDK goes on to initialize.
				}
			}
			return next(ctx, method, req)
		}
	}
}

// boundProbe leaves time for initialize when an HTTP server never answers server/discover.
func boundProbe(limit time.Duration) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method == "server/discover" {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, limit)
				defer cancel()
			}
			return next(ctx, method, req)
		}
	}
}

// keepRefusal lets it stand that server/discover was turned away for its account, unless initialize then works.
// A server that knows only 2026-07-28 would otherwise seem broken, and not in need of a sign-in.
func keepRefusal(turnedAway func(error) bool) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		var refusal error
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			result, err := next(ctx, method, req)
			switch {
			case err == nil:
			case method == "server/discover" && turnedAway(err):
				refusal = err
			case method == "initialize" && refusal != nil && !turnedAway(err):
				err = refusal
			}
			return result, err
		}
	}
}

// resubscribe reopens the 2026-07-28 notification stream, which the SDK opens only once.
func resubscribe(t *tap) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method != "subscriptions/listen" {
				return next(ctx, method, req)
			}
			keepListening(ctx, t, func() bool {
				_, err := next(ctx, method, req)
				return serverError(err) == nil
			})
			return nil, errStopped
		}
	}
}

// keepListening calls listen again, with back-off, for as long as it returns true. The end of a stream
// may be the end of the server, and may hide a notice; a re-read of the tool list settles both.
func keepListening(ctx context.Context, t *tap, listen func() bool) {
	var pauses backoff
	for {
		began := time.Now()
		if !listen() || ctx.Err() != nil {
			return
		}
		concurrent.Signal(t.stale)
		if time.Since(began) >= stableAfter {
			pauses = backoff{}
		}
		if !concurrent.Sleep(ctx, pauses.next()) {
			return
		}
	}
}

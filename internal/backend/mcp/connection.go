package mcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/concurrent"
)

const (
	// closeGrace is the time that a server gets to take note of the end of its session.
	closeGrace = 300 * time.Millisecond
	// maxRounds bounds how often a server may ask for a call to be continued.
	maxRounds = 10
)

var errConnectionLost = errors.New("the connection to the server was lost")

// connection is one session with a server.
type connection struct {
	session *sdk.ClientSession
	link    link
	tap     *tap
	// pacer is nil where each call has a stream of its own.
	pacer *pacer
	// listed is set before the connection takes calls.
	listed atomic.Pointer[toolKinds]

	// lost ends when the connection takes no more calls; closed, when those in flight are given up.
	lost, closed context.Context
	lose         context.CancelCauseFunc
	giveUp       context.CancelCauseFunc
	sessionEnded chan struct{}

	mu sync.Mutex
	// calls holds a channel for each call in flight, which is closed at its end.
	calls map[chan struct{}]bool
}

func newConnection(session *sdk.ClientSession, l link, t *tap) *connection {
	c := &connection{
		session: session, link: l, tap: t, sessionEnded: make(chan struct{}), calls: map[chan struct{}]bool{},
	}
	c.closed, c.giveUp = context.WithCancelCause(context.Background())
	c.lost, c.lose = context.WithCancelCause(c.closed)
	go func() {
		defer close(c.sessionEnded)
		cause := errConnectionLost
		if err := session.Wait(); err != nil {
			cause = fmt.Errorf("%w: %w", cause, err)
		}
		c.lose(cause)
	}()
	return c
}

func (c *connection) close() {
	c.lose(errStopped)
	c.giveUp(context.Cause(c.lost))
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = c.session.Close()
	}()
	select {
	case <-done:
	case <-time.After(closeGrace):
	}
	c.link.close()
	<-done
	<-c.sessionEnded
}

// request sends one request by way of the SDK and returns the server's own bytes. args, unless nil, are sent in the
// place of those that the SDK is given.
func (c *connection) request(ctx context.Context, method string, args []byte, send func(context.Context) error) reply {
	ctx, ex := c.tap.begin(ctx, method)
	ex.args = args
	defer context.AfterFunc(c.closed, func() { ex.fail(context.Cause(c.closed)) })()
	err := send(ctx)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return ex.finish(err)
}

// isStateless says that the revision is 2026-07-28 or later.
func (c *connection) isStateless() bool {
	return c.session.InitializeResult().ProtocolVersion > lastHandshakeRevision
}

// call also says why a question of the server's went to nobody, if one did.
func (c *connection) call(
	ctx context.Context, server string, call backend.Call, args arguments,
) (result backend.Result, unasked *string, err error) {
	end, ok := c.admit()
	if !ok {
		return result, nil, &unsentError{context.Cause(c.lost)}
	}
	defer end()
	inv, end := c.tap.calls.begin(ctx, server, call.Caller.User)
	defer end()
	ctx, listed := inv.ctx, c.listed.Load()
	if added := listed.added[call.Tool]; added != nil {
		result, err = c.callAdded(ctx, added, call.Args)
		return result, inv.unasked.Load(), err
	}
	if listed.taskOnly[call.Tool] && !c.isStateless() {
		ctx = context.WithValue(ctx, asTaskKey{}, true)
		inv.asTask.Store(true)
	}
	result, err = c.callTool(ctx, call.Tool, args)
	return result, inv.unasked.Load(), err
}

func (c *connection) callTool(ctx context.Context, tool string, args arguments) (backend.Result, error) {
	a, err := c.converse(func(state string, responses sdk.InputResponseMap) (*answer, error) {
		return c.send(ctx, methodCallTool, tool, args.forWire, func(ctx context.Context) error {
			_, err := c.session.CallTool(ctx, &sdk.CallToolParams{
				Meta: c.meta(ctx), Name: tool, Arguments: args.forSDK, RequestState: state, InputResponses: responses,
			})
			return err
		})
	})
	if err == nil {
		if started := a.startedTask(); started.id != "" {
			a, err = c.awaitTask(ctx, started)
		}
	}
	if err != nil {
		return backend.Result{}, err
	}
	return a.result()
}

// converse repeats a request for as long as the server asks for that, with the answers to its questions.
func (c *connection) converse(send func(string, sdk.InputResponseMap) (*answer, error)) (*answer, error) {
	var state string
	var responses sdk.InputResponseMap
	for round := range maxRounds {
		a, err := send(state, responses)
		if err != nil && round > 0 {
			return nil, &laterRoundError{err}
		}
		if err != nil || a.resultType != "input_required" {
			return a, err
		}
		if responses, err = a.askAll(nil); err != nil && round > 0 {
			return nil, &laterRoundError{err}
		}
		if state = a.requestState; err != nil || state == "" && len(responses) == 0 {
			return a, err
		}
	}
	return nil, &laterRoundError{fmt.Errorf("the server put the call off %d times", maxRounds)}
}

// send makes one request of a call. Calls with the same name are taken to give answers of like size.
func (c *connection) send(
	ctx context.Context, method, name string, args []byte, send func(context.Context) error,
) (*answer, error) {
	ended := c.pacer.await(ctx, name, len(args))
	r := c.request(ctx, method, args, send)
	if ended(r.spooled.Size()); r.err != nil {
		_, unsent := errors.AsType[*unsentError](r.err)
		// A proxy that reports a lost request leaves the server behind it at work.
		rpc := serverError(r.err)
		isLost := rpc != nil && backend.OutcomeOfReport(0, rpc.Message) == backend.Unknown
		invocationIn(ctx).unfinished.Store(isLost || !unsent && !answered(r.err))
		c.diagnose(ctx, r.err)
	}
	return r.decode(ctx)
}

// diagnose draws from a failed call what it shows about the connection or the tool list.
func (c *connection) diagnose(ctx context.Context, err error) {
	unsent, isUnsent := errors.AsType[*unsentError](err)
	rpc := serverError(err)
	switch {
	case isUnsent && ctx.Err() == nil:
		c.lose(unsent.cause)
	case rpc != nil:
		if rpc.Code == jsonrpc.CodeInvalidParams || rpc.Code == jsonrpc.CodeMethodNotFound {
			concurrent.Signal(c.tap.stale) // The tool may be gone.
		}
	case !answered(err) && !errors.Is(ctx.Err(), context.Canceled):
		concurrent.Signal(c.tap.stale) // The server may be gone, or hung.
	}
}

func (c *connection) admit() (end func(), ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lost.Err() != nil {
		return nil, false
	}
	done := make(chan struct{})
	c.calls[done] = true
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, done)
		close(done)
	}, true
}

// awaitCalls waits for the calls that are in flight now.
func (c *connection) awaitCalls(ctx context.Context) {
	c.mu.Lock()
	calls := slices.Collect(maps.Keys(c.calls))
	c.mu.Unlock()
	for _, done := range calls {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// rereadTools gives the server patience to list its tools. A server that does one thing at a time is
// not hung while it works on earlier calls, so the time runs from their end.
func (c *connection) rereadTools(ctx context.Context, patience time.Duration) (toolList, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(c.lost, func() { cancel(context.Cause(c.lost)) })()
	go func() {
		c.awaitCalls(ctx)
		if concurrent.Sleep(ctx, patience) {
			cancel(fmt.Errorf("the server stopped answering for %s", patience))
		}
	}()
	return c.listTools(ctx)
}

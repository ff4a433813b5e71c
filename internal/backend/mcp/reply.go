package mcp

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/mcp/spool"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// errorCopies is how often the text of a failure is copied as it is decoded, worded and masked.
const errorCopies = 6

var errNotJSONRPC = errors.New("the server's answer was not JSON-RPC 2.0")

// reply is what the server said, or why it could not be taken.
type reply struct {
	result json.RawMessage
	err    error

	// A large answer to a call has these instead. failed says that it reports a failure.
	spooled *spool.Buffer
	outline *outline
	failed  bool
}

func (r *reply) discard() {
	if r != nil {
		r.spooled.Close()
	}
}

// decode reads the answer to a tools/call, in memory that it reserves.
func (r *reply) decode(ctx context.Context) (*answer, error) {
	if r.err != nil {
		return nil, r.err
	}
	if r.spooled == nil {
		return parseAnswer(ctx, r.result, len(r.result))
	}
	message, err := r.spooled.Load(ctx, 0)
	if err != nil {
		return nil, unread(ctx, err, r.failed)
	}
	if o := r.outline; !r.failed && o.resultEnd > o.resultStart {
		return parseAnswer(ctx, message[o.resultStart:o.resultEnd], len(message))
	}
	done, err := ledger.Compute(ctx, len(message))
	if err != nil {
		return nil, unread(ctx, err, r.failed)
	}
	defer done()
	env, ok := parseEnvelope(message[r.outline.start:])
	if !ok {
		return nil, errNotJSONRPC
	}
	if isNull(env.Error) {
		return parseAnswer(ctx, env.Result, len(message))
	}
	if err := ledger.From(ctx).Grow(ctx, ledger.Call, errorCopies*int64(len(env.Error))); err != nil {
		return nil, unread(ctx, err, true)
	}
	return nil, env.rpcError()
}

// unread is the failure of a call whose answer has come, but found no memory or no time to be read in.
func unread(ctx context.Context, cause error, mayHaveFailed bool) *backend.Error {
	failure := backend.Errorf(backend.CodeUnavailable, "the tool ran, but its answer could not be read")
	switch {
	case ledger.IsRefusal(cause):
		failure.Message += ": " + cause.Error()
	case ctx.Err() != nil:
		failure.Code, failure.Message = backend.CodeTimeout, failure.Message+" in time; ask for less"
	default:

		failure.Detail = cause.Error()
	}
	if mayHaveFailed {
		return failure.Mark(backend.Unknown)
	}
	return failure.Mark(backend.Done)
}

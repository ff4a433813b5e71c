package mcpserver

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/document/arguments"
	"github.com/sandmesh/sandmesh/internal/gateway"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// These are how many copies the SDK makes of a message that it reads, and of one that it writes.
const copiesIn, copiesOut = 6, 6

const largeMessage = 64 << 10

// sizeOfMessage is about the memory that handling a message takes. The SDK decodes all but a tool's arguments.
// bulk is those arguments, unless most of a large message is something else.
func sizeOfMessage(message []byte) (size int64, bulk []byte) {
	raw := gjson.GetBytes(message, "params.arguments")
	before, after := message[:raw.Index], message[raw.Index+len(raw.Raw):]
	size = (copiesIn+gateway.DecodedCopies)*int64(len(message)) +
		2*(arguments.DecodedSize(before)+arguments.DecodedSize(after))
	if len(raw.Raw) < len(message)/2 && len(message) > largeMessage {
		return size, message
	}
	return size, message[len(before) : len(message)-len(after)]
}

// batchedMessage is about what the SDK holds for each message of a batch, with its answer.
const batchedMessage = 128 << 10

// countBatched is zero for a single message.
func countBatched(body []byte) (count int64, _ error) {
	const most = 16
	if !bytes.HasPrefix(bytes.TrimLeft(body, " \t\r\n"), []byte("[")) {
		return 0, nil
	}
	for range gjson.ParseBytes(body).ForEach {
		if count++; count > most {
			return 0, access.Refuse(access.TooLarge, "a batch may hold %d messages: send fewer at once", most)
		}
	}
	return count, nil
}

// charge gives a handler its request's account. Each message of a batch gets one of its own, since its runs must be
// able to wait for each other.
func (s *Server) charge(ctx, exchange context.Context) (_ context.Context, end func()) {
	message, _ := exchange.Value(decodingKey{}).(decoding)
	if !message.isBatch {
		return s.gateway.Open(ledger.With(ctx, ledger.From(exchange)), callerIn(exchange))
	}
	ctx, end = s.gateway.Open(ledger.With(ctx, nil), callerIn(exchange))
	return ctx, func() { context.AfterFunc(exchange, end) }
}

// decodingKey holds the function that ends a request's turn on a processor.
type decodingKey struct{}

// metered reads a request's body within its account, before the SDK does. The handler of its message must call
// [endDecoding].
func metered(g *gateway.Gateway, limit func() int64, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, end := g.Open(r.Context(), callerIn(r.Context()))
		defer end()
		body, err := readMessage(ctx, w, r, limit())
		var done func()
		var batched int64
		if err == nil {
			batched, err = countBatched(body)
		}
		if err == nil {
			size, bulk := sizeOfMessage(body)
			done, err = g.BeginDecoding(ctx, bulk, size+batched*batchedMessage)
		}
		if err != nil {
			refuseMessage(w, g.RefuseMemory(err))
			return
		}
		defer done()
		// The message may queue behind another of its session.
		defer time.AfterFunc(time.Second, done).Stop()
		body = markTask(body)
		r = r.WithContext(context.WithValue(ctx, decodingKey{}, decoding{done, body, batched > 0}))
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

// decoding is a message on its way from [metered] to its handler.
type decoding struct {
	done    func()
	body    []byte
	isBatch bool
}

func endDecoding(exchange context.Context) {
	if message, ok := exchange.Value(decodingKey{}).(decoding); ok {
		message.done()
	}
}

func bodyIn(exchange context.Context) []byte {
	message, _ := exchange.Value(decodingKey{}).(decoding)
	return message.body
}

func readMessage(ctx context.Context, w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return access.Refuse(access.TooLarge, "the request body exceeds %d bytes: send less at once", limit)
	}
	if r.ContentLength > limit {
		return nil, tooLarge()
	}
	ctx, cancel := context.WithTimeout(ctx, gateway.RequestWait)
	defer cancel()
	body, err := ledger.ReadAll(ctx, ledger.Request, http.MaxBytesReader(w, r.Body, limit), r.ContentLength, limit+1)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, tooLarge()
	}
	if err != nil && !ledger.IsRefusal(err) {
		return nil, access.Refuse(access.BadRequest, "the request body did not arrive whole: send it again")
	}
	return body, err
}

func refuseMessage(w http.ResponseWriter, err error) {
	refusal, status := access.RefusalOf(err), http.StatusBadRequest
	switch refusal.Reason {
	case access.TooLarge:
		status = http.StatusRequestEntityTooLarge
	case access.Busy:
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "1")
	default:
	}
	http.Error(w, refusal.Message, status)
}

// reserveAnswer takes the memory in which the SDK encodes an answer. The run has happened, so without that memory
// the answer still goes out, and only its attachments do not.
func reserveAnswer(ctx context.Context, answer *run.Answer) {
	ctx, cancel := context.WithDeadline(ctx, answer.Deadline())
	defer cancel()
	text, attached := answer.Size()
	// The text is escaped a second time, and base64 adds a third.
	err := ledger.From(ctx).Grow(ctx, ledger.Answer, copiesOut*(text+attached)*4/3)
	if err != nil && attached > 0 {
		answer.Warnings = append(answer.Warnings,
			fmt.Sprintf("%d attachments were left out: %v", len(answer.Attachments), err))
		answer.Attachments = nil
	}
}

// reserveArguments is for a message that came over stdio, and so has been read already.
func (s *Server) reserveArguments(ctx context.Context, call *mcp.CallToolRequest) error {
	args := call.Params.Arguments
	done, err := s.gateway.BeginDecoding(ctx, args, (copiesIn+gateway.DecodedCopies)*int64(len(args)))
	if err == nil {
		done()
	}
	return err
}

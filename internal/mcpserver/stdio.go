package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// ServeStream serves one client, one message to a line, until its input ends or the server is closed.
func (s *Server) ServeStream(in io.Reader, out io.Writer) error {
	writer := &replyWriter{out: out, pending: &s.pending}
	reader := &messageReader{
		lines: bufio.NewReader(in), replies: writer, maxMessage: s.maxMessage, ledger: s.gateway.Ledger(),
	}
	defer writer.endAccounts(math.MaxInt)
	session, err := s.mcp.Connect(context.WithValue(context.Background(), overStdio{}, writer),
		&mcp.IOTransport{Reader: io.NopCloser(reader), Writer: writer, MaxLineLength: -1}, nil)
	if err != nil {
		return err
	}
	if err := session.Wait(); !reader.ended.Load() {
		return err
	}
	return nil
}

// handleOverStdio gives a tool's call an account, which lasts until an answer has been written.
func (s *Server) handleOverStdio(
	ctx context.Context, replies *replyWriter, next mcp.MethodHandler, method string, request mcp.Request,
) (mcp.Result, error) {
	call, ok := request.(*mcp.CallToolRequest)
	if !ok || call.Params == nil {
		return next(ctx, method, request)
	}
	ctx, end := s.gateway.Open(ctx, access.Local())
	defer replies.endAfterReply(end)
	if err := s.reserveArguments(ctx, call); err != nil {
		return refused(err), nil
	}
	return next(ctx, method, request)
}

// replyWriter is shared by the SDK and the reader, and counts the answers that are still pending.
type replyWriter struct {
	mu      sync.Mutex
	out     io.Writer
	pending *pendingAnswers

	// accounts end those of the calls whose answers are on their way, oldest first. A handler cannot learn its
	// message's id, so each answer ends the oldest.
	accountsMu sync.Mutex
	accounts   []func()
}

func (w *replyWriter) endAfterReply(end func()) {
	w.accountsMu.Lock()
	defer w.accountsMu.Unlock()
	w.accounts = append(w.accounts, end)
}

func (w *replyWriter) endAccounts(count int) {
	w.accountsMu.Lock()
	defer w.accountsMu.Unlock()
	count = min(count, len(w.accounts))
	for _, end := range w.accounts[:count] {
		end()
	}
	w.accounts = slices.Delete(w.accounts, 0, count)
}

func (w *replyWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !gjson.GetBytes(p, "method").Exists() {
		defer w.pending.Add(-1)
		defer w.endAccounts(1)
	}
	return w.out.Write(p)
}

func (*replyWriter) Close() error { return nil }

// messageReader answers lines that are no message, at which the SDK would end the session.
type messageReader struct {
	lines      *bufio.Reader
	replies    *replyWriter
	maxMessage func() int64
	ledger     *ledger.Ledger
	// limit is that of the line being read.
	limit   int64
	pending []byte
	ended   atomic.Bool
}

func (r *messageReader) Read(p []byte) (int, error) {
	for len(r.pending) == 0 {
		line, size, err := r.readLine()
		if err != nil && size == 0 {
			// That serves a pipe from a shell, and still ends the runs of a client that has left.
			r.replies.pending.await()
			r.ended.Store(errors.Is(err, io.EOF))
			return 0, err
		}
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if problem := r.check(line, size); problem != nil {
			r.replies.pending.Add(1)
			if _, err := fmt.Fprintf(r.replies, `{"jsonrpc":"2.0","id":null,"error":%s}`+"\n",
				jsontext.Marshal(problem)); err != nil {
				return 0, err
			}
		} else if len(line) > 0 {
			if method := gjson.GetBytes(line, "method").Str; method != "" && method != listenMethod &&
				gjson.GetBytes(line, "id").Exists() {
				r.replies.pending.Add(1)
			}
			r.awaitMemory(len(line))
			line = append(markTask(line), '\n')
			r.pending = line
		}
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// awaitMemory holds a large message back while others wait for memory, so that the rest stay in the pipe.
func (r *messageReader) awaitMemory(size int) {
	const poll = 10 * time.Millisecond
	end := time.Now().Add(gateway.RequestWait)
	for size > largeMessage && r.ledger.Waiting() > 0 && time.Now().Before(end) {
		time.Sleep(poll)
	}
}

// readLine keeps no more than the limit of a line, and returns its whole size.
func (r *messageReader) readLine() (line []byte, size int64, err error) {
	// The limit may be reloaded during the wait for a line.
	if _, err := r.lines.Peek(1); err != nil {
		return nil, 0, err
	}
	r.limit = r.maxMessage()
	for {
		part, err := r.lines.ReadSlice('\n')
		if size += int64(len(part)); size <= r.limit {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, size, err
		}
	}
}

func (r *messageReader) check(line []byte, size int64) *jsonrpc.Error {
	switch {
	case size > r.limit:
		return &jsonrpc.Error{
			Code:    jsonrpc.CodeInvalidRequest,
			Message: fmt.Sprintf("the message has %d bytes and the limit is %d", size, r.limit),
		}
	case len(line) == 0:
		return nil
	case !json.Valid(line):
		return &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not valid JSON"}
	}
	if _, err := jsonrpc.DecodeMessage(line); err != nil {
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "want one JSON-RPC 2.0 message to a line"}
	}
	return nil
}

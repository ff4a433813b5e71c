package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/sandmesh/sandmesh/internal/concurrent"
)

const eventStream = "text/event-stream"

// eventFilter is a stream of server-sent events in which each message has passed the tap.
type eventFilter struct {
	io.Closer
	tap    *tap
	source *bufio.Reader
	// ex is the exchange that this stream answers, where it answers just one.
	ex     *exchange
	legacy bool

	ready bytes.Buffer
	err   error
}

type event struct {
	name, id, retry string
	data            *frame
}

func newEventFilter(t *tap, body io.ReadCloser, ex *exchange, legacy bool) *eventFilter {
	return &eventFilter{Closer: body, tap: t, source: bufio.NewReaderSize(body, largeFrame), ex: ex, legacy: legacy}
}

func (f *eventFilter) Read(p []byte) (int, error) {
	for f.ready.Len() == 0 {
		if f.err != nil {
			return 0, f.err
		}
		var e event
		e, f.err = f.next()
		if errors.Is(f.err, errEndless) {
			f.tap.abandon(e.data, f.ex)
		}
		if f.err == nil || errors.Is(f.err, io.EOF) {
			f.pass(e)
		}
		e.data.close()
	}
	return f.ready.Read(p)
}

// next reads one event, holding no more of it than the tap allows.
func (f *eventFilter) next() (event, error) {
	e := event{data: f.tap.newFrame(f.ex)}
	for {
		start, more, err := f.source.ReadLine()
		if err != nil || len(start) == 0 {
			return e, err
		}
		field, value, _ := bytes.Cut(bytes.TrimPrefix(start, []byte("\uFEFF")), []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		rest := &frame{limit: func() int64 { return 0 }}
		switch string(field) {
		case "event":
			e.name = string(value)
		case "id":
			e.id = string(value)
		case "retry":
			e.retry = string(value)
		case "data":
			if rest = e.data; rest.size > 0 {
				rest.add([]byte("\n"))
			}
			rest.add(value)
		}
		if more || rest.endless() {
			if err := rest.addLine(f.source); err != nil {
				return e, err
			}
		}
	}
}

// pass writes the event as the SDK should see it.
func (f *eventFilter) pass(e event) {
	switch {
	case e.name == "endpoint" && f.legacy:
		fmt.Fprintf(&f.ready, "event: endpoint\ndata: %s\n\n", bytes.TrimSpace(e.data.data))
		return
	case e.name == "endpoint":
		f.err = errNotMCP // A legacy server took our POST for a new stream.
		return
	}
	// The legacy client wants the endpoint first, and cannot resume.
	if e.id != "" && !f.legacy {
		fmt.Fprintf(&f.ready, "id: %s\n", e.id)
	}
	if e.retry != "" && !f.legacy {
		fmt.Fprintf(&f.ready, "retry: %s\n", e.retry)
	}
	if e.name == "" || e.name == "message" {
		if msg, isMessage := f.tap.admit(e.data); !isMessage {
			f.tap.output.line("events", e.data.data)
		} else if msg != nil {
			data, _ := jsonrpc.EncodeMessage(msg) // It was decoded from valid JSON.
			fmt.Fprintf(&f.ready, "data: %s\n", data)
		}
	}
	if f.ready.Len() > 0 {
		f.ready.WriteByte('\n')
	}
}

// notificationStream answers the SDK's GET with a stream that never ends, and behind it keeps the real
// one open. Left to itself, the SDK would hang on a server that holds back the headers, and would end
// the session, with its calls, after a proxy had closed the idle stream a few times.
func (l *httpLink) notificationStream(req *http.Request) *http.Response {
	r, w := io.Pipe()
	ctx, cancel := context.WithCancel(l.open)
	context.AfterFunc(req.Context(), cancel)
	context.AfterFunc(ctx, func() { _ = w.Close() })

	tried := make(chan struct{})
	noteTried := sync.OnceFunc(func() { close(tried) })
	var listedWithoutStream atomic.Bool
	l.mu.Lock()
	if l.open.Err() == nil {
		l.running.Go(func() {
			keepListening(ctx, l.tap, func() bool {
				defer listedWithoutStream.Store(true)
				resp, err := l.client.Do(marked(ctx, req))
				noteTried()
				if err != nil {
					status, refused := errors.AsType[*statusError](err)
					return !errors.Is(err, errNotMCP) && (!refused || status.transient())
				}
				defer resp.Body.Close()
				if listedWithoutStream.Load() {
					concurrent.Signal(l.tap.stale)
				}
				_, _ = io.Copy(w, resp.Body) // However it ends, it is opened again.
				return true
			})
		})
	}
	l.mu.Unlock()
	// Tools are listed once the stream is open, so that no change falls between the two.
	if !allClosed(closeGrace, tried) {
		listedWithoutStream.Store(true)
	}
	return &http.Response{
		StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {eventStream}}, Body: r, Request: req,
	}
}

type realStreamKey struct{}

// marked copies req as the request for the real notification stream.
func marked(ctx context.Context, req *http.Request) *http.Request {
	return req.Clone(context.WithValue(ctx, realStreamKey{}, true))
}

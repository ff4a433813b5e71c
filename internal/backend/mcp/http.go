package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	// streamGrace lets an answered request's stream end by itself, so that its connection is used again.
	streamGrace = time.Second
	// streamWindow is what HTTP/2 buffers of an answer that waits for memory. A connection's window is 1 GiB,
	// so such streams do not hold up the others.
	streamWindow = 256 << 10
)

var errNotMCP = errors.New("check that url is the server's MCP endpoint")

// httpLink runs the SDK's HTTP transports over its own RoundTripper. It works at that level because
// a wrapper around the SDK's connection would hide unexported methods that the session relies on.
type httpLink struct {
	tap      *tap
	endpoint *url.URL
	headers  map[string]string
	tokens   backend.Tokens
	// ownAccount says that the credential is the one in the entry.
	ownAccount bool
	legacy     bool
	base       *http.Transport
	client     *http.Client

	cookies cookies
	// isListed says that the handshake is over.
	isListed atomic.Bool

	open    context.Context
	abort   context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	redirects map[[2]string]bool
}

func newHTTPLink(spec backend.Spec, tokens backend.Tokens, t *tap, legacy bool) (link, error) {
	endpoint := web.ParseURL(spec.URL)
	if endpoint == nil {
		return nil, errors.New("url is not an http or https address")
	}
	l := &httpLink{tap: t, endpoint: endpoint, headers: spec.Headers, legacy: legacy, redirects: map[[2]string]bool{}}
	l.tokens, l.ownAccount = tokens, tokens == nil && !spec.Account.PerUser
	l.base = web.NewTransport()
	l.base.TLSHandshakeTimeout = spec.StartTimeout
	l.base.HTTP2.MaxReceiveBufferPerStream = streamWindow
	l.client = &http.Client{Transport: l, CheckRedirect: func(_ *http.Request, via []*http.Request) error {
		if len(via) > web.MaxRedirects {
			return &wireError{fmt.Errorf("the server redirected more than %d times; check url", web.MaxRedirects)}
		}
		return nil
	}}
	l.open, l.abort = context.WithCancel(context.Background())
	return l, nil
}

// Connect implements [sdk.Transport]. The SDK's size limits are off because the tap has its own.
func (l *httpLink) Connect(ctx context.Context) (sdk.Connection, error) {
	endpoint := l.endpoint.String()
	if l.legacy {
		return (&sdk.SSEClientTransport{Endpoint: endpoint, HTTPClient: l.client, MaxEventSize: -1}).Connect(ctx)
	}
	return (&sdk.StreamableClientTransport{Endpoint: endpoint, HTTPClient: l.client, MaxEventSize: -1}).Connect(ctx)
}

func (l *httpLink) close() {
	l.mu.Lock()
	l.abort()
	l.mu.Unlock()
	l.running.Wait()
	l.base.CloseIdleConnections()
}

func (l *httpLink) explain(err error) error { return err }

// RoundTrip returns every failure as an error. The SDK then fails that request alone, where it would
// end the whole session for most statuses.
func (l *httpLink) RoundTrip(req *http.Request) (*http.Response, error) {
	resuming := req.Header.Get("Last-Event-ID") != ""
	if req.Method == http.MethodGet && !l.legacy && !resuming && req.Context().Value(realStreamKey{}) == nil {
		return l.notificationStream(req), nil
	}
	msg := outgoingMessage(req)
	ex := expect(req.Context(), msg)
	if resuming {
		ex = exchangeIn(req.Context())
	}
	resp, err := l.sendAuthorised(req, ex)
	if err == nil {
		call, ok := msg.(*jsonrpc.Request)
		resp, err = l.receive(req, resp, ex, ok && call.IsCall())
	}
	if err == nil {
		return resp, nil
	}
	if resuming && ex != nil {
		// The call was delivered long ago, whatever this request's status says.
		ex.fail(&wireError{
			&privateError{errConnectionLost.Error(), fmt.Errorf("%w before it answered: %w", errConnectionLost, err)},
		})
	}
	return nil, &wireError{err}
}

func outgoingMessage(req *http.Request) jsonrpc.Message {
	if req.GetBody == nil {
		return nil
	}
	// The SDK's bodies are encoded messages in memory.
	body, _ := req.GetBody()
	data, _ := io.ReadAll(body)
	msg, _ := jsonrpc.DecodeMessage(data)
	return msg
}

// receive puts the tap between a response and the SDK.
func (l *httpLink) receive(req *http.Request, resp *http.Response, ex *exchange, isCall bool) (*http.Response, error) {
	switch {
	case followable(req, resp) && l.mayRedirect(req, resp, ex):
		return resp, nil
	case resp.StatusCode/100 != 2:
		return l.refusal(req, resp, ex)
	case req.Method != http.MethodGet && (l.legacy || !isCall):
		return resp, nil // The SDK does not read this body.
	case isEventStream(resp):
		resp.Body = newEventFilter(l.tap, resp.Body, ex, l.legacy)
		return resp, nil
	}

	defer resp.Body.Close()
	f := l.tap.newFrame(ex)
	defer f.close()
	for body := bufio.NewReaderSize(resp.Body, largeFrame); ; f.add([]byte("\n")) {
		err := f.addLine(body)
		if errors.Is(err, io.EOF) {
			break
		}
		if errors.Is(err, errEndless) {
			l.tap.abandon(f, ex)
		}
		if err != nil {
			return nil, &privateError{"the server's answer broke off", fmt.Errorf("reading the answer: %w", err)}
		}
	}
	msg, _ := l.tap.admit(f)
	if _, ok := msg.(*jsonrpc.Response); !ok || req.Method == http.MethodGet {
		return nil, fmt.Errorf("the server answered HTTP %d with %s, not with MCP; %w",
			resp.StatusCode, cmp.Or(resp.Header.Get("Content-Type"), "no content type"), errNotMCP)
	}
	return withMessage(resp, msg)
}

// mayRedirect lets a call follow only a redirect that other requests have met at the same address.
// Any other could have been sent by the tool itself, after it ran.
func (l *httpLink) mayRedirect(req *http.Request, resp *http.Response, ex *exchange) bool {
	if req.Method != http.MethodPost {
		return true
	}
	hop := [2]string{req.URL.String(), resp.Header.Get("Location")}
	l.mu.Lock()
	defer l.mu.Unlock()
	if ex != nil && ex.method == methodCallTool && !l.redirects[hop] {
		return false
	}
	l.redirects[hop] = true
	ex.undeliver()
	return true
}

// followable leaves out the redirects that turn a POST into a GET.
func followable(req *http.Request, resp *http.Response) bool {
	switch resp.StatusCode {
	case http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther:
		if req.Method != http.MethodGet {
			return false
		}
	default:
		return false
	}
	return resp.Header.Get("Location") != ""
}

// withMessage returns resp with msg for its body.
func withMessage(resp *http.Response, msg jsonrpc.Message) (*http.Response, error) {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return nil, err
	}
	replaced := *resp
	replaced.Header.Set("Content-Type", "application/json")
	replaced.Body, replaced.ContentLength = io.NopCloser(bytes.NewReader(data)), int64(len(data))
	return &replaced, nil
}

func isEventStream(resp *http.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), eventStream)
}

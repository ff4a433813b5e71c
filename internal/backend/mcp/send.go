package mcp

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"

	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/web"
)

// sendAuthorised repeats a request once, with a new token, if the server turns the first away.
func (l *httpLink) sendAuthorised(req *http.Request, ex *exchange) (*http.Response, error) {
	if l.tokens == nil {
		return l.send(req, ex, "")
	}
	ctx, cancel := context.WithCancel(req.Context())
	defer cancel()
	defer context.AfterFunc(l.open, cancel)()
	token, failure := l.tokens(ctx, "")
	if failure != nil {
		return nil, failure
	}
	resp, err := l.send(req, ex, token)
	if err != nil || resp.StatusCode != http.StatusUnauthorized || req.Method == http.MethodDelete {
		return resp, err
	}
	_ = resp.Body.Close()
	if req.Method == http.MethodPost { // A GET resumes the stream of a call that has been delivered.
		ex.undeliver()
	}
	if token, failure = l.tokens(ctx, token); failure != nil {
		return nil, failure
	}
	if req.GetBody != nil {
		req = req.Clone(req.Context())
		req.Body, _ = req.GetBody() // It is in memory.
	}
	return l.send(req, ex, token)
}

// send makes one HTTP request, to the configured origin only.
func (l *httpLink) send(req *http.Request, ex *exchange, token string) (*http.Response, error) {
	if web.Origin(req.URL) != web.Origin(l.endpoint) {
		return nil, &privateError{"the server points to another origin, and nothing is sent there",
			fmt.Errorf("the server points to another origin, %s, and nothing is sent there; "+
				"if you trust it, put it in url", web.Origin(req.URL))}
	}
	ctx, cancel := context.WithCancel(l.open)
	unwatch := context.AfterFunc(req.Context(), func() {
		if ex.hasAnswer() {
			concurrent.Sleep(ctx, streamGrace)
		}
		cancel()
	})
	release := func() {
		unwatch()
		cancel()
	}

	out := req.Clone(ctx)
	maps.Copy(out.Header, web.NewHeader(req.Context()))
	l.setHeaders(out)
	inv := invocationIn(req.Context())
	l.cookies.addTo(out, inv)
	if inv != nil && inv.task.Load() != nil && strings.HasPrefix(out.Header.Get("Mcp-Method"), "tasks/") {
		out.Header.Set("Mcp-Name", *inv.task.Load()) // Load balancers route by it.
	}
	if token != "" {
		out.Header.Set("Authorization", "Bearer "+token)
	}
	if ex != nil && req.Body != nil {
		encoded, _ := io.ReadAll(req.Body) // It is in memory.
		pieces := net.Buffers(ex.pieces(encoded))
		out.ContentLength = sizeOf(pieces)
		// Without GetBody, net/http cannot repeat the request on its own.
		out.Body, out.GetBody = &gatedBody{ReadCloser: io.NopCloser(&pieces), ex: ex}, nil
	}
	resp, err := l.base.RoundTrip(out)
	if err != nil {
		release()
		return nil, &privateError{
			"the server could not be reached or gave no answer",
			fmt.Errorf("the request to %s failed: %w", l.endpoint.Host, err),
		}
	}
	// A request that is neither a call's nor the connection's own may still carry a user's answer.
	if inv != nil || ex != nil || req.Method == http.MethodGet || !l.isListed.Load() {
		l.cookies.takeFrom(resp, inv)
	}
	if ex != nil {
		l.isListed.Store(true)
	}
	resp.Body = &releasingBody{ReadCloser: resp.Body, release: release}
	return resp, nil
}

func (l *httpLink) setHeaders(req *http.Request) {
	req.Header.Del("Referer") // After a redirect it would hold the query.
	if user := l.endpoint.User; user != nil {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	for name, value := range l.headers {
		switch http.CanonicalHeaderKey(name) {
		case "Accept", "Content-Type": // The transport depends on its own.
		case "Host":
			req.Host = value
		default:
			req.Header.Set(name, value)
		}
	}
}

// gatedBody counts a request as delivered from the moment that net/http reads its body.
type gatedBody struct {
	io.ReadCloser
	ex     *exchange
	opened bool
}

func (b *gatedBody) Read(p []byte) (int, error) {
	if !b.opened && !b.ex.deliver() {
		return 0, context.Canceled
	}
	b.opened = true
	return b.ReadCloser.Read(p)
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b *releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

package egress

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/sandmesh/sandmesh/internal/web"
)

// maxConnections is above what Chromium opens to one proxy, apart from WebSockets.
const maxConnections = 256

// Proxy serves one browser context.
type Proxy struct {
	// URL is the proxy's address, for the browser.
	URL string

	policy *Policy
	peer   string
	failed func(target string, err error)
	// Connections that may end at Sandmesh have a pool of their own, so that no other request can reuse one.
	ordinary, published *http.Transport
	server              *http.Server
	stop                context.CancelFunc
}

// Listen starts a proxy on localIP that serves only peerIP. It tells failed of each connection that it could not make.
func (p *Policy) Listen(localIP, peerIP string, failed func(target string, err error)) (*Proxy, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(localIP, "0"))
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	proxy := &Proxy{
		URL: "http://" + listener.Addr().String(), policy: p, peer: peerIP, failed: failed,
		ordinary: p.transport(false), published: p.transport(true), stop: stop,
	}
	proxy.server = &http.Server{
		Handler:           http.HandlerFunc(proxy.serve),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go func() { _ = proxy.server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	return proxy, nil
}

func (p *Policy) transport(published bool) *http.Transport {
	return &http.Transport{
		DialContext: func(ctx context.Context, _, target string) (net.Conn, error) {
			return p.dial(ctx, target, published)
		},
		TLSClientConfig:    p.network.TLS,
		DisableCompression: true,
		MaxIdleConns:       16,
		IdleConnTimeout:    30 * time.Second,
	}
}

// Close ends all of the proxy's connections.
func (p *Proxy) Close() {
	p.stop()
	_ = p.server.Close()
	p.ordinary.CloseIdleConnections()
	p.published.CloseIdleConnections()
}

// RoundTrip makes a page's request under the policy.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	if p.policy.isPublished(r) {
		return p.published.RoundTrip(r)
	}
	return p.ordinary.RoundTrip(r)
}

// Published returns the URL patterns of Sandmesh's published routes under https. The proxy cannot see
// the path inside a tunnel, and opens none to Sandmesh, so these requests have to be brought to [Proxy.RoundTrip].
func (p *Policy) Published() (patterns []string) {
	for _, own := range p.network.Own() {
		base := "https://" + strings.TrimSuffix(strings.ToLower(own), ":443") + p.network.Prefix
		patterns = append(patterns, base+"/webmcp.js*", base+"/webmcp/*")
	}
	return patterns
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	switch peer, _, _ := net.SplitHostPort(r.RemoteAddr); {
	case peer != p.peer:
		http.Error(w, "this proxy serves only Sandmesh's browser", http.StatusForbidden)
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
	case r.URL.Scheme != "http":
		http.Error(w, "this is a proxy", http.StatusBadRequest)
	default:
		forward := httputil.ReverseProxy{
			// The default drops the parts of a query that Go cannot parse.
			Rewrite:       func(pr *httputil.ProxyRequest) { pr.Out.URL.RawQuery = pr.In.URL.RawQuery },
			Transport:     p,
			FlushInterval: -1,
			ErrorLog:      p.server.ErrorLog,
			ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
				if !errors.Is(err, context.Canceled) {
					p.failed(web.HostPort(r.URL), err)
				}
				panic(http.ErrAbortHandler) // A status would reach the page as the site's own answer.
			},
		}
		forward.ServeHTTP(w, r)
	}
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	far, err := p.policy.dial(r.Context(), r.Host, false)
	if err != nil {
		p.failed(r.Host, err)
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	closeBoth := func() { _, _ = near.Close(), far.Close() }
	defer context.AfterFunc(r.Context(), closeBoth)()
	_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n") // A failure ends the copies too.
	var copies sync.WaitGroup
	copies.Go(func() {
		_, _ = io.Copy(far, buffered)
		closeBoth()
	})
	_, _ = io.Copy(near, far)
	closeBoth()
	copies.Wait()
}

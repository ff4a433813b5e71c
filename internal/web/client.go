package web

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
)

// UserAgent is sent unless the operator sets another.
const UserAgent = "sandmesh"

// MaxRedirects is how many redirects one request may follow.
const MaxRedirects = 5

// StreamWindow is the most that an HTTP/2 response buffers while nobody reads it.
const StreamWindow = 512 << 10

const (
	maxIdleConns   = 32
	maxHeaderBytes = 256 << 10
	// idleTimeout is below the five seconds after which Node and uvicorn close an idle connection. A call
	// that met that close on its way could not be told from one that ran, and so could not be repeated.
	idleTimeout = 4 * time.Second
)

// NewTransport returns a transport for one backend's calls.
func NewTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: maxIdleConns,
		IdleConnTimeout:     idleTimeout,
		// All requests share one HTTP/2 connection, so its silent death has to be noticed.
		// Its own window stays large, so that a stream which nobody reads stalls no other.
		HTTP2: &http.HTTP2Config{
			SendPingTimeout: 30 * time.Second, MaxReceiveBufferPerStream: StreamWindow,
		},
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// NewHeader returns the headers that every upstream request starts with: who sends it and, if tracing is on, ctx's
// trace.
func NewHeader(ctx context.Context) http.Header {
	header := http.Header{"User-Agent": {UserAgent}}
	otel.GetTextMapPropagator().Inject(ctx, propagation.HeaderCarrier(header))
	header.Del("Baggage") // It is the caller's text, and the request carries the operator's credential.
	return header
}

// RetryAfter reads a header that gives a wait: as seconds, or as a date or Unix time to wait for.
// It returns zero for any other text.
func RetryAfter(header string) time.Duration {
	const firstUnixSeconds, firstUnixMillis, tooLate = 1e9, 1e12, 1e13
	if number, err := strconv.ParseFloat(header, 64); err == nil && number >= 0 && number < tooLate {
		switch {
		case number >= firstUnixMillis:
			return max(time.Until(time.UnixMilli(int64(number))), 0)
		case number >= firstUnixSeconds:
			return max(time.Until(time.UnixMilli(int64(number*1000))), 0)
		}
		return time.Duration(number * float64(time.Second))
	}
	date, err := http.ParseTime(header)
	if err != nil {
		date, _ = time.Parse(time.RFC3339, header) // The zero time gives no wait.
	}
	return max(time.Until(date), 0)
}

// NoRedirects is a [http.Client.CheckRedirect] that makes a redirect the answer.
func NoRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// UsesProxy says that the environment names a proxy for a request. That proxy then resolves the host's name.
func UsesProxy(req *http.Request) bool {
	proxy, _ := http.ProxyFromEnvironment(req) // With an error there is none.
	return proxy != nil
}

package rest

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	maxErrorBody = 256 << 10
	// maxLoginBody is small, since a login is made for all callers and reserves nothing.
	maxLoginBody = 1 << 20
	// exchangeMemory is for a request's headers, and the buffers of its connection and of gzip.
	exchangeMemory = 96 << 10
)

// answer is a response that has been read.
type answer struct {
	status int
	header http.Header
	body   []byte
	// url is where it came from, without credentials.
	url *url.URL
	// cut says that a stream was left before its end.
	cut bool
}

func (a *answer) succeeded() bool { return a.status/100 == 2 }

// send makes a request and follows its redirects. A refusal that speaks for the request is an answer, not a failure.
func (s *service) send(ctx context.Context, req *request, grants []*grant) (*answer, *backend.Error) {
	hops, got, failure := s.follow(ctx, req, grants)
	if !req.isLogin {
		failure = s.judge(ctx, req, hops, got, failure)
	}
	if failure != nil {
		return nil, failure
	}
	return got, nil
}

// follow returns both an answer and a failure for a success whose body cannot be read.
// Credentials stay with the first origin.
func (s *service) follow(ctx context.Context, first *request, grants []*grant) ([]hop, *answer, *backend.Error) {
	var hops []hop
	var sent, private atomic.Bool
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(ctx,
		&httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			sent.Store(true)
			private.Store(!web.IsPublic(info.Conn.RemoteAddr().String()))
		}}))
	defer cancel()
	var unfetched atomic.Pointer[sourceError]
	req, home, transport := first, true, s.toAPI
	for {
		out := s.outgoing(ctx, req, grants, home, &unfetched)
		resp, err := s.roundTrip(transport, out, req.once)
		if err != nil {
			failure := s.unreachable(ctx, req.url, err)
			if cause := unfetched.Load(); cause != nil {
				failure = invalid("the request was broken off, because %v", cause.error)
			}
			failure.Unanswered = sent.Load()
			return hops, nil, failure
		}
		if home {
			s.keepCookies(grants, resp)
		}
		got, failure := s.read(ctx, req, resp)
		_ = resp.Body.Close()
		next, why := redirect(req, got, grants, hops)
		if why != "" {
			failure = &backend.Error{
				Code: codeOf(got.status), HTTPStatus: got.status,
				Message: "the API answered with a redirect that cannot be followed", Detail: "it redirects " + why,
			}
			return hops, nil, failure.Mark(got.outcome())
		}
		if next == nil {
			return hops, got, failure
		}
		hops = append(hops, hop{req, got.status, next.method == req.method && correctsSlash(req.url, next.url)})
		home = home && web.Origin(next.url) == web.Origin(first.url)
		// A script may have a say in where an API redirects to, so a public one cannot lead inside.
		if !s.trusts(next.url) && !private.Load() {
			transport = s.toPublic
		}
		req = next
		release(ctx, cap(got.body))
	}
}

func (s *service) outgoing(
	ctx context.Context, req *request, grants []*grant, home bool, unfetched *atomic.Pointer[sourceError],
) *http.Request {
	target := *req.url
	out := (&http.Request{Method: req.method, URL: &target, Header: web.NewHeader(ctx)}).WithContext(ctx)
	if out.ContentLength = req.body.size(); out.ContentLength > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return req.body.reader(ctx, unfetched), nil }
		out.Body = req.body.reader(ctx, unfetched)
	}
	if !home {
		out.Header["Accept"] = req.header.Values("Accept")
		return out
	}
	for name, values := range req.header {
		out.Header[name] = slices.Clone(values)
	}
	if s.trusts(req.url) {
		s.addOperatorHeaders(out)
	}
	// net/http decompresses only what it asked for itself.
	out.Header.Del("Accept-Encoding")
	for _, g := range grants {
		g.addTo(out)
	}
	return out
}

func (s *service) addOperatorHeaders(out *http.Request) {
	if s.user != nil {
		password, _ := s.user.Password()
		out.SetBasicAuth(s.user.Username(), password)
	}
	for name, value := range s.spec.Headers {
		switch name = http.CanonicalHeaderKey(name); {
		case name == "Host":
			out.Host = value
		case name == "Cookie":
			addCookie(out.Header, value)
		case name != "Content-Type" || out.Body == nil:
			out.Header.Set(name, value)
		}
	}
}

func (g *grant) addTo(out *http.Request) {
	for _, item := range g.items {
		switch item.in {
		case api.InQuery:
			param := queryEscape(item.name) + "=" + queryEscape(item.value)
			out.URL.RawQuery = strings.TrimPrefix(withoutParam(out.URL.RawQuery, item.name)+"&"+param, "&")
		case api.InCookie:
			addCookie(out.Header, item.name+"="+item.value)
		default:
			out.Header.Set(item.name, item.value)
		}
	}
	if g.jar != nil {
		for _, cookie := range g.jar.Cookies(out.URL) {
			out.AddCookie(cookie)
		}
	}
}

// read always returns the answer, with as much of its body as came. The body's capacity stays reserved.
func (s *service) read(ctx context.Context, req *request, resp *http.Response) (*answer, *backend.Error) {
	got := &answer{status: resp.StatusCode, header: resp.Header, url: req.url}
	limit := s.spec.MaxResult
	if req.isLogin {
		limit = min(limit, maxLoginBody)
	}
	var err error
	length := resp.ContentLength
	if req.method == http.MethodHead {
		length = 0
	}
	switch {
	case !got.succeeded():
		// The status says enough without it.
		got.body, _ = ledger.ReadAll(ctx, ledger.Call, resp.Body, length, maxErrorBody)
		return got, nil
	case req.response != nil && req.response.SkipStream:
	case req.response != nil && req.response.Stream && !req.response.Binary:
		err = s.collect(ctx, got, resp.Body, req.response)
	case length > limit:
		// Its start tells whether it is a web page.
		got.body, _ = ledger.ReadAll(ctx, ledger.Call, resp.Body, 0, 2<<10)
		return got, tooLarge(got, limit)
	default:
		got.body, err = ledger.ReadAll(ctx, ledger.Call, &yielding{Reader: resp.Body}, length, limit+1)
	}
	failure, known := errors.AsType[*backend.Error](err)
	switch {
	case int64(len(got.body)) > limit:
		failure = tooLarge(got, limit)
	case err == nil || known:
	case ledger.IsRefusal(err):
		failure = failedAfterSuccess(got, waitFailure(ctx, err))
	case req.once:
		failure = unreadable(got, "it broke off, or did not end in time")
	default:
		failure = s.unreachable(ctx, req.url, err).Mark(backend.Unknown)
	}
	return got, failure
}

func tooLarge(got *answer, limit int64) *backend.Error {
	return failedAfterSuccess(got, backend.Errorf(backend.CodeResponseTooLarge,
		"the request was carried out, but its answer is more than %d bytes; "+
			"ask for less at a time, or raise the backend's max_result", limit))
}

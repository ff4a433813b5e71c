package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/httpcall"
	"github.com/sandmesh/sandmesh/internal/backend/netguard"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/weburl"
)

const maxErrorBody = 256 << 10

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

// send makes a request and follows its redirects.
func (s *service) send(ctx context.Context, req *request, grants []*grant) (*answer, *backend.Error) {
	last, got, failure := s.follow(ctx, req, grants)
	if last.method == req.method || req.isLogin || failure == nil && got.succeeded() {
		return got, failure
	}
	// Only the read that followed a change has failed, which must not get the change repeated.
	if failure == nil {
		failure = s.refusal(&api.Operation{Response: *req.response}, got)
	}
	failure.Message = fmt.Sprintf("the API took the %s and answered with a redirect, whose target could not be read: %s", req.method, failure.Message)
	failure.Unanswered = true
	return nil, failure
}

// follow also returns the last request that it made. Credentials stay with the first origin.
func (s *service) follow(ctx context.Context, first *request, grants []*grant) (*request, *answer, *backend.Error) {
	var sent, private atomic.Bool
	ctx, cancel := context.WithCancel(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		sent.Store(true)
		private.Store(!netguard.IsPublic(info.Conn.RemoteAddr().String()))
	}}))
	defer cancel()
	req, home, transport := first, true, s.toAPI
	if first.changes && isRead(first.method) {
		transport = s.toAPIOnce
	}
	for hops := 0; ; hops++ {
		resp, err := transport.RoundTrip(s.outgoing(ctx, req, grants, home))
		var got *answer
		if err == nil {
			if home {
				s.keepCookies(grants, resp)
			}
			got, err = s.read(ctx, req, resp)
			_ = resp.Body.Close()
		}
		if err != nil {
			failure, known := errors.AsType[*backend.Error](err)
			if !known {
				failure = s.unreachable(ctx, req.url, err)
				failure.Unanswered = sent.Load()
			}
			return req, nil, failure
		}
		next, why := redirect(req, got, grants, hops)
		if why != "" {
			return req, nil, &backend.Error{
				Code: codeOf(got.status), HTTPStatus: got.status,
				Message: "the API answered with a redirect that cannot be followed", Detail: "it redirects " + why,
			}
		}
		if next == nil {
			return req, got, nil
		}
		home = home && weburl.Origin(next.url) == weburl.Origin(first.url)
		// A script may have a say in where an API redirects to, so a public one cannot lead inside.
		if !s.trusts(next.url) && !private.Load() {
			transport = s.toPublic
		}
		req = next
	}
}

func (s *service) outgoing(ctx context.Context, req *request, grants []*grant, home bool) *http.Request {
	target := *req.url
	out := (&http.Request{Method: req.method, URL: &target, Header: httpcall.NewHeader(ctx)}).WithContext(ctx)
	if len(req.body) > 0 {
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(req.body)), nil }
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(req.body)), int64(len(req.body))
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
			out.URL.RawQuery = strings.TrimPrefix(withoutParam(out.URL.RawQuery, item.name)+"&"+queryEscape(item.name)+"="+queryEscape(item.value), "&")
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

// redirect returns the request to make next, or why none is made. Both are empty if got is no redirect.
func redirect(req *request, got *answer, grants []*grant, hops int) (_ *request, why string) {
	location := got.header.Get("Location")
	if !slices.Contains([]int{301, 302, 303, 307, 308}, got.status) || location == "" {
		return nil, ""
	}
	target, err := req.url.Parse(location)
	if err != nil || !weburl.IsHTTP(target) {
		return nil, "to an address that is not http or https"
	}
	next := *req
	next.url, target.User, target.ForceQuery = target, nil, false
	for _, g := range grants {
		for _, item := range g.items {
			if item.in == api.InQuery {
				target.RawQuery = withoutParam(target.RawQuery, item.name)
			}
		}
	}
	origin := weburl.Origin(target)
	stays, reads := origin == weburl.Origin(req.url), isRead(req.method)
	// A server that corrects a path's last slash has not looked at the request.
	corrects := target.Path == req.url.Path+"/" || target.Path+"/" == req.url.Path
	switch {
	case hops == httpcall.MaxRedirects:
		return nil, fmt.Sprintf("more than %d times in a row", hops)
	case req.url.Scheme == "https" && target.Scheme != "https":
		return nil, "from https to http, which is not followed"
	case req.isLogin && !stays:
		return nil, "to " + origin + ", where the login is not sent"
	case reads && (stays || len(req.body) == 0), stays && got.status >= http.StatusTemporaryRedirect:
	case got.status == http.StatusSeeOther, stays && got.status == http.StatusFound && req.method == http.MethodPost && (!corrects || req.isLogin):
		next.method, next.body, next.header = http.MethodGet, nil, req.header.Clone()
		next.header.Del("Content-Type")
	default:
		// Turning it into a GET would make a change that was not made look like a success.
		return nil, fmt.Sprintf("to %s, which a %s does not follow; if the API has moved, the operator must change its url or path", origin+target.EscapedPath(), req.method)
	}
	return &next, ""
}

func (s *service) read(ctx context.Context, req *request, resp *http.Response) (got *answer, err error) {
	got = &answer{status: resp.StatusCode, header: resp.Header, url: req.url}
	limit := s.spec.MaxResult
	switch {
	case !got.succeeded():
		got.body, _ = io.ReadAll(io.LimitReader(resp.Body, maxErrorBody)) // The status says enough without it.
		return got, nil
	case req.response != nil && req.response.SkipStream:
		return got, nil
	case req.response != nil && req.response.Stream && !req.response.Binary:
		err = got.collect(ctx, resp.Body, req.response, limit)
	default:
		got.body, err = io.ReadAll(io.LimitReader(resp.Body, limit+1))
	}
	if int64(len(got.body)) > limit {
		return nil, &backend.Error{Code: backend.CodeResponseTooLarge, HTTPStatus: got.status, Message: fmt.Sprintf(
			"the request was carried out, but its answer is more than %d bytes; ask for less at a time, or raise the backend's max_result", limit)}
	}
	return got, err
}

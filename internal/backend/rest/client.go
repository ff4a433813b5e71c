package rest

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/secret/conceal"
	"github.com/sandmesh/sandmesh/internal/web"
)

// client is what outlives a change to the description.
type client struct {
	// toAPI dials the API, toFiles the URLs that scripts give, and toPublic where a public API redirects to.
	toAPI, toFiles, toPublic *http.Transport
	// toAPIOnce is toAPI, but reuses no connection.
	toAPIOnce *http.Transport
	secrets   *conceal.Secrets
	// user is the user information in the configured address.
	user *url.Userinfo
}

func newClient(spec backend.Spec) *client {
	settings := api.SettingsOf(spec)
	transport := func(allowPrivate bool) *http.Transport {
		if allowPrivate {
			return web.NewTransport()
		}
		return web.PublicOnly()
	}
	c := &client{
		toAPI: transport(settings.AllowPrivateURL), toFiles: transport(settings.AllowPrivateFileURL),
		toPublic: transport(false),
		secrets:  conceal.New(spec),
	}
	if settings.TLSSkipVerify {
		c.toAPI.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	}
	c.toAPIOnce = transport(settings.AllowPrivateURL)
	c.toAPIOnce.TLSClientConfig, c.toAPIOnce.DisableKeepAlives = c.toAPI.TLSClientConfig.Clone(), true
	if address, err := url.Parse(spec.URL); err == nil && address.User != nil {
		password, _ := address.User.Password()
		c.user = address.User
		c.secrets.AddCredentials(address.User.Username() + ":" + password)
	}
	return c
}

// roundTrip with once keeps net/http from sending the request again by itself. The request's context must end later.
func (c *client) roundTrip(transport *http.Transport, out *http.Request, once bool) (*http.Response, error) {
	if !once {
		return transport.RoundTrip(out)
	}
	// Over HTTP/1, it repeats these when a reused connection leaves them unanswered.
	keyed := out.Header["Idempotency-Key"] != nil || out.Header["X-Idempotency-Key"] != nil
	safe := isRead(out.Method) || out.Method == http.MethodOptions || out.Method == http.MethodTrace
	if transport == c.toAPI && (keyed || safe) {
		transport = c.toAPIOnce
	}
	// Over HTTP/2, it repeats any request whose stream is reset with PROTOCOL_ERROR, which may be after the work.
	var written atomic.Bool
	ctx, cancel := context.WithCancelCause(out.Context())
	return transport.RoundTrip(out.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteHeaders: func() { written.Store(true) },
		GotConn: func(httptrace.GotConnInfo) {
			if written.Load() {
				cancel(errNotRepeated)
			}
		},
	})))
}

var errNotRepeated = errors.New("the server dropped the request, which is not sent again")

func (c *client) close() {
	for _, transport := range []*http.Transport{c.toAPI, c.toFiles, c.toPublic} {
		transport.CloseIdleConnections()
	}
}

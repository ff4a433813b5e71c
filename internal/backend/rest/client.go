package rest

import (
	"crypto/tls"
	"net/http"
	"net/url"

	"github.com/sandmesh/sandmesh/internal/backend/conceal"
	"github.com/sandmesh/sandmesh/internal/backend/httpcall"
	"github.com/sandmesh/sandmesh/internal/backend/netguard"
	"github.com/sandmesh/sandmesh/internal/config"
)

// client is what outlives a change to the description.
type client struct {
	// toAPI dials the API, toFiles the URLs that scripts give, and toPublic where a public API redirects to.
	toAPI, toFiles, toPublic *http.Transport
	// toAPIOnce reuses no connection, because net/http repeats a GET that a reused one leaves unanswered.
	toAPIOnce *http.Transport
	secrets   *conceal.Secrets
	// user is the user information in the configured address.
	user *url.Userinfo
}

func newClient(spec config.Backend) *client {
	transport := func(allowPrivate bool) *http.Transport {
		if allowPrivate {
			return httpcall.NewTransport()
		}
		return netguard.PublicOnly()
	}
	c := &client{
		toAPI: transport(spec.API.AllowPrivateURL), toFiles: transport(spec.API.AllowPrivateFileURL), toPublic: transport(false),
		secrets: conceal.New(spec),
	}
	if spec.API.TLSSkipVerify {
		c.toAPI.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	}
	c.toAPIOnce = transport(spec.API.AllowPrivateURL)
	c.toAPIOnce.TLSClientConfig, c.toAPIOnce.DisableKeepAlives = c.toAPI.TLSClientConfig.Clone(), true
	if address, err := url.Parse(spec.URL); err == nil && address.User != nil {
		password, _ := address.User.Password()
		c.user = address.User
		c.secrets.AddCredentials(address.User.Username() + ":" + password)
	}
	return c
}

func (c *client) close() {
	for _, transport := range []*http.Transport{c.toAPI, c.toFiles, c.toPublic} {
		transport.CloseIdleConnections()
	}
}

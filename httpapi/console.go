package httpapi

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/httpapi/console"
	"github.com/sandmesh/sandmesh/httpapi/console/codemirror"
	"github.com/sandmesh/sandmesh/internal/access/auth"
	"github.com/sandmesh/sandmesh/internal/access/auth/broker"
)

// providerWait lets the console open while the identity provider hangs, since keys still work.
const providerWait = 3 * time.Second

// editorWait bounds the download of CodeMirror by a build that does not embed it. The console works meanwhile.
const editorWait = 2 * time.Minute

func (a *api) consoleRoutes() []route {
	return []route{
		{http.MethodGet, "/", anyone, a.consolePage},
		{http.MethodGet, "/console/config.json", anyone, a.consoleSettings},
		{http.MethodGet, "/console/{file}", anyone, a.consoleAssets()},
	}
}

func (a *api) consolePage(w http.ResponseWriter, r *http.Request) {
	var prefix string
	if public, err := url.Parse(a.Settings().PublicURL); err == nil &&
		(strings.EqualFold(public.Host, r.Host) || strings.EqualFold(public.Host, r.Header.Get("X-Forwarded-Host"))) {
		prefix = public.EscapedPath()
	}
	var tokenEndpoint string
	if !a.Broker.IsOn() {
		tokenEndpoint = a.signInEndpoints(r.Context()).Token
	}
	header := w.Header()
	header.Set("Content-Security-Policy", console.Policy(tokenEndpoint))
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	// The address may hold a sign-in's code.
	header.Set("Referrer-Policy", "strict-origin")
	header.Set("Cache-Control", "no-store")
	serveAsset(w, r, "text/html", console.Page(prefix))
}

func (a *api) consoleAssets() http.HandlerFunc {
	// Anybody may ask for it, so a download that failed is not tried again.
	editor := sync.OnceValue(a.locateEditor)
	return func(w http.ResponseWriter, r *http.Request) {
		name := chi.URLParam(r, "file")
		content, mediaType, found := console.Asset(name)
		if name == codemirror.Bundle.Name {
			if content = editor(); content == nil {
				writeProblem(w, http.StatusServiceUnavailable, "unavailable",
					"the server lacks CodeMirror; its log says why")
				return
			}
		} else if !found {
			notFound(w, r)
			return
		}
		w.Header().Set("Content-Security-Policy", console.Policy(""))
		w.Header().Set("Cache-Control", "no-cache")
		serveAsset(w, r, mediaType, content)
	}
}

// locateEditor returns nil if CodeMirror cannot be had.
func (a *api) locateEditor() []byte {
	ctx, cancel := context.WithTimeout(context.Background(), editorWait)
	defer cancel()
	content, err := codemirror.Locate(ctx, a.CacheDir, func(note string) { a.Log.Info(note) })
	if err != nil {
		a.Log.Warn("until the next start, the console has a plain text area for an editor", zap.Error(err))
	}
	return content
}

// signInEndpoints are empty where the console has no client, and while the provider is down.
func (a *api) signInEndpoints(ctx context.Context) (endpoints auth.Endpoints) {
	if settings := a.Settings().Auth; settings != nil && settings.OIDC != nil &&
		(settings.OIDC.ClientID != "" || settings.OIDC.Broker != nil) {
		ctx, cancel := context.WithTimeout(ctx, providerWait)
		defer cancel()
		endpoints, _ = a.Auth.Endpoints(ctx)
	}
	return endpoints
}

type consoleProvider struct {
	Issuer   string   `json:"issuer"`
	ClientID string   `json:"client_id"`
	Audience string   `json:"audience"`
	Scopes   []string `json:"scopes"`
	auth.Endpoints
	// Broker is set where the rest describes the broker. The end of a session is still the provider's.
	Broker *consoleBroker `json:"broker,omitempty"`
}

type consoleBroker struct {
	Revocation string `json:"revocation_endpoint"`
	// Provider and ProviderClientID are the issuer behind the broker, and the broker's id there.
	Provider         string `json:"provider"`
	ProviderClientID string `json:"provider_client_id"`
}

func (a *api) providerFor(r *http.Request, oidc *auth.OIDC) *consoleProvider {
	endpoints := a.signInEndpoints(r.Context())
	if oidc.Broker == nil {
		scopes := append([]string{}, oidc.ScopesToAskFor()...)
		return &consoleProvider{oidc.Issuer, oidc.ClientID, oidc.Audience, scopes, endpoints, nil}
	}
	own := a.addressFor(r)
	endpoints.Authorization, endpoints.Token = own+broker.AuthorizePath, own+broker.TokenPath
	behind := &consoleBroker{own + broker.RevokePath, oidc.Issuer, oidc.Broker.ClientID}
	return &consoleProvider{own, broker.ConsoleID, own, []string{}, endpoints, behind}
}

// consoleSettings is what the console must know before anybody has signed in.
func (a *api) consoleSettings(w http.ResponseWriter, r *http.Request) {
	settings := a.Settings().Auth
	answer := struct {
		Version string           `json:"version"`
		MCP     string           `json:"mcp_url"`
		Auth    bool             `json:"auth"`
		Keys    bool             `json:"keys"`
		OIDC    *consoleProvider `json:"oidc,omitempty"`
	}{Version: a.Version, MCP: a.addressFor(r) + "/mcp", Auth: settings != nil}
	answer.Keys = settings != nil && len(settings.Keys) > 0
	if settings != nil && settings.OIDC != nil {
		answer.OIDC = a.providerFor(r, settings.OIDC)
	}
	writeJSON(w, http.StatusOK, answer)
}

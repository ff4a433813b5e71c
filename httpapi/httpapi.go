// Package httpapi is Sandmesh over HTTP: the REST routes, and the mount for MCP.
package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/sandmesh/sandmesh/httpapi/publish"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/access/auth"
	"github.com/sandmesh/sandmesh/internal/access/auth/broker"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/catalog/definitions"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/gateway"
	"github.com/sandmesh/sandmesh/internal/secret/accounts"
	"github.com/sandmesh/sandmesh/internal/web"
)

// Options are what the routes stand on.
type Options struct {
	Gateway *gateway.Gateway
	// Settings returns those in force.
	Settings     func() *Settings
	MCP, Metrics http.Handler
	Audit        *audit.Log
	Accounts     *accounts.Service
	Definitions  *definitions.Service
	Auth         *auth.Authenticator
	Broker       *broker.Broker
	// Configuration says what of the files is not in force.
	Configuration func() Configuration
	// BaseURL is public_url, or else the address that is listened on.
	BaseURL string
	Version string
	Log     *zap.Logger
	// CacheDir keeps what a build without make has to fetch. It may be empty.
	CacheDir string
}

// Settings are those that a reload may change.
type Settings struct {
	// Auth is nil where callers are not authenticated.
	Auth *auth.Config
	// PublicURL has no final slash, and may be empty.
	PublicURL string
	Backends  []backend.Spec
	Sites     publish.Sites
	// TrustedProxies are those whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
}

type api struct {
	Options
	// denials thins out the log of refused tokens, which anybody can fill.
	denials rate.Sometimes
	// queries has each user's slots for requests that are answered from the store, and unpaid for those that wait
	// for memory.
	queries, unpaid concurrent.PerKey[string]
	prober          web.Prober
}

// guard is who may use a route.
type guard int

const (
	// users must be authenticated where auth is on, and admins need that right too.
	users guard = iota
	admins
	// anyone is for routes that a browser opens. A caller who sent a valid token is in the context.
	anyone
	// sites is for routes that other origins call. Their handlers check Origin, and get no caller.
	sites
)

type route struct {
	// method is empty for all.
	method, pattern string
	guard           guard
	handler         http.HandlerFunc
}

func (a *api) routes() []route {
	return slices.Concat([]route{
		{"", "/mcp", users, a.MCP.ServeHTTP},
		{http.MethodGet, "/discover", users, a.discover},
		{http.MethodPost, "/discover", users, a.discover},
		{http.MethodPost, "/execute", users, a.execute},
		{http.MethodGet, "/tools", users, a.limitQueries(a.listTools)},
		{http.MethodGet, "/tools/{name}", users, a.describe},
		{http.MethodGet, "/types.d.ts", users, a.types},
		{http.MethodGet, "/backends", users, a.backends},
		{http.MethodGet, "/me", users, a.me},
		{http.MethodGet, "/runs", users, a.limitQueries(a.runs)},
		{http.MethodGet, "/runs/{id}", users, a.limitQueries(a.run)},
		{http.MethodDelete, "/runs/{id}", users, a.cancelRun},
		{http.MethodGet, "/events", users, a.limitQueries(a.events)},
		{http.MethodGet, "/metrics", admins, a.Metrics.ServeHTTP},
		{http.MethodGet, "/health", anyone, a.health},
		{http.MethodGet, "/ready", anyone, a.ready},
		{http.MethodGet, "/openapi.json", anyone, a.openAPI},
		{http.MethodGet, metadataPath, anyone, a.resourceMetadata},
		{http.MethodGet, metadataPath + "/*", anyone, a.resourceMetadata},
	}, a.approvalRoutes(), a.accountRoutes(), a.connectorRoutes(), a.publishRoutes(), a.consoleRoutes(),
		a.brokerRoutes(), a.keptRoutes(), a.historyRoutes(), a.reviewRoutes())
}

// callerOf is for routes that need a caller.
func callerOf(r *http.Request) access.Caller {
	who, ok := access.CallerIn(r.Context())
	if !ok {
		panic("httpapi: the route's guard gave no caller")
	}
	return who
}

// New returns the handler for all routes.
func New(opts Options) http.Handler {
	a := &api{Options: opts, denials: rate.Sometimes{First: 20, Interval: time.Second}}
	router := chi.NewRouter()
	router.Use(dropStalledReaders, a.recoverPanic, a.withSource, middleware.StripSlashes, middleware.GetHead)
	for _, route := range a.routes() {
		handler := a.guarded(route.guard, route.handler)
		if route.method == "" {
			router.Handle(route.pattern, handler)
		} else {
			router.Method(route.method, route.pattern, handler)
		}
	}

	router.NotFound(notFound)
	router.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions} {
			if router.Match(chi.NewRouteContext(), method, cmp.Or(strings.TrimSuffix(r.URL.EscapedPath(), "/"), "/")) {
				allowed = append(allowed, method)
			}
		}
		if allowed == nil {
			notFound(w, r)
			return
		}
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		writeProblem(w, http.StatusMethodNotAllowed, "method_not_allowed", fmt.Sprintf("this route takes %s", strings.Join(allowed, " or ")))
	})
	return router
}

func notFound(w http.ResponseWriter, _ *http.Request) {
	writeProblem(w, http.StatusNotFound, "not_found",
		"there is no such route: use POST /execute, /discover, or /mcp for MCP clients; /openapi.json lists them all")
}

func (a *api) recoverPanic(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			if cause := recover(); cause != nil {
				a.Log.Error("request panicked", zap.String("path", r.URL.Path), zap.Any("cause", cause), zap.Stack("stack"))
				writeProblem(w, http.StatusInternalServerError, "internal", "the server failed; its log has the cause")
			}
		}()
		next.ServeHTTP(w, r)
	})
}

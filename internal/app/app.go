// Package app makes a running Sandmesh of a configuration: it opens the store, wires the gateway to its backends and
// its servers, and reloads. It is the only package that knows all kinds of backend, and hands each part its settings.
package app

import (
	"cmp"
	"context"
	"net"
	"sync"
	"sync/atomic"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/catalog/definitions"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/gateway"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
	"github.com/sandmesh/sandmesh/internal/secret/accounts"
	"github.com/sandmesh/sandmesh/internal/secret/redact"
	"github.com/sandmesh/sandmesh/internal/semantic"
	"github.com/sandmesh/sandmesh/internal/telemetry"
	"github.com/sandmesh/sandmesh/internal/web"
	"github.com/sandmesh/sandmesh/runtime"
)

// App is a running gateway with what it was made from.
type App struct {
	*gateway.Gateway
	Audit *audit.Log
	// Flags lead a command in another folder to the same backends and store.
	Flags string

	home    *Home
	inForce settings
	// reloaded is nil before the first reload.
	reloaded atomic.Pointer[reloadOutcome]
	// identity is made at its first use, so that a command does not call the identity provider.
	identity func() identity
	// first is the configuration at the start. What only a restart can change is read there.
	first *config.Config
	// listener is nil where no routes are served.
	listener                  net.Listener
	scripts                   *runtime.Runtime
	state                     *state
	tlsKey                    tlsKey
	semantic                  *semantic.Service
	accounts                  *accounts.Service
	definitions               *definitions.Service
	metrics                   *telemetry.Metrics
	stopTraces, stopCollector func()
}

// Needs say what a command cannot do without. What it does not need is not started.
type Needs struct{ Backends, Scripts, Search bool }

// Start returns once every backend is up or has failed.
func (h *Home) Start(ctx context.Context, needs Needs) (*App, error) {
	cfg, err := h.LoadConfig()
	if err != nil {
		return nil, err
	}
	if !needs.Backends {
		cfg.Backends = nil
	}
	a, err := h.start(ctx, cfg, needs.Scripts, nil)
	if err != nil {
		return nil, err
	}
	if needs.Search {
		a.semantic.Preload()
	}
	select {
	case <-a.Loaded():
		return a, nil
	case <-ctx.Done():
		a.Close()
		return nil, context.Cause(ctx)
	}
}

func (h *Home) start(ctx context.Context, cfg *config.Config, scripts bool, listener net.Listener) (_ *App, err error) {
	a := &App{home: h, Flags: h.locatingFlags(cfg), listener: listener, metrics: telemetry.NewMetrics()}
	a.first, a.inForce.config = cfg, cfg
	a.identity = sync.OnceValue(a.newIdentity)
	if a.stopTraces, err = telemetry.StartTraces(ctx, h.version, h.log); err != nil {
		return nil, err
	}
	if a.state, err = h.openState(ctx, cfg, listener != nil); err != nil {
		return nil, err
	}
	a.Audit, a.tlsKey.path = a.state.audit, cfg.TLS.Key
	a.metrics.Counter("audit_lost_total", "Audit records that were dropped.", func() float64 {
		return float64(a.Audit.Lost())
	})
	if scripts {
		a.scripts, err = runtime.New(ctx, runtime.Options{CacheDir: h.cacheDir(), Builtins: run.Builtins()})
		if err != nil {
			a.state.close()
			return nil, err
		}
	}
	a.accounts = h.newAccounts(cfg, a.state, a.baseURL)
	a.semantic = h.newSemantic(cfg)
	a.definitions = h.newDefinitions(a.config, a.state)
	backends := Backends{
		Accounts: a.accounts, Log: h.log, Version: h.version, Semantic: a.semantic, Definitions: a.definitions,
		BaseURL: a.baseURL, PublicURL: cfg.PublicURL, OwnAddresses: a.ownAddresses,
	}
	a.tlsKey.maskIn(a.state.secrets)
	a.Gateway = gateway.New(GatewaySettings(cfg, a.state.secrets), gateway.Options{
		Backends: backends.Open, Runtime: a.scripts, Log: h.log, Metrics: a.metrics,
		Audit: a.Audit, Store: a.state.store, Keys: a.state.keys, Advice: a.accounts.Advice, Guard: h.Guard,
		BaseURL: a.baseURL(), ApproveCommand: "sandmesh approve" + a.Flags,
		SecretsOf: a.secretsForCall, Recall: a.recall, Deployment: deploymentOf(cfg), Semantic: a.semantic,
	})
	a.inForce.routes = a.newRouteSettings(cfg)
	a.guideCollector()
	return a, nil
}

// secretsForCall brings the operator's secrets up to date before a call, and returns the caller's own.
func (a *App) secretsForCall(ctx context.Context, who access.Caller) *redact.Set {
	a.tlsKey.maskIn(a.state.secrets)
	return a.accounts.SecretsOf(ctx, who)
}

// baseURL is where users reach the routes, if anywhere.
func (a *App) baseURL() string { return cmp.Or(a.first.PublicURL, a.localURL()) }

// localURL is how this machine reaches the listener, if there is one.
func (a *App) localURL() string {
	if a.listener == nil {
		return ""
	}
	address := *a.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if a.first.TLS.Cert != "" {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

func (a *App) ownAddresses() (addresses []string) {
	if a.listener != nil {
		addresses = append(addresses, a.listener.Addr().String())
	}
	if public := web.ParseURL(a.first.PublicURL); public != nil {
		addresses = append(addresses, web.HostPort(public))
	}
	return addresses
}

// Close cancels what still runs, and stops the backends.
func (a *App) Close() {
	a.Gateway.Close()
	a.semantic.Close()
	a.stopCollector()
	a.stopTraces()
	a.state.close()
	if a.scripts != nil {
		_ = a.scripts.Close() // the process is about to end
	}
}

package app

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/httpapi"
	"github.com/sandmesh/sandmesh/internal/mcpserver"
)

const (
	// drainTimeout leaves room for writes and child processes within the 30 s that supervisors usually give.
	drainTimeout = 20 * time.Second
	// flushTimeout is for answers that are still on their way out.
	flushTimeout = 2 * time.Second
	// StopTimeout is how long a server waits at most for its runs and their answers, once it is told to stop.
	StopTimeout = drainTimeout + flushTimeout
	// requestTimeout ends with the body, so it bounds neither a run nor a stream.
	requestTimeout = time.Minute
)

// ServeOptions say whom to serve.
type ServeOptions struct {
	// HTTP serves the routes at Address, and Stdio one MCP client on stdin and stdout.
	HTTP, Stdio bool
	Address     string
	// Announce is called once the routes are served, if stdout is free to say so.
	Announce func(Serving)
}

// Serving says where the routes are.
type Serving struct {
	// LocalURL is how this machine reaches them, and BaseURL how users do.
	LocalURL, BaseURL string
	// Auth says that callers need a token, and Demo that the built-in configuration is in use.
	Auth, Demo bool
}

// Serve returns after ctx or the stdio client has ended, and the runs have been drained.
func (h *Home) Serve(ctx context.Context, opts ServeOptions) error {
	cfg, err := h.LoadConfig()
	if err != nil {
		return err
	}
	if opts.Stdio && cfg.Audit.Stream == "stdout" {
		return errors.New("audit.stream is stdout, which --stdio needs for MCP; use stderr or a file")
	}
	var listener net.Listener
	if opts.HTTP {
		if listener, err = httpapi.Listen(opts.Address, cfg.Auth != nil); err != nil {
			return err
		}
		defer listener.Close()
	}
	// Registered before the start, since their default is to end the program and orphan its children.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a, err := h.start(ctx, cfg, true, listener)
	if err != nil {
		return err
	}
	defer a.Close()
	return a.serve(ctx, opts, hangups)
}

func (a *App) serve(ctx context.Context, opts ServeOptions, hangups <-chan os.Signal) (err error) {
	cfg, listener := a.config(), a.listener
	go func() {
		<-a.Loaded()
		for _, site := range a.routeSettings().Sites {
			site.Tools(ctx) // which logs what is withheld from it
		}
	}()
	a.logWarnings()
	a.semantic.Start(a.Ledger())
	var secure *tls.Config
	if listener != nil && cfg.TLS.Cert != "" {
		if secure, err = httpapi.TLSConfig(a.home.Guard.Files(), cfg.TLS.Cert, cfg.TLS.Key, a.home.log); err != nil {
			return err
		}
	}
	stopReloading := a.followConfig(hangups)
	a.StartWaking()
	a.Approvals.StartAnnouncing()
	mcp := mcpserver.New(a.Gateway, a.home.version)
	web := &http.Server{
		Handler: httpapi.New(httpapi.Options{
			Gateway: a.Gateway, Settings: a.routeSettings, Configuration: a.configuration,
			MCP: mcp.Handler(), Metrics: a.metrics.Handler(), Audit: a.Audit, Accounts: a.accounts,
			Auth: a.identity().auth, Broker: a.identity().broker, Definitions: a.definitions,
			BaseURL: a.baseURL(), Version: a.home.version, Log: a.home.log, CacheDir: a.home.cacheDir(),
		}),
		TLSConfig:         secure,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       requestTimeout,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          zap.NewStdLog(a.home.log),
	}
	ended := make(chan error, 2)
	if listener != nil {
		listener = httpapi.BoundConnections(web, listener, func() int64 { return a.Limits().UnpaidConnections() })
		go func() {
			if secure != nil {
				ended <- web.ServeTLS(listener, "", "")
			} else {
				ended <- web.Serve(listener)
			}
		}()
		a.announce(opts)
	}
	if opts.Stdio {
		go func() { ended <- mcp.ServeStream(os.Stdin, os.Stdout) }()
	}
	select {
	case <-ctx.Done():
	case err = <-ended:
	}

	stopReloading()
	a.drain()
	flush, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	closed := make(chan struct{})
	go func() {
		mcp.Close()
		close(closed)
	}()
	if web.Shutdown(flush) != nil {
		err = errors.Join(err, web.Close())
	}
	select {
	case <-closed:
	case <-flush.Done():
	}
	return err
}

// drain keeps the listener open, so that /ready can say what is going on.
func (a *App) drain() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	a.home.log.Info("draining runs; signal again to cancel them")
	a.Drain(ctx)
}

func (a *App) announce(opts ServeOptions) {
	cfg, address, log := a.config(), a.listener.Addr().(*net.TCPAddr), a.home.log
	log.Info("serving", zap.String("url", a.localURL()), zap.Stringer("address", address),
		zap.Bool("auth", cfg.Auth != nil), zap.String("version", a.home.version))
	if !address.IP.IsLoopback() && cfg.TLS.Cert == "" && !strings.HasPrefix(cfg.PublicURL, "https:") {
		log.Warn("tokens cross the network in clear; set tls, or put a proxy with TLS in front and set an https public_url")
	}
	if cfg.Auth == nil && cfg.PublicURL != "" {
		log.Warn("public_url is set without auth, so only requests to a loopback Host are served, all as the local user; " +
			"add auth before putting a proxy in front")
	}
	// The audit stream must hold nothing but its records.
	if !opts.Stdio && cfg.Audit.Stream != "stdout" {
		opts.Announce(Serving{
			LocalURL: a.localURL(), BaseURL: a.baseURL(), Auth: cfg.Auth != nil, Demo: cfg.Path == "",
		})
	}
}

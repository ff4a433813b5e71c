package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/httpapi"
	"github.com/sandmesh/sandmesh/internal/mcpserver"
)

const (
	// drainTimeout leaves room for writes and child processes within the 30 s that supervisors usually give.
	drainTimeout = 20 * time.Second
	// flushTimeout is for answers that are still on their way out.
	flushTimeout = 2 * time.Second
)

func serveCommand(global *globalFlags) *cobra.Command {
	var address string
	var stdio bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve MCP and REST on loopback, or MCP over stdio",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var listener net.Listener
			if !stdio || cmd.Flags().Changed("listen") {
				var err error
				if listener, err = httpapi.Listen(address); err != nil {
					return err
				}
				defer listener.Close()
			}
			// Registered before the start, since their default is to end the program and orphan its children.
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

			need := needs{logLevel: "info", scripts: true}
			if listener != nil {
				need.listening, need.baseURL = listener.Addr().String(), "http://"+listener.Addr().String()
			}
			a, err := global.start(cmd.Context(), need)
			if err != nil {
				return err
			}
			defer a.close()
			return a.serve(cmd.Context(), listener, stdio, hangups)
		},
	}
	cmd.Flags().StringVar(&address, "listen", "127.0.0.1:8123", "loopback `ADDRESS` to serve on; port 0 picks a free one")
	cmd.Flags().BoolVar(&stdio, "stdio", false, "serve one MCP client on stdin and stdout; HTTP too only with --listen")
	return cmd
}

func (a *app) serve(ctx context.Context, listener net.Listener, stdio bool, hangups <-chan os.Signal) (err error) {
	a.logWarnings(a.config)
	stopReloading := a.followConfig(hangups)
	mcp := mcpserver.New(a.Gateway, version())
	web := &http.Server{
		Handler:           httpapi.New(httpapi.Options{Gateway: a.Gateway, MCP: mcp.Handler(), Audit: a.state.audit, Accounts: a.accounts, Metrics: a.metrics.Handler(), BaseURL: a.baseURL(), Version: version(), Log: a.log}),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          zap.NewStdLog(a.log),
	}
	ended := make(chan error, 2)
	if listener != nil {
		go func() { ended <- web.Serve(listener) }()
		a.announce(listener.Addr(), stdio)
	}
	if stdio {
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
func (a *app) drain() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	a.log.Info("draining runs; signal again to cancel them")
	a.Drain(ctx)
}

func (a *app) announce(address net.Addr, stdio bool) {
	url := "http://" + address.String()
	a.log.Info("serving", zap.String("url", url), zap.String("version", version()))
	if stdio {
		return
	}
	request := url + `/discover -d '{}'`
	if a.config.Path == "" {
		request = url + `/execute -d '{"code": "const { hits } = await toolmesh.manual_search({ query: \"fuel\" }); return hits.map(h => h.title)"}'`
	}
	fmt.Printf("Sandmesh is serving on %s\nMCP clients connect to %s/mcp\nTry it:\n\n  curl %s\n\n", url, url, request)
}

package app

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/config"
)

const acceptancePoll = 300 * time.Millisecond

// followConfig reloads the configuration when its file changes or first appears, when a person accepts a held change,
// when secrets_command prints other values, and on each hangup, until stop returns.
func (a *App) followConfig(hangups <-chan os.Signal) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	changed := make(chan struct{}, 1)
	var following sync.WaitGroup
	following.Go(func() {
		err := config.Watch(ctx, a.home.Guard.Files(), a.config().Path, func() { concurrent.Signal(changed) })
		if err != nil && ctx.Err() == nil {
			a.home.log.Warn("cannot watch the configuration; send SIGHUP to reload it", zap.Error(err))
		}
	})
	following.Go(func() {
		for seen := a.home.Guard.Files().Revision(); concurrent.Sleep(ctx, acceptancePoll); {
			if revision := a.home.Guard.Files().Revision(); revision != seen {
				seen = revision
				concurrent.Signal(changed)
			}
		}
	})
	following.Go(func() { a.refreshSecrets(ctx, func() { concurrent.Signal(changed) }) })
	following.Go(func() {
		for {
			select {
			case <-changed:
			case <-hangups:
			case <-ctx.Done():
				return
			}
			a.reload()
		}
	})
	return func() {
		cancel()
		following.Wait()
	}
}

func (a *App) reload() {
	old := a.config()
	path := old.Path
	if path == "" {
		if path = config.Locate(a.home.Guard.Files(), ""); path == "" {
			a.home.log.Info("there is no configuration to reload; create " + config.DefaultFile + " in the working folder")
			return
		}
	}
	cfg, err := a.home.load(path)
	if err == nil {
		err = checkStaysClosed(old, cfg)
	}
	if err != nil {
		a.home.log.Error("the configuration is invalid; keeping the old one", zap.Error(err))
		a.reloaded.Store(&reloadOutcome{rejected: err, at: time.Now(), needsRestart: a.lastReload().needsRestart})
		return
	}
	needsRestart := slices.Concat(
		keepUntilRestart(a.home.log, "store", &cfg.Store, old.Store),
		keepUntilRestart(a.home.log, "tls", &cfg.TLS, old.TLS),
		keepUntilRestart(a.home.log, "audit", &cfg.Audit, old.Audit),
		keepUntilRestart(a.home.log, "public_url", &cfg.PublicURL, old.PublicURL),
	)
	a.apply(cfg)
	a.reloaded.Store(&reloadOutcome{needsRestart: needsRestart})
	a.logWarnings()
	a.home.log.Info("configuration reloaded", zap.String("file", cfg.Path),
		zap.Int("backends", len(cfg.Backends)))
}

// checkStaysClosed keeps a save that was cut short from opening the server. It holds on loopback too,
// where a proxy may stand in front.
func checkStaysClosed(old, next *config.Config) error {
	switch {
	case old.Auth == nil:
	case next.Auth == nil:
		return errors.New(`it has no "auth", so anybody could call; put that back, or restart to serve loopback without it`)
	case old.Roles != nil && next.Roles == nil:
		return errors.New(`it has no "roles", so every user would get every tool; put that back, or restart to confirm`)
	case len(old.Rules) > 0 && next.Rules == nil:
		return errors.New(`it has no "rules", so none would hold; put them back, or write rules: [] to confirm`)
	}
	return nil
}

// keepUntilRestart returns the key if its setting has changed.
func keepUntilRestart[T comparable](log *zap.Logger, key string, setting *T, inUse T) []string {
	if *setting == inUse {
		return nil
	}
	*setting = inUse
	log.Warn("this change needs a restart", zap.String("key", key))
	return []string{key}
}

func (a *App) logWarnings() {
	for _, warning := range a.Warnings() {
		a.home.log.Warn("configuration", zap.String("warning", warning))
	}
}

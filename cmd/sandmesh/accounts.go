package main

import (
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/mcp"
	"github.com/sandmesh/sandmesh/internal/backend/rest"
	"github.com/sandmesh/sandmesh/internal/config"
)

// newUpstream makes a backend that is called with somebody's credential.
func (a *app) newUpstream(spec config.Backend) backend.Backend {
	return a.accounts.Backend(spec, func(spec config.Backend) backend.Backend {
		if spec.Transport == config.REST {
			return rest.New(spec)
		}
		return mcp.New(spec, mcp.Options{Logger: a.log, Version: version()})
	})
}

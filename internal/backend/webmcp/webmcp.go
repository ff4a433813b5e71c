// Package webmcp offers the tools of a web page.
package webmcp

import (
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config"
)

// Options are the settings that all pages share.
type Options struct {
	Logger *zap.Logger
	// OwnAddresses returns each "host:port" under which Sandmesh itself can be reached. The host may be unspecified.
	OwnAddresses func() []string
}

// New returns the backend for an entry of transport webmcp.
func New(config.Backend, Options) backend.Backend { return nil }

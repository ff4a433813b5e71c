// Package connector makes read connectors.
package connector

import (
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config"
)

// New returns the backend for an entry under connectors.
func New(config.Backend) backend.Backend { return nil }

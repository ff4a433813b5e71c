// Package accounts keeps each user's credentials for backends, and signs in to upstream servers.
package accounts

import (
	"context"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/caller"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/seal"
	"github.com/sandmesh/sandmesh/internal/store"
)

// Options are what a [Service] works with.
type Options struct {
	Store store.Secrets
	Keys  *seal.Keys
	Audit *audit.Log
	Log   *zap.Logger
	// BaseURL returns the address of Sandmesh's routes, or "" if it serves none.
	BaseURL func() string
	Version string
}

// Service is safe for concurrent use.
type Service struct{}

// New returns a service.
func New(Options) *Service { return &Service{} }

// Advice returns a sentence on how the caller can connect an account to the backend, or "" if there is no need.
func (s *Service) Advice(context.Context, caller.Caller, *config.Backend) string { return "" }

// Backend returns the backend for an entry of transport stdio, http, sse or rest.
func (s *Service) Backend(spec config.Backend, plain func(config.Backend) backend.Backend) backend.Backend {
	return plain(spec)
}

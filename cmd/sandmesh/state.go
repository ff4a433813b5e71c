package main

import (
	"context"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/seal"
	"github.com/sandmesh/sandmesh/internal/store"
)

// state is what outlives the process.
type state struct {
	store store.Store
	keys  *seal.Keys
	audit *audit.Log
}

func (f *globalFlags) openState(context.Context, *config.Config, *zap.Logger) (*state, error) {
	return &state{}, nil
}

func (s *state) close() {}

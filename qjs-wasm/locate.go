package qjswasm

import (
	"context"
	"embed"

	"github.com/sandmesh/sandmesh/qjs-wasm/internal/pinned"
)

//go:embed engine
var embedded embed.FS

// locate returns the pinned module: the embedded one if the build has it.
func locate(ctx context.Context, opts Options) ([]byte, error) {
	return pinned.Engine.Locate(ctx, embedded, "engine", opts.CacheDir, opts.Notify)
}

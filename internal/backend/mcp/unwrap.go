package mcp

import (
	"encoding/json"

	"github.com/sandmesh/sandmesh/internal/backend"
)

// Unwrap turns a tools/call result into what a script receives. Web pages answer in that shape too.
func Unwrap(raw json.RawMessage) (backend.Result, error) {
	a, err := parseAnswer(raw)
	if err != nil {
		return backend.Result{}, err
	}
	return a.result()
}

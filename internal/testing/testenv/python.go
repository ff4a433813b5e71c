package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// Python returns the path of an interpreter that has the official SDK of MCP. Without it the test is skipped, unless
// SANDMESH_REQUIRE_SYSTEM is set, as it is by .ci/run.
func Python(t testing.TB) string {
	t.Helper()
	Slow(t)
	home := filepath.Join(Root(), ".tools", "python")
	if _, err := os.Stat(filepath.Join(home, "requirements.txt")); err != nil {
		missingFromSystem(t, "the Python SDK is not installed; .ci/python-peer installs it")
	}
	return filepath.Join(home, "bin", "python")
}

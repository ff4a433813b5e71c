package testenv

import (
	"encoding/json"
	"os/exec"
	"testing"
)

// GoModule returns the folder of a module, given as path@version, of which a test needs only files, such as schemas.
// It stays out of go.mod. Where it cannot be downloaded, it counts as a missing peer.
func GoModule(t testing.TB, module string) string {
	t.Helper()
	Slow(t)
	download := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module)
	download.Dir = t.TempDir()
	printed, err := download.Output()
	var found struct{ Dir string }
	if err != nil || json.Unmarshal(printed, &found) != nil || found.Dir == "" {
		t.Logf("go mod download: %v\n%s", err, printed)
		MissingPeer(t, module)
	}
	return found.Dir
}

package testenv

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sandmesh/sandmesh/index/embedding"
)

// ModelDir returns a value for SANDMESH_MODEL_DIR under which the default model is found. Without the model the test
// is skipped, unless SANDMESH_REQUIRE_SYSTEM is set, as it is by .ci/run.
func ModelDir(t testing.TB) string {
	t.Helper()
	Slow(t)
	dir := filepath.Join(Root(), ".tools", "models")
	if _, err := os.Stat(filepath.Join(dir, embedding.DefaultModel)); err != nil {
		missingFromSystem(t, "the model is not downloaded; make model fetches it")
	}
	return dir
}

// Model returns the default model's own folder, on the same terms as [ModelDir].
func Model(t testing.TB) string {
	t.Helper()
	return filepath.Join(ModelDir(t), embedding.DefaultModel)
}

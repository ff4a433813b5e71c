// Package testenv finds what tests need from outside the Go module: npm peers, system programs and evaluation data.
// With -short, it skips each test that asks for one of them.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
)

// Root returns the repository's top folder.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Slow skips the test with -short.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("too slow for -short")
	}
}

// NodeBin returns the path of a program from package.json. Where that is not installed the test is
// skipped, unless SANDMESH_REQUIRE_PEERS is set, as it is by make test.
func NodeBin(t testing.TB, name string) string {
	t.Helper()
	Slow(t)
	path := filepath.Join(Root(), "node_modules", ".bin", name)
	if _, err := os.Stat(path); err != nil {
		MissingPeer(t, name)
	}
	return path
}

// MissingPeer ends a test that cannot run without the named program.
func MissingPeer(t testing.TB, name string) {
	t.Helper()
	if os.Getenv("SANDMESH_REQUIRE_PEERS") != "" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed; make test installs it", name)
}

// Data returns the path of an evaluation file, which is kept outside the repository, or skips the test.
func Data(t testing.TB, name string) string {
	t.Helper()
	Slow(t)
	path := filepath.Join(Root(), "..", "shared", "data", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		t.Skipf("evaluation data is absent: %v", err)
	}
	return path
}

// SystemProgram returns the path of the first of these programs that is installed. Without any the test
// is skipped, unless SANDMESH_REQUIRE_SYSTEM is set, as it is by .ci/run, which installs them.
func SystemProgram(t testing.TB, names ...string) string {
	t.Helper()
	Slow(t)
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missingFromSystem(t, names[0]+" is not installed; .ci/run installs it")
	return ""
}

// missingFromSystem skips a test, or fails it where SANDMESH_REQUIRE_SYSTEM is set.
func missingFromSystem(t testing.TB, advice string) {
	t.Helper()
	if os.Getenv("SANDMESH_REQUIRE_SYSTEM") != "" {
		t.Fatal(advice)
	}
	t.Skip(advice)
}

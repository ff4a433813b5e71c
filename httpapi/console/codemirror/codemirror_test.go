package codemirror

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

// A package that package.json lacks would be bundled in any version, and shipped without its licence.
func TestEveryPackageIsPinned(t *testing.T) {
	lock, err := os.ReadFile(filepath.Join(testenv.Root(), "package-lock.json"))
	if err != nil {
		t.Fatal(err)
	}
	locked, listed := gjson.GetBytes(lock, "packages").Map(), gjson.Get(manifest, "dependencies").Map()
	for name, version := range listed {
		entry := locked["node_modules/"+name]
		if got := entry.Get("version").Str; got != version.Str {
			t.Errorf("%s is pinned as %s and locked as %q", name, version, got)
		}
		for needed := range entry.Get("dependencies").Map() {
			if !listed[needed].Exists() {
				t.Errorf("%s needs %s, which package.json lacks", name, needed)
			}
		}
	}
}

func TestABuildWithoutTheBundleFetchesItOnce(t *testing.T) {
	if os.Getenv("SANDMESH_REQUIRE_PEERS") == "" {
		t.Skip("make test fetches CodeMirror with npm")
	}
	t.Setenv(Bundle.Variable, "")
	cache := t.TempDir()
	var notes []string
	notify := func(note string) { notes = append(notes, note) }
	for range 2 {
		if _, err := Bundle.Locate(t.Context(), fstest.MapFS{}, "bundle", cache, notify); err != nil {
			t.Fatal(err)
		}
	}
	if len(notes) != 1 {
		t.Errorf("want one fetch, announced; got %q", notes)
	}
	licence, _ := os.ReadFile(filepath.Join(cache, Bundle.Folder, "licences/@codemirror/view/LICENSE"))
	if !strings.Contains(string(licence), "MIT License") {
		t.Errorf("the licence is %q", licence)
	}
}

package pinned

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestLocateTakesOnlyThePinnedContent(t *testing.T) {
	const right, wrong = "right", "wrong"
	file := &File{
		Title: "the thing", Name: "thing.js", Folder: "thing-1", Variable: "SANDMESH_THING", ManualSteps: "copy it",
		SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(right))),
	}
	t.Setenv("PATH", "")
	for _, c := range []struct{ embedded, named, cached, wantErr string }{
		{embedded: right, named: wrong},
		{embedded: wrong, cached: right, wantErr: "run make clean build"},
		{named: right, cached: wrong},
		{named: wrong, cached: right, wantErr: "SANDMESH_THING: "},
		{cached: right},
		{cached: wrong, wantErr: "install npm, or copy it"},
		{wantErr: "install npm, or copy it"},
	} {
		embedded, cache, other := fstest.MapFS{}, t.TempDir(), t.TempDir()
		if c.embedded != "" {
			embedded["here/thing.js"] = &fstest.MapFile{Data: []byte(c.embedded)}
		}
		for dir, content := range map[string]string{filepath.Join(cache, file.Folder): c.cached, other: c.named} {
			if content == "" {
				continue
			}
			if err := file.save(Files{file.Name: []byte(content)}, dir); err != nil {
				t.Fatal(err)
			}
		}
		t.Setenv(file.Variable, "")
		if c.named != "" {
			os.Setenv(file.Variable, filepath.Join(other, file.Name))
		}
		got, err := file.Locate(t.Context(), embedded, "here", cache, func(string) {})
		if c.wantErr == "" && string(got) != right || c.wantErr != "" && !strings.Contains(fmt.Sprint(err), c.wantErr) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

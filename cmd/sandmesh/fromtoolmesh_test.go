package main

import (
	"io/fs"
	"testing"

	"github.com/sandmesh/sandmesh/docs"
)

func TestScriptsForToolMeshUsersRun(t *testing.T) {
	t.Parallel()
	page, _ := fs.ReadFile(docs.Pages, "from-toolmesh.md")
	scripts, s := codeBlocks(page, "js"), serve(t, "")
	if titles := s.execute(scripts[0]); len(titles.Get("result").Array()) != 3 {
		t.Errorf("got %s, want three titles", titles.Raw)
	}
	wantContains(t, s.execute(scripts[1]).Raw, `"result":[3,"invalid_input"]`)
}

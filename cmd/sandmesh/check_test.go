package main

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/docs"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/testenv"
)

func TestCheckOnReferenceServers(t *testing.T) {
	t.Parallel()
	printed, err := sandmesh("check", "--json", "--config", withBackends(t,
		object{"name": "files", "command": testenv.NodeBin(t, "mcp-server-filesystem"), "args": []string{t.TempDir()}},
		object{"name": "memory", "command": testenv.NodeBin(t, "mcp-server-memory")},
	)).Output()
	if err != nil {
		t.Fatal(err, string(printed))
	}
	wantContains(t, gjson.GetBytes(printed, `findings.#(rule=="unbounded_list")#.tool`).Raw, "files_search_files")
	for _, rule := range []string{"no_description", "vague_description", "no_access_class"} {
		if found := gjson.GetBytes(printed, `findings.#(rule=="`+rule+`")`); found.Exists() {
			t.Errorf("a well-described tool was reported: %s", found.Raw)
		}
	}
}

func TestWaitingForSignInIsNoFailure(t *testing.T) {
	status := catalog.Status{Name: "crm", State: backend.SignIn, Error: "no account is connected"}
	report := checkReport{Backends: []catalog.Status{status}, Notes: []string{signInNote(status)}}
	wantContains(t, report.text(false), "auth_required", "sandmesh login crm")
	if report.fails(true) || strings.Contains(report.text(false), "error:") {
		t.Errorf("it counts as a failure:\n%s", report.text(false))
	}
}

func TestDocumentedQuestionsAreHits(t *testing.T) {
	t.Parallel()
	page, _ := fs.ReadFile(docs.Pages, "checking.md")
	printed, _ := sandmesh("check", "--questions", writeFile(t, filepath.Join(t.TempDir(), "questions.yaml"), codeBlocks(page, "yaml")[0])).CombinedOutput()
	wantContains(t, string(printed), "Questions: 2 of 2")
}

package testenv

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/sandmesh/sandmesh/"

// layers go from the top down. A package may import those of later layers, and those in the same folder of this list.
// "x/" stands for what is beneath x, without x itself.
var layers = []string{
	"cmd internal/tools internal/testing",
	"internal/app",
	"httpapi",
	"internal/mcpserver",
	"internal/gateway",
	"internal/backend/",
	"internal/config",
	"internal/catalog internal/secret/accounts internal/telemetry",
	"internal/audit internal/access/auth internal/secret/conceal internal/secret/signin",
	"internal/backend internal/semantic internal/store",
	"internal/secret",
	"internal/access",
	"runtime index",
	"qjs-wasm",
	"internal/document",
	"internal/document/jsontext internal/access/trust internal/worker",
	"internal/ledger internal/process",
	"internal/plaintext internal/concurrent internal/web internal/pinned internal/testing/measure docs",
}

func folderOf(pkg string) (folder string, layer int) {
	for i, folders := range layers {
		for candidate := range strings.FieldsSeq(folders) {
			if (pkg == candidate || strings.HasPrefix(pkg, strings.TrimSuffix(candidate, "/")+"/")) && len(candidate) > len(folder) {
				folder, layer = candidate, i
			}
		}
	}
	return folder, layer
}

func TestImportsFollowTheLayers(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = Root()
	printed, err := list.Output()
	if err != nil || !strings.Contains(string(printed), module+"internal/gateway") {
		t.Fatalf("go list: %v\n%s", err, printed)
	}
	for line := range strings.Lines(string(printed)) {
		paths := strings.Fields(line)
		pkg := strings.TrimPrefix(paths[0], module)
		folder, layer := folderOf(pkg)
		if folder == "" {
			t.Errorf("%s is in no layer", pkg)
		}
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, module)
			other, otherLayer := folderOf(imported)
			// The kinds of backend are for app's table to know.
			knowsKind := other == "internal/backend/" && folder == "internal/gateway"
			if ours && other != folder && (otherLayer <= layer || knowsKind) {
				t.Errorf("%s must not import %s", pkg, imported)
			}
		}
	}
}

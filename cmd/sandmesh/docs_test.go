package main

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandmesh/sandmesh/docs"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

func codeBlocks(page []byte, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(page, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

func TestDocumentedScriptsRun(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	for _, name := range []string{"scripts.md", "library.md"} {
		page, _ := fs.ReadFile(docs.Pages, name)
		scripts := codeBlocks(page, "js")
		if len(scripts) == 0 {
			t.Fatalf("%s has no scripts", name)
		}
		for _, code := range scripts {
			answer := s.execute(code)
			if len(answer.Get("result").Raw) <= len("null") || answer.Get("warnings").Exists() {
				t.Errorf("%s\ngave %s", code, answer.Raw)
			}
		}
	}
}

func TestReadmeCommandsRun(t *testing.T) {
	t.Parallel()
	readme, _ := os.ReadFile(filepath.Join(testenv.Root(), "README.md"))
	cmd := exec.Command("sh", "-ec", strings.ReplaceAll(codeBlocks(readme, "sh")[1], "bin/sandmesh", `"$0"`), binary)
	cmd.Env = sandmesh().Env
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%v\n%s", err, printed)
	}
	wantContains(t, string(printed), "function manual_search(", `"Security and limits"`)
}

func TestDocumentedProgramsRun(t *testing.T) {
	t.Parallel()
	page, _ := fs.ReadFile(docs.Pages, "programs.md")
	python, dir := testenv.SystemProgram(t, "python3"), t.TempDir()
	tsc := exec.Command(testenv.NodeBin(t, "tsc"), "--ignoreConfig", "--strict", "--target", "es2022",
		"--module", "nodenext", "--types", "node", "--skipLibCheck",
		writeFile(t, filepath.Join(dir, "program.mts"), codeBlocks(page, "ts")[0]))
	if printed, err := tsc.CombinedOutput(); err != nil {
		t.Fatalf("tsc: %v\n%s", err, printed)
	}
	compiled, _ := os.ReadFile(filepath.Join(dir, "program.mjs"))

	key := "SANDMESH_API_KEY=" + strings.Repeat("0123456789abcdef", 4)
	open, locked := serve(t, ""), serve(t, "", key)
	for _, command := range [][]string{
		{python, "-c", codeBlocks(page, "python")[0]},
		{"node", "--input-type=module", "-e", string(compiled)},
	} {
		run := func(s *server, env ...string) (string, error) {
			args := slices.Clone(command[1:])
			args[len(args)-1] = strings.ReplaceAll(args[len(args)-1], documentedURL, s.url)
			cmd := exec.Command(command[0], args...)
			cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME")}, env...)
			printed, err := cmd.CombinedOutput()
			return string(printed), err
		}
		for s, env := range map[*server][]string{open: nil, locked: {key}} {
			if printed, err := run(s, env...); err != nil || printed != "Scripts\n" {
				t.Errorf("%s: %v\n%s", command[0], err, printed)
			}
		}
		if printed, err := run(locked); err == nil || !strings.Contains(printed, "401") {
			t.Errorf("%s without the key: %v\n%s", command[0], err, printed)
		}
	}
}

func TestScriptsForToolMeshUsersRun(t *testing.T) {
	t.Parallel()
	page, _ := fs.ReadFile(docs.Pages, "from-toolmesh.md")
	scripts, s := codeBlocks(page, "js"), serve(t, "")
	if titles := s.execute(scripts[0]); len(titles.Get("result").Array()) != 3 {
		t.Errorf("got %s, want three titles", titles.Raw)
	}
	wantContains(t, s.execute(scripts[1]).Raw, `"result":[3,"invalid_input"]`)
}

func TestFolderScriptRuns(t *testing.T) {
	t.Parallel()
	page, _ := fs.ReadFile(docs.Pages, "folder-backend.md")
	wiki := filepath.Join(testenv.Root(), "examples", "wiki")
	backups, _ := os.ReadFile(filepath.Join(wiki, "pages", "it", "backups.md"))
	got := serve(t, filepath.Join(wiki, "sandmesh.yaml")).execute(codeBlocks(page, "js")[0])
	text := strings.TrimSpace(got.Get("result").Str)
	if text == "" || !strings.HasSuffix(strings.TrimSpace(string(backups)), text) {
		t.Errorf("got %s, want the page on backups", got.Raw)
	}
}

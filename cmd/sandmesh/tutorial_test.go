package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/docs"
	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

// documentedURL is where the manual's server listens. Tests take a free port instead.
const documentedURL = "http://127.0.0.1:8123"

// reader follows the tutorial in a home folder of their own.
type reader struct {
	t *testing.T
	// state is a file of commands that restore the shell's folder and PATH.
	state string
	env   []string
	url   string
	// answer is the agent's last one.
	answer gjson.Result
}

// newReader starts in a clone that is built already. make leaves out the build, and npx downloads nothing.
func newReader(t *testing.T) *reader {
	t.Helper()
	home, clone, standIns := t.TempDir(), t.TempDir(), t.TempDir()
	servers := filepath.Dir(testenv.NodeBin(t, "mcp-server-memory"))
	for name, script := range map[string]string{
		"make": fmt.Sprintf(`mkdir bin && ln -s %q bin/ && exec %q -f %q -o build "$@"`,
			binary, testenv.SystemProgram(t, "make"), filepath.Join(testenv.Root(), "Makefile")),
		"npx": fmt.Sprintf(`name=${2#@modelcontextprotocol/} && shift 2 && exec %q/mcp-"$name" "$@"`, servers),
	} {
		if err := os.WriteFile(filepath.Join(standIns, name), []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	cache, _ := os.UserCacheDir()
	return &reader{
		t: t, url: documentedURL,
		state: writeFile(t, filepath.Join(t.TempDir(), "state"), fmt.Sprintf("cd %q", clone)),
		env: []string{
			"HOME=" + home, "PATH=" + standIns + ":" + os.Getenv("PATH"), "XDG_CACHE_HOME=" + cache,
			"SANDMESH_MODEL_DIR=" + os.Getenv("SANDMESH_MODEL_DIR"), "GORACE=atexit_sleep_ms=0",
		},
	}
}

func (r *reader) shell(commands string) *exec.Cmd {
	const save = `printf 'cd "%s"; export PATH="%s"' "$PWD" "$PATH" >"$0"`
	cmd := exec.Command("sh", "-ec", `. "$0"`+"\n"+commands+"\n"+save, r.state)
	cmd.Env = r.env
	return cmd
}

func (r *reader) run(commands string) string {
	r.t.Helper()
	printed, err := r.shell(commands).CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", commands, err, printed)
	}
	return string(printed)
}

func (r *reader) serve(command string) string {
	r.t.Helper()
	cmd, printed := r.shell("exec "+command+" --listen 127.0.0.1:0"), &output{}
	cmd.Stdout = printed
	if err := cmd.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGINT)
		if err := cmd.Wait(); err != nil {
			r.t.Errorf("the server ended with %v", err)
		}
	})
	mockmcp.Eventually(r.t, "the server to listen", func() bool { return announced.MatchString(printed.String()) })
	r.url = announced.FindStringSubmatch(printed.String())[1]
	return strings.ReplaceAll(printed.String(), r.url, documentedURL)
}

// follow takes a transcript, in which each command follows a "$ " and is followed by its output.
func (r *reader) follow(transcript string) {
	r.t.Helper()
	for _, step := range strings.Split("\n"+transcript, "\n$ ")[1:] {
		command, shown, _ := strings.Cut(step, "\n")
		command = strings.ReplaceAll(command, "RUN", r.answer.Get("id").Str)
		run := r.run
		if command == "sandmesh serve" {
			run = r.serve
		}
		if strings.HasPrefix(command, "sandmesh audit") { // Outcomes are recorded in the background.
			mockmcp.Eventually(r.t, "the run's record", func() bool { return looksLike(run(command), shown) })
		} else if printed := run(command); !looksLike(printed, shown) {
			r.t.Fatalf("%s printed\n%s\nbut the page shows\n%s", command, printed, shown)
		}
	}
}

// looksLike ignores spacing, and takes "..." for any text.
func looksLike(printed, shown string) bool {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), "") }
	pattern := strings.ReplaceAll(regexp.QuoteMeta(squeeze(shown)), `\.\.\.`, ".*")
	return regexp.MustCompile("^" + pattern + "$").MatchString(squeeze(printed))
}

// askAgent has the official TypeScript client call execute_code.
func (r *reader) askAgent(arguments object) {
	r.t.Helper()
	calls := encode([]object{{"name": "execute_code", "arguments": arguments}})
	printed, err := exec.Command("node", "testdata/client.mjs", "2026", r.url+"/mcp", calls).CombinedOutput()
	if err != nil {
		r.t.Fatalf("the client: %v\n%s", err, printed)
	}
	r.answer = gjson.Parse(gjson.GetBytes(printed, "texts.0").Str)
}

// hasAll says that got has each value of want in the same place.
func hasAll(got, want gjson.Result) bool {
	if want.Type != gjson.JSON {
		return got.Raw == want.Raw
	}
	all := true
	want.ForEach(func(key, value gjson.Result) bool {
		all = hasAll(got.Get(key.String()), value)
		return all
	})
	return all
}

func TestTutorial(t *testing.T) {
	t.Parallel()
	page, _ := fs.ReadFile(docs.Pages, "tutorial.md")
	r := newReader(t)
	for _, block := range regexp.MustCompile("(?s)```(\\w*)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		switch language, text := block[1], block[2]; language {
		case "sh":
			r.run(text)
		case "yaml":
			r.run("cat >sandmesh.yaml <<'END'\n" + text + "END")
		case "console":
			r.follow(text)
		case "js":
			r.askAgent(object{"code": text})
		case "json":
			want := gjson.Parse(text)
			if want.Get("status").Str != r.answer.Get("status").Str {
				r.askAgent(object{"resume": r.answer.Get("id").Str})
			}
			if !hasAll(r.answer, want) {
				t.Fatalf("the agent got %s, but the page shows %s", r.answer.Raw, text)
			}
			if want.Get("status").Str == "approval_required" {
				r.run("test ! -s memory.jsonl")
			}
		default:
			t.Fatalf("nothing tries this block:\n%s", block[0])
		}
	}
	if r.answer.Get("status").Str != "ok" {
		t.Errorf("the agent ends with %q, want a finished run", r.answer.Raw)
	}
}

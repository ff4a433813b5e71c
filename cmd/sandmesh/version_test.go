package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

func TestMakeAndGoGiveTheSameVersion(t *testing.T) {
	t.Parallel()
	testenv.SystemProgram(t, "git")
	dir, source := t.TempDir(), strings.TrimSpace(sourceVersion)
	shell := func(script string) string {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Stderr = dir, t.Output()
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
		printed, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v", script, err)
		}
		return strings.TrimSpace(string(printed))
	}
	both := func(steps, stamped, want string) {
		t.Helper()
		byMake := shell(steps + "; '" + filepath.Join(testenv.Root(), "internal/tools/dist/version.sh") + "'")
		if byGo := versionFrom(stamped); byMake != want || byGo != want {
			t.Errorf("after %s: make gives %s and Go %s, want %s", steps, byMake, byGo, want)
		}
	}

	both("mkdir -p cmd/sandmesh; echo "+source+" >cmd/sandmesh/VERSION", "(devel)", source)
	commit := shell(`git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a
		git rev-parse --short=12 HEAD`)
	both("true", "v0.0.0-20260102030405-"+commit, source+"+"+commit)
	both("touch new", "v0.3.1-0.20260102030405-"+commit+"+dirty", source+"+"+commit+".dirty")
	both("git tag v0.4.0-rc.1", "v0.4.0-rc.1+dirty", "v0.4.0-rc.1+dirty")
	both("rm new", "v0.4.0-rc.1", "v0.4.0-rc.1")
	// An image is built from no more of the repository than this.
	both(`git tag -d v0.4.0-rc.1 >/dev/null; git pack-refs --all; mkdir -p image/.git/objects image/.git/refs
		cp -R cmd image; cp .git/HEAD .git/packed-refs image/.git; cd image`, "v0.0.0-20260102030405-"+commit,
		source+"+"+commit)
	both("mkdir inner; cp -R cmd inner; cd inner", "", source)
}

func TestTheChangelogBeginsWithThisVersion(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "CHANGELOG.md"))
	if want := "# Changelog\n\n## " + sourceVersion; err != nil || !strings.HasPrefix(string(text), want) {
		t.Errorf("want CHANGELOG.md to begin with %q; error: %v", want, err)
	}
}

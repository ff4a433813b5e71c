package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func names(content files) string { return strings.Join(slices.Sorted(maps.Keys(content)), " ") }

func tree(paths ...string) fstest.MapFS {
	all := fstest.MapFS{}
	for _, path := range paths {
		all[path] = &fstest.MapFile{Data: []byte(path)}
	}
	return all
}

func TestArchivesHoldNothingOfTheMachine(t *testing.T) {
	content := files{"sandmesh": []byte("program"), "docs/b.md": []byte("b"), "LICENSE": []byte("l")}
	const want = "r/LICENSE -rw-r--r-- 2000 l\nr/docs/b.md -rw-r--r-- 2000 b\nr/sandmesh -rwxr-xr-x 2000 program\n"
	describe := func(name string, info fs.FileInfo, text io.Reader) string {
		return fmt.Sprintln(name, info.Mode(), info.ModTime().UTC().Year(), string(must(io.ReadAll(text))))
	}

	var got string
	archive := tar.NewReader(must(gzip.NewReader(bytes.NewReader(must(tarGz("r", content))))))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		got += describe(header.Name+header.Uname+header.Gname, header.FileInfo(), archive)
	}
	if got != want {
		t.Errorf("the tar file holds\n%s", got)
	}

	got = ""
	packedZip := must(zipped("r", content))
	for _, file := range must(zip.NewReader(bytes.NewReader(packedZip), int64(len(packedZip)))).File {
		got += describe(file.Name, file.FileInfo(), must(file.Open()))
	}
	if got != want {
		t.Errorf("the zip file holds\n%s", got)
	}
}

func TestManualLeavesOutSecretsAndCode(t *testing.T) {
	got := names(must(manual(tree("CHANGELOG.md", "LICENSE", "README.md", "SECURITY.md", "go.mod", "docs/a.md",
		"CONTRIBUTING.md", "deploy/compose/config/sandmesh.yaml",
		"docs/embed.go", "examples/wiki/a.md", "examples/.env", "examples/sandmesh.secrets.env", "examples/.cache/a"))))
	want := "CHANGELOG.md CONTRIBUTING.md LICENSE README.md SECURITY.md docs/a.md examples/wiki/a.md"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPublishReplacesTheEarlierRelease(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"sandmesh_v1_linux_amd64.tar.gz", "sandmesh_v2_windows_amd64.zip"} {
		if err := publish(dir, map[string][]byte{name: []byte("x")}); err != nil {
			t.Fatal(err)
		}
		sums := string(must(os.ReadFile(filepath.Join(dir, "SHA256SUMS"))))
		entries := must(os.ReadDir(dir))
		if len(entries) != 2 || sums != fmt.Sprintf("%x  %s\n", sha256.Sum256([]byte("x")), name) {
			t.Errorf("the folder holds %v, and the sums are %s", entries, sums)
		}
	}
}

func TestBadRequestsAreRefused(t *testing.T) {
	for want, err := range map[string]error{
		`no target "linux"`:  release("linux", "v1"),
		`version is "v1 -X"`: release(allTargets, "v1 -X"),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

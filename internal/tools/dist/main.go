// Command dist builds the release archives. Run it through make dist, which fetches the engine and the editor first.
//
// The same sources, version and Go release give the same bytes on any machine.
package main

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	allTargets = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64"
	output     = "dist"
)

var plainVersion = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z.+-]*$`)

func main() {
	log.SetFlags(0)
	log.SetPrefix("dist: ")
	targets := flag.String("targets", "", "GOOS/GOARCH pairs (default "+allTargets+")")
	version := flag.String("version", "", "the release's version")
	flag.Parse()
	if err := release(cmp.Or(*targets, allTargets), *version); err != nil {
		log.Fatal(err)
	}
}

func release(targetList, version string) error {
	if !plainVersion.MatchString(version) {
		return fmt.Errorf("the version is %q, want letters, digits, dots, + and -, as in VERSION=v1.2.0", version)
	}
	targets, err := parseTargets(targetList)
	if err != nil {
		return err
	}
	if err := checkFetched(); err != nil {
		return fmt.Errorf("%w; run make dist in the repository's top folder", err)
	}
	if err := warnOfOldGo(); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "sandmesh-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	b := builder{version: version, scratch: scratch}

	common, err := manual(os.DirFS("."))
	if err != nil {
		return err
	}
	if err := b.addCompletions(common); err != nil {
		return err
	}
	archives := map[string][]byte{}
	for _, t := range targets {
		log.Printf("building %s for %s/%s", version, t.os, t.arch)
		name, archive, err := b.archive(t, maps.Clone(common))
		if err != nil {
			return fmt.Errorf("%s/%s: %w", t.os, t.arch, err)
		}
		archives[name] = archive
	}
	return publish(output, archives)
}

func (b builder) archive(t target, content files) (name string, _ []byte, _ error) {
	program, err := b.build(t)
	if err != nil {
		return "", nil, err
	}
	if content[t.program()], err = os.ReadFile(program); err != nil {
		return "", nil, err
	}
	all, err := components(t)
	if err != nil {
		return "", nil, err
	}
	addLicences(content, all)
	if content[sbomFile], err = sbom(b.version, t, content[t.program()], all); err != nil {
		return "", nil, err
	}
	folder := fmt.Sprintf("sandmesh_%s_%s_%s", b.version, t.os, t.arch)
	pack, extension := tarGz, ".tar.gz"
	if t.os == "windows" {
		pack, extension = zipped, ".zip"
	}
	archive, err := pack(folder, content)
	return folder + extension, archive, err
}

// publish replaces an earlier release, so that the checksums cover every archive in the folder.
func publish(dir string, archives map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	earlier, _ := filepath.Glob(filepath.Join(dir, "sandmesh_*_*_*"))
	for _, path := range earlier {
		if strings.HasSuffix(path, ".tar.gz") || strings.HasSuffix(path, ".zip") {
			if err := os.Remove(path); err != nil {
				return err
			}
		}
	}
	var sums []byte
	for _, name := range slices.Sorted(maps.Keys(archives)) {
		if err := os.WriteFile(filepath.Join(dir, name), archives[name], 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archives[name]), name)
	}
	fmt.Printf("%s", sums)
	return os.WriteFile(filepath.Join(dir, "SHA256SUMS"), sums, 0o644)
}

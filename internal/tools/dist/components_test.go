package main

import (
	"bytes"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

func licenceText(name string) []byte { return must(licenceTexts.ReadFile("licences/" + name + ".txt")) }

func sourceOf(t *testing.T, content files, linked ...string) source {
	t.Helper()
	root, all := t.TempDir(), fstest.MapFS{}
	for name, text := range content {
		all[name] = &fstest.MapFile{Data: text}
	}
	if err := os.CopyFS(root, all); err != nil {
		t.Fatal(err)
	}
	return source{name: "m", root: root, linked: linked}
}

func TestLicencesAreThoseOfLinkedFiles(t *testing.T) {
	const notice = "// Copyright Ada\n// Permission to use, copy and so on.\n"
	code := []byte("// Package b does little.\npackage b\n\n" + notice + "func f() {}\n")
	licence, texts, err := sourceOf(t, files{
		"LICENSE.md": licenceText("brotli"), "NOTICE": nil, "LICENSE-3RD-PARTY.md": nil, "license.go": nil,
		"a/COPYING": licenceText("cloudlibc"), "a/b/b.go": code, "a/b/c.go": code,
		"unused/LICENSE": licenceText("MPL-2.0"),
	}, "a/b/b.go", "a/b/c.go").licences()
	if err != nil || licence != "BSD-2-Clause AND MIT" {
		t.Errorf("got %q, %v", licence, err)
	}
	if got, want := names(texts), "LICENSE-3RD-PARTY.md LICENSE.md NOTICE NOTICES-IN-SOURCE a/COPYING"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, want := string(texts[sourceNotices]), "From a/b/b.go:\n\n"+notice+"\n\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCodeWithoutAnAllowedLicenceIsRefused(t *testing.T) {
	mit, gpl := licenceText("brotli"), []byte("GNU GENERAL PUBLIC LICENSE Version 3")
	for name, content := range map[string]files{
		"none":              {"NOTICE": mit, "license.go": mit, "a/a.go": nil},
		"empty":             {"LICENSE": nil, "a/a.go": nil},
		"only for a folder": {"a/LICENSE": mit, "a/a.go": nil},
		"unknown":           {"LICENSE": gpl, "a/a.go": nil},
		"unknown, nested":   {"LICENSE": mit, "a/COPYING": gpl, "a/a.go": nil},
	} {
		if licence, _, err := sourceOf(t, content, "a/a.go").licences(); err == nil {
			t.Errorf("%s: accepted as %q", name, licence)
		}
	}
}

func TestAChangedEngineMustBeLookedInto(t *testing.T) {
	_, err := partsOf(engineName, sourceOf(t, files{"quickjs.wasm": []byte("another")}).root)
	if err == nil || !strings.Contains(err.Error(), "embedded.go") {
		t.Errorf("got %v, want to be sent to embedded.go", err)
	}
}

// shipped returns the components of the real program.
func shipped(t *testing.T, platform target) []component {
	t.Helper()
	testenv.Slow(t)
	t.Chdir(testenv.Root())
	if err := checkFetched(); err != nil {
		testenv.MissingPeer(t, "the engine or the editor")
	}
	if _, err := os.Stat(filepath.Join(strings.TrimSpace(must(host.goTool("env", "GOROOT"))), "LICENSE")); err != nil {
		t.Skip("this distribution has moved Go's licence")
	}
	all, err := components(platform)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func textsOf(all []component, id string) (texts []byte) {
	for _, c := range all {
		if c.id() == id {
			texts = slices.Concat(slices.Collect(maps.Values(c.texts))...)
		}
	}
	return texts
}

func TestEveryComponentHasALicence(t *testing.T) {
	for _, platform := range []target{{"linux", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}} {
		all, content := shipped(t, platform), files{}
		addLicences(content, all)
		for _, c := range all {
			covered := len(c.texts) > 0 || bytes.Contains(bytes.ToLower(textsOf(all, c.within)), []byte(c.name))
			if c.licence == "" || !covered {
				t.Errorf("%v: %s has no licence, or no text that covers it", platform, c.id())
			}
		}
		for name := range embedded {
			if !slices.ContainsFunc(all, func(c component) bool { return c.name == name }) {
				t.Errorf("embedded.go lists %s, which is not in the program", name)
			}
		}
		for name, words := range map[string]string{
			"INDEX":                                "\ngithub.com/hashicorp/golang-lru/v2 v",
			"github.com/tetratelabs/wazero/NOTICE": "wazero authors",
			"github.com/evanw/esbuild/internal/xxhash/LICENSE.txt":  "Caleb Spare",
			"github.com/klippa-app/go-pdfium/freetype/freetype.txt": "The FreeType Project",
			"modernc.org/sqlite/LICENSE-SQLITE":                     "public domain",
			"stdlib/" + sourceNotices:                               "Sun Microsystems",
			"quickjs-wasi/quickjs-ng/quickjs-ng.txt":                "Fabrice Bellard",
			"@codemirror/view/LICENSE":                              "Marijn Haverbeke",
		} {
			if !bytes.Contains(content[licenceFolder+name], []byte(words)) {
				t.Errorf("%v: %s does not say %q", platform, name, words)
			}
		}
		if strings.Contains(names(content), "goleak") {
			t.Errorf("%v: a module that only tests need is listed", platform)
		}
	}
}

// A module can embed a whole other work, which its own licence does not cover.
func TestEmbeddedBinariesAreAccountedFor(t *testing.T) {
	testenv.Slow(t)
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f",
		`{{$m := .Module}}{{range .EmbedFiles}}{{if $m}}{{$m.Path}} {{.}}{{"\n"}}{{end}}{{end}}`, mainPackage)
	list.Dir = testenv.Root()
	seen := 0
	for line := range strings.Lines(must(outputOf(list))) {
		module, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		if module == mainModule || !slices.Contains([]string{".wasm", ".zip", ".gz", ".js"}, filepath.Ext(file)) {
			continue
		}
		seen++
		if _, ok := embedded[module]; !ok {
			t.Errorf("%s embeds %s; list what that holds in embedded.go", module, file)
		}
	}
	if seen == 0 {
		t.Error("not even PDFium was found")
	}
}

func TestSBOMIsValidCycloneDX(t *testing.T) {
	schemas := testenv.GoModule(t, "github.com/CycloneDX/cyclonedx-go@v0.12.0") + "/schema/"
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	for name, file := range map[string]string{
		"bom-1.6.schema.json":  "bom-1.6.schema.json",
		"spdx.schema.json":     "spdx.schema.json",
		"jsf-0.82.schema.json": "jsf-0.82.schemax.json",
	} {
		schema := gjson.ParseBytes(must(os.ReadFile(schemas + file))).Value()
		if err := compiler.AddResource("http://cyclonedx.org/schema/"+name, schema); err != nil {
			t.Fatal(err)
		}
	}
	schema := compiler.MustCompile("http://cyclonedx.org/schema/bom-1.6.schema.json")
	describe := func() gjson.Result {
		return gjson.ParseBytes(must(sbom("v1.2.0+abc", host, []byte("program"), shipped(t, host))))
	}

	bom := describe()
	if err := schema.Validate(bom.Value()); err != nil {
		t.Error(err)
	}
	if schema.Validate(gjson.Parse(strings.Replace(bom.Raw, `"library"`, `"thing"`, 1)).Value()) == nil {
		t.Error("an unknown type of component was accepted")
	}
	if describe().Raw != bom.Raw {
		t.Error("the same program gave another SBOM")
	}
	refs := map[string]bool{}
	for _, ref := range bom.Get("components.#.bom-ref").Array() {
		refs[ref.Str] = true
	}
	for _, held := range bom.Get("dependencies.#.dependsOn|@flatten").Array() {
		if !refs[held.Str] {
			t.Errorf("%s is held, and is not listed exactly once", held)
		}
		delete(refs, held.Str)
	}
	if len(refs) > 0 {
		t.Errorf("nothing holds %v", slices.Sorted(maps.Keys(refs)))
	}
	for _, want := range []string{"pkg:golang/stdlib@1.", "pkg:npm/%40codemirror/view@", "pkg:generic/pdfium@",
		"pkg:golang/" + mainModule + "@v1.2.0%2Babc"} {
		if !strings.Contains(bom.Raw, `"purl": "`+want) {
			t.Errorf("no package URL begins with %s", want)
		}
	}
}

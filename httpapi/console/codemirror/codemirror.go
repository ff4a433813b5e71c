// Package codemirror pins the library behind the console's editor, and joins its packages into one ES module.
//
// The module's checksum changes with package.json, entry.js and the version of esbuild. make build then fails, and
// prints the new one. After a change to package.json, also run npm install at the root, which gives tsc the types.
package codemirror

import (
	"context"
	"embed"
	"errors"
	"os"
	"path/filepath"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/pinned"
)

const (
	name     = "codemirror.js"
	checksum = "f90f247617506dadce476f6570c2378ffc7eb16a8b79ff509f73e50afa5b3917"
	banner   = "// CodeMirror and Lezer, copyright (c) Marijn Haverbeke and others, under the MIT License."
)

var (
	//go:embed package.json
	manifest string
	//go:embed entry.js
	entry string
	//go:embed bundle
	embedded embed.FS
)

// Bundle is the module.
var Bundle = &pinned.File{
	Title: "the console's editor (CodeMirror)", Name: name, Folder: "codemirror-" + checksum[:12], SHA256: checksum,
	Variable: "SANDMESH_CODEMIRROR",
	ManualSteps: "save /console/" + name + " from a Sandmesh of this version that has it, " +
		"and set SANDMESH_CODEMIRROR to that file",
	Packages: packages(), Make: bundle,
}

// Locate returns the module: the embedded one if the build has it.
func Locate(ctx context.Context, cacheDir string, notify func(string)) ([]byte, error) {
	return Bundle.Locate(ctx, embedded, "bundle", cacheDir, notify)
}

func packages() (all []string) {
	for name, version := range gjson.Get(manifest, "dependencies").ForEach {
		all = append(all, name.Str+"@"+version.Str)
	}
	return all
}

func bundle(modules string) (_ pinned.Files, err error) {
	built := esbuild.Build(esbuild.BuildOptions{
		Stdin:         &esbuild.StdinOptions{Contents: entry, ResolveDir: filepath.Dir(modules)},
		AbsWorkingDir: filepath.Dir(modules),
		TsconfigRaw:   "{}", // One in a folder above must not change the result.
		Bundle:        true, Format: esbuild.FormatESModule, Banner: map[string]string{"js": banner},
		MinifyWhitespace: true, MinifyIdentifiers: true, MinifySyntax: true,
	})
	if len(built.Errors) > 0 {
		return nil, errors.New(built.Errors[0].Text)
	}
	files := pinned.Files{name: built.OutputFiles[0].Contents}
	for _, spec := range packages() {
		licence := spec[:strings.LastIndex(spec, "@")] + "/LICENSE"
		if files["licences/"+licence], err = os.ReadFile(filepath.Join(modules, licence)); err != nil {
			return nil, err
		}
	}
	return files, nil
}

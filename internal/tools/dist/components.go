package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	goName       = "stdlib"
	engineName   = "quickjs-wasi"
	editorFolder = "httpapi/console/codemirror"
)

// component is somebody else's work in the program.
type component struct {
	// ecosystem is the type of its package URL.
	ecosystem, name, version string
	// within names the component that this one is a part of, if any.
	within string
	// licence is an SPDX expression.
	licence string
	// texts are its licences and notices.
	texts files
	data  bool
}

// id is unique in a program, and is the component's folder among the licences.
func (c component) id() string { return path.Join(c.within, c.name) }

// source is a package whose files are on this machine.
type source struct {
	ecosystem, name, version, root string
	// linked are the paths of the files below root that are compiled into the program.
	linked []string
}

// components returns all that the program for this target holds. It fails unless each has a licence.
func components(t target) (all []component, _ error) {
	sources, err := goSources(t)
	if err != nil {
		return nil, err
	}
	npm, err := npmSources()
	if err != nil {
		return nil, err
	}
	for _, s := range append(sources, npm...) {
		c := component{ecosystem: s.ecosystem, name: s.name, version: s.version}
		if c.licence, c.texts, err = s.licences(); err != nil {
			return nil, fmt.Errorf("%s cannot be shipped: %w", s.name, err)
		}
		parts, err := partsOf(s.name, s.root)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.name, err)
		}
		all = append(append(all, c), parts...)
	}
	return all, nil
}

// goSources returns the standard library and the modules that this target's build takes code from.
func goSources(t target) ([]source, error) {
	settings, err := t.goTool("env", "GOROOT", "GOVERSION")
	if err != nil {
		return nil, err
	}
	goRoot, goVersion, _ := strings.Cut(strings.TrimSpace(settings), "\n")
	listed, err := t.goTool("list", "-buildvcs=false", "-deps", "-json=Dir,GoFiles,SFiles,Module", mainPackage)
	if err != nil {
		return nil, err
	}
	type module struct {
		Path, Version, Dir string
		Main               bool
	}
	sources := map[string]source{}
	for packages := json.NewDecoder(strings.NewReader(listed)); packages.More(); {
		var p struct {
			Dir             string
			GoFiles, SFiles []string
			Module          *module
		}
		if err := packages.Decode(&p); err != nil {
			return nil, err
		}
		if p.Module == nil {
			p.Module = &module{Path: goName, Version: strings.TrimPrefix(goVersion, "go"), Dir: goRoot}
		}
		if p.Module.Main {
			continue
		}
		folder, err := filepath.Rel(p.Module.Dir, p.Dir)
		if err != nil {
			return nil, err
		}
		linked := sources[p.Module.Path].linked
		for _, file := range append(p.GoFiles, p.SFiles...) {
			linked = append(linked, path.Join(filepath.ToSlash(folder), file))
		}
		sources[p.Module.Path] = source{"golang", p.Module.Path, p.Module.Version, p.Module.Dir, linked}
	}
	byName := func(a, b source) int { return strings.Compare(a.name, b.name) }
	return slices.SortedFunc(maps.Values(sources), byName), nil
}

// npmSources returns the engine, and the packages in the console's editor.
func npmSources() ([]source, error) {
	manifest, err := os.ReadFile(editorFolder + "/package.json")
	if err != nil {
		return nil, err
	}
	sources := []source{{ecosystem: "npm", name: engineName, version: engineVersion, root: filepath.Dir(engineFile)}}
	for name, version := range gjson.GetBytes(manifest, "dependencies").ForEach {
		root := editorFolder + "/bundle/licences/" + name.Str
		sources = append(sources, source{ecosystem: "npm", name: name.Str, version: version.Str, root: root})
	}
	return sources, nil
}

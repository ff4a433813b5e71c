package main

import (
	"errors"
	"fmt"
	goversion "go/version"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	mainPackage = "./cmd/sandmesh"
	engineFile  = "qjs-wasm/engine/quickjs.wasm"
	editorFile  = editorFolder + "/bundle/codemirror.js"
)

type target struct{ os, arch string }

var host = target{runtime.GOOS, runtime.GOARCH}

func parseTargets(list string) (targets []target, _ error) {
	known, err := host.goTool("tool", "dist", "list")
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		if !slices.Contains(strings.Fields(known), name) {
			return nil, fmt.Errorf("there is no target %q; the usual ones are %s", name, allTargets)
		}
		system, arch, _ := strings.Cut(name, "/")
		targets = append(targets, target{system, arch})
	}
	if len(targets) == 0 {
		return nil, fmt.Errorf("no target is named; the usual ones are %s", allTargets)
	}
	return targets, nil
}

func (t target) program() string {
	if t.os == "windows" {
		return "sandmesh.exe"
	}
	return "sandmesh"
}

// goTool overrides the settings with which one machine's build could differ from another's.
func (t target) goTool(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+t.os, "GOARCH="+t.arch, "CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0",
		"GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=", "GOFIPS140=off")
	return outputOf(cmd)
}

func outputOf(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(cmd.Args, " "), err)
	}
	return string(printed), nil
}

// checkFetched makes sure that the program will embed what it would otherwise fetch when it runs.
func checkFetched() error {
	_, noEngine := os.Stat(engineFile)
	_, noEditor := os.Stat(editorFile)
	return errors.Join(noEngine, noEditor)
}

// warnOfOldGo speaks up where GOTOOLCHAIN keeps the go command from using the release that go.mod names.
func warnOfOldGo() error {
	module, err := host.goTool("mod", "edit", "-json")
	if want := gjson.Get(module, "Toolchain").Str; goversion.Compare(runtime.Version(), want) < 0 {
		log.Printf("do not publish these archives: %s lacks the security fixes of go.mod's %s; set GOTOOLCHAIN=auto",
			runtime.Version(), want)
	}
	return err
}

type builder struct{ version, scratch string }

// build returns the program's path.
func (b builder) build(t target) (string, error) {
	path := filepath.Join(b.scratch, t.os+"_"+t.arch, t.program())
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	linker := "-s -w -buildid= -X main.release=" + b.version
	_, err := t.goTool("build", "-trimpath", "-buildvcs=false", "-ldflags", linker, "-o", path, mainPackage)
	return path, err
}

// addCompletions needs a program that runs on this machine.
func (b builder) addCompletions(content files) error {
	program, err := b.build(host)
	if err != nil {
		return err
	}
	for shell, name := range map[string]string{
		"bash": "sandmesh.bash", "zsh": "_sandmesh", "fish": "sandmesh.fish", "powershell": "sandmesh.ps1",
	} {
		script, err := outputOf(exec.Command(program, "completion", shell))
		if err != nil {
			return err
		}
		content["completions/"+name] = []byte(script)
	}
	return nil
}

package pinned

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// fetch uses npm, which knows the user's registry and proxy. No code of the packages is run.
func (f *File) fetch(ctx context.Context) (Files, error) {
	npm, err := exec.LookPath("npm")
	if err != nil {
		return nil, fmt.Errorf("this build does not embed %s, and npm is not on PATH to fetch it: install npm, or %s",
			f.Title, f.ManualSteps)
	}
	dir, err := os.MkdirTemp("", "sandmesh-npm-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	install := exec.CommandContext(ctx, npm, append([]string{
		"install", "--prefix=.", "--no-global", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error",
	}, f.Packages...)...)
	install.Dir, install.WaitDelay = dir, time.Second
	if output, err := install.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("fetch %s with npm: %w: %s\nRetry, or %s",
			f.Title, err, bytes.TrimSpace(output), f.ManualSteps)
	}
	files, err := f.Make(filepath.Join(dir, "node_modules"))
	if err != nil {
		return nil, fmt.Errorf("make %s of what npm delivered: %w", f.Name, err)
	}
	if err := f.Verify(files[f.Name]); err != nil {
		return nil, fmt.Errorf("what npm delivered is %w", err)
	}
	return files, nil
}

// Main is a command that puts the file and its licences into the folder that it is given, for embedding.
// A copy that the file's variable names comes without licences.
func (f *File) Main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: fetch FOLDER")
	}
	files := Files{}
	var err error
	if os.Getenv(f.Variable) != "" {
		files[f.Name], err = f.readNamed()
	} else {
		log.Printf("fetching %s with npm", f.Title)
		files, err = f.fetch(context.Background())
	}
	if err == nil {
		err = f.save(files, os.Args[1])
	}
	if err != nil {
		log.Fatal(err)
	}
}

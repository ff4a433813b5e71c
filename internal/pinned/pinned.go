// Package pinned gets the files that Sandmesh makes of npm packages. They are never committed. make fetches them for
// embedding, and a program that was built without make fetches them into its cache.
package pinned

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

const maxSize = 4 << 20

// File is known by its checksum, so it does not matter where a copy comes from.
type File struct {
	// Title is for messages, as in "the JavaScript engine".
	Title string
	// Name is the file's own, and Folder that of its folder in the cache.
	Name, Folder string
	SHA256       string
	// Variable is the environment variable that may name a copy, and ManualSteps says how to come by one.
	Variable, ManualSteps string
	// Packages are all that it is made of, each as name@version.
	Packages []string
	// Make is given the folder node_modules that holds them. It returns the file under its Name, and its licences.
	Make func(modules string) (Files, error)
}

// Files are contents by their slash-separated paths.
type Files map[string][]byte

// Verify refuses anything but the pinned content.
func (f *File) Verify(content []byte) error {
	if got := fmt.Sprintf("%x", sha256.Sum256(content)); got != f.SHA256 {
		return fmt.Errorf("not the pinned %s: got SHA-256 %s, want %s", f.Name, got, f.SHA256)
	}
	return nil
}

// Locate returns the first of: the file in embedded's folder, the copy that its variable names, the one in cacheDir,
// and a download, which it announces through notify. cacheDir may be empty.
func (f *File) Locate(
	ctx context.Context, embedded fs.FS, folder, cacheDir string, notify func(string),
) ([]byte, error) {
	if content, err := fs.ReadFile(embedded, folder+"/"+f.Name); err == nil {
		if err := f.Verify(content); err != nil {
			return nil, fmt.Errorf("what this build embeds as %s is %w; run make clean build", f.Title, err)
		}
		return content, nil
	}
	if os.Getenv(f.Variable) != "" {
		return f.readNamed()
	}
	dir := filepath.Join(cacheDir, f.Folder)
	if cacheDir != "" {
		if content, err := f.read(filepath.Join(dir, f.Name)); err == nil {
			return content, nil
		}
	}
	notify(fmt.Sprintf("fetching %s with npm, once", f.Title))
	files, err := f.fetch(ctx)
	if err != nil {
		return nil, err
	}
	if cacheDir != "" {
		if err := f.save(files, dir); err != nil {
			notify(fmt.Sprintf("%s could not be cached, so the next start fetches it again: %v", f.Title, err))
		}
	}
	return files[f.Name], nil
}

func (f *File) readNamed() ([]byte, error) {
	content, err := f.read(os.Getenv(f.Variable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Variable, err)
	}
	return content, nil
}

func (f *File) read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxSize))
	if err != nil {
		return nil, err
	}
	if err := f.Verify(content); err != nil {
		return nil, fmt.Errorf("%s is %w", path, err)
	}
	return content, nil
}

// save writes the file itself last, and in one step, since other processes may be doing the same.
func (f *File) save(files Files, dir string) error {
	partial := fmt.Sprintf(".%s.%d", f.Name, os.Getpid())
	for name, content := range files {
		if name == f.Name {
			name = partial
		}
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(dir, partial), filepath.Join(dir, f.Name))
}

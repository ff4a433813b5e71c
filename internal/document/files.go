package document

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const maxFileSize = 64 << 20

// Files reads one description: a main file, and the files beside or below it that it refers to.
type Files struct {
	guarded trust.Files
	main    string
	// digests holds, by path, what was read or tried. A file that could not be read has the zero value.
	digests map[string][sha256.Size]byte
}

// NewFiles reads nothing yet.
func NewFiles(guarded trust.Files, main string) *Files {
	return &Files{guarded: guarded, main: main, digests: map[string][sha256.Size]byte{}}
}

// Path is that of the main file.
func (f *Files) Path() string { return f.main }

// Main reads the main file, which must hold a mapping.
func (f *Files) Main() (*Node, error) {
	root, err := f.parse(f.main)
	switch {
	case err != nil:
		return nil, err
	case root.Absent():
		return nil, fmt.Errorf("%s is empty", f.main)
	case !root.Is(Object):
		return nil, fmt.Errorf("%s holds %s, not a mapping; check that it is the right file", f.main, root.Kind)
	}
	return root, nil
}

// Relative reads a file by its path from the main file's folder. Neither the path nor a link can leave that folder.
func (f *Files) Relative(relative string) (*Node, error) {
	relative, dir := filepath.FromSlash(relative), filepath.Dir(f.main)
	if !filepath.IsLocal(relative) {
		return nil, fmt.Errorf("%s lies outside %s; move it into that folder", relative, dir)
	}
	return f.parse(filepath.Join(dir, relative))
}

func (f *Files) parse(path string) (*Node, error) {
	data, err := f.read(path)
	f.digests[path] = digest(data, err)
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	text, err := plaintext.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", path, err)
	}
	root, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return root, nil
}

func (f *Files) open(path string) (*os.File, error) {
	if path == f.main {
		return os.Open(path)
	}
	dir := filepath.Dir(f.main)
	relative, err := filepath.Rel(dir, path)
	if err != nil {
		return nil, err
	}
	return os.OpenInRoot(dir, relative)
}

func (f *Files) read(path string) ([]byte, error) {
	return f.guarded.Read(path, trust.Text, f.readDisk)
}

func (f *Files) readDisk(path string) ([]byte, error) {
	// Opening a pipe would block.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a file")
	}
	file, err := f.open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var data bytes.Buffer
	if info, err := file.Stat(); err == nil {
		data.Grow(int(min(info.Size(), maxFileSize)) + bytes.MinRead)
	}
	if _, err = data.ReadFrom(io.LimitReader(file, maxFileSize+1)); data.Len() > maxFileSize {
		return nil, fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	}
	return data.Bytes(), err
}

func digest(data []byte, err error) (sum [sha256.Size]byte) {
	if err != nil {
		return sum
	}
	return sha256.Sum256(data)
}

// Stamp sums up the files' sizes and times. It is a cheap sign that [Files.Changed] is worth asking.
func (f *Files) Stamp() (stamp int64) {
	stamp = f.guarded.Revision()
	for path := range f.digests {
		if info, err := os.Stat(path); err == nil {
			stamp += info.ModTime().UnixNano() ^ info.Size()
		}
	}
	return stamp
}

// Changed reports whether a file now has other content than when it was read.
func (f *Files) Changed() bool {
	for path, was := range f.digests {
		if digest(f.read(path)) != was {
			return true
		}
	}
	return false
}

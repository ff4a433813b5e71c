package folder

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sandmesh/sandmesh/docs"
)

// source is an open folder, or the embedded manual if root is nil.
type source struct {
	root *os.Root
	// dir is the folder's path without links in it.
	dir string
}

func openSource(dir string) (*source, error) {
	if dir == "" {
		return &source{}, nil
	}
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf(`the folder %s does not exist; create it or correct "path"`, dir)
	case err == nil && !info.IsDir():
		return nil, fmt.Errorf(`%s is not a folder; set "path" to the folder that holds it`, dir)
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the folder: %w", err)
	}
	root, err := os.OpenRoot(resolved)
	if err != nil {
		return nil, fmt.Errorf("cannot open the folder: %w", err)
	}
	return &source{root, resolved}, nil
}

func (s *source) close() {
	if s.root != nil {
		s.root.Close()
	}
}

// Open implements [fs.FS]. os.Root keeps it inside the folder, whatever changes meanwhile.
func (s *source) Open(name string) (fs.File, error) {
	if s.root == nil {
		return docs.Pages.Open(name)
	}
	// Without O_NONBLOCK, opening a pipe would wait for a writer.
	return s.root.OpenFile(filepath.FromSlash(name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// resolve follows links, and finds only a regular file that is served under its own name too.
func (s *source) resolve(name string) (string, fs.FileInfo, error) {
	if s.root == nil {
		info, err := fs.Stat(docs.Pages, name)
		return name, info, err
	}
	target, err := filepath.EvalSymlinks(filepath.Join(s.dir, filepath.FromSlash(name)))
	if err != nil {
		return "", nil, fs.ErrNotExist
	}
	inside, err := filepath.Rel(s.dir, target)
	// Kubernetes keeps the files of a mounted ConfigMap in a folder whose name starts with two dots.
	concealed := func(name string) bool { return hidden(name) && !strings.HasPrefix(name, "..") }
	if err != nil || !filepath.IsLocal(inside) || !isDocument(inside) ||
		slices.ContainsFunc(strings.Split(filepath.ToSlash(inside), "/"), concealed) {
		return "", nil, fs.ErrNotExist
	}
	info, err := s.root.Lstat(inside)
	if err != nil || !info.Mode().IsRegular() {
		return "", nil, fs.ErrNotExist
	}
	return inside, info, nil
}

// read checks everything again, since the file may have been replaced after the scan.
// It asks admit before it reads a file of that size.
func (s *source) read(f file, limit int64, admit func(size int) error) ([]byte, fs.FileInfo, error) {
	handle, info, err := s.openChecked(f.path)
	if err != nil {
		return nil, nil, err
	}
	defer handle.Close()
	if info.Size() > limit {
		return nil, nil, tooLarge(limit)
	}
	if err := admit(int(info.Size())); err != nil {
		return nil, nil, err
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(handle, limit+1)); err != nil {
		return nil, nil, err
	}
	if int64(data.Len()) > limit {
		return nil, nil, tooLarge(limit)
	}
	return data.Bytes(), info, nil
}

// admitAny is for reading that no caller has asked for.
func admitAny(int) error { return nil }

// openChecked tries again if the file that it opened is not the one that it checked, as during an editor's save.
func (s *source) openChecked(name string) (fs.File, fs.FileInfo, error) {
	const tries = 3
	for range tries {
		target, checked, err := s.resolve(name)
		if err != nil {
			return nil, nil, err
		}
		handle, err := s.Open(target)
		if err != nil {
			return nil, nil, err
		}
		if info, err := handle.Stat(); err == nil && info.Mode().IsRegular() &&
			(s.root == nil || os.SameFile(checked, info)) {
			return handle, info, nil
		}
		handle.Close()
	}
	return nil, nil, errors.New("it keeps changing")
}

// Package trust keeps scripts from changing what Sandmesh runs or trusts.
//
// A backend on this machine may be able to write Sandmesh's own files. So each file that Sandmesh relies on is read
// through a [Guard], which keeps a sealed copy of it before a script's write goes out. A change that appears while
// the write is out is held: every process with the same data folder goes on reading the copy, also after a
// restart, until a person accepts the change or the file is as it was. Changes at other times are a person's.
package trust

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// Kind says what a file is to Sandmesh.
type Kind string

const (
	// Text is read by Sandmesh, and can be shown to a reviewer.
	Text Kind = "text"
	// Secret is read by Sandmesh, and never shown.
	Secret Kind = "secret"
	// Program is run by a backend. No copy is kept, so it cannot be used while a change is held.
	Program Kind = "program"
	// database changes all the time, so only its replacement counts.
	database Kind = "database"
)

// File is a file that Sandmesh relies on. It need not exist.
type File struct {
	Path string `json:"path"`
	Kind Kind   `json:"kind"`
	// Backend is empty for a file of the whole configuration.
	Backend string `json:"backend,omitempty"`
}

// Sealer encrypts and authenticates the copies.
type Sealer interface {
	Seal(plain []byte, context ...string) []byte
	Open(sealed []byte, context ...string) ([]byte, error)
}

// Options say where Sandmesh keeps its own files. A data folder that does not exist is created only for a script's
// write.
type Options struct {
	// DataDir is empty if there is no data folder.
	DataDir string
	// CompiledDir holds native code that is loaded without further checks.
	CompiledDir string
	// Keys is called when a copy is first made or opened.
	Keys func() (Sealer, error)
	// Held, if set, is told of each change that this process finds and holds.
	Held func(File)
}

// Guard is safe for concurrent use, also by several processes.
type Guard struct {
	opts   Options
	folder folder

	mu    sync.Mutex
	files map[string]*guarded
	// names holds the last part of each guarded path.
	names map[string]bool
	// private holds the paths of the files that have secrets in them.
	private map[string]bool
	// others holds the files that any process has registered, by the hash of their path.
	others map[string]File
	// writes counts those that are out. While it is above zero, window is set.
	writes int
	window *window
	// unreported are the files held in the window that no write's end has returned yet.
	unreported []File
	// holdFailed says that a change was found, and could not be marked as held.
	holdFailed bool
}

type guarded struct {
	File
	// copied is the stamp that the file had when its copy was made, or empty.
	copied     string
	registered bool
}

// Open settles the writes that other processes have out, or had when they died.
func Open(opts Options) *Guard {
	for _, dir := range []*string{&opts.DataDir, &opts.CompiledDir} {
		if *dir != "" {
			*dir = absolute(*dir)
		}
	}
	g := &Guard{
		opts: opts, files: map[string]*guarded{}, names: map[string]bool{}, private: map[string]bool{},
		others: map[string]File{},
	}
	g.folder = newFolder(opts.DataDir, sync.OnceValues(opts.Keys))
	if g.folder.exists() {
		defer g.lock()()
		g.settleOthers("")
	}
	return g
}

func (g *Guard) lock() (unlock func()) {
	g.mu.Lock()
	release := g.folder.lock()
	return func() {
		release()
		g.mu.Unlock()
	}
}

// Files reads on behalf of one backend, or of the whole configuration. The zero value guards nothing.
// Equal values stay equal, so one can be part of a backend's settings.
type Files struct {
	guard   *Guard
	backend string
}

// Files returns the reader for the configuration.
func (g *Guard) Files() Files { return Files{guard: g} }

// For returns the reader for a backend's own files.
func (f Files) For(backend string) Files {
	if f.guard != nil {
		f.backend = backend
	}
	return f
}

// Read returns what read gives for the path, or its last accepted content if a change is held.
// From now on the file is guarded.
func (f Files) Read(path string, kind Kind, read func(path string) ([]byte, error)) ([]byte, error) {
	g := f.guard
	if info, err := os.Stat(path); g == nil || (err == nil && info.Mode()&fs.ModeNamedPipe != 0) {
		return read(path)
	}
	file := File{absolute(path), kind, f.backend}
	if !g.track(file) && !g.folder.exists() {
		if content, err := read(path); !g.folder.exists() {
			return content, err
		}
	}
	// No write begins or ends while the file is read.
	defer g.lock()()
	content, readErr := read(path)
	g.settle(g.window, file.Path)
	windows := append(g.settleOthers(file.Path), g.window)
	marked, held := g.folder.heldAs(file)
	if held {
		file, held = marked, !g.release(marked)
	}
	hasCopy := kind == Text || kind == Secret
	// While a write is out, what was read may be gone again already, so the copy is given in its place.
	if !held && (readErr != nil || !hasCopy || !anyCovers(windows, file.Path)) {
		return content, readErr
	}
	accepted, err := g.folder.copyOf(file.Path)
	switch {
	case err != nil, !hasCopy:
		return nil, errHeld(path)
	case accepted.Absent:
		return nil, &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return accepted.Content, nil
}

func errHeld(path string) error {
	return fmt.Errorf(`%s changed while a script's write was out; see the change with "sandmesh review"`, path)
}

// Exists says that there is an entry at the path, or was before a change that is held.
func (f Files) Exists(path string) bool {
	_, err := f.Read(path, Text, func(path string) ([]byte, error) {
		_, err := os.Lstat(path)
		return nil, err
	})
	return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, errNotDir)
}

// CheckProgram fails while a change to a [Program] is held. From now on the file is guarded.
func (f Files) CheckProgram(path string) error { return f.check(path, Program) }

func (f Files) check(path string, kind Kind) error {
	if f.guard == nil {
		return nil
	}
	_, _ = f.Read(path, kind, func(string) ([]byte, error) { return nil, nil }) // It marks and releases.
	if _, held := f.guard.folder.heldAs(File{Path: absolute(path)}); held {
		return errHeld(path)
	}
	return nil
}

// Revision changes whenever a person accepts a change.
func (f Files) Revision() int64 {
	if f.guard == nil {
		return 0
	}
	return f.guard.folder.revision()
}

// GuardStore fails if the store's files were changed by a script, and otherwise guards them.
// Call it before they are opened, and again once they exist.
func (g *Guard) GuardStore() error {
	keyFile := filepath.Join(g.opts.DataDir, keyName)
	databaseFile := filepath.Join(g.opts.DataDir, databaseName)
	if err := errors.Join(g.Files().check(keyFile, Secret), g.Files().check(databaseFile, database)); err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, file := range g.files {
		g.register(file)
	}
	return nil
}

// The store's files in the data folder.
const keyName, databaseName = "seal.key", "sandmesh.db"

// KeepPrivate says that a file has secrets in it. No write may name it, since a tool that edits or moves it
// could show them in pieces too small to mask.
func (f Files) KeepPrivate(path string) {
	if g := f.guard; g != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.private[absolute(path)] = true
	}
}

// track says whether a write of this process is out.
func (g *Guard) track(file File) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.register(g.add(file))
	return g.window != nil
}

// add needs mu.
func (g *Guard) add(file File) *guarded {
	known := g.files[file.Path]
	switch {
	case known == nil:
		known = &guarded{File: file}
		g.files[file.Path], g.names[foldedName(file.Path)] = known, true
	case file.Kind == Secret && known.Kind == Text:
		known.Kind, known.registered = Secret, false
	}
	if known.Kind == Secret {
		g.private[file.Path] = true
	}
	return known
}

// register needs mu. Where it fails, the file is guarded against this process's scripts only.
func (g *Guard) register(file *guarded) {
	if !file.registered {
		_, err := os.Stat(g.opts.DataDir)
		file.registered = err == nil && g.folder.register(file.File) == nil
	}
}

// adopt guards the files of other configurations that lie within reach of a backend. It needs mu.
func (g *Guard) adopt(reach []string) {
	if len(reach) == 0 {
		return
	}
	for _, hash := range g.folder.list(filesDir) {
		file, known := g.others[hash]
		if !known {
			if file, known = g.folder.registered(hash); !known {
				continue
			}
			if _, err := os.Stat(filepath.Dir(file.Path)); err != nil && g.files[file.Path] == nil &&
				!g.folder.isHeld(file.Path) {
				g.folder.forget(file.Path)
				continue
			}
			g.others[hash] = file
		}
		holdsIt := func(dir string) bool { return isWithin(file.Path, dir) || isWithin(file.Path, resolve(dir)) }
		if g.files[file.Path] == nil && slices.ContainsFunc(reach, holdsIt) {
			g.add(file).registered = true
		}
	}
}

// release lets go of a held file that is as it was accepted.
func (g *Guard) release(held File) bool {
	if g.isAccepted(held) {
		g.folder.release(held.Path)
		return true
	}
	return false
}

func (g *Guard) isAccepted(file File) bool {
	accepted, err := g.folder.copyOf(file.Path)
	return err == nil && accepted.equal(versionOf(file))
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

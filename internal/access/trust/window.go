package trust

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
)

// window is the time in which a process has writes out. It is stored, so that it counts for other processes and
// outlasts a crash.
type window struct {
	Files []stamped
	// Compiled holds the stamps of the cache of compiled code, by path.
	Compiled map[string]string

	// key is the seal key's file as it was when the window began, if it is this process's to put back.
	key []byte
	// name is empty if the window is not stored. While its process lives, alive is locked.
	name  string
	alive *flock.Flock
}

type stamped struct {
	File
	// Stamp is empty if only the file's content can tell whether it is the accepted one.
	Stamp string
}

func (w *window) covers(path string) bool {
	return w != nil && slices.ContainsFunc(w.Files, func(file stamped) bool { return file.Path == path })
}

func anyCovers(windows []*window, path string) bool {
	return slices.ContainsFunc(windows, func(w *window) bool { return w.covers(path) })
}

// BeginWrite must succeed before a script's write goes to a backend on this machine. reach holds the folders that the
// backend is known to work in. Call end once the backend can do no more for the write. It returns the files that were
// held since another write ended.
func (g *Guard) BeginWrite(reach ...string) (end func() []File, _ error) {
	unstorable := g.folder.create()
	defer g.lock()()
	others := g.settleOthers("")
	if g.window == nil {
		g.window = &window{Compiled: stampCompiled(g.opts.CompiledDir)}
		if path := filepath.Join(g.opts.DataDir, keyName); g.files[path] != nil && !anyCovers(others, path) &&
			!g.folder.isHeld(path) {
			g.window.key, _ = os.ReadFile(path) // There is none if the keys come from the environment.
		}
	}
	g.adopt(reach)
	// Without a folder for the copies all is still well if no file can change, as in a read-only container.
	if len(g.window.Files) < len(g.files) && (unstorable == nil || g.anyIsWritable()) {
		if unstorable == nil {
			unstorable = g.cover(g.window, others)
		}
		if err := unstorable; err != nil {
			if g.writes == 0 {
				g.closeWindow()
			}
			return nil, fmt.Errorf("cannot keep a copy of the configuration in the data folder: %w", err)
		}
	}
	g.writes++
	return sync.OnceValue(g.endWrite), nil
}

func (g *Guard) anyIsWritable() bool {
	for path := range g.files {
		if _, err := os.Lstat(path); err == nil && (isWritable(path) || isWritable(filepath.Dir(path))) {
			return true
		}
	}
	return false
}

// cover adds the files that the window lacks, and stores it.
func (g *Guard) cover(w *window, others []*window) error {
	files := w.Files
	for path, file := range g.files {
		if w.covers(path) {
			continue
		}
		stamp, reliable := stampOf(file.File)
		if !reliable {
			stamp = ""
		}
		switch _, held := g.folder.heldAs(file.File); {
		case held, anyCovers(others, path):
			// The copy stays, since what is on disk may be a script's.
			stamp = ""
		case stamp == "" || stamp != file.copied || !g.folder.hasCopy(path):
			if err := g.folder.keepCopy(path, versionOf(file.File)); err != nil {
				return err
			}
		}
		file.copied, files = stamp, append(files, stamped{file.File, stamp})
	}
	if w.name == "" {
		w.name = filepath.Join(g.folder.dir, rand.Text()+windowSuffix)
		w.alive = flock.New(w.name + ".lock")
		if err := w.alive.Lock(); err != nil {
			return err
		}
	}
	text, _ := json.Marshal(window{Files: files, Compiled: w.Compiled}) // It has only strings.
	if err := replaceFile(w.name, text); err != nil {
		return err
	}
	w.Files = files
	return nil
}

func (g *Guard) endWrite() []File {
	defer g.lock()()
	g.restoreKey()
	g.settle(g.window, "")
	if g.writes--; g.writes == 0 {
		g.closeWindow()
	}
	held := g.unreported
	g.unreported = nil
	return held
}

func (g *Guard) closeWindow() {
	if w := g.window; w.name != "" {
		_ = w.alive.Close()
		// A window that stays could not be told from that of a crash, and is settled like one.
		if !g.holdFailed {
			removeWindow(w.name)
		}
	}
	g.window, g.holdFailed = nil, false
}

func removeWindow(name string) {
	_ = os.Remove(name) // or else it is settled again
	_ = os.Remove(name + ".lock")
}

// restoreKey undoes a change to the seal key, since nothing that it sealed could be opened without it.
func (g *Guard) restoreKey() {
	file := File{Path: filepath.Join(g.opts.DataDir, keyName), Kind: Secret}
	if key := g.window.key; key != nil && !versionOf(file).equal(version{Content: key}) {
		_ = replaceFile(file.Path, key) // or else the change is held
	}
}

// settle holds what has changed since a window began: the file at one path, or for "" all of them.
func (g *Guard) settle(w *window, only string) {
	if w == nil {
		return
	}
	for _, file := range w.Files {
		if only != "" && file.Path != only {
			continue
		}
		if stamp, _ := stampOf(file.File); stamp == file.Stamp || g.folder.isHeld(file.Path) ||
			g.isAccepted(file.File) {
			continue
		}
		g.holdFailed = g.folder.hold(file.File) != nil || g.holdFailed
		if w == g.window {
			g.unreported = append(g.unreported, file.File)
		}
		if g.opts.Held != nil {
			g.opts.Held(file.File)
		}
	}
	if only == "" {
		for path, stamp := range stampCompiled(g.opts.CompiledDir) {
			if w.Compiled[path] != stamp {
				_ = os.Remove(path) // A script's backend could write it, and has no more rights than this process.
			}
		}
	}
}

// settleOthers settles the windows of other processes, and ends those whose process has died.
// It returns those that are still open.
func (g *Guard) settleOthers(only string) (open []*window) {
	for _, name := range g.folder.list("") {
		if name = filepath.Join(g.folder.dir, name); filepath.Ext(name) != windowSuffix ||
			(g.window != nil && name == g.window.name) {
			continue
		}
		var w window
		_ = readJSON(name, &w) // A damaged one covers no file, and clears the cache.
		alive := flock.New(name + ".lock")
		if dead, _ := alive.TryLock(); !dead {
			g.settle(&w, only)
			open = append(open, &w)
			continue
		}
		g.settle(&w, "")
		if _ = alive.Close(); !g.holdFailed {
			removeWindow(name)
		}
	}
	return open
}

// Writing says that a script of any process with this data folder has a write out on this machine.
func (g *Guard) Writing() bool {
	defer g.lock()()
	return len(g.settleOthers("")) > 0 || g.window != nil
}

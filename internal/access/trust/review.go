package trust

import (
	"cmp"
	"slices"
)

// Change is a held change to a file.
type Change struct {
	File
	// Before is the last accepted content, and After the file's now. Both are empty unless the kind is [Text] or
	// [Secret].
	Before, After []byte
	// Deleted says that the file is absent. Lost says that the accepted content is not known.
	Deleted, Lost bool

	now version
}

// Changes returns those that are held, by path.
func (g *Guard) Changes() (changes []Change) {
	if !g.folder.exists() {
		return nil
	}
	defer g.lock()()
	g.settleOthers("")
	for _, file := range g.folder.held() {
		if g.release(file) {
			continue
		}
		before, err := g.folder.copyOf(file.Path)
		change := Change{File: file, Lost: err != nil, now: versionOf(file)}
		if file.Kind == Text || file.Kind == Secret {
			change.Before, change.After = before.Content, change.now.Content
			change.Deleted = change.now.Absent
		}
		changes = append(changes, change)
	}
	slices.SortFunc(changes, func(a, b Change) int { return cmp.Compare(a.Path, b.Path) })
	return changes
}

// Accept makes the content that was shown the accepted one. If the file has changed again since, that stays held.
func (g *Guard) Accept(change Change) error {
	defer g.lock()()
	if err := g.folder.keepCopy(change.Path, change.now); err != nil {
		return err
	}
	g.release(change.File)
	return g.folder.touchRevision()
}

// Guards says that this process relies on the file.
func (g *Guard) Guards(file File) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for path := range g.files {
		if path == file.Path || resolve(path) == resolve(file.Path) {
			return true
		}
	}
	return false
}

package trust

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxPath is the length beyond which a text is no path.
const maxPath = 4096

// resolve follows the links in as much of an absolute path as exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}

// foldedName ignores case, as the usual file systems of macOS and Windows do.
func foldedName(path string) string { return strings.ToLower(filepath.Base(path)) }

func isWithin(path, dir string) bool {
	relative, err := filepath.Rel(strings.ToLower(dir), strings.ToLower(path))
	return err == nil && filepath.IsLocal(relative)
}

// startingAt reads a path as a backend would.
func startingAt(dir, path string) string {
	path = strings.TrimPrefix(path, "file://")
	if rest, ok := strings.CutPrefix(path+"/", "~/"); ok {
		dir, _ = os.UserHomeDir() // Without one, the path leads nowhere.
		path = rest
	}
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// untouchable returns the files that no write may name: those with secrets, and those that cannot be held.
func (g *Guard) untouchable() []string {
	g.mu.Lock()
	paths := slices.Collect(maps.Keys(g.private))
	g.mu.Unlock()
	if g.opts.DataDir != "" {
		for _, name := range []string{keyName, databaseName, databaseName + "-wal", databaseName + "-shm", folderName} {
			paths = append(paths, filepath.Join(g.opts.DataDir, name))
		}
	}
	if g.opts.CompiledDir != "" {
		paths = append(paths, g.opts.CompiledDir)
	}
	for _, path := range paths {
		paths = append(paths, resolve(path))
	}
	return paths
}

// anyPath says that some string of a JSON value, read as a path, passes the test.
func anyPath(value gjson.Result, test func(string) bool) (found bool) {
	if value.Type == gjson.String {
		// A long text can be a short path, as in "long text/../name".
		path := value.Str
		if len(path) >= maxPath {
			path = filepath.Clean(path)
		}
		return path != "" && len(path) < maxPath && test(path)
	}
	if value.IsObject() || value.IsArray() {
		value.ForEach(func(_, member gjson.Result) bool {
			found = anyPath(member, test)
			return !found
		})
	}
	return found
}

// NamesGuarded says that some string of a call's arguments ends like the path of a guarded file.
func (g *Guard) NamesGuarded(args []byte) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return anyPath(gjson.ParseBytes(args), func(path string) bool { return g.names[foldedName(filepath.Clean(path))] })
}

// maxResolved bounds the look-ups on disk for one call. Further strings are judged by their spelling.
const maxResolved = 64

// takesFolders matches the names of tools that act on a folder with all that is in it.
var takesFolders = regexp.MustCompile(`(?i)move|rename|copy|delete|trash|zip|archive|compress|` +
	`(^|[^a-z])(mv|cp|rm|rmdir)($|[^a-z])`)

// NamesUntouchable says that some string of a write's arguments is the path of a file with Sandmesh's secrets, of its
// store or cache, or for a tool that moves or deletes, of a folder with one of those. A relative path may start at any
// of dirs. The checks after a write do not rest on this.
func (g *Guard) NamesUntouchable(tool string, args []byte, dirs []string) bool {
	ours, resolved, whole := g.untouchable(), 0, takesFolders.MatchString(tool)
	return anyPath(gjson.ParseBytes(args), func(text string) bool {
		// A lone slash or dot is more often a pattern or a route than a folder.
		asFolder := whole && strings.Trim(text, "./") != ""
		isOurs := func(path string) bool {
			return slices.ContainsFunc(ours, func(own string) bool {
				return isWithin(path, own) || (asFolder && isWithin(own, path))
			})
		}
		return slices.ContainsFunc(dirs, func(dir string) bool {
			path := startingAt(dir, text)
			resolved++
			return isOurs(path) || (resolved <= maxResolved &&
				strings.Count(path, string(filepath.Separator)) < maxResolved && isOurs(resolve(path)))
		})
	})
}

// Named returns the existing files and folders that a program's arguments name, also as in --root=DIR or -v DIR:/mnt.
func Named(dir string, args []string) (paths []string) {
	for _, arg := range args {
		parts := strings.FieldsFunc(arg, func(r rune) bool { return r == '=' || r == ',' || r == os.PathListSeparator })
		for _, part := range append(parts, arg) {
			path := startingAt(dir, part)
			if _, err := os.Stat(path); err == nil && part != "" && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// Within returns what Sandmesh reads or stores at or below these paths.
func (g *Guard) Within(paths []string) (found []string) {
	if len(paths) == 0 {
		return nil
	}
	var ours []string
	g.mu.Lock()
	for path, file := range g.files {
		if _, err := os.Stat(path); err == nil && file.Kind != Program {
			ours = append(ours, path)
		}
	}
	g.mu.Unlock()
	if g.opts.CompiledDir != "" {
		ours = append(ours, g.opts.CompiledDir)
	}
	for _, dir := range paths {
		dir = resolve(dir)
		for _, path := range ours {
			if isWithin(resolve(path), dir) ||
				isWithin(filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path)), dir) {
				found = append(found, path)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

package dadl

import (
	"path/filepath"
	"strings"

	"github.com/sandmesh/sandmesh/internal/document"
)

// include returns the file with its fragments merged in. The file's own values win over a
// fragment's, and an include's overrides over both.
func (l *loader) include(files *document.Files, root field) field {
	merged := root.Node
	for _, entry := range l.items(root.at("includes")) {
		if !l.block(entry, "path", "merge_into", "overrides") {
			continue
		}
		path, target := l.required(entry, "path"), l.required(entry, "merge_into")
		if path == "" || target == "" {
			continue
		}
		fragment, err := files.Relative(path)
		switch {
		case err != nil:
			l.fault(entry, "cannot include a fragment: %v", err)
		case !fragment.Get("_fragment").True():
			l.fault(entry, `%s cannot be included, because it lacks "_fragment: true"`, path)
		case fragment.Get("includes") != nil:
			l.fault(entry, "%s includes other files, which a fragment may not; list them all here", path)
		default:
			l.markOrigin(fragment, filepath.Join(filepath.Dir(l.file), path))
			steps := strings.Split(target, ".")
			merged = merge(under(steps, withoutPrivateKeys(fragment)), merged)
			if overrides := entry.at("overrides"); l.is(overrides, document.Object) {
				merged = merge(merged, under(steps, overrides.Node))
			}
		}
	}
	return root.child(root.key, merged)
}

func (l *loader) markOrigin(n *document.Node, file string) {
	if _, marked := l.origins[n]; marked {
		return
	}
	l.origins[n] = file
	for _, member := range n.Members {
		l.markOrigin(member, file)
	}
	for _, item := range n.Items() {
		l.markOrigin(item, file)
	}
}

func withoutPrivateKeys(fragment *document.Node) *document.Node {
	private := []string{"spec"}
	for _, key := range fragment.Keys() {
		// A tool's name may start with _ as well.
		if strings.HasPrefix(key, "_") && fragment.Get(key, "method") == nil {
			private = append(private, key)
		}
	}
	content := fragment.Without(private...)
	content.Line = 0
	return content
}

func under(steps []string, n *document.Node) *document.Node {
	if len(steps) == 0 {
		return n
	}
	return document.NewObject().Set(steps[0], under(steps[1:], n))
}

// merge joins mappings key by key. Anything else in over replaces what is in base.
func merge(base, over *document.Node) *document.Node {
	switch {
	case base != nil && over.Absent():
		return base
	case !base.Is(document.Object) || !over.Is(document.Object):
		return over
	}
	merged := base.Without()
	merged.Line = over.Line
	for key, value := range over.Members {
		merged.Set(key, merge(base.Get(key), value))
	}
	return merged
}

package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"

	"github.com/sandmesh/sandmesh/internal/document"
)

// element is a node with the file that its references start from. The main file is "".
type element struct {
	*document.Node
	file string
}

func (e element) at(keys ...string) element { return element{e.Get(keys...), e.file} }

func (e element) members(yield func(string, element) bool) {
	for key, member := range e.Members {
		if !yield(key, element{member, e.file}) {
			return
		}
	}
}

func (e element) items() (items []element) {
	for _, item := range e.Items() {
		items = append(items, element{item, e.file})
	}
	return items
}

// word returns a value from a fixed set, such as a type, in its usual spelling.
func (e element) word(key string) string {
	return strings.ToLower(strings.TrimSpace(e.Get(key).Text()))
}

func (e element) isReference() bool { return e.Get("$ref").Is(document.String) }

// references follows $ref within the document and into the files beside or below it. It fetches nothing.
type references struct {
	files  *document.Files
	parsed map[string]parsedFile
	// targets are by the file that a reference stands in, and its text.
	targets map[[2]string]target
}

// target is what a reference leads to.
type target struct {
	element
	name string
	// pointer tells apart the places of a JSON file that share a node. It is empty for YAML, where only aliases do.
	pointer string
}

type parsedFile struct {
	tree *document.Node
	err  error
}

func newReferences(files *document.Files, main *document.Node) *references {
	return &references{files, map[string]parsedFile{"": {tree: main}}, map[[2]string]target{}}
}

// resolve returns what e stands for in the end, which is e itself if it is no reference.
func (r *references) resolve(e element) (element, error) {
	const longestChain = 32
	for range longestChain {
		if !e.isReference() {
			return e, nil
		}
		next, err := r.follow(e)
		if err != nil {
			return element{}, err
		}
		e = next.element
	}
	return element{}, fmt.Errorf("$ref %q leads round in a circle", e.Get("$ref").Text())
}

// follow goes one step.
func (r *references) follow(e element) (_ target, err error) {
	ref := e.Get("$ref").Text()
	key := [2]string{e.file, ref}
	if known, ok := r.targets[key]; ok {
		return known, nil
	}
	file, pointer, _ := strings.Cut(ref, "#")
	if e, err = r.file(e.file, unescape(file)); err != nil {
		return target{}, fmt.Errorf("$ref %q is not followed: %w", ref, err)
	}
	name := strings.TrimSuffix(path.Base(file), path.Ext(file))
	// Some documents leave out the first slash.
	steps, _ := jsontext.Pointer("#/" + strings.TrimPrefix(pointer, "/"))
	for _, name = range steps {
		if at, err := strconv.Atoi(name); err == nil && at >= 0 && at < len(e.Items()) {
			e.Node = e.Items()[at]
		} else {
			e = e.at(name)
		}
	}
	if e.Absent() {
		return target{}, fmt.Errorf("$ref %q leads nowhere", ref)
	}
	found := target{element: e, name: name}
	if e.Line == 0 {
		found.pointer = fmt.Sprintf("%q", steps)
	}
	r.targets[key] = found
	return found, nil
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (r *references) file(from, relative string) (element, error) {
	name := from
	if relative != "" {
		if strings.Contains(relative, ":") || strings.HasPrefix(relative, "/") ||
			!slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(relative))) {
			return element{}, errors.New("only YAML and JSON files in the document's folder are read; " +
				"bundle the document into one file")
		}
		if name = path.Join(path.Dir(from), relative); name == filepath.Base(r.files.Path()) {
			name = ""
		}
	}
	parsed, tried := r.parsed[name]
	if !tried {
		parsed.tree, parsed.err = r.files.Relative(name)
		r.parsed[name] = parsed
	}
	return element{parsed.tree, name}, parsed.err
}

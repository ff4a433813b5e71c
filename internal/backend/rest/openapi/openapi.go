// Package openapi loads OpenAPI 3.0 and 3.1 and Swagger 2 documents into the model of package api.
//
// It reads the document's tree itself. A library that decodes into typed maps loses the order of
// properties and the digits of numbers, and fails the whole document for one odd value.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/web"
)

var methods = []string{"get", "put", "post", "delete", "options", "head", "patch"}

type loader struct {
	*references
	spec      backend.Spec
	root      element
	isSwagger bool
	// isGoogle says that the server is one of googleapis.com.
	isGoogle bool
	base     *url.URL
	// A schema differs between the two by its readOnly and writeOnly properties.
	requests, responses *schemas
	schemes             map[string][]*api.Scheme

	// usual holds the answers of [loader.isUsual].
	usual map[string]bool
	xml   map[element]*api.XML

	shared shared

	warnings []string
	warned   map[string]bool
}

// Load reads a backend's document. An operation that cannot be used is skipped with a warning.
func Load(files *document.Files, spec backend.Spec) (*api.API, error) {
	tree, err := files.Main()
	if err != nil {
		return nil, err
	}
	l := &loader{
		references: newReferences(files, tree), spec: spec, root: element{Node: tree},
		schemes: map[string][]*api.Scheme{}, warned: map[string]bool{}, usual: map[string]bool{},
		xml: map[element]*api.XML{}, shared: shared{map[string][]*api.Param{}, map[string]map[string]string{}},
	}
	l.requests, l.responses = newSchemas(l, "readOnly"), newSchemas(l, "writeOnly")
	if err := cmp.Or(l.readVersion(), l.readBase(), l.checkSecuritySettings()); err != nil {
		return nil, fmt.Errorf("%s: %w", files.Path(), err)
	}

	l.isGoogle = strings.Contains(l.server(l.root), ".googleapis.com") &&
		!strings.Contains(l.server(l.root), "//www.")
	described := &api.API{Base: l.base}
	for path, item := range l.root.at("paths").members {
		if !strings.HasPrefix(path, "x-") {
			described.Operations = append(described.Operations, l.pathItem(path, item)...)
		}
	}
	if len(described.Operations) == 0 {
		return nil, errors.New(strings.Join(append([]string{files.Path() + ` has no usable operation under "paths"`},
			l.warnings[:min(len(l.warnings), 5)]...), "\n"))
	}
	nameAll(described.Operations)
	for _, op := range described.Operations {
		// Documents tell operations on one path apart by a fragment, which is never sent.
		op.Path, _ = splitPath(op.Path)
		op.Path, _, _ = strings.Cut(op.Path, "#")
	}
	described.Warnings = l.warnings
	return described, nil
}

func (l *loader) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !l.warned[text] {
		l.warned[text], l.warnings = true, append(l.warnings, text)
	}
}

func (l *loader) readVersion() error {
	version, swagger := l.root.Get("openapi").Text(), l.root.Get("swagger").Text()
	switch l.isSwagger = strings.HasPrefix(swagger, "2"); {
	case l.isSwagger, version == "3", strings.HasPrefix(version, "3.0"), strings.HasPrefix(version, "3.1"):
	case strings.HasPrefix(version, "3."):
		l.warn("OpenAPI %s is read as 3.1", version)
	case l.root.Get("backend") != nil:
		return errors.New(`this is a DADL file; name it under "dadl", not "openapi"`)
	default:
		return errors.New(`want "openapi: 3.x" or "swagger: 2.0" at the top; check that it is the right file`)
	}
	return nil
}

func (l *loader) readBase() (err error) {
	written := l.server(l.root)
	if l.spec.URL == "" {
		if l.base, err = api.ParseBase(written); err != nil {
			return fmt.Errorf(`the document's server %q cannot be used, since %w; `+
				`give the API's address as the backend's "url"`, written, err)
		}
		return nil
	}
	if l.base, err = api.ParseBase(l.spec.URL); err != nil {
		return fmt.Errorf(`the backend's "url" cannot be used, since %w`, err)
	}
	// A server such as /api/v3 asks only for the host.
	if strings.Trim(l.base.Path, "/") == "" && strings.HasPrefix(written, "/") && !strings.HasPrefix(written, "//") &&
		!strings.Contains(written, "{") {
		l.base.Path, l.base.RawPath = unescape(written), ""
	}
	if own, _ := api.ParseBase(written); l.base.Path == "" && own != nil && strings.Trim(own.Path, "/") != "" {
		l.warn(`the backend's "url" lacks the path %s of the document's server; `+
			`add it, or end the url in / if the API has none`, own.Path)
	}
	return nil
}

// server returns the first address that an element names, over https if it lists that too, with
// its variables' defaults in place.
func (l *loader) server(e element) string {
	if l.isSwagger {
		host, schemes := e.Get("host").Text(), e.Get("schemes").Texts()
		switch {
		case host == "":
		case slices.Contains(schemes, "http") && !slices.Contains(schemes, "https"):
			host = "http://" + host
		default:
			host = "https://" + host
		}
		return host + e.Get("basePath").Text()
	}
	servers := e.Get("servers").Items()
	if len(servers) == 0 {
		return ""
	}
	address := servers[0].Get("url").Text()
	if rest, isPlain := strings.CutPrefix(address, "http://"); isPlain &&
		slices.ContainsFunc(servers, func(s *document.Node) bool { return s.Get("url").Text() == "https://"+rest }) {
		address = "https://" + rest
	}
	return api.Placeholder.ReplaceAllStringFunc(address, func(placeholder string) string {
		if value := servers[0].Get("variables", strings.Trim(placeholder, "{}"), "default"); !value.Absent() {
			return value.Text()
		}
		return placeholder
	})
}

// baseOf returns an operation's own server, unless the operator's url has moved the API away from it.
func (l *loader) baseOf(item, operation element) (*url.URL, error) {
	written := cmp.Or(l.server(operation), l.server(item))
	if written == "" || written == l.server(l.root) {
		return l.base, nil
	}
	if relative, err := url.Parse(written); err == nil && relative.Scheme == "" && !strings.Contains(written, "{") {
		return api.ParseBase(l.base.ResolveReference(relative).String())
	}
	own, err := api.ParseBase(written)
	isNear := own != nil && (web.SameSite(own, l.base) || web.Listed(api.SettingsOf(l.spec).AllowedHosts, own))
	if l.spec.URL != "" && !isNear {
		return l.base, nil
	}
	if err != nil {
		return nil, fmt.Errorf("its server cannot be used, since %w", err)
	}
	return own, nil
}

func (l *loader) pathItem(path string, written element) (operations []*api.Operation) {
	item, err := l.resolve(written)
	if err != nil {
		l.warn("%s is skipped: %v", path, err)
		return nil
	}
	for key, operation := range item.members {
		method := strings.ToUpper(key)
		if !slices.Contains(methods, strings.ToLower(key)) {
			if slices.Contains([]string{"trace", "query", "additionalOperations"}, key) {
				l.warn("%s %s is skipped: the method is unsupported", method, path)
			}
			continue
		}
		if op, err := l.operation(method, path, item, operation); err != nil {
			l.warn("%s %s is skipped: %v", method, path, err)
		} else {
			operations = append(operations, op)
		}
	}
	return operations
}

package config

import (
	"fmt"
	"slices"

	"golang.org/x/text/unicode/norm"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config/clients"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/document"
)

// Client returns the reader for a file that is an MCP client's.
func (r *File) Client() *clients.Reader { return r.client }

func (r *File) clientServers() []clients.Server {
	servers := r.client.Servers()
	for name, supplied := range r.client.Supplied {
		decode.Put(&r.FromFile, name, supplied.Value)
	}
	return servers
}

// ClientEntries reads a client's file, and returns all its servers, whether or not they can be used.
func (r *File) ClientEntries() []*Entry {
	limits := r.settings().Limits
	r.readEntries(r.clientServers(), limits)
	return r.entries
}

func (r *File) backends(limits access.Limits) (specs []backend.Spec) {
	var servers []clients.Server
	if r.FromClient {
		servers = r.clientServers()
	} else {
		r.checkTopKeys()
		list := r.Root.Get("backends")
		if list == nil {
			return r.defaultBackends(limits)
		}
		if list.Absent() && !commentedEntry.MatchString(r.source) {
			r.Fault(list, `"backends" has no value; list backends below it, or write "backends: []" for none`)
		}
		for _, n := range r.mappings(list, `a backend: got %s, want a mapping with "name" and "transport"`) {
			servers = append(servers, clients.Server{Entry: n})
		}
	}
	r.readEntries(servers, limits)
	lines := map[string]int{}
	for _, e := range r.entries {
		switch n, name := e.Node, norm.NFC.String(e.Spec.Name); {
		case name == "":
		case e.disabled:
			r.Warn(n, "backend %q: skipped, because it is disabled", name)
		case e.IsSandmesh():
			r.Warn(n, "backend %q: skipped, because it is Sandmesh itself", name)
		case lines[name] != 0:
			r.Fault(n, "duplicate backend name %q, first used on line %d; rename one", name, lines[name])
		default:
			lines[name] = n.Line
			specs = append(specs, e.use())
		}
	}
	return specs
}

// readEntries reads all names first, since they decide whose a credential is.
func (r *File) readEntries(servers []clients.Server, limits access.Limits) {
	for _, server := range servers {
		e := r.newEntry(server.Entry, entryKeys(r.kinds), limits)
		e.Unsupported = server.Unsupported
		if server.Flaw != "" {
			e.Flaw(server.Entry, "%s", server.Flaw)
		}
		r.entries = append(r.entries, e)
	}
	for _, e := range r.entries {
		e.read()
	}
	refuseSharedHeaders(r.entries)
}

func (r *File) defaultBackends(limits access.Limits) (specs []backend.Spec) {
	for _, kind := range r.kinds {
		if kind.Default != nil {
			spec := backend.DefaultSpec(limits)
			spec.Transport = kind.Name
			kind.Default(&spec)
			specs = append(specs, spec)
		}
	}
	return specs
}

// appendSection reads the entries of a kind that has a list of its own.
func (r *File) appendSection(specs []backend.Spec, kind Kind, limits access.Limits) []backend.Spec {
	list := r.Root.Get(kind.Section)
	if list.Blank() && !list.Is(document.String) {
		return specs
	}
	notMapping := fmt.Sprintf(`a %s: got %%s, want a mapping with "name", %q and %q`, kind.Name, kind.Keys[0],
		kind.Keys[1])
	for _, n := range r.mappings(list, notMapping) {
		e := r.newEntry(n, slices.Concat(sectionKeys, kind.Keys), limits)
		e.Spec.Transport = kind.Name
		e.readTools()
		kind.Decode(e)
		name := norm.NFC.String(e.Spec.Name)
		isNamesake := func(other backend.Spec) bool { return norm.NFC.String(other.Name) == name }
		switch {
		case name == "":
		case e.disabled:
			r.Warn(n, "%s %q: skipped, because it is disabled", kind.Name, name)
		case slices.ContainsFunc(specs, isNamesake):
			r.Fault(n, "the name %q is taken by a backend or another %s; rename one", name, kind.Name)
		default:
			specs = append(specs, e.use())
		}
	}
	return specs
}

// mappings returns a list's entries. notMapping is the fault of any other item, with a place for what that is.
func (r *File) mappings(list *document.Node, notMapping string) (entries []*document.Node) {
	if !list.Absent() && list.Kind != document.Array {
		r.Fault(list, `%q: got %s, want a list; start each entry with "- name:"`, list.Key, decode.Describe(list.Kind))
	}
	for _, n := range list.Items() {
		if n.Kind != document.Object {
			r.Fault(n, notMapping, decode.Describe(n.Kind))
			continue
		}
		entries = append(entries, n)
	}
	return entries
}

package catalog

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/concurrent"
)

const (
	// SavedBackend is the backend of each caller's saved scripts, unless the operator has given that name to another.
	SavedBackend = backend.Saved
	// SavedPrefix starts their tools' names.
	SavedPrefix = SavedBackend + "_"

	// searchPatience is how long a search waits for the store, before it goes on without saved scripts.
	searchPatience = 2 * time.Second
	savedDownNote  = "Your saved scripts cannot be read, since the store cannot be reached; try again shortly."
)

// SavedScript is a caller's own tool.
type SavedScript struct {
	// Name is without [SavedPrefix]. Revision changes with the code.
	Name, Description, Revision string
	// Access is its class when it was saved, and Uses has the names of the tools that it is known to call.
	Access                    index.Access
	Uses                      []string
	InputSchema, OutputSchema json.RawMessage
}

// SavedScripts is where they are kept. Errors are [*access.Refusal]s.
type SavedScripts interface {
	Scripts(ctx context.Context, who access.Caller) ([]SavedScript, error)
	Script(ctx context.Context, who access.Caller, name string) (_ SavedScript, code string, _ error)
}

// SavedName returns the name under which a script is saved, given that or its tool's.
func SavedName(name string) string {
	return strings.TrimPrefix(strings.ReplaceAll(name, "-", "_"), SavedPrefix)
}

// saved is the part of a view that is its caller's alone. It is read when it is first needed, so that a run which
// names no saved script and searches for none asks nothing of the store.
type saved struct {
	source SavedScripts
	// ctx has the lease that pays for the list.
	ctx context.Context

	mu   sync.Mutex
	list atomic.Pointer[savedList]
	// down says that the last attempt to read the list failed.
	down atomic.Bool
}

type savedList struct {
	// tools are sorted by name.
	tools []*index.Tool
	route Route
}

// MaySave is false where the operator has a backend with the name of saved scripts.
func (v *View) MaySave() bool { return v.saved.source != nil && v.Snapshot.Route(SavedBackend) == nil }

// IsSaved says that a tool is one of the caller's saved scripts.
func (v *View) IsSaved(tool *index.Tool) bool { return tool.Backend == SavedBackend && v.MaySave() }

// LoadSaved readies the caller's saved scripts for a search, which must not wait for the store on a processor.
func (v *View) LoadSaved() {
	ctx, cancel := context.WithTimeout(v.saved.ctx, searchPatience)
	defer cancel()
	v.loadSaved(ctx)
}

func (v *View) loadSaved(ctx context.Context) {
	s := &v.saved
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.list.Load() != nil || !v.MaySave() {
		return
	}
	scripts, err := s.source.Scripts(ctx, v.Caller)
	if s.down.Store(err != nil); err != nil {
		return
	}
	slices.SortFunc(scripts, func(a, b SavedScript) int { return strings.Compare(a.Name, b.Name) })
	list := &savedList{}
	uses := map[*index.Tool][]string{}
	for _, script := range scripts {
		tool := &index.Tool{
			Name: SavedPrefix + script.Name, ASCIIName: SavedPrefix + script.Name, Backend: SavedBackend,
			Tool: script.Name, Description: script.Description, Revision: script.Revision, Access: script.Access,
			InputSchema: script.InputSchema, OutputSchema: script.OutputSchema,
		}
		// A backend such as "saved_items" has the first claim to a name.
		if _, taken := v.Index().Lookup(tool.Name, index.View{}); !taken {
			list.tools, uses[tool] = append(list.tools, tool), script.Uses
		}
	}
	raiseClasses(uses, func(name string) *index.Tool {
		if tool, ok := v.Index().Lookup(name, index.View{}); ok {
			return tool
		}
		return list.find(name)
	})
	spec := backend.Spec{Name: SavedBackend, Settings: savedBackend{}}.WithDefaults()
	list.route = Route{
		Backend: savedBackend{s.source, list}, Spec: spec, Slots: make(concurrent.Slots, spec.MaxConcurrent),
	}
	s.list.Store(list)
}

func (l *savedList) find(name string) *index.Tool {
	if l == nil || !isSavedName(name) {
		return nil
	}
	i, found := slices.BinarySearchFunc(l.tools, SavedName(name), func(tool *index.Tool, name string) int {
		return strings.Compare(tool.Tool, name)
	})
	if !found {
		return nil
	}
	return l.tools[i]
}

func isSavedName(name string) bool { return strings.HasPrefix(name, SavedPrefix) }

// Listed finds a tool of the catalog or a saved script, whether or not the caller may use it.
func (v *View) Listed(name string) (*index.Tool, bool) {
	if tool, ok := v.Index().Lookup(name, index.View{}); ok || !isSavedName(name) {
		return tool, ok
	}
	v.loadSaved(v.saved.ctx)
	tool := v.saved.list.Load().find(name)
	return tool, tool != nil
}

// Allows says that the caller may use a tool that [View.Listed] gave.
func (v *View) Allows(tool *index.Tool) bool {
	if v.IsSaved(tool) {
		return v.Rights.AllowsOwn(tool)
	}
	return v.Rights.Allows(tool)
}

// Route returns the way to a backend or to the caller's saved scripts, or nil if there is none of that name.
func (v *View) Route(backendName string) *Route {
	if list := v.saved.list.Load(); list != nil && backendName == SavedBackend {
		return &list.route
	}
	return v.Snapshot.Route(backendName)
}

// SavedCount is the number of the caller's saved scripts, once they are loaded.
func (v *View) SavedCount() int {
	if list := v.saved.list.Load(); list != nil {
		return len(list.tools)
	}
	return 0
}

// withSaved returns the filter for a search. It has the saved scripts that are loaded.
func (v *View) withSaved() index.View {
	filter := v.filter
	if list := v.saved.list.Load(); list != nil {
		filter.Own = slices.DeleteFunc(slices.Clone(list.tools), func(tool *index.Tool) bool { return !v.Allows(tool) })
	}
	if v.saved.down.Load() {
		filter.Notes = []string{savedDownNote}
	}
	return filter
}

// savedBackend answers each call with the script to run. It is also its own entry's settings.
type savedBackend struct {
	source SavedScripts
	list   *savedList
}

// ScriptFolder implements [backend.Scripts].
func (savedBackend) ScriptFolder() string { return "" }

func (savedBackend) Run(context.Context, func(backend.Listing)) {}

func (b savedBackend) Call(ctx context.Context, call backend.Call) (backend.Result, error) {
	script, code, err := b.source.Script(ctx, call.Caller, call.Tool)
	if err != nil {
		refusal := access.RefusalOf(err)
		return backend.Result{}, backend.Errorf(refusal.Code, "not run: %s", refusal.Message)
	}
	if script.Revision != b.list.find(SavedPrefix+call.Tool).Revision {
		return backend.Result{}, backend.Errorf(backend.CodeUnavailable,
			"not run: the script was replaced during this run; call it in a new run")
	}
	return backend.Result{Script: &backend.Script{Saved: true, Body: code, Params: call.Args}}, nil
}

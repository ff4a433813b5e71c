package connector

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/plaintext/markup"
)

const (
	defaultHits, mostHits = 10, 20
	// echoBytes bounds the part of an argument that a message repeats.
	echoBytes = 200
	// defaultHome is where sandmesh serve listens unless told otherwise.
	defaultHome = "http://127.0.0.1:8123"
)

// Contract is what one connector promises its callers. It keeps nothing between calls.
type Contract struct {
	entry    backend.Spec
	settings Settings
	home     func() string
}

// Option changes a default.
type Option func(*Contract)

// ServedAt names Sandmesh's own address, to which items without a link of their own are linked.
func ServedAt(home func() string) Option { return func(c *Contract) { c.home = home } }

// NewContract is for a connector or a folder. Settings without any script give it all three tools.
func NewContract(entry backend.Spec, settings Settings, options ...Option) *Contract {
	c := &Contract{entry: entry, settings: settings, home: func() string { return "" }}
	for _, option := range options {
		option(c)
	}
	return c
}

func (c *Contract) has(tool string) bool {
	settings := c.settings.Tool(tool)
	return settings != nil && (settings.Script != "" || c.settings.Mappings() == nil)
}

// Request is one call. Its methods make the answer.
type Request struct {
	Query, ID, Parent, Cursor string
	// Limit is within the bounds.
	Limit int

	contract *Contract
	tool     string
	filters  map[string]json.RawMessage
	// cleaner is for a mapping's items.
	cleaner *cleaner
}

// Parse reads a call whose arguments have passed the tool's schema, and reserves the memory for them.
func (c *Contract) Parse(ctx context.Context, call backend.Call) (Request, *backend.Error) {
	if err := ledger.From(ctx).Grow(ctx, ledger.Call, int64(argumentCopies*len(call.Args))); err != nil {
		return Request{}, backend.Errorf(backend.CodeUnavailable, "%v", err)
	}
	if !c.has(call.Tool) {
		return Request{}, backend.Errorf(backend.CodeNotFound, "%s has no tool %.80q", c.entry.Name, call.Tool)
	}
	r := Request{contract: c, tool: call.Tool, Limit: defaultHits, filters: map[string]json.RawMessage{}}
	texts := map[string]*string{"query": &r.Query, "id": &r.ID, "parent": &r.Parent, "cursor": &r.Cursor}
	known := c.settings.Parameters(call.Tool)
	for key, value := range gjson.ParseBytes(call.Args).ForEach {
		switch name := key.Str; {
		case !slices.Contains(known, name):
			return r, backend.Errorf(backend.CodeInvalidInput, "there is no argument %.80q; the arguments are %s",
				name, strings.Join(known, ", "))
		case value.Type == gjson.Null:
		case texts[name] != nil:
			*texts[name] = value.String()
		case name == "limit":
			r.Limit = int(min(max(value.Float(), 1), mostHits))
		default:
			r.filters[name] = json.RawMessage(value.Raw)
		}
	}
	return r, nil
}

// Refusal returns the answer to a request that need not reach the source.
func (r Request) Refusal() (backend.Result, bool) {
	if r.tool == "search" && strings.TrimSpace(r.Query) == "" {
		return r.Refuse(backend.CodeInvalidInput, r.sentence("empty_query")), true
	}
	return backend.Result{}, false
}

// scope names the connector and all that narrows this request.
func (r Request) scope() string {
	var parts []string
	if r.Parent != "" {
		parts = append(parts, `parent: "`+echo(r.Parent)+`"`)
	}
	for _, filter := range r.contract.settings.Filters {
		if value, ok := r.filters[filter.Name]; ok {
			parts = append(parts, filter.Name+": "+echo(string(value)))
		}
	}
	if len(parts) == 0 {
		return r.contract.entry.Name
	}
	return fmt.Sprintf("%s (%s)", r.contract.entry.Name, strings.Join(parts, ", "))
}

func echo(argument string) string { return markup.Text(argument).Line(echoBytes) }

// sentence fills in a fixed sentence. More holds further names and values in turn.
func (r Request) sentence(key string, more ...string) string {
	spec := r.contract.settings
	values := append([]string{"{scope}", r.scope(), "{query}", echo(r.Query), "{id}", echo(r.ID), "{timeout}",
		spec.Timeout.String()}, more...)
	return strings.NewReplacer(values...).Replace(cmp.Or(spec.Messages[key], usualMessages[key]))
}

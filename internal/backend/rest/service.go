package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/backend/rest/dadl"
	"github.com/sandmesh/sandmesh/internal/backend/rest/openapi"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/secret/signin"
	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	maxWarnings       = 50
	maxCompositeCalls = 50
)

type handler func(*service, context.Context, backend.Call) (backend.Result, *backend.Error)

// description is one loaded version of an API's file. All accounts share it.
type description struct {
	base     *url.URL
	tools    []index.Tool
	handlers map[string]handler
	// operations are the requests that the tools make.
	operations []*api.Operation
	// described are all of the file's, offered or not.
	described []*api.Operation
	warnings  []string
	needs     signin.Needs
	// application holds the operator's credentials, of which users get only an OAuth client's.
	application api.Credentials
}

// service is a description joined with one account's credentials.
type service struct {
	*client
	*description
	spec     backend.Spec
	settings api.Settings
	// tokens is nil for an account that keeps none.
	tokens backend.Tokens
	logins map[*api.Scheme]*login
	// remarks are warnings about the credentials.
	remarks []string
	quota   quota
	// retrying holds other calls back while one waits out a Retry-After.
	retrying quota
}

// describe also returns the files that it read or tried to.
func describe(spec backend.Spec) (*description, *document.Files, error) {
	settings := api.SettingsOf(spec)
	files := document.NewFiles(spec.Files, cmp.Or(settings.DADL, settings.OpenAPI))
	loader := dadl.Load
	if settings.DADL == "" {
		loader = openapi.Load
	}
	described, err := loader(files, spec)
	if err != nil {
		return nil, files, err
	}
	d := &description{
		base: described.Base, warnings: described.Warnings, handlers: map[string]handler{},
		application: settings.Credentials,
	}
	d.offer(described, newSelection(settings))
	d.findNeeds(spec)
	return d, files, nil
}

func (d *description) offer(described *api.API, chosen selection) {
	d.tools, d.described = make([]index.Tool, 0, len(described.Operations)), described.Operations
	add := func(tool index.Tool, revision string, run handler) {
		tool.Revision = revision
		d.tools, d.handlers[tool.Tool] = append(d.tools, tool), run
	}
	for _, op := range described.Operations {
		if chosen.has(op.Tool.Tool, op) {
			d.operations = append(d.operations, op)
			add(op.Tool, fmt.Sprint(op.Method, " ", cmp.Or(op.Base, described.Base), op.Path),
				func(s *service, ctx context.Context, call backend.Call) (backend.Result, *backend.Error) {
					return s.call(ctx, op, call)
				})
		}
	}
	for _, composite := range described.Composites {
		if chosen.has(composite.Tool.Tool, nil) {
			run := func(_ *service, ctx context.Context, call backend.Call) (backend.Result, *backend.Error) {
				if failure := reserve(ctx, 5*len(call.Args)); failure != nil {
					return backend.Result{}, failure
				}
				return script(composite, call)
			}
			add(composite.Tool, composite.Code, run)
		}
	}
	if health := described.Health; health != nil && chosen.has(health.Tool.Tool, nil) {
		d.operations = append(d.operations, health.Request)
		add(health.Tool, "", func(s *service, ctx context.Context, call backend.Call) (backend.Result, *backend.Error) {
			return s.checkHealth(ctx, health, call.Access), nil
		})
	}
	d.warnings = slices.Concat(chosen.unused(), d.warnings)
}

func (s *service) listing() backend.Listing {
	warnings := slices.Concat(s.unsetCredentials(), s.remarks, s.warnings)
	if more := len(warnings) - maxWarnings; more > 0 {
		warnings = append(warnings[:maxWarnings], fmt.Sprintf("and %d more warnings", more))
	}
	return backend.Listing{State: backend.Ready, Tools: s.tools, Warnings: warnings, Address: s.base}
}

// trusts reports whether credentials may go to an address.
func (s *service) trusts(address *url.URL) bool {
	if s.base.Scheme == "https" && address.Scheme != "https" {
		return false
	}
	return web.SameSite(s.base, address) || web.Listed(s.settings.AllowedHosts, address)
}

func (s *service) checkTrust(who string, address *url.URL) error {
	switch {
	case s.trusts(address):
		return nil
	case s.base.Scheme == "https" && address.Scheme != "https":
		return trustError{
			fmt.Errorf("%s would send credentials to %s unencrypted; change its address to https", who, address.Host),
		}
	}
	return trustError{fmt.Errorf(`%s would send credentials to %s, outside the domain of %s; `+
		`if you trust it, add "allowed_hosts: [%s]"`,
		who, address.Host, s.base.Hostname(), address.Hostname())}
}

// trustError is the operator's to put right.
type trustError struct{ error }

func script(composite *api.Composite, call backend.Call) (backend.Result, *backend.Error) {
	args, failure := bind(composite.Params, call.Args, false)
	if failure != nil {
		return backend.Result{}, failure
	}
	params, given := document.NewObject(), givenOf(composite.Params, call.Args)
	for _, p := range composite.Params {
		if given[p.Name].Raw == "null" && call.Access != index.Read {
			return backend.Result{}, wouldBeLeftOut(p, "is null")
		}
		if value, ok := args[p.Name]; ok {
			params.Set(p.Name, document.NewRaw(value.Raw))
		}
	}
	return backend.Result{
		Script: &backend.Script{
			Body: composite.Code, Params: params.JSON(), Timeout: composite.Timeout, MaxCalls: maxCompositeCalls,
		},
	}, nil
}

package rest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/secret/signin"
	"github.com/sandmesh/sandmesh/internal/web"
)

// Needs returns false until a description is loaded.
func (b *API) Needs() (signin.Needs, bool) {
	if d := b.current.Load(); d != nil {
		return d.needs, true
	}
	return signin.Needs{}, false
}

func (d *description) findNeeds(spec backend.Spec) {
	d.needs.Base, d.needs.PublicOnly = d.base.String(), !api.SettingsOf(spec).AllowPrivateURL
	if spec.Account.Exchange != nil {
		return
	}
	for _, op := range d.operations {
		for _, scheme := range slices.Concat(op.Security...) {
			if scheme.OAuth.Kept() {
				d.addKeptFlow(spec, scheme.OAuth)
			}
		}
	}
	if !spec.Account.PerUser {
		return
	}
	d.needs.Fields = d.userFields(spec)
	for _, guess := range spec.Account.Fields {
		if spec.HasHeader(guess.Name) &&
			!slices.ContainsFunc(d.needs.Fields, func(f backend.Field) bool { return f.Name == guess.Name }) {
			d.warnings = append(d.warnings, fmt.Sprintf(`users' requests do not get the header %s; `+
				`if they should, add "per_user: {keep: [%s]}"`, guess.Name, guess.Name))
		}
	}
}

func (d *description) operatorValue(name string) string {
	value, _, _ := d.application.Lookup(name)
	return strings.TrimSpace(value)
}

// addKeptFlow makes one sign-in serve all operations.
func (d *description) addKeptFlow(spec backend.Spec, flow *api.OAuth) {
	if d.operatorValue(flow.ClientID) == "" {
		_, variable, _ := d.application.Lookup(flow.ClientID)
		if warning := fmt.Sprintf("users cannot sign in until %s is set", variable); spec.Account.PerUser &&
			!slices.Contains(d.warnings, warning) {
			d.warnings = append(d.warnings, warning)
		}
		return
	}
	if d.needs.Provider == nil {
		d.needs.Seed = func(spec backend.Spec) (token string) {
			if flow.RefreshToken != "" {
				token, _, _ = api.SettingsOf(spec).Credentials.Lookup(flow.RefreshToken)
			}
			return strings.TrimSpace(token)
		}
		d.needs.Provider = &signin.Provider{
			TokenURL: flow.TokenURL.String(), Params: flow.AuthorizeParams, RedirectURI: flow.RedirectURI,
			RenewEarly: flow.RenewEarly,
			Client: signin.Client{
				ID: d.operatorValue(flow.ClientID), Secret: d.operatorValue(flow.ClientSecret),
				PostsSecret: flow.ClientAuth == "post",
			},
			Network: signin.Network{SkipVerify: api.SettingsOf(spec).TLSSkipVerify},
		}
		if flow.AuthorizeURL != nil {
			d.needs.Provider.AuthorizeURL = flow.AuthorizeURL.String()
		}
		if api.SettingsOf(spec).AllowPrivateURL {
			d.needs.Provider.Network.Trusted = []string{web.Origin(flow.TokenURL)}
		}
	}
	p := d.needs.Provider
	for _, scope := range flow.Scopes {
		if p.TokenURL == flow.TokenURL.String() && !slices.Contains(p.Scopes, scope) {
			p.Scopes = append(p.Scopes, scope)
		}
	}
}

// userFields requires what the first operation needs, and takes what others need besides.
func (d *description) userFields(spec backend.Spec) (fields []backend.Field) {
	given := spec.Account.Fields
	if !spec.Account.Guessed {
		return given
	}
	has := func(field backend.Field) bool {
		return slices.ContainsFunc(fields, func(f backend.Field) bool { return f.Name == field.Name })
	}
	var secured bool
	for _, op := range d.operations {
		var best []backend.Field
		bestRank := -1
		for _, alternative := range op.Security {
			var needed []backend.Field
			for _, scheme := range alternative {
				needed = append(needed, d.fieldsOf(spec, scheme)...)
			}
			rank := 0
			switch {
			case !slices.ContainsFunc(needed, func(f backend.Field) bool { return !has(f) }) && len(needed) > 0:
				rank = 2
			case slices.ContainsFunc(needed, d.operatorChose):
				rank = 1
			}
			if rank > bestRank {
				best, bestRank = needed, rank
			}
		}
		for _, field := range best {
			if field.Optional = field.Optional || secured; !has(field) {
				fields = append(fields, field)
			}
		}
		secured = secured || len(op.Security) > 0
	}
	switch {
	case secured:
		return fields
	case len(given) > 0:
		return given
	}
	return []backend.Field{{Name: "Authorization", In: backend.InHeader, Prefix: "Bearer "}}
}

// operatorChose says that the operator fills a field, and not just as the client that signs users in.
func (d *description) operatorChose(f backend.Field) bool {
	value, p := d.operatorValue(f.Name), d.needs.Provider
	return f.In == backend.InHeader || value != "" && (p == nil || value != p.Client.ID && value != p.Client.Secret)
}

func (d *description) fieldsOf(spec backend.Spec, scheme *api.Scheme) (fields []backend.Field) {
	standsIn := func(f backend.Field) bool { return strings.EqualFold(f.Name, headerOf(scheme)) }
	if at := slices.IndexFunc(spec.Account.Fields, standsIn); at >= 0 {
		return spec.Account.Fields[at : at+1]
	}
	add := func(name string, optional bool) {
		if name != "" && !spec.Account.KeepsCredential(name) {
			fields = append(fields, backend.Field{Name: name, In: backend.InCredential, Optional: optional})
		}
	}
	switch flow := scheme.OAuth; {
	case scheme.Key != nil:
		add(scheme.Key.Credential, false)
	case scheme.Basic != nil:
		add(scheme.Basic.Username, false)
		add(scheme.Basic.Password, true)
	case scheme.Session != nil:
		eachCredential(scheme.Session.Body, scheme.Session.Optional, false, add)
	case flow.ServiceAccount != "", flow.Kept(), flow.RefreshToken != "" && d.operatorValue(flow.ClientID) != "":
		add(cmp.Or(flow.ServiceAccount, flow.RefreshToken), false)
	default:
		add(flow.ClientID, false)
		add(flow.ClientSecret, flow.RefreshToken != "")
		add(flow.RefreshToken, false)
	}
	return fields
}

// eachCredential visits the credentials in a login's body.
func eachCredential(n *document.Node, optional []string, isOptional bool, visit func(name string, optional bool)) {
	switch name, isCredential := strings.CutPrefix(n.Text(), api.CredentialMark); {
	case n.Is(document.Object):
		for key, member := range n.Members {
			eachCredential(member, optional, isOptional || slices.Contains(optional, key), visit)
		}
	case n.Is(document.Array):
		for _, item := range n.Items() {
			eachCredential(item, optional, isOptional, visit)
		}
	case isCredential:
		visit(name, isOptional)
	}
}

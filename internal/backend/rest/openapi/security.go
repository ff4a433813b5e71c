package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

const renewEarly = 30 * time.Second

func (l *loader) declaredSchemes() element {
	if l.isSwagger {
		return l.root.at("securityDefinitions")
	}
	return l.root.at("components", "securitySchemes")
}

func (l *loader) checkSecuritySettings() error {
	for _, name := range slices.Sorted(maps.Keys(api.SettingsOf(l.spec).Security)) {
		declared := l.declaredSchemes()
		switch {
		case len(declared.Keys()) == 0:
			return fmt.Errorf(`"security" in the configuration names %q, but the document has no security scheme; `+
				`use "api_key_env" or "headers"`, name)
		case declared.Get(name) == nil:
			return fmt.Errorf(`"security" in the configuration names %q; the document's schemes are %s`,
				name, strings.Join(declared.Keys(), ", "))
		}
	}
	return nil
}

// security returns an operation's alternatives.
func (l *loader) security(e element) (alternatives [][]*api.Scheme) {
	requirements := cmp.Or(e.Get("security"), l.root.Get("security"))
	if requirements == nil {
		// Many documents declare a scheme and never say where it applies.
		requirements = document.NewArray()
		for _, name := range l.declaredSchemes().Keys() {
			if _, configured := api.SettingsOf(l.spec).Security[name]; configured {
				requirements.Append(document.NewObject().Set(name, document.NewArray()))
			}
		}
	}
	const maxAlternatives = 64
	for _, requirement := range requirements.Items() {
		combinations := [][]*api.Scheme{nil}
		for name, scopes := range requirement.Members {
			var longer [][]*api.Scheme
			for _, way := range l.ways(name, scopes.Texts()) {
				for _, combination := range combinations[:min(len(combinations), maxAlternatives)] {
					longer = append(longer, append(slices.Clone(combination), way))
				}
			}
			combinations = longer
		}
		if len(requirement.Keys()) > 0 {
			alternatives = append(alternatives, combinations...)
		}
	}
	return alternatives
}

// ways returns the ways to satisfy a scheme. Operations that ask for the same scopes share them, and so their token.
func (l *loader) ways(name string, scopes []string) []*api.Scheme {
	if configured := api.SettingsOf(l.spec).Security[name].Scopes; configured != nil {
		scopes = configured
	}
	key := name + " " + strings.Join(scopes, " ")
	if _, known := l.schemes[key]; !known {
		if l.schemes[key] = l.readScheme(name, scopes); l.schemes[key] == nil {
			l.warn(`the security scheme %q is undeclared or unsupported, so nothing is sent for it; `+
				`set what the API needs under "headers"`, name)
		}
	}
	return l.schemes[key]
}

func (l *loader) readScheme(name string, scopes []string) []*api.Scheme {
	e, _ := l.resolve(l.declaredSchemes().at(name)) // A broken reference leaves it undeclared.
	settings, usual := api.SettingsOf(l.spec).Security[name], l.spec.Name+"_"+name
	key := &api.Key{
		Credential: cmp.Or(settings.Credential, usual), In: api.InHeader, Name: "Authorization", Prefix: "Bearer ",
	}
	kind := e.word("type")
	if kind == "http" {
		kind = e.word("scheme")
	}
	switch kind {
	case "bearer", "openidconnect":
	case "basic":
		return []*api.Scheme{{Basic: &api.Basic{
			Username: cmp.Or(settings.Username, settings.Credential, usual+"_username"),
			Password: cmp.Or(settings.Password, usual+"_password"),
		}}}
	case "apikey":
		key.In, key.Name, key.Prefix = api.Place(e.word("in")), e.Get("name").Text(), ""
		if key.In != api.InQuery &&
			(key.In != api.InHeader && key.In != api.InCookie || !httpguts.ValidHeaderFieldName(key.Name)) {
			return nil
		}
	case "oauth2":
		return append([]*api.Scheme{{Key: key}}, l.flows(e, name, scopes)...)
	default:
		return nil
	}
	return []*api.Scheme{{Key: key}}
}

// flows returns the OAuth flows, with the one that needs a browser last.
func (l *loader) flows(e element, name string, scopes []string) (ways []*api.Scheme) {
	settings, usual := api.SettingsOf(l.spec).Security[name], l.spec.Name+"_"+name
	client := e.Get("flows", "clientCredentials")
	user := cmp.Or(e.Get("flows", "authorizationCode"), e.Get("flows", "password"))
	if flow := e.Get("flow").Text(); flow == "application" {
		client = e.Node
	} else if flow != "" {
		user = e.Node
	}
	locate := func(address string) *url.URL {
		relative, err := url.Parse(address)
		if err != nil || address == "" {
			return nil
		}
		endpoint, _ := api.ParseBase(l.base.ResolveReference(relative).String()) // A flow without one is left out.
		return endpoint
	}
	add := func(address, refreshToken string, authorize *url.URL) {
		if endpoint := locate(address); endpoint != nil {
			ways = append(ways, &api.Scheme{OAuth: &api.OAuth{
				TokenURL: endpoint, AuthorizeURL: authorize, Scopes: scopes, RenewEarly: renewEarly,
				RefreshToken: refreshToken,
				ClientID:     cmp.Or(settings.ClientID, usual+"_client_id"),
				ClientSecret: cmp.Or(settings.ClientSecret, usual+"_client_secret"),
			}})
		}
	}
	add(cmp.Or(user.Get("refreshUrl").Text(), user.Get("tokenUrl").Text()),
		cmp.Or(settings.RefreshToken, usual+"_refresh_token"), nil)
	add(client.Get("tokenUrl").Text(), "", nil)
	if authorize := locate(user.Get("authorizationUrl").Text()); authorize != nil {
		add(user.Get("tokenUrl").Text(), "", authorize)
	}
	return ways
}

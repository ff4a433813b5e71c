package config

import (
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/web"
)

var oauthKeys = []string{
	"client_id", "client_secret", "client_secret_in_body", "client_metadata_url", "scopes", "resource",
	"issuer", "authorize_url", "token_url", "redirect_uri", "authorize_params",
}

var linkParams = []string{
	"client_id", "redirect_uri", "response_type", "state", "scope", "resource", "code_challenge",
	"code_challenge_method",
}

func (e *Entry) readOAuth() {
	n, o := e.Get("oauth"), &e.Spec.Account.OAuth
	switch {
	case n.Absent():
		return
	case !e.kind.OAuth:
		e.Warn(n, `"oauth" applies to MCP servers over HTTP and is ignored`)
		return
	case n.Kind != document.Object:
		o.Wanted = e.Bool(n, false)
		o.Off = !o.Wanted
		return
	}
	e.CheckKeys(n, oauthKeys)
	address := func(key string) string { return e.addressUnder(n, key) }
	*o = backend.OAuth{
		Wanted: true, ClientID: e.trimmed(n.Get("client_id")), ClientSecret: e.clientSecret(n),
		SecretInBody: e.Bool(n.Get("client_secret_in_body"), false), Scopes: e.upstreamScopes(n),
		Issuer: address("issuer"), AuthorizeURL: address("authorize_url"), TokenURL: address("token_url"),
		RedirectURI: address("redirect_uri"),
	}
	if resource := n.Get("resource"); decode.IsBool(resource.Text()) {
		o.NoResource = !e.Bool(resource, true)
	} else {
		o.Resource = e.trimmed(resource)
	}
	if document := n.Get("client_metadata_url"); decode.IsBool(document.Text()) {
		o.NoDocument = !e.Bool(document, true)
	} else if o.Document = e.trimmed(document); o.Document != "" && !isDocumentAddress(o.Document) {
		e.Flaw(document, `"client_metadata_url" must be false, or an https address with a path`)
	}
	for _, param := range e.Members(n.Get("authorize_params")) {
		if slices.Contains(linkParams, param.Key) {
			e.Flaw(param, `%q cannot be set under "authorize_params", since Sandmesh sets it`, param.Key)
		}
		decode.Put(&o.Params, param.Key, e.Needed(param))
	}
	if (o.AuthorizeURL == "") != (o.TokenURL == "") {
		e.Flaw(n, `"oauth" needs both "authorize_url" and "token_url", or neither`)
	}
}

func isDocumentAddress(text string) bool {
	address := plainURL(text)
	return address != nil && address.Scheme == "https" && strings.Trim(address.Path, "/") != ""
}

func (e *Entry) trimmed(n *document.Node) string { return strings.TrimSpace(e.Needed(n)) }

func (e *Entry) addressUnder(section *document.Node, key string) string {
	text := e.trimmed(section.Get(key))
	if text != "" && web.ParseURL(text) == nil {
		e.Flaw(section.Get(key), `%q under %q must be an address that starts with http:// or https://`,
			key, section.Key)
	}
	return text
}

func (e *Entry) clientSecret(section *document.Node) string {
	secret := e.trimmed(section.Get("client_secret"))
	e.addSecrets(secret)
	e.hold(e.place(), secret)
	return secret
}

func (e *Entry) upstreamScopes(section *document.Node) (scopes []string) {
	for _, words := range e.Names(section.Get("scopes")) {
		scopes = append(scopes, strings.Fields(words)...)
	}
	return scopes
}

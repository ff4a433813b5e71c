package signin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	offlineScope = "offline_access"
	resourcePath = "/.well-known/oauth-protected-resource"
	serverPath   = "/.well-known/oauth-authorization-server"
	openIDPath   = "/.well-known/openid-configuration"
)

// ErrNoOAuth says that a server answered, and names no provider.
var ErrNoOAuth = errors.New("the server does not offer a sign-in with OAuth")

// Discover finds the provider of an MCP server (RFC 9728, RFC 8414). spec's headers go to that server only.
func Discover(ctx context.Context, spec backend.Spec) (*Provider, error) {
	server, err := url.Parse(spec.URL)
	if err != nil {
		return nil, ErrNoOAuth
	}
	server.User, server.Fragment = nil, ""
	given := spec.Account.OAuth
	p := &Provider{
		AuthorizeURL: given.AuthorizeURL, TokenURL: given.TokenURL, Issuer: given.Issuer,
		RedirectURI: given.RedirectURI,
		Client:      Client{ID: given.ClientID, Secret: given.ClientSecret, PostsSecret: given.SecretInBody},
		Params:      given.Params, OpenID: given.Issuer != "",
		Network: Network{Trusted: []string{web.Origin(server)}},
	}
	challenge, private, err := probe(ctx, p.Network, server, spec)
	if err != nil {
		return nil, err
	}
	p.Network.Loopback = web.IsLoopback(server)
	p.Network.Private = private
	for _, text := range []string{given.Issuer, given.AuthorizeURL, given.TokenURL} {
		if address, err := url.Parse(text); err == nil && text != "" {
			p.Network.Trusted = append(p.Network.Trusted, web.Origin(address))
		}
	}
	client := p.Network.client()
	defer client.CloseIdleConnections()

	described, err := describeResource(ctx, client, server, challenge["resource_metadata"])
	if err == nil && described != nil && given.Resource == "" && !given.NoResource {
		err = checkResource(described.Resource, server)
	}
	if err != nil {
		return nil, err
	}
	described = cmp.Or(described, &oauthex.ProtectedResourceMetadata{})
	if !given.NoResource {
		p.Resource = cmp.Or(given.Resource, described.Resource, canonical(server))
	}
	if p.Scopes = strings.Fields(challenge["scope"]); len(p.Scopes) == 0 {
		p.Scopes = described.ScopesSupported
	}
	if p.TokenURL == "" {
		insist := given.Wanted && challenge != nil
		if err := p.findEndpoints(ctx, client, server, described.AuthorizationServers, insist); err != nil {
			return nil, err
		}
	}
	if given.Scopes != nil {
		p.Scopes = given.Scopes
	}
	p.ReadsDocuments = p.ReadsDocuments && !given.NoDocument
	return p, nil
}

// probe returns the parameters of the server's Bearer challenge, if any, and whether it answered from a private
// address.
func probe(
	ctx context.Context, network Network, server *url.URL, spec backend.Spec,
) (challenge map[string]string, _ bool, _ error) {
	var private atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		private.Store(!web.IsPublic(info.Conn.RemoteAddr().String()))
	}})
	method, body := http.MethodPost, `{"jsonrpc":"2.0","id":0,"method":"tools/list"}`
	if spec.Transport == backend.SSE {
		method, body = http.MethodGet, ""
	}
	req, err := http.NewRequestWithContext(ctx, method, server.String(), strings.NewReader(body))
	if err != nil {
		return nil, false, ErrNoOAuth
	}
	for name, value := range spec.Headers {
		req.Header.Set(name, value)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	client := network.client()
	defer client.CloseIdleConnections()
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if !network.trusts(next.URL) || len(via) > web.MaxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, false, unreachable("asking the server how to sign in", err)
	}
	defer resp.Body.Close()
	// What cannot be parsed counts as no challenge, and the usual addresses are tried.
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate"))
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			challenge = map[string]string{}
			maps.Copy(challenge, c.Params)
		}
	}
	return challenge, private.Load() && !web.UsesProxy(req), nil
}

// describeResource returns nil for a server from before RFC 9728.
func describeResource(
	ctx context.Context, client *http.Client, server *url.URL, named string,
) (*oauthex.ProtectedResourceMetadata, error) {
	var described oauthex.ProtectedResourceMetadata
	root := server.Scheme + "://" + server.Host + resourcePath
	found, err := fetchFirst(ctx, client, &described, named, root+strings.TrimSuffix(server.EscapedPath(), "/"), root)
	if !found {
		return nil, err
	}
	return &described, nil
}

// checkResource keeps a server from getting tokens that are meant for another.
func checkResource(claimed string, server *url.URL) error {
	const advice = `check url, or if that is right, give it under "oauth" as resource`
	resource, err := url.Parse(claimed)
	if err != nil || web.Origin(resource) != web.Origin(server) {
		return fmt.Errorf("the server asks for tokens for %q, which is not its own address; %s", quote(claimed), advice)
	}
	within := strings.TrimSuffix(resource.Path, "/") + "/"
	// A legacy endpoint often shares the description of its sibling.
	if !strings.HasPrefix(server.Path+"/", within) &&
		!strings.HasPrefix(strings.TrimSuffix(server.Path, "/sse")+"/mcp/", within) {
		return fmt.Errorf("the server asks for tokens for %q, which is another endpoint; %s", quote(claimed), advice)
	}
	return nil
}

// findEndpoints takes the server for its own provider if it names none. insist says that it is known to have one.
func (p *Provider) findEndpoints(
	ctx context.Context, client *http.Client, server *url.URL, named []string, insist bool,
) error {
	wanted, guessed := p.Issuer, p.Issuer == "" && len(named) == 0
	if wanted == "" {
		wanted = append(named, server.Scheme+"://"+server.Host)[0]
	}
	meta, found, err := describeIssuer(ctx, p.Network, client, wanted)
	switch {
	case err != nil:
		return err
	case guessed && !found && insist:
		// These are the defaults of the revision 2025-03-26.
		p.AuthorizeURL, p.TokenURL, p.RegisterURL = wanted+"/authorize", wanted+"/token", wanted+"/register"
		return nil
	case guessed && meta.AuthorizationEndpoint == "":
		return ErrNoOAuth
	case !found:
		return fmt.Errorf(`the provider %q does not describe itself; give authorize_url and token_url under "oauth"`,
			quote(wanted))
	case !describes(meta.Issuer, wanted):
		return fmt.Errorf(`the provider %q calls itself %q; if you trust it, `+
			`give authorize_url and token_url under "oauth"`, quote(wanted), quote(meta.Issuer))
	case len(meta.CodeChallengeMethodsSupported) > 0 && !slices.Contains(meta.CodeChallengeMethodsSupported, "S256"):
		return errors.New("the provider lacks PKCE with S256, without which a sign-in is not safe")
	}
	for _, endpoint := range []string{meta.AuthorizationEndpoint, meta.TokenEndpoint,
		cmp.Or(meta.RegistrationEndpoint, meta.TokenEndpoint)} {
		if err := p.Network.check(endpoint); err != nil {
			return fmt.Errorf("the provider's address %q cannot be used, since %w", quote(endpoint), err)
		}
	}
	p.Issuer, p.AuthorizeURL = meta.Issuer, meta.AuthorizationEndpoint
	p.TokenURL, p.RegisterURL = meta.TokenEndpoint, meta.RegistrationEndpoint
	p.SendsIssuer = meta.AuthorizationResponseIssParameterSupported
	p.AuthMethods = meta.TokenEndpointAuthMethodsSupported
	p.Client.PostsSecret = p.Client.PostsSecret || meta.wantsSecretInBody()
	p.OpenID, p.ReadsDocuments = meta.isOpenID(), meta.ClientIDMetadataDocumentSupported
	p.OffersOffline = slices.Contains(meta.ScopesSupported, offlineScope)
	p.AddScopes(nil)
	return nil
}

// canonical spells a server's address as a resource indicator.
func canonical(server *url.URL) string {
	return server.Scheme + "://" + server.Host + strings.TrimSuffix(server.EscapedPath(), "/")
}

// fetchFirst reads the first of the addresses that has a JSON object. An error means that one could not be asked.
func fetchFirst(ctx context.Context, client *http.Client, into any, addresses ...string) (found bool, _ error) {
	for _, address := range slices.Compact(addresses) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
		if address == "" || err != nil {
			continue
		}
		resp, err := client.Do(req)
		if err != nil {
			return false, unreachable("reading how to sign in", err)
		}
		var document json.RawMessage
		var names struct{ Resource, Issuer string }
		if resp.StatusCode == http.StatusOK && json.NewDecoder(resp.Body).Decode(&document) == nil &&
			json.Unmarshal(document, &names) == nil {
			// Many servers give some JSON at any path.
			found = names.Resource+names.Issuer != "" && json.Unmarshal(document, into) == nil
		}
		_ = resp.Body.Close()
		if found {
			return true, nil
		}
		if resp.StatusCode >= http.StatusBadGateway {
			return false, fmt.Errorf("reading how to sign in: the answer is HTTP %d; try again later", resp.StatusCode)
		}
	}
	return false, nil
}

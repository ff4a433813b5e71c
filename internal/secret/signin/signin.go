// Package signin is the client side of OAuth: it finds an MCP server's provider, registers with it, and gets, renews
// and exchanges tokens. It keeps nothing.
package signin

import (
	"context"
	"net/url"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// Provider is where an upstream's users sign in.
type Provider struct {
	Issuer, AuthorizeURL, TokenURL, RegisterURL string
	// SendsIssuer says that every answer names the issuer (RFC 9207).
	SendsIssuer bool
	// ReadsDocuments says that it takes the address of a client ID metadata document for a client's id.
	ReadsDocuments bool
	OpenID         bool
	// OffersOffline says that offline_access is added to any scopes.
	OffersOffline bool
	// Consent puts prompt=consent into the link.
	Consent bool
	// Resource is what tokens are asked for (RFC 8707). It may be empty.
	Resource string
	Scopes   []string
	// Params are added to the link, except those that are empty.
	Params map[string]string
	// AuthMethods are those that the token endpoint takes from clients.
	AuthMethods []string
	// Client has no ID unless the operator has registered one.
	Client Client
	// RedirectURI is the one that Client is registered with for a laptop, or empty.
	RedirectURI string
	RenewEarly  time.Duration
	Network     Network
}

// Attempt is a sign-in in progress. It is secret.
type Attempt struct {
	Provider              Provider
	RedirectURI, Verifier string
}

// Begin needs a provider that has a client. It returns the link for the browser.
func Begin(p Provider, redirectURI, state string) (_ Attempt, link string) {
	attempt := Attempt{Provider: p, RedirectURI: redirectURI, Verifier: oauth2.GenerateVerifier()}
	var options []oauth2.AuthCodeOption
	if p.Consent {
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent"))
	}
	if _, given := p.Params["access_type"]; !given && p.Issuer == google {
		options = append(options, oauth2.AccessTypeOffline)
	}
	for name, value := range p.Params {
		if value != "" && !slices.Contains([]string{"client_id", "redirect_uri", "response_type", "state"}, name) {
			options = append(options, oauth2.SetAuthURLParam(name, value))
		}
	}
	if p.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", p.Resource))
	}
	settings := oauth2.Config{
		ClientID: p.Client.ID, Endpoint: oauth2.Endpoint{AuthURL: p.AuthorizeURL}, RedirectURL: redirectURI,
		Scopes: p.Scopes,
	}
	return attempt, settings.AuthCodeURL(state, append(options, oauth2.S256ChallengeOption(attempt.Verifier))...)
}

// BadAnswer is what the browser came back with, if that holds no code that can be used.
type BadAnswer string

func (b BadAnswer) Error() string { return string(b) }

// Finish takes the query that the browser came back with, whose state the caller has checked.
func (a Attempt) Finish(ctx context.Context, answer url.Values) (Grant, error) {
	p := a.Provider
	switch issuer := answer.Get("iss"); {
	case p.Issuer != "" && !isIssuer(p.Issuer, issuer) && (issuer != "" || p.SendsIssuer):
		return Grant{}, BadAnswer("the answer does not come from the provider that was asked")
	case answer.Has("error"):
		words := quote(answer.Get("error") + " " + answer.Get("error_description"))
		if answer.Get("error") == "invalid_target" && p.Resource != "" {
			words += ` (if it takes no resource indicator, the operator must add "resource: false" under "oauth")`
		}
		return Grant{}, BadAnswer("the provider refused: " + words)
	case answer.Get("code") == "":
		return Grant{}, BadAnswer("the provider's answer has no code")
	}
	return p.NewGrant("").requestFirst(ctx, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")}, "redirect_uri": {a.RedirectURI},
		"code_verifier": {a.Verifier},
	})
}

// quote makes a provider's text fit for a message.
func quote(text string) string {
	const longest = 300
	return plaintext.Clip(plaintext.OneLine(text), longest)
}

// Needs say what an account for an API consists of.
type Needs struct {
	Base string
	// PublicOnly says that Base is not dialled at a private address.
	PublicOnly bool
	// Fields take the values of a user of a per_user API.
	Fields []backend.Field
	// Provider is nil unless tokens must be kept. Without AuthorizeURL it only renews them.
	Provider *Provider
	// Seed is set with Provider. It returns the first refresh token in an entry, or "".
	Seed func(backend.Spec) string
}

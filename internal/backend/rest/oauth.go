package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/jwt"

	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/secret/signin"
	"github.com/sandmesh/sandmesh/internal/web"
)

// defaultLifetime is that of a token or session that names none.
const defaultLifetime = time.Hour

// oauth serves a flow whose tokens live only as long as the process.
func (r *credentialReader) oauth(scheme *api.OAuth) (*renewer, error) {
	newFlow := r.clientFlow
	if scheme.ServiceAccount != "" {
		newFlow = r.assertionFlow
	}
	flow, endpoint, err := newFlow(scheme)
	if err != nil {
		return nil, err
	}
	tokens := signin.Grant{Refresh: r.optional(scheme.RefreshToken)}
	return &renewer{obtain: func(ctx context.Context) (*grant, *backend.Error) {
		fresh, err := tokens.Obtain(ctx, &http.Client{
			Transport:     boundTransport{ctx, r.toAPI},
			CheckRedirect: web.NoRedirects,
		}, flow)
		if err != nil {
			return nil, r.tokenFailure(ctx, endpoint, err)
		}
		tokens = fresh
		r.secrets.AddToken(fmt.Sprint("access ", endpoint, scheme.Scopes), tokens.Access)
		r.secrets.AddToken(fmt.Sprint("refresh ", endpoint, scheme.Scopes), tokens.Refresh)
		lifetime := defaultLifetime
		if !tokens.Expires.IsZero() {
			lifetime = time.Until(tokens.Expires)
		}
		granted := headerGrant("Authorization", "Bearer "+tokens.Access)
		granted.until = time.Now().Add(max(lifetime-scheme.RenewEarly, lifetime/2))
		return granted, nil
	}}, nil
}

// kept checks a flow whose tokens the account keeps.
func (r *credentialReader) kept(scheme *api.OAuth) error {
	r.ofClient(scheme.ClientID, true)
	r.secrets.AddCredentials(r.ofClient(scheme.ClientSecret, false), r.optional(scheme.RefreshToken))
	if scheme.AuthorizeURL == nil && !r.spec.Account.PerUser {
		r.needed(scheme.RefreshToken)
	}
	p := r.needs.Provider
	if len(r.unset) == 0 && (r.tokens == nil || p == nil || p.TokenURL != scheme.TokenURL.String()) {
		r.unset = append(r.unset, "another credential, since there is no sign-in for this scheme")
	}
	return r.checkTrust("the request for a token", scheme.TokenURL)
}

func (s *service) keptGrant(ctx context.Context, rejected *grant) (*grant, *backend.Error) {
	const prefix = "Bearer "
	var old string
	if rejected != nil {
		old = strings.TrimPrefix(rejected.items[0].value, prefix)
	}
	token, failure := s.tokens(ctx, old)
	if failure != nil {
		return nil, failure
	}
	s.secrets.AddToken("kept", token)
	return headerGrant("Authorization", prefix+token), nil
}

func (s *service) usesTokens() bool {
	return slices.ContainsFunc(s.operations, func(op *api.Operation) bool {
		return slices.ContainsFunc(s.loginsOf(op), func(l *login) bool { return l.kept })
	})
}

func (r *credentialReader) clientFlow(scheme *api.OAuth) (signin.Flow, *url.URL, error) {
	var id, secret, refresh string
	var form url.Values
	if scheme.RefreshToken == "" {
		id, secret = r.needed(scheme.ClientID), r.needed(scheme.ClientSecret)
		if form = (url.Values{}); len(scheme.Scopes) > 0 {
			form.Set("scope", strings.Join(scheme.Scopes, " "))
		}
	} else {
		id, secret = r.ofClient(scheme.ClientID, true), r.ofClient(scheme.ClientSecret, false)
		refresh = r.needed(scheme.RefreshToken)
	}
	r.secrets.AddCredentials(secret, refresh)
	if secret != "" {
		r.secrets.AddCredentials(url.QueryEscape(id) + ":" + url.QueryEscape(secret))
	}
	styles := map[string]oauth2.AuthStyle{"post": oauth2.AuthStyleInParams, "basic": oauth2.AuthStyleInHeader}
	client := signin.Grant{TokenURL: scheme.TokenURL.String(), Client: signin.Client{ID: id, Secret: secret}}
	err := r.checkTrust("the request for a token", scheme.TokenURL)
	return client.NewFlow(styles[scheme.ClientAuth], form), scheme.TokenURL, err
}

func (r *credentialReader) assertionFlow(scheme *api.OAuth) (signin.Flow, *url.URL, error) {
	text := r.needed(scheme.ServiceAccount)
	isOperators := !r.spec.Account.PerUser || r.spec.Account.KeepsCredential(scheme.ServiceAccount)
	// A user who could name a file could name the operator's.
	if !strings.HasPrefix(text, "{") && isOperators {
		content, _ := r.spec.Files.Read(text, trust.Secret, os.ReadFile) // A failure is reported below.
		text = string(content)
	}
	var account struct {
		Email    string `json:"client_email"`
		Key      string `json:"private_key"`
		KeyID    string `json:"private_key_id"`
		TokenURI string `json:"token_uri"`
	}
	if json.Unmarshal([]byte(text), &account) != nil || account.Email == "" || account.Key == "" {
		return nil, nil, fmt.Errorf("the credential %s must be JSON with client_email and private_key, "+
			"or the path of such a file", scheme.ServiceAccount)
	}
	r.secrets.AddCredentials(account.Key)
	// The address in the operator's account needs no listing. One that a user chose could lead anywhere in our network.
	endpoint, err := api.ParseBase(account.TokenURI)
	switch {
	case scheme.TokenURL != nil:
		if err != nil || web.Origin(endpoint) != web.Origin(scheme.TokenURL) {
			err = r.checkTrust("the request for a token", scheme.TokenURL)
		}
		endpoint = scheme.TokenURL
	case err != nil:
		err = fmt.Errorf(`the credential %s has no usable token_uri; add it, or "token_url" to the file`,
			scheme.ServiceAccount)
	case isOperators, web.Origin(endpoint) == web.Origin(r.base):
	case !web.Listed(r.settings.AllowedHosts, endpoint):
		err = trustError{fmt.Errorf(`a user's token_uri leads to %s; if you trust it, add it to "allowed_hosts"`,
			endpoint.Host)}
	default:
		err = r.checkTrust("the request for a token", endpoint)
	}
	if err != nil {
		return nil, nil, err
	}
	settings := &jwt.Config{
		Email: account.Email, PrivateKey: []byte(account.Key), PrivateKeyID: account.KeyID,
		Subject: scheme.Subject, Scopes: scheme.Scopes, TokenURL: endpoint.String(),
	}
	flow := func(ctx context.Context, _ string) (*oauth2.Token, error) { return settings.TokenSource(ctx).Token() }
	return flow, endpoint, nil
}

func (s *service) tokenFailure(ctx context.Context, endpoint *url.URL, err error) *backend.Error {
	if errors.Is(err, signin.ErrUnusableToken) {
		return &backend.Error{
			Code: backend.CodeUnauthorized, Message: "no usable access token was given",
			Detail: "check the token's address, at " + endpoint.Host,
		}
	}
	refusal, ok := errors.AsType[*signin.TokenError](err)
	if !ok {
		return s.unreachable(ctx, endpoint, err)
	}
	words := s.secrets.Quote(signedToken.ReplaceAllString(refusal.Words, "[assertion]"))
	failure := backend.Errorf(codeOf(refusal.Status), "the token server answered HTTP %d: %s", refusal.Status, words)
	if refusal.Status/100 == 2 {
		failure.Code = backend.CodeUnauthorized
	}
	failure.HTTPStatus, failure.ProviderCode = refusal.Status, refusal.Code
	failure.RetryAfter, failure.Detail = refusal.RetryAfter.Seconds(), "it is at "+endpoint.Host
	return failure
}

var signedToken = regexp.MustCompile(`eyJ[\w-]+\.[\w-]+\.[\w-]*`)

// boundTransport ties requests to a context, which the library's JWT flow does not pass on.
type boundTransport struct {
	ctx  context.Context
	base http.RoundTripper
}

func (t boundTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	return t.base.RoundTrip(req.WithContext(t.ctx))
}

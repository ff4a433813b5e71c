package config

import (
	"slices"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document"
)

var (
	exchangeKeys = []string{
		"audience", "resource", "scopes", "client_id", "client_secret", "client_secret_in_body", "token_url",
		"on_behalf_of",
	}
	// connectionKeys are those under per_user that do not say where an account comes from.
	connectionKeys = []string{"keep", "max_connections", "max_per_user", "idle", "list_with_first_user"}
)

// readExchange says whether the entry has token_exchange, which makes it per_user. It then reads that key too.
func (e *Entry) readExchange(perUser *document.Node) bool {
	n := e.Get("token_exchange")
	// A key whose lines were removed must not hand users the operator's account.
	if n == nil || !n.Absent() && n.Kind != document.Object && !e.Bool(n, false) {
		return false
	}
	if !slices.Contains(e.kind.PerUser, backend.InHeader) {
		others := e.kindNames(func(kind Kind) bool { return slices.Contains(kind.PerUser, backend.InHeader) })
		e.Refuse(n, `"token_exchange" applies to the transports %s`, inWords(others))
		return true
	}
	if perUser.Is(document.Object) {
		e.CheckKeys(perUser, perUserKeys)
	} else if !e.Bool(perUser, true) {
		e.Flaw(perUser, `"token_exchange" gives each user an account of their own; remove "per_user: false"`)
	}
	for _, line := range perUser.Children() {
		if slices.Contains(perUserKeys, line.Key) && !slices.Contains(connectionKeys, line.Key) {
			e.Flaw(line, `%q under "per_user" does not apply beside "token_exchange"; remove it`, line.Key)
		}
	}
	a := &e.Spec.Account
	if a.OAuth.Wanted {
		e.Flaw(n, `"token_exchange" and "oauth" contradict each other; remove one`)
	}
	a.PerUser, a.Keep, a.Exchange = true, e.Names(perUser.Get("keep")), e.exchange(n)
	a.Fields = []backend.Field{{Name: "Authorization", In: backend.InHeader}}
	a.OperatorHasCredential = e.Spec.HasHeader("Authorization")
	e.readConnectionBounds(perUser)
	e.withholdSecrets(n)
	return true
}

func (e *Entry) exchange(n *document.Node) *backend.Exchange {
	if n.Kind == document.Object {
		e.CheckKeys(n, exchangeKeys)
	}
	x := &backend.Exchange{
		Audience: e.trimmed(n.Get("audience")), Resource: e.trimmed(n.Get("resource")), Scopes: e.upstreamScopes(n),
		ClientID: e.trimmed(n.Get("client_id")), ClientSecret: e.clientSecret(n),
		SecretInBody: e.Bool(n.Get("client_secret_in_body"), false),
		TokenURL:     e.addressUnder(n, "token_url"), OnBehalfOf: e.Bool(n.Get("on_behalf_of"), false),
	}
	if x.OnBehalfOf && len(x.Scopes) == 0 {
		e.Flaw(n, `"on_behalf_of" needs "scopes", such as api://APPLICATION/.default`)
	}
	if e.identity == nil || e.identity.OIDC == nil {
		e.Refuse(n, `"token_exchange" needs users who sign in at an identity provider; add "oidc" under "auth"`)
		return x
	}
	x.Issuer, x.OwnAudience = e.identity.OIDC.Issuer, e.identity.OIDC.Audience
	// The broker's secret is for its own provider, so it goes to no token_url of an entry's.
	if broker := e.identity.OIDC.Broker; broker != nil && x.ClientID == "" && x.TokenURL == "" {
		x.ClientID, x.ClientSecret = broker.ClientID, broker.ClientSecret
	}
	if x.ClientID == "" {
		e.Refuse(n, `"token_exchange" needs "client_id", unless it asks the provider of "auth.oidc.broker" `+
			`and has no "token_url"`)
	}
	return x
}

package accounts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/secret/signin"
	"github.com/sandmesh/sandmesh/internal/store"
)

// needs say what an account for a backend consists of.
type needs struct {
	fields []backend.Field
	// provider and seed are a REST API's. An MCP server's provider has to be discovered.
	provider *signin.Provider
	seed     func(backend.Spec) string
	// target is the hash of all that tokens are bound to.
	target string
	// host is the only one that a stored secret goes to. It is empty for a child process.
	host string
	// address is the backend's.
	address string
}

// credential is an account, ready for use. The zero value stands for the entry's own settings.
type credential struct {
	user string
	// id differs between credentials that must not share a connection.
	id string
	// fromRequest says that it came with a request, and is not stored.
	fromRequest bool
	needs       needs
	values      map[string]string
	// grant is nil unless the account has tokens that are kept.
	grant  *signin.Grant
	record record
	// subject is set where the account comes of a token exchange.
	subject subjectToken
}

func digest(parts ...any) string {
	sum := sha256.Sum256(jsontext.Marshal(parts))
	return hex.EncodeToString(sum[:])
}

func (u *upstream) needs() (needs, *backend.Error) {
	if u.api == nil {
		address := u.spec.URL
		return needs{fields: u.spec.Account.Fields, target: digest(address), host: hostOf(address), address: address}, nil
	}
	described, loaded := u.api.Needs()
	if !loaded {
		return needs{}, backend.Errorf(backend.CodeUnavailable, "the API's description is not loaded; see why with sandmesh check")
	}
	n := needs{fields: described.Fields, provider: described.Provider, seed: described.Seed, host: hostOf(described.Base)}
	n.address = described.Base
	if n.provider != nil {
		// A new first token from the operator replaces those that came of the old one.
		n.target = digest(described.Base, n.provider.TokenURL, u.seed(n, nil))
	}
	return n, nil
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(parsed.Hostname())
}

// seed returns the refresh token that an account starts from, if it has one.
func (u *upstream) seed(n needs, values map[string]string) string {
	if n.provider == nil {
		return ""
	}
	spec := u.spec
	if spec.Account.PerUser {
		spec = spec.ForUser(n.fields, values)
	}
	return n.seed(spec)
}

func authRequired(why string) *backend.Error {
	return &backend.Error{Code: backend.CodeAuthRequired, Message: why}
}

// credentialOf never gives a user another's account, nor the operator's.
func (u *upstream) credentialOf(ctx context.Context, who access.Caller) (credential, *backend.Error) {
	if u.spec.Account.Exchange != nil {
		return u.exchangeCredential(who)
	}
	name, secret := u.headerSecret(who)
	if secret == "" && !u.spec.Account.Stored {
		return credential{}, authRequired("the request has no credential")
	}
	if secret == "" {
		return u.stored(ctx, who.User)
	}
	n, failure := u.needs()
	if failure != nil {
		return credential{}, failure
	}
	values, err := Input{Secret: secret}.resolve(n.fields)
	if err != nil {
		return credential{}, authRequired("the header " + name + " cannot be used: " + err.Error())
	}
	return credential{user: who.User, id: digest(values), fromRequest: true, needs: n, values: values}, nil
}

func (u *upstream) headerSecret(who access.Caller) (name, secret string) {
	for _, name := range u.spec.Account.RequestHeaders {
		if secret := who.Credentials[name]; secret != "" {
			return name, secret
		}
	}
	return "", ""
}

func (u *upstream) key(user string) store.SecretKey {
	return Ref{Backend: u.spec.Name, User: user}.key()
}

// stored asks the store each time, so that a change on any replica holds for the next call.
func (u *upstream) stored(ctx context.Context, user string) (credential, *backend.Error) {
	row, err := u.service.opts.Store.Secret(ctx, u.key(user))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return u.credentialIn(nil, user)
	case err != nil:
		return credential{}, storeFailure(err)
	}
	return u.credentialIn([]store.Secret{row}, user)
}

// credentialIn returns a user's account, given rows of the store that hold it if there is one.
func (u *upstream) credentialIn(rows []store.Secret, user string) (credential, *backend.Error) {
	n, failure := u.needs()
	if failure != nil {
		return credential{}, failure
	}
	c, key := credential{user: user, needs: n}, u.key(user)
	var err error
	if at := slices.IndexFunc(rows, func(row store.Secret) bool { return row.SecretKey == key }); at >= 0 {
		err = u.service.open(rows[at], &c.record)
	}
	switch {
	case err != nil:
		return credential{}, &backend.Error{Code: backend.CodeAuthRequired, Message: "the stored credential cannot be read", Detail: err.Error()}
	case !u.spec.Account.PerUser || c.record.Given.empty():
	case c.record.Host != n.host:
		return credential{}, authRequired("the stored credential was given for another host than the backend has now")
	default:
		if c.values, err = c.record.Given.resolve(n.fields); err != nil {
			return credential{}, authRequired("the stored credential no longer fits: " + err.Error())
		}
	}
	if c.record.Grant != nil && c.record.Target == n.target {
		c.grant = new(*c.record.Grant)
	} else if seed := u.seed(n, c.values); seed != "" {
		c.grant = new(n.provider.NewGrant(seed))
	}
	switch {
	case c.grant == nil && c.values == nil:
		return credential{}, authRequired(noAccount)
	case c.grant != nil && !c.grant.Usable():
		return credential{}, authRequired(signInEnded)
	}
	c.id = digest(user, c.record.ID, n.target)
	return c, nil
}

const (
	noAccount   = "no account is connected"
	signInEnded = "the sign-in has expired or was revoked"
)

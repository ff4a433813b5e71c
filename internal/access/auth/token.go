package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	josejson "github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/sandmesh/sandmesh/internal/access"
)

// clockSkew is allowed before a token starts, and not after it ends.
const clockSkew = time.Minute

var (
	// algorithms has no HMAC, for which a public key could be passed off as the secret.
	algorithms = []jose.SignatureAlgorithm{
		jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512,
		jose.EdDSA,
	}
	resourcePath = regexp.MustCompile(`^(/|(/connectors/[^/]+)?/mcp)?$`)

	errSignature = errors.New("the token is not signed by a key of the issuer")
	errExpired   = errors.New("the token has expired: get a new one")
)

// verified is a token that passed, which it does until it expires or the keys are fetched again.
type verified struct {
	who     access.Caller
	expires time.Time
	keysOf  time.Time
}

func (r *rules) checkToken(ctx context.Context, compact string, hash digest) (access.Caller, error) {
	if seen, ok := r.verified.Get(hash); ok && time.Now().Before(seen.expires) {
		if known, err := r.provider.current(ctx); err != nil {
			return access.Caller{}, err
		} else if known.at.Equal(seen.keysOf) {
			return withProviderToken(seen.who, compact, seen.expires), nil
		}
	}
	token, err := jose.ParseSignedCompact(compact, algorithms)
	if err != nil {
		return access.Caller{}, fmt.Errorf("%w, nor a JWT signed with RSA, ECDSA or EdDSA", errUnknown)
	}
	// What can be refused without the provider is, so that other issuers' tokens cause no fetch.
	payload := token.UnsafePayloadWithoutVerification()
	expires, err := checkValidity(payload, r.config.OIDC)
	if err != nil {
		return access.Caller{}, err
	}
	known, err := r.checkSignature(ctx, token)
	if err != nil {
		return access.Caller{}, err
	}
	var all claims
	if err := json.Unmarshal(payload, &all); err != nil {
		return access.Caller{}, errors.New("the token's claims are not a JSON object")
	}
	headerType := text(token.Signatures[0].Protected.ExtraHeaders[jose.HeaderType])
	if err := all.checkKind(headerType, r.config.OIDC.AcceptIDTokens); err != nil {
		return access.Caller{}, err
	}
	who, err := all.caller(r.config.OIDC)
	if err == nil {
		err = all.checkScopes(r.config.OIDC.Scopes)
	}
	if err != nil {
		return access.Caller{}, err
	}
	r.verified.Add(hash, verified{who, expires, known.at})
	return withProviderToken(who, compact, expires), nil
}

// withProviderToken is applied to each request's caller, so that the cache holds no token.
func withProviderToken(who access.Caller, token string, expires time.Time) access.Caller {
	who.ProviderToken = func(context.Context) (string, error) {
		if !time.Now().Before(expires) {
			return "", errExpired
		}
		return token, nil
	}
	return who
}

func checkValidity(payload []byte, oidc *OIDC) (expires time.Time, _ error) {
	var token struct {
		Issuer    string           `json:"iss"`
		Audience  jwt.Audience     `json:"aud"`
		Expiry    *jwt.NumericDate `json:"exp"`
		NotBefore *jwt.NumericDate `json:"nbf"`
	}
	now := time.Now()
	switch {
	case josejson.Unmarshal(payload, &token) != nil:
		return expires, errors.New("the token's iss, aud, exp or nbf is malformed")
	case token.Issuer != oidc.Issuer:
		return expires, fmt.Errorf("the token is from another issuer: get one from %s", oidc.Issuer)
	case !slices.ContainsFunc(token.Audience, func(audience string) bool { return isFor(audience, oidc.Audience) }):
		return expires, fmt.Errorf("the token is for another audience: get one for %s", oidc.Audience)
	case token.Expiry == nil:
		return expires, errors.New("the token has no expiry")
	case !now.Before(token.Expiry.Time()):
		return expires, errExpired
	case now.Add(clockSkew).Before(token.NotBefore.Time()):
		return expires, errors.New("the token is not valid yet")
	}
	return token.Expiry.Time(), nil
}

// isFor lets an audience that is an address stand for the MCP endpoints below it too, since a client
// asks for a token for the endpoint that it connects to.
func isFor(audience, ours string) bool {
	path, below := strings.CutPrefix(audience, strings.TrimSuffix(ours, "/"))
	return audience == ours || below && strings.HasPrefix(ours, "http") && strings.Contains(ours, "://") &&
		resourcePath.MatchString(path)
}

func (r *rules) checkSignature(ctx context.Context, token *jose.JSONWebSignature) (*published, error) {
	known, err := r.provider.current(ctx)
	if err != nil {
		return nil, err
	}
	valid, keyKnown := known.verify(token)
	if valid {
		return known, nil
	}
	// Also for a known name, which some providers keep when they replace the key.
	fresh, err := r.provider.refresh(ctx)
	if err != nil && !keyKnown {
		return nil, err
	}
	if err == nil && fresh != known {
		if valid, _ = fresh.verify(token); valid {
			return fresh, nil
		}
	}
	return nil, errSignature
}

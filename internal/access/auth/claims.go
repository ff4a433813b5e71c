package auth

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sandmesh/sandmesh/internal/access"
)

// maxDetail bounds an email address and a name.
const maxDetail = 320

// claims are those of a token whose signature has been checked.
type claims map[string]any

// UnmarshalJSON keeps every digit of a number, which may name a user.
func (c *claims) UnmarshalJSON(text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}

func (c claims) caller(oidc *OIDC) (access.Caller, error) {
	who := access.Caller{User: text(c.find(oidc.UserClaim)), Name: c.detail("name"), Roles: c.roles(oidc)}
	if err := access.CheckUserName(who.User); err != nil {
		return access.Caller{}, fmt.Errorf("the token's claim %s, which names the user, %w", oidc.UserClaim, err)
	}
	switch {
	case c["cnf"] != nil:
		return access.Caller{}, errors.New("the token is bound to a key, which this server does not check: " +
			"get a plain bearer token")
	case c.emailVerified(oidc.TrustEmail):
		who.Email = c.detail("email")
	case oidc.UserClaim == "email" && !oidc.TrustEmail && !c.has("email_verified"):
		return access.Caller{}, errors.New("the token does not say that its email address is verified: " +
			"the operator can add email_verified to the provider's tokens, or set auth.oidc.trust_email")
	case oidc.UserClaim == "email":
		return access.Caller{}, errors.New("the token's email address is not verified: " +
			"verify it with the identity provider")
	}
	if err := c.checkRolesClaim(oidc.RolesClaim); err != nil {
		return access.Caller{}, err
	}
	return who, nil
}

func (c claims) checkScopes(required []string) error {
	granted := slices.Concat(c.values("scope"), c.values("scp"))
	for _, scope := range required {
		if !slices.Contains(granted, scope) {
			return fmt.Errorf("%w: get one with %s", ErrScope, strings.Join(required, " "))
		}
	}
	return nil
}

// emailVerified goes by the operator's trust only where the token says nothing.
func (c claims) emailVerified(trusted bool) bool {
	if c.has("email_verified") {
		return isTrue(c["email_verified"])
	}
	// Entra says in xms_edov whether the owner of the address's domain is verified.
	return trusted && (!c.has("xms_edov") || isTrue(c["xms_edov"]))
}

// checkRolesClaim refuses a token whose roles cannot all be known, since a missing role could be one that denies.
func (c claims) checkRolesClaim(path string) error {
	if path == "" {
		return nil
	}
	// OpenID Connect lists in _claim_names what must be fetched from elsewhere.
	elsewhere := slices.ContainsFunc(c.values("_claim_names"), func(name string) bool {
		return strings.HasPrefix(path+".", name+".")
	})
	if elsewhere || path == "groups" && (isTrue(c["hasgroups"]) || c.has("groups:src1")) {
		return fmt.Errorf("the identity provider left the claim %s out of the token, as it does for a user in "+
			"too many groups (overage), so the roles are unknown: the operator can send only the groups "+
			"assigned to this application, or use app roles", path)
	}
	items, _ := c.find(path).([]any)
	for _, item := range items {
		switch item.(type) {
		case map[string]any, []any:
			return fmt.Errorf("the token's claim %s is not a list of names, so the roles are unknown: "+
				"the operator can have the identity provider send names", path)
		}
	}
	return nil
}

// roles keeps only those that the configuration defines.
func (c claims) roles(oidc *OIDC) []string {
	roles := slices.Clone(oidc.DefaultRoles)
	for _, value := range c.values(oidc.RolesClaim) {
		if oidc.RoleMap != nil {
			roles = append(roles, oidc.RoleMap[value]...)
		} else if slices.Contains(oidc.DefinedRoles, value) {
			roles = append(roles, value)
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// find follows a dotted path. A name may hold dots itself, as https://example.com/roles does.
func (c claims) find(path string) any {
	if value, ok := c[path]; ok && path != "" {
		return value
	}
	for at := range len(path) {
		if inner, ok := c[path[:at]].(map[string]any); ok && path[at] == '.' {
			if value := claims(inner).find(path[at+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// values reads a list, an object's keys or a single value. Only scopes are split at spaces: the
// group "former admin" must not give the role admin.
func (c claims) values(path string) (values []string) {
	switch claim := c.find(path).(type) {
	case nil:
	case []any:
		for _, item := range claim {
			values = append(values, text(item))
		}
	case map[string]any:
		for key, value := range claim {
			if value != nil && value != false {
				values = append(values, key)
			}
		}
	default:
		if values = []string{text(claim)}; path == "scope" || path == "scp" {
			values = strings.Fields(values[0])
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// detail drops what could not be pinned into a header.
func (c claims) detail(name string) string {
	if value := text(c[name]); len(value) <= maxDetail && !strings.ContainsFunc(value, unicode.IsControl) {
		return value
	}
	return ""
}

func text(claim any) string {
	switch value := claim.(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	}
	return ""
}

// isTrue allows for the providers that write a boolean in quotes.
func isTrue(claim any) bool { return claim == true || strings.EqualFold(text(claim), "true") }

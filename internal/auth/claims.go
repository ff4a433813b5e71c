package auth

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/sandmesh/sandmesh/internal/caller"
	"github.com/sandmesh/sandmesh/internal/config"
)

// maxDetail bounds an email address and a name.
const maxDetail = 320

// claims are those of a token whose signature has been checked.
type claims map[string]any

func (c claims) caller(cfg *config.Config) (caller.Caller, error) {
	oidc := cfg.Auth.OIDC
	// Some providers write the boolean in quotes.
	emailDoubtful := c["email_verified"] != nil && !strings.EqualFold(fmt.Sprint(c["email_verified"]), "true")
	who := caller.Caller{User: text(c.find(oidc.UserClaim)), Name: c.detail("name"), Roles: c.roles(cfg)}
	if err := config.CheckUserName(who.User); err != nil {
		return caller.Caller{}, fmt.Errorf("the token's claim %s, which names the user, %w", oidc.UserClaim, err)
	}
	switch {
	case c["cnf"] != nil:
		return caller.Caller{}, errors.New("the token is bound to a key, which this server does not check: get a plain bearer token")
	case !emailDoubtful:
		who.Email = c.detail("email")
	case oidc.UserClaim == "email":
		return caller.Caller{}, errors.New("the token's email address is not verified: verify it with the identity provider")
	}
	granted := slices.Concat(c.values("scope"), c.values("scp"))
	for _, scope := range oidc.Scopes {
		if !slices.Contains(granted, scope) {
			return caller.Caller{}, fmt.Errorf("%w: get one with %s", ErrScope, strings.Join(oidc.Scopes, " "))
		}
	}
	return who, nil
}

// roles keeps only those that the configuration defines.
func (c claims) roles(cfg *config.Config) []string {
	oidc := cfg.Auth.OIDC
	roles := slices.Clone(oidc.DefaultRoles)
	for _, value := range c.values(oidc.RolesClaim) {
		if oidc.RoleMap != nil {
			roles = append(roles, oidc.RoleMap[value]...)
		} else if _, defined := cfg.Roles[value]; defined {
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

package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/access/auth"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/document"
)

var (
	authKeys   = []string{"keys", "oidc"}
	apiKeyKeys = []string{"user", "sha256", "roles", "email", "name", "id", "expires"}
	oidcKeys   = []string{
		"issuer", "audience", "scopes", "user_claim", "roles_claim", "role_map", "default_roles", "client_id",
		"trust_email", "accept_id_tokens", "advertised_scopes", "broker",
	}

	// scopeName is RFC 6749's scope-token, which is safe inside a quoted header parameter.
	scopeName = regexp.MustCompile(`^[!#-\[\]-~]+$`)
)

func (r *File) keyVariable() string {
	return cmp.Or(strings.TrimSpace(r.Variable("SANDMESH_API_KEY")), strings.TrimSpace(r.Variable("TOOLMESH_API_KEY")))
}

func (r *File) auth(n *document.Node, roles map[string]access.Role) *auth.Config {
	variable := r.keyVariable()
	if n == nil && variable == "" {
		return nil
	}
	r.CheckKeys(n, authKeys)
	if n != nil && n.Blank() {
		r.Fault(n, `"auth" is empty; give it "keys" or "oidc", or remove it to serve loopback without authentication`)
	}
	settings := &auth.Config{OIDC: r.oidc(n.Get("oidc"), roles)}
	owners := map[[sha256.Size]byte]string{}
	if variable != "" {
		key := auth.Key{
			User: access.DefaultRole, Roles: []string{access.DefaultRole}, SHA256: sha256.Sum256([]byte(variable)),
			ID: "SANDMESH_API_KEY", // A person may have chosen this key, so its hash could give it away.
		}
		settings.Keys, owners[key.SHA256] = []auth.Key{key}, "SANDMESH_API_KEY"
	}
	if list := n.Get("keys"); r.Is(list, document.Array) {
		for _, item := range list.Children() {
			key, ok := r.apiKey(item, roles)
			if !ok {
				continue
			}
			if first, taken := owners[key.SHA256]; taken {
				r.Fault(item, `this key has the same hash as %s; make another with "sandmesh keys"`, first)
			}
			owners[key.SHA256] = fmt.Sprintf("the one on line %d", item.Line)
			settings.Keys = append(settings.Keys, key)
		}
	}
	// Not a fault, or a reload could never withdraw the last key.
	if len(settings.Keys) == 0 && settings.OIDC == nil {
		r.Warn(n, `"auth" has no keys and no "oidc", so every caller is refused; make a key with "sandmesh keys"`)
	}
	return settings
}

func (r *File) apiKey(n *document.Node, roles map[string]access.Role) (key auth.Key, ok bool) {
	if n.Kind != document.Object {
		r.Fault(n, `a key: got %s, want a mapping with "user" and "sha256"; "sandmesh keys" prints one`,
			decode.Describe(n.Kind))
		return key, false
	}
	r.CheckKeys(n, apiKeyKeys)
	line := func(key string) string {
		text := strings.TrimSpace(r.Text(n.Get(key)))
		if strings.ContainsFunc(text, unicode.IsControl) {
			r.Fault(n.Get(key), "%q must be one line", key)
		}
		return text
	}
	key = auth.Key{
		User: strings.TrimSpace(r.Text(n.Get("user"))), Email: line("email"), Name: line("name"),
		Roles: r.roleNames(n.Get("roles"), roles), ID: line("id"), Expires: r.keyExpiry(n.Get("expires")),
	}
	if key.HasExpired() {
		r.Warn(n, "this key has expired, and is refused; remove it, or give it a later date")
	}
	if err := access.CheckUserName(key.User); err != nil {
		r.Fault(n, `this key's "user" %v`, err)
	}
	if roles != nil && len(key.Roles) == 0 {
		r.Warn(n, `this key has no "roles", so its user has no tools`)
	}
	text := r.requiredSetting(n, "sha256")
	hash, err := hex.DecodeString(strings.TrimPrefix(text, "sha256:"))
	switch {
	case text == "":
	case err != nil || len(hash) != sha256.Size:
		r.Fault(n.Get("sha256"),
			`"sha256" must be the key's hash as 64 hexadecimal digits, not the key; "sandmesh keys" prints both`)
	case [sha256.Size]byte(hash) == sha256.Sum256(nil), [sha256.Size]byte(hash) == sha256.Sum256([]byte("\n")):
		r.Fault(n.Get("sha256"), `"sha256" is the hash of an empty key; make a key with "sandmesh keys"`)
	default:
		key.SHA256, ok = [sha256.Size]byte(hash), true
	}
	return key, ok
}

// keyExpiry takes no empty value, which would make a key last that was meant to end.
func (r *File) keyExpiry(n *document.Node) time.Time {
	if n == nil {
		return time.Time{}
	}
	text, ok := r.setting(n)
	expires, err := auth.ParseExpiry(text)
	if ok && err != nil {
		r.Fault(n, `"expires" %v; leave it out for a key that lasts`, err)
	}
	return expires
}

// roleNames reads one name or a list. An undefined role is a fault even without a roles section,
// where it would otherwise give every tool to somebody who was meant to have a few.
func (r *File) roleNames(n *document.Node, roles map[string]access.Role) (names []string) {
	items := []*document.Node{n}
	if !n.Is(document.String) {
		items = r.Items(n)
	}
	for _, item := range items {
		if _, defined := roles[item.Text()]; !defined {
			advice := `define it under the top-level "roles"`
			if near, _ := decode.Nearest(item.Text(), slices.Sorted(maps.Keys(roles))); near != "" {
				advice = "the nearest under \"roles\" is " + decode.Quote(near)
			}
			r.Fault(item, "the role %s is not defined; %s", decode.Quote(item.Text()), advice)
		}
		names = append(names, item.Text())
	}
	return names
}

func (r *File) oidc(n *document.Node, roles map[string]access.Role) *auth.OIDC {
	if !r.section(n, oidcKeys) {
		return nil
	}
	optional := func(key string) string {
		value, _ := r.setting(n.Get(key))
		return value
	}
	oidc := &auth.OIDC{
		Issuer: r.requiredSetting(n, "issuer"), Broker: r.broker(n.Get("broker")),
		Scopes: r.scopes(n.Get("scopes")), AdvertisedScopes: r.scopes(n.Get("advertised_scopes")),
		UserClaim: cmp.Or(optional("user_claim"), "sub"), RolesClaim: optional("roles_claim"),
		ClientID:       optional("client_id"),
		DefaultRoles:   r.roleNames(n.Get("default_roles"), roles),
		DefinedRoles:   slices.Sorted(maps.Keys(roles)),
		TrustEmail:     r.Bool(n.Get("trust_email"), false),
		AcceptIDTokens: r.Bool(n.Get("accept_id_tokens"), false),
	}
	r.checkIssuer(n.Get("issuer"), oidc.Issuer)
	if oidc.Broker == nil || n.Get("audience") != nil {
		oidc.Audience = r.requiredSetting(n, "audience")
	}
	if oidc.Broker != nil {
		r.warnOfUnusedWithBroker(n)
	}
	if roleMap := n.Get("role_map"); roleMap != nil {
		// A map whose last line was removed must not let the claim name roles directly.
		oidc.RoleMap = map[string][]string{}
		for _, value := range r.Members(roleMap) {
			oidc.RoleMap[value.Key] = r.roleNames(value, roles)
		}
		if oidc.RolesClaim == "" {
			r.Fault(roleMap, `"role_map" needs "roles_claim", the claim whose values it maps, such as groups`)
		}
	}
	switch {
	case roles == nil && oidc.Broker != nil:
		r.Warn(n, `without a "roles" section, everybody whom the provider signs in may use every tool`)
	case roles == nil:
		r.Warn(n, `without a "roles" section, every token for this audience may use every tool`)
	case oidc.RolesClaim == "" && len(oidc.DefaultRoles) == 0:
		r.Warn(n, `without "roles_claim" or "default_roles", tokens give no role and so no tools`)
	}
	return oidc
}

// scopes returns nil only if the key is left out.
func (r *File) scopes(n *document.Node) []string {
	if n == nil {
		return nil
	}
	scopes := []string{}
	for _, scope := range r.Items(n) {
		if !scopeName.MatchString(scope.Text()) {
			r.Fault(scope, `an item of %s must be one word without quotes; separate scopes with commas`,
				decode.Label(n))
		}
		scopes = append(scopes, scope.Text())
	}
	return scopes
}

func (r *File) checkIssuer(n *document.Node, issuer string) {
	switch address := plainURL(issuer); {
	case issuer == "":
	case address == nil || strings.Contains(address.Path, "/.well-known/"):
		r.Fault(n, `"issuer" must be the address in the tokens' iss claim, such as https://id.example.com, `+
			`without /.well-known/...`)
	case address.Scheme == "http":
		if ip, _ := netip.ParseAddr(address.Hostname()); !ip.IsLoopback() && address.Hostname() != "localhost" {
			r.Warn(n, `"issuer" is not https, so whoever can alter traffic to it can forge tokens`)
		}
	}
}

package config_test

import (
	"github.com/sandmesh/sandmesh/internal/config"

	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/access/auth"
	"github.com/sandmesh/sandmesh/internal/audit"
)

func hashOf(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }

func TestHosting(t *testing.T) {
	t.Setenv("TEST_DB", "postgres://user:password@db/mesh")
	t.Setenv("TEST_HASH", strings.ToUpper(hashOf("one"))+"\n")
	dir := t.TempDir()
	write(t, filepath.Join(dir, "shop.dadl"), "backend: {tools: {refund: {access: billing}}}")
	text := `
public_url: HTTPS://Mesh.Example.com:443/tools/
store: ${TEST_DB}
tls: {cert: cert.pem, key: key.pem}
audit: {retention: 7d, max_size: 2GiB, stream: audit.jsonl, record: full}
approvals: {expiry: 1h, max_paused: 3, journal: 1MiB}
auth:
  keys: [{user: ci, sha256: "${TEST_HASH}", roles: [editor], email: ci@example.com, name: Build}]
  oidc: {issuer: "https://id.example.com/", audience: mesh, scopes: [tools], roles_claim: groups,
         role_map: {42: editor, leads: [editor, lead]}, default_roles: [guest], client_id: console,
         trust_email: true, accept_id_tokens: true}
roles:
  editor: {allow: ["*"], deny: [shop/delete_*], access: [read, billing], deny_access: [admin], approve: ["*/merge"],
           approve_access: [dangerous], separate_approver: true, approver: [shop/*], limits: {memory: 8MiB}, rate: 100/5min}
  lead: {approver: true, auditor: true, admin: true}
  guest:
backends: [{name: shop, dadl: shop.dadl, url: "https://shop.example.com"}]`
	cfg := mustLoad(t, write(t, filepath.Join(dir, "s.yaml"), text))
	equal(t, cfg.Warnings, nil)
	equal(t, cfg.Hosting, config.Hosting{
		PublicURL: "https://mesh.example.com/tools", Store: "postgres://user:password@db/mesh",
		TLS:       config.TLS{Cert: filepath.Join(dir, "cert.pem"), Key: filepath.Join(dir, "key.pem")},
		Audit:     audit.Config{Retention: 7 * 24 * time.Hour, MaxSize: 2 << 30, Stream: filepath.Join(dir, "audit.jsonl"), Full: true},
		Approvals: config.Approvals{Expiry: time.Hour, MaxPaused: 3, Journal: 1 << 20},
		Auth: &auth.Config{
			Keys: []auth.Key{{User: "ci", Email: "ci@example.com", Name: "Build", SHA256: sha256.Sum256([]byte("one")), Roles: []string{"editor"}}},
			OIDC: &auth.OIDC{
				Issuer: "https://id.example.com/", Audience: "mesh", Scopes: []string{"tools"}, UserClaim: "sub", RolesClaim: "groups",
				RoleMap: map[string][]string{"42": {"editor"}, "leads": {"editor", "lead"}}, DefaultRoles: []string{"guest"}, ClientID: "console",
				TrustEmail: true, AcceptIDTokens: true, DefinedRoles: []string{"editor", "guest", "lead"},
			},
		},
		Roles: map[string]access.Role{
			"editor": {
				Allow: []string{"*"}, Deny: []string{"shop/delete_*"}, Access: []string{"read", "billing"}, DenyAccess: []string{"admin"},
				Approve: []string{"*/merge"}, ApproveAccess: []string{"dangerous"}, SeparateApprover: true, Approver: []string{"shop/*"},
				Limits: access.Limits{Memory: 8 << 20}, Rate: access.Rate{Requests: 100, Per: 5 * time.Minute},
			},
			"lead":  {Approver: []string{"*"}, Auditor: true, Admin: true},
			"guest": {},
		},
	})
}

func TestHostingFaults(t *testing.T) {
	key := func(more string) string { return "auth: {keys: [{sha256: " + hashOf("one") + ", " + more + "}]}\n" }
	const oidc = "auth: {oidc: {issuer: 'https://h', audience: a, "
	for text, want := range map[string]string{
		"auth:":                          `"auth" is empty`,
		"auth: {}":                       `"auth" is empty`,
		"auth: false":                    `want a mapping`,
		`{"mcpServers": {}, "auth": {}}`: `"auth" is empty`,
		"auth: {key: []}":                `nearest valid key is "keys"`,
		"auth: {keys: [SECRET]}":         `want a mapping with "user" and "sha256"`,
		"auth: {keys: [{user: a}]}":      `needs a value for "sha256"`,
		"auth: {keys: [{user: a, sha256: SECRET}]}":             `not the key`,
		"auth: {keys: [{user: a, sha256: '${TEST_UNSET}'}]}":    `TEST_UNSET is not set`,
		"auth: {keys: [{user: a, sha256: " + hashOf("") + "}]}": `hash of an empty key`,
		key("user: a}, {user: b, sha256: " + hashOf("one")):     `same hash as the one on line 1`,
		key("user: ' '"): `"user" is empty`,
		key("user: 'public:https://example.com'"):                   `must not start with "public:"`,
		key(`user: "a\nb"`):                                         `must be one line`,
		key(`user: a, email: "a\nb"`):                               `"email" must be one line`,
		key("user: a, roles: [reader]"):                             `the role "reader" is not defined`,
		key("user: a, roles: [raeder]") + "roles: {reader: {}}":     `the nearest under "roles" is "reader"`,
		"auth: {oidc: }":                                            `needs a value for "issuer"`,
		"auth: {oidc: {issuer: 'https://h'}}":                       `needs a value for "audience"`,
		"auth: {oidc: {issuer: 'https://u:SECRET@h', audience: a}}": `"issuer" must be the address`,
		oidc + "scopes: [a b]}}":                                    `one word`,
		oidc + "role_map: {}}}":                                     `needs "roles_claim"`,
		oidc + "roles_claim: g, role_map: {a: b}}}":                 `the role "b" is not defined`,
		"roles:":                                   `"roles" has no value`,
		"roles: [reader]":                          `want a mapping`,
		"roles: {r: {denied: [a/b]}}":              `nearest valid key is "deny"`,
		"roles: {r: {deny: [github_*]}}":           `write "github/*"`,
		"roles: {r: {deny: [github/]}}":            `write "github/*"`,
		"roles: {r: {deny: github/*}}":             `want a list`,
		"roles: {r: {approver: github/*}}":         `true or false`,
		"roles: {r: {deny_access: [destructive]}}": `no tool can have the access class "destructive"; use read, write`,
		"roles: {r: {approve_access: [Write]}}":    `no tool can have the access class "Write"`,
		"roles: {r: {limits: {total_memory: 1}}}":  `unknown key "total_memory"`,
		"roles: {r: {rate: 60}}":                   `such as 10/s`,
		"roles: {r: {rate: 0/s}}":                  `such as 10/s`,
		"roles: {r: {rate: 1/0s}}":                 `such as 10/s`,
		"roles: {r: {rate: 5/ms}}":                 `such as 10/s`,
		"store: mysql://u:SECRET@h/db":             `"store" must be sqlite or a URL`,
		"store: ${TEST_UNSET:-}":                   `"store" must be sqlite or a URL`,
		"public_url: mesh.example.com":             `"public_url" must be an address`,
		"public_url: https://h/?key=SECRET":        `"public_url" must be an address`,
		"tls:":                                     `needs a value for "cert"`,
		"tls: {cert: a}":                           `needs a value for "key"`,
		"audit: {stream: true}":                    `stdout, stderr or the path`,
		"audit: {stream: stdot}":                   `stdout, stderr or the path`,
		"audit: {record: all}":                     `calls or full`,
	} {
		_, err := loadFile(write(t, filepath.Join(t.TempDir(), "config"), text))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s\n got %v\nwant %s, and no value", text, err, want)
		}
	}
}

func TestHostingWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"roles: {default: {access: [read]}}":                           `add allow: ["*"]`,
		"roles: {default: {deny: [manaul/*]}}":                         `no backend matches "manaul", so that pattern has no effect; the nearest is "manual"`,
		"roles: {default: {deny: [manual/get.*]}}":                     `only * is special`,
		"roles: {reader: {}}":                                          `nobody has tools`,
		"auth: {keys: }":                                               `every caller is refused`,
		"auth: {oidc: {issuer: 'http://id', audience: a}}":             `"issuer" is not https`,
		"auth: {oidc: {issuer: 'https://id', audience: a}}":            `may use every tool`,
		"auth: {oidc: {issuer: 'https://id', audience: a}}\nroles: {}": `tokens give no role`,
	} {
		contains(t, strings.Join(load(t, text).Warnings, "\n"), want)
	}
}

func TestEmptiedListsStayClosed(t *testing.T) {
	cfg := load(t, "auth: {keys: , oidc: {issuer: 'https://h', audience: a, roles_claim: g, role_map: }}\nroles: {r: {allow: ['*'], access: }}")
	equal(t, cfg.Auth.OIDC.RoleMap, map[string][]string{})
	equal(t, cfg.Roles["r"].Access, []string{})
	equal(t, load(t, "roles: {}").Roles, map[string]access.Role{})
	equal(t, load(t, "auth: {keys: []}").Auth, &auth.Config{})
}

func TestKeyFromTheEnvironment(t *testing.T) {
	for _, name := range []string{"SANDMESH_API_KEY", "TOOLMESH_API_KEY"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "one\n")
			want := &auth.Config{Keys: []auth.Key{{
				User: "default", Roles: []string{"default"}, SHA256: sha256.Sum256([]byte("one")), ID: "SANDMESH_API_KEY",
			}}}
			equal(t, mustLoad(t, "").Auth, want)
			equal(t, load(t, "backends: []").Auth, want)
			contains(t, fmt.Sprint(load(t, "roles: {}").Warnings), "that key has no tools")
			equal(t, len(load(t, "auth: {keys: [{user: ci, sha256: "+hashOf("two")+"}]}").Auth.Keys), 2)
		})
	}
}

func TestRolesMayNameSavedScripts(t *testing.T) {
	equal(t, load(t, "roles: {default: {allow: ['*'], deny: [saved/*], approve: [saved/pay]}}").Warnings, nil)
}

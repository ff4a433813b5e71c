package main

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

func keyOf(user string) string { return "test-key-of-" + user }

func keyEntry(user string, roles ...string) object {
	return object{"user": user, "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(keyOf(user)))), "roles": append([]string{}, roles...)}
}

func withKeyOf(user string) []string { return []string{"Authorization", "Bearer " + keyOf(user)} }

// forgeries returns a good token's claims unsigned, and signed with the provider's public key as an HMAC secret.
func forgeries(t *testing.T, provider *testenv.OIDC, good string) (unsigned, symmetric string) {
	t.Helper()
	var key jose.JSONWebKey
	if err := key.UnmarshalJSON([]byte((&server{t: t, url: provider.Issuer}).request("GET /jwks", "").Get("keys.0").Raw)); err != nil {
		t.Fatal(err)
	}
	withHeader := func(algorithm string) string {
		return base64.RawURLEncoding.EncodeToString([]byte(encode(object{"alg": algorithm, "kid": key.KeyID}))) + "." + strings.Split(good, ".")[1]
	}
	der, _ := x509.MarshalPKIXPublicKey(key.Key)
	mac := hmac.New(sha256.New, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))
	mac.Write([]byte(withHeader("HS256")))
	return withHeader("none") + ".", withHeader("HS256") + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// guardRow is a request for one operation, and the status that it gets.
type guardRow struct {
	// path defaults to the operation's own.
	path, body string
	headers    []string
	// open says that those without a valid token get status too.
	open   bool
	status int
	// byRole holds the statuses that differ. The role "" is that of a user who has none.
	byRole map[string]int
}

// send follows no redirect.
func (row guardRow) send(s *server, method string, headers ...string) response {
	request, _ := http.NewRequest(strings.ToUpper(method), s.url+row.path, strings.NewReader(row.body))
	for header := range slices.Chunk(append(headers, row.headers...), 2) {
		request.Header.Set(header[0], header[1])
	}
	answer, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	return response{gjson.ParseBytes(text), answer.StatusCode, answer.Header}
}

func TestEveryRouteAgainstEveryCaller(t *testing.T) {
	t.Parallel()
	const site = "https://www.example.com"
	provider, other := testenv.StartOIDC(t, testenv.OIDCOptions{}), testenv.StartOIDC(t, testenv.OIDCOptions{})
	roles := object{
		"reader": object{"allow": []string{"*"}, "access": []string{"read"}}, "held": object{"allow": []string{"*"}, "approve": []string{"wiki/list"}},
		"approver": object{"approver": true}, "auditor": object{"auditor": true}, "admin": object{"admin": true},
	}
	keys := []object{keyEntry("user-")}
	for role := range roles {
		keys = append(keys, keyEntry("user-"+role, role))
	}
	wiki := filepath.Dir(writeFile(t, filepath.Join(t.TempDir(), "page.md"), "# Page\n\nText."))
	crm := mockmcp.Stdio(t, mockmcp.Options{}).Spec
	s := serve(t, configFile(t, object{
		"store": testenv.StartPostgres(t).URL,
		"roles": roles, "backends": []object{{"name": "wiki", "path": wiki}, entry(crm, "name", "crm", "per_user", true, "credential_env", object{"TOKEN": "crm"})},
		"publish": []object{{"origin": site, "tools": []string{"wiki/search"}}},
		"auth":    object{"keys": keys, "oidc": object{"issuer": provider.Issuer, "audience": "sandmesh", "scopes": []string{"tools"}, "roles_claim": "groups"}},
	}), "SANDMESH_SEAL_KEYS="+olderSealKey)

	type sender struct {
		authorization, role string
		// refusal is the status on routes that need a token, or zero.
		refusal int
	}
	token := func(from *testenv.OIDC, want testenv.OIDCToken) string {
		want.Subject, want.Groups = "user-admin", []string{"admin", "reader"}
		return "Bearer " + from.Token(want)
	}
	unsigned, symmetric := forgeries(t, provider, token(provider, testenv.OIDCToken{}))
	senders := map[string]sender{
		"nobody":           {refusal: 401},
		"a wrong key":      {"Bearer " + keyOf("nobody"), "", 401},
		"a key's hash":     {fmt.Sprint("Bearer ", keys[0]["sha256"]), "", 401},
		"another scheme":   {"Basic " + keyOf("user-admin"), "", 401},
		"expired":          {token(provider, testenv.OIDCToken{Lifetime: -time.Second}), "", 401},
		"foreign audience": {token(provider, testenv.OIDCToken{Audience: "other"}), "", 401},
		"foreign issuer":   {token(other, testenv.OIDCToken{}), "", 401},
		"foreign signer":   {token(other, testenv.OIDCToken{Claims: object{"iss": provider.Issuer}}), "", 401},
		"unsigned":         {"Bearer " + unsigned, "", 401},
		"HMAC":             {"Bearer " + symmetric, "", 401},
		"missing scope":    {token(provider, testenv.OIDCToken{Scope: "other"}), "", 403},
	}
	for _, role := range []string{"", "reader", "held", "approver", "auditor", "admin"} {
		senders["the key of role "+role] = sender{"Bearer " + keyOf("user-"+role), role, 0}
		senders["a token of role "+role] = sender{"bearer " + provider.Token(testenv.OIDCToken{Subject: "user-" + role, Groups: []string{role}}), role, 0}
	}

	paused := s.request("POST /execute", `{"code": "await toolmesh.wiki_search({query: 'page'}); toolmesh.wiki_list({})"}`, withKeyOf("user-held")...)
	run, approval := "/runs/"+paused.Get("id").Str, "/approvals/"+paused.Get("approvals.0.id").Str
	// Once it is decided, every further decision gets the same answer.
	s.request("POST "+approval, `{"decision": "deny"}`, withKeyOf("user-approver")...)

	const initialize = `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}`
	mcp, fromSite := []string{"Content-Type", "application/json", "Accept", "application/json, text/event-stream"}, []string{"Origin", site}
	withTools := func(status int) map[string]int { return map[string]int{"reader": status, "held": status} }
	rows := map[string]guardRow{
		"POST /mcp":   {body: initialize, headers: mcp, status: 200},
		"GET /mcp":    {headers: mcp, status: 400},
		"DELETE /mcp": {headers: mcp, status: 400},

		"GET /discover":     {status: 200},
		"POST /discover":    {body: `{"query": "search"}`, status: 200},
		"POST /execute":     {body: `{"code": "toolmesh.wiki_list({})"}`, status: 200},
		"GET /tools/{name}": {path: "/tools/wiki_get", status: 404, byRole: withTools(200)},
		"GET /tools":        {status: 200},
		"GET /types.d.ts":   {status: 200},
		"GET /backends":     {status: 200},
		"GET /me":           {status: 200},
		"GET /metrics":      {status: 403, byRole: map[string]int{"admin": 200}},

		"GET /runs":            {path: "/runs?user=user-held", status: 403, byRole: map[string]int{"held": 200, "auditor": 200}},
		"GET /runs/{id}":       {path: run, status: 404, byRole: map[string]int{"held": 200, "auditor": 200}},
		"GET /events":          {path: "/events?user=user-held", status: 403, byRole: map[string]int{"held": 200, "auditor": 200}},
		"GET /approvals":       {status: 200},
		"GET /approvals/{id}":  {path: approval, status: 404, byRole: map[string]int{"held": 200, "approver": 200}},
		"POST /approvals/{id}": {path: approval, body: `{"decision": "approve"}`, status: 404, byRole: map[string]int{"held": 403, "approver": 409}},

		"DELETE /runs/{id}":     {path: "/runs/run_none", status: 404},
		"GET /runs/{id}/script": {path: run + "/script", status: 404, byRole: map[string]int{"held": 200}},
		"GET /overview":         {path: "/overview?user=user-held", status: 403, byRole: map[string]int{"held": 200, "auditor": 200}},
		"GET /runs/{id}/result": {path: run + "/result", status: 404},
		"GET /runs/{id}/answer": {path: "/runs/run_0/answer", status: 404},
		"GET /scripts":          {path: "/scripts", status: 200},
		"GET /scripts/{name}":   {path: "/scripts/none", status: 404},
		"DELETE /tools/{name}":  {path: "/tools/saved_none", status: 404},

		"GET /connect/{backend}/client.json": {path: "/connect/crm/client.json", open: true, status: 200},

		"POST /connectors/{name}/mcp":     {path: "/connectors/wiki/mcp", body: initialize, headers: mcp, status: 404, byRole: withTools(200)},
		"GET /connectors/{name}/mcp":      {path: "/connectors/wiki/mcp", headers: mcp, status: 404, byRole: withTools(405)},
		"DELETE /connectors/{name}/mcp":   {path: "/connectors/wiki/mcp", headers: mcp, status: 404, byRole: withTools(405)},
		"GET /connectors/{name}/document": {path: "/connectors/wiki/document?id=page.md", status: 404, byRole: withTools(200)},

		"GET /credentials":                {status: 200},
		"PUT /credentials/{backend}":      {path: "/credentials/crm", body: `{"secret": "a user's own"}`, status: 404, byRole: withTools(204)},
		"DELETE /credentials/{backend}":   {path: "/credentials/crm", status: 404, byRole: withTools(204)},
		"POST /connect/{backend}":         {path: "/connect/wiki", status: 404, byRole: map[string]int{"reader": 403, "held": 403, "admin": 400}},
		"GET /connect/{backend}":          {path: "/connect/crm", open: true, status: 302, byRole: map[string]int{"": 404, "approver": 404, "auditor": 404, "admin": 404}},
		"GET /connect/{backend}/callback": {path: "/connect/crm/callback?state=a&code=b", open: true, status: 404},

		"GET /configuration": {status: 403, byRole: map[string]int{"admin": 200}},

		"GET /reviews":  {status: 403, byRole: map[string]int{"admin": 200}},
		"POST /reviews": {body: `{"backend": "crm", "id": "old"}`, status: 403, byRole: map[string]int{"admin": 409}},

		"GET /health":       {open: true, status: 200},
		"GET /ready":        {open: true, status: 200},
		"GET /openapi.json": {open: true, status: 200},

		"GET /.well-known/oauth-protected-resource":        {open: true, status: 200},
		"GET /.well-known/oauth-protected-resource/{path}": {path: "/.well-known/oauth-protected-resource/mcp", open: true, status: 200},

		"GET /.well-known/oauth-authorization-server":        {open: true, status: 404},
		"GET /.well-known/oauth-authorization-server/{path}": {open: true, status: 404},

		"POST /oauth/register":         {open: true, status: 404},
		"GET /oauth/authorize":         {open: true, status: 404},
		"POST /oauth/consent":          {open: true, status: 404},
		"GET /oauth/callback":          {open: true, status: 404},
		"POST /oauth/token":            {open: true, status: 404},
		"POST /oauth/revoke":           {open: true, status: 404},
		"GET /clients":                 {status: 404},
		"DELETE /clients/{id}":         {status: 404},
		"GET /users":                   {status: 403, byRole: map[string]int{"admin": 404}},
		"PUT /users/{user}/cut-off":    {status: 403, byRole: map[string]int{"admin": 404}},
		"DELETE /users/{user}/cut-off": {status: 403, byRole: map[string]int{"admin": 404}},

		"GET /":                    {open: true, status: 200},
		"GET /console/config.json": {open: true, status: 200},
		"GET /console/{file}":      {path: "/console/main.js", open: true, status: 200},

		"GET /webmcp.js":               {open: true, status: 200},
		"GET /webmcp/tools":            {headers: fromSite, open: true, status: 200},
		"POST /webmcp/tools":           {headers: []string{"Origin", "https://other.example.com"}, open: true, status: 403},
		"POST /webmcp/tools/{name}":    {path: "/webmcp/tools/search", body: `{"query": "page"}`, headers: fromSite, open: true, status: 200},
		"OPTIONS /webmcp/tools":        {headers: fromSite, open: true, status: 204},
		"OPTIONS /webmcp/tools/{name}": {path: "/webmcp/tools/search", headers: fromSite, open: true, status: 204},
	}

	document := contractOf(s)
	for path, item := range document.Get("paths").Map() {
		for method := range item.Map() {
			operation := strings.ToUpper(method) + " " + path
			row, ok := rows[operation]
			if delete(rows, operation); !ok {
				t.Errorf("%s has no row", operation)
				continue
			}
			row.path = cmp.Or(row.path, path)
			for name, from := range senders {
				want := cmp.Or(from.refusal, row.byRole[from.role], row.status)
				if row.open && from.refusal != 0 {
					want = row.status
				}
				answer := row.send(s, method, "Authorization", from.authorization)
				challenged := strings.HasPrefix(answer.header.Get("WWW-Authenticate"), "Bearer ")
				if answer.status != want || challenged != (from.refusal != 0 && !row.open) {
					t.Errorf("%s from %s: got %d %.200s, want %d; challenged: %v", operation, name, answer.status, answer.Raw, want, challenged)
				} else if err := document.check(operation, answer); err != nil {
					t.Errorf("%s from %s: %v", operation, name, err)
				}
			}
			if !row.open && row.send(s, method, append(withKeyOf("user-admin"), fromSite...)...).status != 403 {
				t.Errorf("%s is open to another origin", operation)
			}
		}
	}
	for operation := range rows {
		t.Errorf("%s is not a route", operation)
	}
	for name, from := range senders {
		if _, secret, ok := strings.Cut(from.authorization, " "); ok && strings.Contains(s.log.String(), secret) {
			t.Errorf("the log has the token of %s", name)
		}
	}
}

package main

import (
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

var companyProvider = testenv.OIDCOptions{Company: true}

func TestClientsSignInThroughTheBroker(t *testing.T) {
	t.Parallel()
	python := testenv.Python(t)
	b := startBroker(t, brokerOptions{provider: companyProvider})
	b.provider.SetUser("grace", object{"groups": []string{"admin"}, "name": "Grace Hopper"})
	inBrowser(t, "broker.mjs", object{"url": b.url, "python": python, "markup": consoleMarkup})
	if counts := b.provider.Counts(); counts["registration"] != 0 || counts["refresh_token"] == 0 {
		t.Errorf("the provider saw %v, want refreshes and no registration", counts)
	}
}

func TestBrokerOnReplicas(t *testing.T) {
	t.Parallel()
	database := testenv.StartPostgres(t)
	b := startBroker(t, brokerOptions{provider: companyProvider, replicas: 2, config: object{"store": database.URL}})
	for _, test := range []struct {
		name string
		run  func(*brokered)
	}{
		{"a replayed code", replayedCode}, {"a reused refresh token", reusedRefreshToken},
		{"another redirect address", anotherRedirect}, {"another resource", anotherResource},
		{"another client's consent", anotherClientsConsent}, {"bad requests", badAuthorizations},
		{"refreshing asks the provider", refreshAsksProvider}, {"revoking", revoking}, {"cutting off", cuttingOff},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(b.in(t)) })
	}

	c := b.register(nil)
	access, refresh := c.signIn("ada")
	everything := database.Dump() + b.replicas[0].log.String() + b.replicas[1].log.String()
	for _, secret := range []string{access, refresh, "ada@example.com", "refresh_token", testenv.OIDCClientSecret} {
		if strings.Contains(everything, secret) || strings.Contains(everything, hex.EncodeToString([]byte(secret))) {
			t.Errorf("the store or a log has %.20s in clear", secret)
		}
	}
	database.Stop()
	b.wantStatus(access, "GET /me", 503)
	b.wantStatus(keyOf("root"), "GET /me", 200)
	b.wantError(c.refresh(refresh), "temporarily_unavailable")
	// Nothing is stored for those who have not signed in.
	visitor := b.newBrowser()
	wantContains(t, visitor.decide(visitor.open(b.register(nil).authorizeURL()), "allow").location, b.provider.Issuer)
	database.Start()
	mockmcp.Eventually(t, "the refresh to work", func() bool { return c.refresh(refresh).status == http.StatusOK })
}

func replayedCode(b *brokered) {
	c := b.register(nil)
	back := b.newBrowser().signIn(c.authorizeURL(), "ada")
	if back.Get("state") != "a state&more" {
		b.t.Errorf("the client got %v", back)
	}
	code := back.Get("code")
	b.wantStatus(code, "GET /me", 401)
	b.wantError(c.refresh(code), "invalid_grant")
	b.wantError(c.redeem(code, "code_verifier", strings.Repeat("x", 43)), "invalid_grant")
	b.wantError(c.redeem(code, "code_verifier", ""), "invalid_grant")
	access, refresh := b.tokensOf(c.redeem(code))
	wantContains(b.t, b.withToken(access, "GET /me").Raw, `"user":"ada","email":"ada@example.com"`, `"roles":["staff"]`)
	b.wantStatus(refresh, "GET /me", 401)
	b.wantError(c.refresh(access), "invalid_grant")

	b.wantError(c.redeem(code), "invalid_grant")
	b.wantStatus(access, "GET /me", 401)
	b.wantError(c.refresh(refresh), "invalid_grant")
}

func reusedRefreshToken(b *brokered) {
	c := b.register(nil)
	_, first := c.signIn("ada")
	access, second := b.tokensOf(c.refresh(first))
	b.wantStatus(access, "GET /me", 200)
	b.wantError(c.refresh(first), "invalid_grant")
	b.wantStatus(access, "GET /me", 401)
	b.wantError(c.refresh(second), "invalid_grant")

	_, shared := c.signIn("ada")
	var won atomic.Int64
	var racers sync.WaitGroup
	for range 6 {
		racers.Go(func() {
			if c.refresh(shared).status == http.StatusOK {
				won.Add(1)
			}
		})
	}
	if racers.Wait(); won.Load() != 1 {
		b.t.Errorf("%d refreshes with one token worked", won.Load())
	}
}

func anotherRedirect(b *brokered) {
	const second, native = "https://client.example.com/second?a=b", "http://127.0.0.1:4000/cb"
	c := b.register(object{"redirect_uris": []string{clientRedirect, second, native, "cursor://auth/cb"}})
	visitor := b.newBrowser()
	for _, other := range []string{
		"", "https://other.example.com/callback", clientRedirect + "/", clientRedirect + "?a=b",
		clientRedirect + "/../x", "https://client.example.com:8443/callback",
		"http://client.example.com/callback", "https://CLIENT.example.com/callback",
		"http://127.0.0.1:4000/other", "http://localhost:4000/cb", "http://127.0.0.1:4000@other.example.com/cb",
	} {
		visitor.wantFailure(visitor.open(c.authorizeURL("redirect_uri", other)), "redirect_uri is not an address")
	}
	for _, other := range []string{clientRedirect, "http://127.0.0.1:1/"} {
		visitor.wantFailure(visitor.open(b.client("console").authorizeURL("redirect_uri", other)), "signs in only at")
	}
	separators := map[string]string{second: "&", "http://127.0.0.1:5000/cb": "?", "cursor://auth/cb": "?"}
	for redirect, want := range separators {
		denied := visitor.decide(visitor.open(c.authorizeURL("redirect_uri", redirect)), "deny")
		wantContains(b.t, denied.location, redirect+want+"error=access_denied")
	}
	b.wantError(c.redeem(c.code("ada"), "redirect_uri", second), "invalid_grant")

	for _, bad := range []string{
		"http://client.example.com/", "javascript:alert(1)", "JavaScript:alert(1)", "/cb", "https://a.example.com/#x",
		"https://a@example.com/", "https:///cb", "https://аpple.example.com/",
		"https://%D0%B0.example.com/", `https://a.example.com\@b/`,
	} {
		body := encode(object{"redirect_uris": []string{bad}})
		b.wantError(b.request("POST /oauth/register", body), "invalid_redirect_uri")
	}
}

func anotherResource(b *brokered) {
	c, visitor, connector := b.register(nil), b.newBrowser(), "/connectors/manual/mcp"
	for _, other := range []string{
		"https://other.example.com/mcp", b.url + "0/mcp", b.url + "/other", b.url + "/mcp#x", "mcp",
	} {
		visitor.wantFailure(visitor.open(c.authorizeURL("resource", other)), "invalid_target")
	}
	code := c.code("ada", "resource", b.url+connector)
	b.wantError(c.redeem(code, "resource", b.url+"/mcp"), "invalid_target")
	access, refresh := b.tokensOf(c.redeem(code, "resource", b.url+connector))
	b.wantStatus(access, "GET "+connector, 405)
	for _, route := range []string{"POST /mcp", "POST /execute", "GET /me", "POST /connectors/other/mcp"} {
		b.wantStatus(access, route, 401)
	}
	for _, other := range []string{b.url, b.url + "/mcp", "https://other.example.com"} {
		b.wantError(c.refresh(refresh, "resource", other), "invalid_target")
	}
	access, _ = b.tokensOf(c.refresh(refresh))
	b.wantStatus(access, "POST /mcp", 401)

	// An agent's token cannot approve the agent's calls, or read what other clients sent.
	access, _ = c.signIn("ada")
	for _, route := range []string{"POST " + connector, "POST /approvals/any", "GET /credentials", "GET /clients", "GET /runs/any/script"} {
		b.wantStatus(access, route, 401)
	}
	b.wantStatus(b.provider.IDToken("ada", ""), "GET /me", 401)

	// Nor can an auditor's agent read everybody's runs.
	run := b.request("POST /execute", `{"code": "1"}`, "Authorization", "Bearer "+access).Get("id").Str
	b.provider.SetUser("grace", object{"groups": []string{"admin"}})
	whole, _ := c.signIn("grace", "resource", b.url)
	mockmcp.Eventually(b.t, "the auditor to see the run", func() bool {
		return b.withToken(whole, "GET /runs/"+run).status == http.StatusOK
	})
	access, _ = c.signIn("grace")
	b.wantStatus(access, "GET /runs/"+run, 404)
	b.wantStatus(access, "GET /runs?user=ada", 403)
	if list := b.withToken(access, "GET /runs"); list.status != http.StatusOK || strings.Contains(list.Raw, run) {
		b.t.Errorf("got %d %s, want only the auditor's own runs", list.status, list.Raw)
	}
}

func anotherClientsConsent(b *brokered) {
	first, second, victim := b.register(nil), b.register(nil), b.newBrowser()
	code := victim.signIn(first.authorizeURL(), "ada").Get("code")
	second.verifier = first.verifier
	b.wantError(second.redeem(code), "invalid_grant")
	access, refresh := b.tokensOf(first.redeem(code))
	b.wantError(second.refresh(refresh), "invalid_grant")
	b.wantError(second.post("/oauth/revoke", url.Values{"token": {refresh}}), "invalid_grant")
	b.wantStatus(access, "GET /me", 200)

	// The same browser is asked again, and the provider's answer cannot stand in for its own.
	consent := victim.open(second.authorizeURL("prompt", "none"))
	victim.wantFailure(victim.open(b.url+"/oauth/callback?code=any&state="+victim.attemptOf(consent)), "start again")
	fromElsewhere := b.request("POST /oauth/consent", "decision=allow&attempt="+victim.attemptOf(consent),
		"Content-Type", "application/x-www-form-urlencoded", "Origin", "https://other.example.com",
		"Cookie", strings.Split(consent.header.Get("Set-Cookie"), ";")[0])
	if fromElsewhere.status != http.StatusBadRequest {
		b.t.Errorf("consent from another site: %d", fromElsewhere.status)
	}

	// Consent that was given in one browser is worth nothing in another.
	other := b.newBrowser()
	consent = other.open(second.authorizeURL())
	victim.wantFailure(victim.decide(consent, "allow"), "another browser")
	link := other.decide(consent, "allow").location
	victim.wantFailure(victim.open(b.provider.SignIn(link, "ada").String()), "another browser")
}

func badAuthorizations(b *brokered) {
	c, visitor := b.register(object{"redirect_uris": []string{clientRedirect, "http://localhost/cb"}}), b.newBrowser()
	for cause, changes := range map[string][]string{
		"must use PKCE": {"code_challenge", ""}, "S256": {"code_challenge_method", "plain"},
		"response_type": {"response_type", "token"}, "does not know the client_id": {"client_id", "made-up"},
		"too long": {"state", strings.Repeat("s", 4000)},
	} {
		visitor.wantFailure(visitor.open(c.authorizeURL(changes...)), cause)
	}
	visitor.wantFailure(visitor.open(c.authorizeURL()+"&redirect_uri=x"), "given 2 times")
	native := visitor.open(c.authorizeURL("redirect_uri", "http://localhost/cb", "code_challenge", ""))
	wantContains(b.t, native.location, "http://localhost/cb?error=invalid_request")
	for _, body := range []string{"", "[]", encode(object{"client_name": strings.Repeat("n", 20_000)})} {
		b.wantError(b.request("POST /oauth/register", body), "invalid_client_metadata")
	}
	b.wantError(c.refresh("any", "grant_type", "password"), "unsupported_grant_type")
	b.wantError(b.client("made-up").refresh("any"), "invalid_client")

	var consent webPage
	for range 30 {
		consent = visitor.open(c.authorizeURL())
	}
	wantContains(b.t, consent.header.Get("Content-Security-Policy"), "frame-ancestors 'none'")
	own, _ := url.Parse(b.url)
	if size := len(fmt.Sprint(visitor.http.Jar.Cookies(own))); size > 6000 {
		b.t.Errorf("abandoned sign-ins left %d bytes of cookies", size)
	}
	wantContains(b.t, visitor.decide(consent, "allow").location, b.provider.Issuer, "code_challenge_method=S256")

	confidential := b.register(object{"token_endpoint_auth_method": "client_secret_post"})
	code := confidential.code("ada")
	b.wantError(confidential.redeem(code, "client_secret", ""), "invalid_client")
	b.wantError(confidential.redeem(code, "client_secret", "wrong"), "invalid_client")
	b.tokensOf(confidential.redeem(code))
}

func refreshAsksProvider(b *brokered) {
	b.provider.SetUser("leaver", object{"groups": []string{"staff"}})
	c := b.register(nil)
	_, refresh := c.signIn("leaver")
	b.provider.SetDown(true)
	b.wantError(c.refresh(refresh), "temporarily_unavailable")
	b.provider.SetDown(false)
	b.provider.SetUser("leaver", object{})
	access, refresh := b.tokensOf(c.refresh(refresh))
	wantContains(b.t, b.withToken(access, "GET /me").Raw, `"roles":[]`)

	b.provider.RemoveUser("leaver")
	b.wantError(c.refresh(refresh), "invalid_grant")
	b.wantStatus(access, "GET /me", 401)
}

func revoking(b *brokered) {
	c, document := b.register(object{"client_name": "Mine\u202e"}), contractOf(b.server)
	access, refresh := c.signIn("owner")
	for _, token := range []string{refresh, refresh, "unknown"} {
		if answer := c.post("/oauth/revoke", url.Values{"token": {token}}); answer.status != http.StatusOK {
			b.t.Errorf("revoking: %d %s", answer.status, answer.Raw)
		}
	}
	b.wantStatus(access, "GET /me", 401)

	access, _ = c.signIn("owner", "resource", "")
	list := b.withToken(access, "GET /clients")
	if err := document.check("GET /clients", list); err != nil || list.Get("clients.#").Int() != 1 ||
		strings.Contains(list.Get("clients.0.name").Str, "\u202e") {
		b.t.Errorf("got %s, %v", list.Raw, err)
	}
	route := "DELETE /clients/" + list.Get("clients.0.id").Str
	b.wantStatus(keyOf("ada"), route, 404)
	b.wantStatus(keyOf("ada"), route+"?user=owner", 403)
	b.wantStatus(keyOf("ada"), "GET /clients?user=owner", 403)
	b.wantStatus(access, "GET /me", 200)
	b.withToken(keyOf("root"), route+"?user=owner")
	b.wantStatus(access, "GET /me", 401)
}

func cuttingOff(b *brokered) {
	c, admin := b.register(nil), keyOf("root")
	access, refresh := c.signIn("ada")
	pending := c.code("ada")
	polling := `for (;;) { await toolmesh.manual_list({}); await toolmesh.sleep(300) }`
	var runs []string
	for _, token := range []string{access, keyOf("ada")} {
		started := b.request("POST /execute", encode(object{"code": polling, "background": true}),
			"Authorization", "Bearer "+token)
		wantContains(b.t, started.Raw, `"status":"running"`)
		runs = append(runs, started.Get("id").Str)
	}
	b.wantStatus(keyOf("ada"), "PUT /users/root/cut-off", 403)
	b.wantStatus(admin, "PUT /users/root/cut-off", 409)
	wantContains(b.t, b.withToken(admin, "PUT /users/Ada@example.com/cut-off").Raw,
		"nobody was cut off", `user \"ada\"`)
	b.withToken(admin, "PUT /users/ada/cut-off")
	b.wantStatus(access, "GET /me", 401)
	b.wantError(c.refresh(refresh), "invalid_grant")
	b.wantError(c.redeem(pending), "invalid_grant")
	again := b.newBrowser().signIn(c.authorizeURL(), "ada")
	wantContains(b.t, again.Encode(), "error=access_denied", "cut+this+user+off")
	awaitKey := func(status int) {
		for _, replica := range b.replicas {
			mockmcp.Eventually(b.t, "the key's status", func() bool {
				return replica.as("ada", "GET /me", nil).status == status
			})
		}
	}
	awaitKey(403)
	for _, id := range runs {
		mockmcp.Eventually(b.t, "the background run to be stopped", func() bool {
			return b.withToken(admin, "GET /runs/"+id).Get("code").Str == "forbidden"
		})
	}
	users := b.withToken(admin, "GET /users?query=LOVELACE")
	wantContains(b.t, users.Raw, `[{"user":"ada","email":"ada@example.com"`, `"cut_off_by":"root"}]`)
	if err := contractOf(b.server).check("GET /users", users); err != nil {
		b.t.Error(err)
	}

	b.withToken(admin, "DELETE /users/ada/cut-off")
	awaitKey(200)
	b.wantStatus(access, "GET /me", 401)
}

func TestBrokerWithMetadataDocuments(t *testing.T) {
	t.Parallel()
	var fetches, connections atomic.Int64
	documents := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fetches.Add(1)
		document := object{
			"client_id": "https://" + r.Host + r.URL.Path, "client_name": "Editor",
			"redirect_uris": []string{clientRedirect},
		}
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/client.json", http.StatusFound)
		case "/copied":
			document["client_id"] = "https://" + r.Host + "/client.json"
		case "/large":
			document["client_name"] = strings.Repeat("n", 20_000)
		case "/secret":
			document["token_endpoint_auth_method"] = "client_secret_basic"
		}
		fmt.Fprint(w, encode(document))
	})
	listed, unlisted := httptest.NewTLSServer(documents), httptest.NewUnstartedServer(documents)
	unlisted.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	unlisted.StartTLS()
	t.Cleanup(listed.Close)
	t.Cleanup(unlisted.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listed.Certificate().Raw})
	host := listed.Listener.Addr().String()
	b := startBroker(t, brokerOptions{
		broker: object{"private_hosts": []string{host}}, prefix: "/mesh",
		env: []string{"SSL_CERT_FILE=" + writeFile(t, filepath.Join(t.TempDir(), "ca.pem"), string(authority))},
	})
	wantContains(t, b.replicas[0].request("GET /.well-known/oauth-authorization-server/mesh", "").Raw,
		`"issuer":"`+b.url+`"`, `"client_id_metadata_document_supported":true`)

	c, visitor := b.client(listed.URL+"/client.json"), b.newBrowser()
	wantContains(t, visitor.open(c.authorizeURL()).text, "<bdi>Editor</bdi>", "<strong>"+host+"</strong>")
	visitor.wantFailure(visitor.open(c.authorizeURL("redirect_uri", "https://other.example.com/")), "redirect_uri")
	if fetches.Load() != 1 {
		t.Errorf("the document was fetched %d times", fetches.Load())
	}
	// This provider has the roles in its access token, which userinfo does not take.
	_, refresh := c.signIn("ada")
	access, _ := b.tokensOf(c.refresh(refresh))
	wantContains(t, b.withToken(access, "GET /me").Raw, `"roles":["staff"]`)

	for id, cause := range map[string]string{
		listed.URL + "/moved": "status 302", listed.URL + "/copied": "another client_id",
		listed.URL + "/large":  "at most",
		listed.URL + "/secret": "method none", listed.URL + "/": "with a path", listed.URL + "/a/../b": "dot segments",
		"http://" + host + "/client.json": "does not know", unlisted.URL + "/client.json": "not on a public address",
	} {
		visitor.wantFailure(visitor.open(b.client(id).authorizeURL()), cause)
	}
	if connections.Load() != 0 {
		t.Error("a private address that is not listed was dialled")
	}
	for i := 0; visitor.open(b.client(fmt.Sprint(listed.URL, "/", i)).authorizeURL()).status != 503; i++ {
		if i == 200 {
			t.Fatal("fetches are not limited")
		}
	}
	visitor.attemptOf(visitor.open(c.authorizeURL()))

	// A reload holds for what was granted before.
	settings := b.oidcSettings()["broker"].(object)
	settings["redirect_hosts"], settings["token_lifetime"] = []string{"*.example.org"}, "1s"
	b.oidcSettings()["audience"] = "sandmesh"
	b.replicas[0].reloadWith(b.path, b.config, "configuration reloaded")
	b.wantStatus(access, "GET /me", 401)
	visitor.wantFailure(visitor.open(c.authorizeURL()), "redirect_hosts")
	const admitted = "https://app.example.org/cb"
	c = b.register(object{"redirect_uris": []string{admitted}})
	access, _ = b.tokensOf(c.redeem(c.code("ada", "redirect_uri", admitted), "redirect_uri", admitted))
	mockmcp.Eventually(t, "the token to expire", func() bool {
		return strings.Contains(b.withToken(access, "GET /me").Raw, "has expired")
	})
	b.wantStatus(b.provider.Token(testenv.OIDCToken{Subject: "machine"}), "GET /me", 200)
}

func TestAdvertisedScopes(t *testing.T) {
	t.Parallel()
	const advertised = "api://mesh/tools"
	provider := testenv.StartOIDC(t, testenv.OIDCOptions{})
	s := serve(t, configFile(t, object{"auth": object{"oidc": object{
		"issuer": provider.Issuer, "audience": "sandmesh", "scopes": []string{"tools"},
		"advertised_scopes": []string{advertised},
	}}}))
	with := func(scope string) response {
		token := provider.Token(testenv.OIDCToken{Subject: "u", Scope: scope})
		return s.request("GET /me", "", "Authorization", "Bearer "+token)
	}
	wantContains(t, with("tools").Raw, `"user":"u"`)
	wantContains(t, with(advertised).header.Get("WWW-Authenticate"), "insufficient_scope", `scope="`+advertised+`"`)
	wantContains(t, s.request("GET /.well-known/oauth-protected-resource/mcp", "").Raw,
		`"scopes_supported":["`+advertised+`"]`)
	wantContains(t, s.request("GET /console/config.json", "").Raw, `"scopes":["`+advertised+`"]`)
}

package testenv

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"
)

// The provider's fixed clients. Both accept any http redirect URI on loopback.
const (
	// OIDCPublicClient has no secret, and pages on loopback may call the token endpoint as it.
	OIDCPublicClient = "console"
	// OIDCConfidentialClient has the secret OIDCClientSecret.
	OIDCConfidentialClient = "confidential"
	OIDCClientSecret       = "confidential-secret"
)

// OIDC is npm's oidc-provider on loopback, with metadata under both well-known names and the
// endpoints /auth, /token, /jwks and /reg (dynamic registration).
//
// Access tokens are RS256 JWTs, whose audience is the request's resource indicator or else
// [OIDCOptions.Audience]. The code flow demands PKCE and, for the scopes to be granted, a scope
// parameter. Its login page has the fields "login" (which becomes the subject) and "password" (any),
// and both it and the consent page have one submit button. Clients that may refresh always get a
// refresh token. These rotate, and using one twice revokes the whole grant.
type OIDC struct {
	Issuer string
	t      testing.TB
}

// OIDCOptions configure [StartOIDC].
type OIDCOptions struct {
	// Audience defaults to "sandmesh", and Scopes, which every resource has, to "tools".
	Audience string
	Scopes   []string
	// Company makes it like a company's: no registration, and opaque access tokens. Claims come from userinfo, and a
	// refresh token needs the scope offline_access with prompt=consent.
	Company bool
}

// StartOIDC starts a provider that ends with the test. It skips the test as [NodeBin] does.
func StartOIDC(t testing.TB, opts OIDCOptions) *OIDC {
	t.Helper()
	Slow(t)
	if _, err := os.Stat(filepath.Join(Root(), "node_modules", "oidc-provider")); err != nil {
		MissingPeer(t, "oidc-provider")
	}
	if opts.Scopes == nil {
		opts.Scopes = []string{"tools"}
	}
	settings, _ := json.Marshal(map[string]any{
		"audience": cmp.Or(opts.Audience, "sandmesh"), "scopes": opts.Scopes, "company": opts.Company,
	})
	cmd := exec.Command("node", filepath.Join(Root(), "internal", "testing", "testenv", "oidc.mjs"), string(settings))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stdin.Close()
		if err := cmd.Wait(); err != nil {
			t.Errorf("oidc-provider: %v\n%s", err, &stderr)
		}
	})
	defer time.AfterFunc(2*time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if issuer, ok := strings.CutPrefix(lines.Text(), "issuer "); ok {
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return &OIDC{Issuer: issuer, t: t}
		}
	}
	t.Fatal("oidc-provider did not start")
	return nil
}

// OIDCToken describes an access token. What is left out keeps the provider's default.
type OIDCToken struct {
	// Email comes with email_verified.
	Subject, Email, Audience string
	Groups                   []string
	// Scope defaults to "tools".
	Scope string
	// Lifetime is negative for a token that has expired.
	Lifetime time.Duration
	// Claims are set last. A nil value removes the claim.
	Claims map[string]any
}

// Token returns an access token from the client-credentials grant.
func (p *OIDC) Token(want OIDCToken) string {
	p.t.Helper()
	claims := map[string]any{}
	for name, value := range map[string]string{"sub": want.Subject, "email": want.Email, "aud": want.Audience,
		"scope": cmp.Or(want.Scope, "tools")} {
		if value != "" {
			claims[name] = value
		}
	}
	if want.Email != "" {
		claims["email_verified"] = true
	}
	if want.Groups != nil {
		claims["groups"] = want.Groups
	}
	if want.Lifetime != 0 {
		claims["exp"] = time.Now().Add(want.Lifetime).Unix()
	}
	maps.Copy(claims, want.Claims)
	header, _ := json.Marshal(claims)
	request, _ := http.NewRequest(http.MethodPost, p.Issuer+"/token",
		strings.NewReader("grant_type=client_credentials"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Test-Claims", string(header))
	request.SetBasicAuth("machine", "machine-secret")
	var answer struct {
		Token string `json:"access_token"`
	}
	p.send(request, &answer)
	return answer.Token
}

// IDToken signs in as login at [OIDCPublicClient], which is the token's audience. The nonce may be empty.
func (p *OIDC) IDToken(login, nonce string) string {
	p.t.Helper()
	client := oauth2.Config{
		ClientID: OIDCPublicClient, RedirectURL: "http://127.0.0.1/", Scopes: []string{"openid"},
		Endpoint: oauth2.Endpoint{AuthURL: p.Issuer + "/auth", TokenURL: p.Issuer + "/token"},
	}
	client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	verifier := oauth2.GenerateVerifier()
	address := client.AuthCodeURL("s", oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("nonce", nonce))
	back := p.SignIn(address, login)
	tokens, err := client.Exchange(p.t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier))
	if err != nil {
		p.t.Fatal(err)
	}
	token, _ := tokens.Extra("id_token").(string)
	return token
}

// SetUser gives further claims, such as email, name and groups, to the tokens of whoever signs in as login.
func (p *OIDC) SetUser(login string, claims map[string]any) {
	p.control("users", map[string]any{login: claims})
}

// RemoveUser deletes an account, whose refresh tokens then fail.
func (p *OIDC) RemoveUser(login string) { p.control("users", map[string]any{login: false}) }

// SetLifetime sets how long new access tokens last, in whole seconds. It starts at one hour.
func (p *OIDC) SetLifetime(lifetime time.Duration) { p.control("lifetime", int(lifetime.Seconds())) }

// SetDown makes every endpoint answer 503, or work again.
func (p *OIDC) SetDown(down bool) { p.control("down", down) }

// RevokeGrants makes every refresh token so far invalid.
func (p *OIDC) RevokeGrants() { p.control("revoke", true) }

// RotateKey signs with a new key from now on. The old ones stay published if keepOld is set.
func (p *OIDC) RotateKey(keepOld bool) {
	p.control("rotate", map[bool]string{true: "add", false: "replace"}[keepOld])
}

// Counts returns the successful grants by type ("authorization_code", "refresh_token",
// "client_credentials"), the refused ones as "error", and the requests for "registration",
// "discovery" and "jwks".
func (p *OIDC) Counts() map[string]int { return p.control("users", nil) }

func (p *OIDC) control(name string, value any) map[string]int {
	p.t.Helper()
	body, _ := json.Marshal(map[string]any{name: value})
	request, _ := http.NewRequest(http.MethodPost, p.Issuer+"/test-control", bytes.NewReader(body))
	var answer struct{ Counts map[string]int }
	p.send(request, &answer)
	return answer.Counts
}

func (p *OIDC) send(request *http.Request, answer any) {
	p.t.Helper()
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		p.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK || json.Unmarshal(body, answer) != nil {
		p.t.Fatalf("oidc-provider: %s: %s %s", request.URL.Path, response.Status, body)
	}
}

var promptForm = regexp.MustCompile(`(?s)<form[^>]* action="([^"]+)".*?name="prompt" value="(\w+)"`)

// SignIn opens an authorization URL of this provider in a fresh browser, signs in as login and
// consents. It returns the redirect that leaves the provider, without following it.
func (p *OIDC) SignIn(authorizationURL, login string) *url.URL {
	p.t.Helper()
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}
	browser.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if "http://"+next.URL.Host != p.Issuer {
			return http.ErrUseLastResponse
		}
		return nil
	}
	response, err := browser.Get(authorizationURL)
	for pages := 0; err == nil; pages++ {
		page, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if redirect, err := response.Location(); err == nil {
			return redirect
		}
		form := promptForm.FindSubmatch(page)
		if form == nil || pages > 4 {
			p.t.Fatalf("oidc-provider: got %s, want a login or consent page:\n%s",
				response.Status, page[max(0, bytes.Index(page, []byte("<body"))):])
		}
		response, err = browser.PostForm(string(form[1]), url.Values{
			"prompt": {string(form[2])}, "login": {login}, "password": {"any"},
		})
	}
	p.t.Fatal(err)
	return nil
}

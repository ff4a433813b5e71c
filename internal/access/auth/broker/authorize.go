package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/oauth2"

	"github.com/sandmesh/sandmesh/internal/access/auth"
	"github.com/sandmesh/sandmesh/internal/web"
)

// callbackWait is how long a browser waits for its turn at the provider.
const callbackWait = 5 * time.Second

var (
	consoleKey    = hash(ConsoleID)
	challengeForm = regexp.MustCompile(`^[\w-]{43}$`)
	// notInDescription is what RFC 6749 does not allow in an error's text.
	notInDescription = regexp.MustCompile(`[^ !#-\[\]-~]`)

	errBusy = auth.Outage("too many sign-ins are under way: try again in a moment")
)

// authorize checks a client's request, and asks the person. Consent is never remembered, so none can be ridden on.
// The library's endpoint would demand a scope, and cannot show a page.
func (s *server) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	c, err := s.authorizingClient(r.Context(), query)
	if err != nil {
		s.showFailure(w, err)
		return
	}
	a := &attempt{
		request: request{
			Client: hash(c.id), Redirect: query.Get("redirect_uri"), Challenge: query.Get("code_challenge"),
			Label: label{Client: c.shownName(), Publisher: c.host, Destination: destination(query.Get("redirect_uri"))},
		},
		State: query.Get("state"), Expires: time.Now().Add(attemptLife).Unix(),
		Login: auth.Login{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()},
	}
	var code string
	switch {
	case query.Get("response_type") != string(oidc.ResponseTypeCode):
		code, err = "unsupported_response_type", errors.New("response_type must be code")
	case query.Get("code_challenge_method") != string(oidc.CodeChallengeMethodS256),
		!challengeForm.MatchString(a.Challenge):
		code, err = "invalid_request", errors.New("the client must use PKCE, with code_challenge_method S256")
	default:
		code = "invalid_target"
		a.Label.Resource, err = s.resourcePath(query["resource"])
	}
	switch {
	case err != nil && (c.id == ConsoleID || isLoopback(parseRedirect(a.Redirect))):
		s.refuse(w, a, code, err)
	case err != nil:
		// Anybody can register any address, so a redirect before consent would make this an open redirector.
		s.showFailure(w, fmt.Errorf("%w (%s)", err, code))
	case c.id == ConsoleID:
		s.sendToProvider(w, r, a)
	default:
		if err := s.keep(w, r, a); err != nil {
			s.showFailure(w, err)
			return
		}
		s.showConsent(w, a)
	}
}

// authorizingClient returns the request's client, if the redirect address is its own.
func (s *server) authorizingClient(ctx context.Context, query url.Values) (*client, error) {
	if err := checkSingle(query); err != nil {
		return nil, err
	}
	c, err := s.identify(query.Get("client_id"))
	if err == nil && c.host != "" {
		c, err = s.documents.describe(ctx, c.id, s.sender, s.party.Broker.PrivateHosts)
	}
	if err != nil {
		return nil, err
	}
	redirect := query.Get("redirect_uri")
	if c.id == ConsoleID && redirect != c.Redirects[0] {
		return nil, fmt.Errorf("the console signs in only at %s: open it there", c.Redirects[0])
	}
	if !c.hasRedirect(redirect) {
		return nil, errors.New("redirect_uri is not an address that the client has registered")
	}
	return c, checkDestination(s.party.Broker.RedirectHosts, hash(c.id), redirect)
}

func checkSingle(parameters url.Values) error {
	for name, values := range parameters {
		if len(values) > 1 && name != "resource" {
			return fmt.Errorf("the parameter %.50s is given %d times: give it once", name, len(values))
		}
	}
	return nil
}

// consent takes the person's answer.
func (s *server) consent(w http.ResponseWriter, r *http.Request) {
	own := web.ParseURL(s.issuer)
	if origin := r.Header.Get("Origin"); own == nil || origin != "" && origin != own.Scheme+"://"+own.Host {
		s.showFailure(w, fmt.Errorf("the answer did not come from the consent page at %s", s.issuer))
		return
	}
	a, err := s.attempt(r, r.PostFormValue("attempt"))
	switch {
	case err != nil:
		s.showFailure(w, err)
	case r.PostFormValue("decision") == "allow":
		s.sendToProvider(w, r, a)
	default:
		s.refuse(w, a, "access_denied", errors.New("the user denied the request"))
	}
}

func (s *server) sendToProvider(w http.ResponseWriter, r *http.Request, a *attempt) {
	a.Consented = true
	address, err := s.party.LoginURL(r.Context(), a.Login, s.issuer+CallbackPath)
	if err == nil {
		err = s.keep(w, r, a)
	}
	if err != nil {
		s.showFailure(w, err)
		return
	}
	redirect(w, address)
}

// callback takes the provider's answer, and gives the client its code.
func (s *server) callback(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	a, err := s.attempt(r, query.Get("state"))
	if err != nil || !a.Consented {
		s.showFailure(w, errNoAttempt)
		return
	}
	turn, cancel := context.WithTimeout(r.Context(), callbackWait)
	defer cancel()
	if !s.shares.of(s.sender).Allow() && !hasSpare(s.callbacks) || s.callbacks.Wait(turn) != nil {
		s.showFailure(w, errBusy)
		return
	}
	session, err := s.party.Redeem(r.Context(), a.Login, s.issuer+CallbackPath, query)
	var code string
	if err == nil {
		code, err = s.addGrant(r.Context(), a.request, session)
	}
	switch {
	case errors.Is(err, auth.ErrPrompt):
		a.Login.Prompt = true
		s.sendToProvider(w, r, a)
	case isOutage(err):
		s.refuse(w, a, "temporarily_unavailable", err)
	case err != nil:
		s.refuse(w, a, "access_denied", err)
	default:
		s.answer(w, a, url.Values{"code": {code}})
	}
}

func (s *server) refuse(w http.ResponseWriter, a *attempt, code string, cause error) {
	s.answer(w, a, url.Values{"error": {code}, "error_description": {description(cause)}})
}

func description(err error) string { return notInDescription.ReplaceAllString(err.Error(), "'") }

// answer ends an attempt, and sends the browser back to the client.
func (s *server) answer(w http.ResponseWriter, a *attempt, parameters url.Values) {
	parameters.Set("iss", s.issuer)
	if a.State != "" {
		parameters.Set("state", a.State)
	}
	separator := "?"
	if strings.Contains(a.Redirect, "?") {
		separator = "&"
	}
	http.SetCookie(w, s.cookie(a.Login.State))
	redirect(w, a.Redirect+separator+parameters.Encode())
}

func redirect(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	w.WriteHeader(http.StatusSeeOther)
}

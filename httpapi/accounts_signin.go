package httpapi

import (
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/sandmesh/sandmesh/httpapi/console"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/secret/accounts"
)

func (a *api) beginSignIn(w http.ResponseWriter, r *http.Request) {
	ref, failure := a.namedAccount(r)
	var link string
	if failure == nil {
		link, failure = a.signInLink(w, r, ref)
	}
	if failure != nil {
		a.writeAccountProblem(w, r, failure)
		return
	}
	writeJSON(w, http.StatusOK, map[string]string{"url": link})
}

// openSignIn serves the link in errors. A browser sends no token, so the console finds out who it is.
func (a *api) openSignIn(w http.ResponseWriter, r *http.Request) {
	link := a.accountsPage(r, "connect")
	if _, known := access.CallerIn(r.Context()); known {
		ref, failure := a.namedAccount(r)
		if failure == nil {
			if status, _ := a.Accounts.Status(r.Context(), ref); status.Kind != accounts.KindSecret {
				link, failure = a.signInLink(w, r, ref)
			}
		}
		if failure != nil {
			a.writeSignInFailure(w, r, failure)
			return
		}
	}
	redirectPrivately(w, r, link)
}

func (a *api) signInLink(w http.ResponseWriter, r *http.Request, ref accounts.Ref) (string, *backend.Error) {
	// Each backend has its own address, so that one's provider cannot be handed another's code.
	begun, failure := a.Accounts.Begin(r.Context(), ref, a.addressFor(r)+"/connect/"+url.PathEscape(ref.Backend)+"/callback")
	if failure == nil {
		cookie := a.signInCookie(r)
		cookie.Value, cookie.MaxAge = begun.Proof, int(accounts.SignInLife.Seconds())
		http.SetCookie(w, cookie)
	}
	return begun.URL, failure
}

func (a *api) finishSignIn(w http.ResponseWriter, r *http.Request) {
	var proof string
	if sent, err := r.Cookie(a.signInCookie(r).Name); err == nil {
		proof = sent.Value
	}
	var sender *access.Caller
	if who, known := access.CallerIn(r.Context()); known {
		sender = &who
	}
	next, failure := a.Accounts.Finish(r.Context(), pathParam(r, "backend"), r.URL.Query(), proof, sender)
	if failure != nil {
		a.writeSignInFailure(w, r, failure)
		return
	}
	if next == "" {
		http.SetCookie(w, a.signInCookie(r))
		next = a.accountsPage(r, "connected")
	}
	redirectPrivately(w, r, next)
}

// clientDocument is fetched by a backend's provider, to which Sandmesh has given this address as its client id.
func (a *api) clientDocument(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, a.Accounts.ClientDocument(pathParam(r, "backend")))
}

// signInCookie returns the cookie that binds a sign-in to a browser, in the form that deletes it.
func (a *api) signInCookie(r *http.Request) *http.Cookie {
	sum := sha256.Sum256([]byte(pathParam(r, "backend")))
	cookie := &http.Cookie{
		Name: "sandmesh-sign-in-" + hex.EncodeToString(sum[:6]), Path: "/", MaxAge: -1,
		HttpOnly: true, SameSite: http.SameSiteLaxMode, Secure: strings.HasPrefix(a.addressFor(r), "https:"),
	}
	if cookie.Secure {
		cookie.Name = "__Host-" + cookie.Name // A sibling domain cannot plant one.
	}
	return cookie
}

func (a *api) accountsPage(r *http.Request, parameter string) string {
	return a.addressFor(r) + "/#/accounts?" + url.Values{parameter: {pathParam(r, "backend")}}.Encode()
}

func keepPrivate(w http.ResponseWriter) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Referrer-Policy", "no-referrer")
}

func redirectPrivately(w http.ResponseWriter, r *http.Request, to string) {
	keepPrivate(w)
	http.Redirect(w, r, to, http.StatusFound)
}

//go:embed accounts_failure.html
var failureHTML string

var failurePage = template.Must(template.New("").Parse(failureHTML))

// writeSignInFailure gives a browser a way back to the console. The cause stays out of the console's address, where
// anybody could write one.
func (a *api) writeSignInFailure(w http.ResponseWriter, r *http.Request, failure *backend.Error) {
	status, text := a.explainAccount(r, failure)
	keepPrivate(w)
	switch {
	case !strings.Contains(r.Header.Get("Accept"), "text/html"):
		http.Error(w, "The account was not connected: "+text, status)
	case r.URL.Query().Get("error") == "access_denied":
		redirectPrivately(w, r, a.accountsPage(r, "cancelled"))
	default:
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", console.Policy(""))
		w.WriteHeader(status)
		page := map[string]string{"Root": a.addressFor(r), "Cause": text, "Back": a.accountsPage(r, "failed")}
		_ = failurePage.Execute(w, page) // It fails only if the browser has left.
	}
}

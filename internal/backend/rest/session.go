package rest

import (
	"context"
	"net/http"
	"net/http/cookiejar"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/publicsuffix"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

func (r *credentialReader) session(scheme *api.Session) (*renewer, error) {
	req := &request{method: scheme.Method, url: scheme.URL, header: http.Header{}, isLogin: true}
	for name, value := range scheme.Headers {
		req.header.Set(name, value)
	}
	if scheme.Body != nil {
		req.body = held(r.fillLogin(scheme.Body, scheme.Optional, false).JSON())
		req.header.Set("Content-Type", "application/json")
	}
	logIn := func(ctx context.Context) (*grant, *backend.Error) { return r.logIn(ctx, scheme, req) }
	return &renewer{obtain: logIn}, r.checkTrust("the login", scheme.URL)
}

// fillLogin returns a copy of a login's body with its credentials in place. It returns nil for an optional one that is
// unset.
func (r *credentialReader) fillLogin(n *document.Node, optional []string, isOptional bool) *document.Node {
	switch name, isCredential := strings.CutPrefix(n.Text(), api.CredentialMark); {
	case n.Is(document.Object):
		filled := document.NewObject()
		for key, member := range n.Members {
			if value := r.fillLogin(member, optional, isOptional || slices.Contains(optional, key)); value != nil {
				filled.Set(key, value)
			}
		}
		return filled
	case n.Is(document.Array):
		filled := document.NewArray()
		for _, item := range n.Items() {
			if value := r.fillLogin(item, optional, isOptional); value != nil {
				filled.Append(value)
			}
		}
		return filled
	case !isCredential:
		return n
	case isOptional && r.optional(name) == "":
		return nil
	default:
		return document.NewString(r.secret(name, r.needed(name)))
	}
}

func (s *service) logIn(ctx context.Context, scheme *api.Session, req *request) (*grant, *backend.Error) {
	jar, _ := cookiejar.New(&cookiejar.Options{PublicSuffixList: publicsuffix.List}) // It never fails.
	granted := &grant{jar: jar, until: time.Now().Add(defaultLifetime)}
	got, failure := s.send(ctx, req, []*grant{granted})
	if failure != nil {
		return nil, failure
	}
	if !got.succeeded() {
		return nil, s.refusal(ctx, &api.Operation{}, got)
	}
	values := map[string]string{}
	for name, path := range scheme.Extract {
		value := path.Get(gjson.ParseBytes(got.body)).String()
		if value == "" || !httpguts.ValidHeaderFieldValue(value) {
			return nil, backend.Errorf(backend.CodeUnauthorized,
				"the login's answer has no value at %s; check the credentials", path)
		}
		values[name] = value
		s.secrets.AddToken("login "+name, value)
	}
	for header, template := range scheme.Inject {
		value := api.Slot.ReplaceAllStringFunc(template, func(match string) string {
			return values[api.Slot.FindStringSubmatch(match)[1]]
		})
		granted.items = append(granted.items, grantItem{api.InHeader, header, value})
	}
	return granted, nil
}

// keepCookies stores what a response to a session's request sets.
func (c *client) keepCookies(grants []*grant, resp *http.Response) {
	// Shorter values are settings, and would mask ordinary words.
	const shortestSecret = 8
	for _, g := range grants {
		if g.jar == nil {
			continue
		}
		for _, cookie := range resp.Cookies() {
			if len(cookie.Value) >= shortestSecret {
				c.secrets.AddToken("cookie "+cookie.Name, cookie.Value)
			}
		}
		g.jar.SetCookies(resp.Request.URL, resp.Cookies())
	}
}

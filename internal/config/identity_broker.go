package config

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/access/auth"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/config/variables"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/web"
)

var (
	brokerKeys = []string{
		"client_id", "client_secret_env", "scopes", "authorize_params", "token_lifetime", "redirect_hosts",
		"metadata_documents", "private_hosts",
	}
	// brokerParams are those of a sign-in's address on which its safety rests.
	brokerParams = []string{
		"client_id", "redirect_uri", "response_type", "response_mode", "scope", "state", "nonce", "code_challenge",
		"code_challenge_method",
	}
	hostPattern   = regexp.MustCompile(`^((\*\.)?[a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?$`)
	schemePattern = regexp.MustCompile(`^[a-z][a-z0-9+.-]*:$`)
)

func (r *File) broker(n *document.Node) *auth.Broker {
	if !r.section(n, brokerKeys) {
		return nil
	}
	broker := &auth.Broker{
		ClientID: r.requiredSetting(n, "client_id"), ClientSecret: r.brokerSecret(n.Get("client_secret_env")),
		Scopes: r.scopes(n.Get("scopes")), TokenLifetime: 10 * time.Minute,
		RedirectHosts:     r.brokerHosts(n.Get("redirect_hosts"), true),
		PrivateHosts:      r.brokerHosts(n.Get("private_hosts"), false),
		MetadataDocuments: r.Bool(n.Get("metadata_documents"), true),
	}
	r.Duration(n.Get("token_lifetime"), &broker.TokenLifetime)
	if broker.TokenLifetime < time.Second || broker.TokenLifetime > time.Hour {
		r.Fault(n.Get("token_lifetime"), `"token_lifetime" must be from 1s to 1h; clients refresh their tokens`)
	}
	for _, param := range r.Members(n.Get("authorize_params")) {
		if slices.Contains(brokerParams, param.Key) {
			r.Fault(param, `"authorize_params" cannot set %s, which Sandmesh sets itself`, decode.Quote(param.Key))
		}
		value, _ := r.setting(param)
		decode.Put(&broker.AuthorizeParams, param.Key, value)
	}
	return broker
}

// brokerSecret never quotes what is written, which may be the secret itself.
func (r *File) brokerSecret(n *document.Node) string {
	if n == nil {
		return ""
	}
	name := r.Text(n)
	secret := strings.TrimSpace(r.Variable(name))
	switch {
	case !variables.IsName(name):
		r.Fault(n, `"client_secret_env" must be the name of a variable, such as OIDC_SECRET, and not the secret`)
	case secret == "":
		r.Fault(n, `the variable that "client_secret_env" names has no value; `+
			`set it in the environment, in secrets_file or by secrets_command`)
	}
	r.hold("the variable "+name, secret)
	return secret
}

// brokerHosts returns nil only if the key is left out, so that a list whose last line was removed admits nobody.
func (r *File) brokerHosts(n *document.Node, withSchemes bool) []string {
	if n == nil {
		return nil
	}
	hosts := []string{}
	for _, item := range r.Items(n) {
		host := strings.ToLower(item.Text())
		isScheme := withSchemes && schemePattern.MatchString(host) && host != "https:" && host != "http:"
		if !isScheme && !hostPattern.MatchString(host) {
			r.Fault(item, "an item of %s must be a host, such as example.com or *.example.com, "+
				"without https:// or a path", decode.Label(n))
		}
		hosts = append(hosts, host)
	}
	return hosts
}

func (r *File) warnOfPlainBroker(publicURL *document.Node, h *Hosting) {
	address := web.ParseURL(h.PublicURL)
	if h.Auth != nil && h.Auth.OIDC != nil && h.Auth.OIDC.Broker != nil &&
		address != nil && address.Scheme == "http" && !web.IsLoopback(address) {
		r.Warn(publicURL, `"public_url" is not https, so the broker's codes, cookies and tokens travel in clear, `+
			`and many clients will refuse to sign in`)
	}
}

func (r *File) warnOfUnusedWithBroker(oidc *document.Node) {
	for _, key := range []string{"client_id", "advertised_scopes"} {
		if n := oidc.Get(key); n != nil {
			r.Warn(n, `%q is not used with "broker", through which clients and the console sign in`, key)
		}
	}
	if n := oidc.Get("scopes"); n != nil && oidc.Get("audience") == nil {
		r.Warn(n, `these "scopes" are for the provider's own tokens, which need "audience"; `+
			`those that the broker asks for go under "broker"`)
	}
}

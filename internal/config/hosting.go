package config

import (
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/access/auth"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/internal/web"
)

// Hosting holds the settings for serving other people.
type Hosting struct {
	// PublicURL is the address under which callers reach Sandmesh, without a final slash. It may be empty.
	PublicURL string
	// Auth is nil where callers are not authenticated.
	Auth *auth.Config
	// Roles is nil without a roles section. Every caller may then use every tool.
	Roles map[string]access.Role
	// Store is a PostgreSQL URL, which may hold a password, or empty for SQLite in the data folder.
	Store     string
	TLS       TLS
	Audit     audit.Config
	Approvals Approvals
	// Webhook is the zero value where approvals are not announced.
	Webhook Webhook
	// TrustedProxies are those whose X-Forwarded-For is believed.
	TrustedProxies []netip.Prefix
	// Keep is zero where the defaults hold.
	Keep store.Quotas
}

// TLS holds the paths of a certificate and its key, or nothing.
type TLS struct{ Cert, Key string }

// Approvals bounds pauses.
type Approvals struct {
	// Expiry counts from the pause.
	Expiry time.Duration
	// MaxPaused is for each user, and Journal, in bytes, for each run.
	MaxPaused int
	Journal   int64
}

// DefaultHosting returns the settings that hold where the configuration has none.
func DefaultHosting() Hosting {
	return Hosting{
		Audit:     audit.Config{Retention: 30 * 24 * time.Hour, MaxSize: 8 << 30},
		Approvals: Approvals{Expiry: 24 * time.Hour, MaxPaused: 20, Journal: 16 << 20},
	}
}

func (r *File) trustedProxies(n *document.Node) (proxies []netip.Prefix) {
	for _, item := range r.Items(n) {
		proxy, err := netip.ParsePrefix(item.Text())
		if address, notAddress := netip.ParseAddr(item.Text()); notAddress == nil {
			proxy, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		switch {
		case err != nil:
			r.Fault(item, `an item of "trusted_proxies" must be an IP address, or a range such as 10.0.0.0/8`)
		case proxy.Bits() == 0:
			r.Warn(item, `this item of "trusted_proxies" covers every address, so callers choose the one on record`)
		}
		proxies = append(proxies, proxy)
	}
	return proxies
}

var (
	// hostingKeys may also stand in a client's file.
	hostingKeys = []string{
		"auth", "roles", "store", "public_url", "tls", "audit", "approvals", "keep", "trusted_proxies",
	}
	tlsKeys      = []string{"cert", "key"}
	auditKeys    = []string{"retention", "max_size", "stream", "record"}
	approvalKeys = []string{"expiry", "max_paused", "journal", "webhook"}
)

// hosting also runs for the default configuration, with a nil root.
func (r *File) hosting(root *document.Node) Hosting {
	h := DefaultHosting()
	h.PublicURL = r.publicURL(root.Get("public_url"))
	h.Store = r.store(root.Get("store"))
	h.TLS = r.tls(root.Get("tls"))
	h.Roles = r.roles(root.Get("roles"))
	h.Auth = r.auth(root.Get("auth"), h.Roles)
	r.warnOfPlainBroker(root.Get("public_url"), &h)
	switch _, defined := h.Roles[access.DefaultRole]; {
	case h.Roles == nil, defined:
	case h.Auth == nil:
		r.Warn(root.Get("roles"), `without "auth" every caller has the role %q, which is not defined, `+
			`so nobody has tools`, access.DefaultRole)
	case r.keyVariable() != "":
		r.Warn(root.Get("roles"), `SANDMESH_API_KEY gives the role %q, which is not defined, so that key has no tools`,
			access.DefaultRole)
	}
	r.audit(root.Get("audit"), &h.Audit)
	h.Keep = r.keep(root.Get("keep"))

	approvals := root.Get("approvals")
	r.CheckKeys(approvals, approvalKeys)
	r.Duration(approvals.Get("expiry"), &h.Approvals.Expiry)
	r.Count(approvals.Get("max_paused"), &h.Approvals.MaxPaused)
	r.Size(approvals.Get("journal"), &h.Approvals.Journal)
	h.Webhook = r.webhook(approvals.Get("webhook"))
	h.TrustedProxies = r.trustedProxies(root.Get("trusted_proxies"))
	return h
}

// plainURL returns nil for what is not an http or https address without user, query and fragment.
func plainURL(text string) *url.URL {
	address := web.ParseURL(text)
	if address == nil || address.Hostname() == "" || address.User != nil || strings.ContainsAny(text, "?#\"\\ ") {
		return nil
	}
	return address
}

func (r *File) publicURL(n *document.Node) string {
	text, _ := r.setting(n)
	if text == "" {
		return ""
	}
	address := plainURL(text)
	if address == nil {
		r.Fault(n, `"public_url" must be an address such as https://mesh.example.com, without user, query or fragment`)
		return ""
	}
	// Browsers write an origin this way, and it is compared as text.
	host := strings.TrimSuffix(strings.ToLower(address.Host), ":"+web.UsualPort(address.Scheme))
	path := strings.TrimRight(address.EscapedPath(), "/")
	if strings.HasSuffix(path, "/mcp") {
		r.Warn(n, `"public_url" ends in /mcp, so MCP clients must use /mcp/mcp; `+
			`leave that part out unless a proxy removes it`)
	}
	return address.Scheme + "://" + host + path
}

func (r *File) store(n *document.Node) string {
	text, ok := r.setting(n)
	switch scheme, rest, _ := strings.Cut(text, "://"); {
	case n == nil, !ok, strings.EqualFold(text, "sqlite"):
	case rest != "" && (scheme == "postgres" || scheme == "postgresql"):
		return text
	default:
		r.Fault(n, `"store" must be sqlite or a URL such as postgres://user:password@host/database; `+
			`SQLite's file is in the folder that --data-dir names`)
	}
	return ""
}

func (r *File) tls(n *document.Node) TLS {
	if !r.section(n, tlsKeys) {
		return TLS{}
	}
	return TLS{
		document.ResolvePath(r.Base, r.requiredSetting(n, "cert")),
		document.ResolvePath(r.Base, r.requiredSetting(n, "key")),
	}
}

func (r *File) audit(n *document.Node, into *audit.Config) {
	r.CheckKeys(n, auditKeys)
	r.Duration(n.Get("retention"), &into.Retention)
	r.Size(n.Get("max_size"), &into.MaxSize)
	stream, _ := r.setting(n.Get("stream"))
	isBoolean := decode.IsBool(stream)
	switch word := strings.ToLower(stream); {
	case word == "", word == "stdout", word == "stderr":
		into.Stream = word
	case isBoolean, word == "none", word == "-",
		!strings.Contains(word, "/") && plaintext.Nearest(word, []string{"stdout", "stderr"}) != "":
		r.Fault(n.Get("stream"),
			`"stream" must be stdout, stderr or the path of a file, such as ./audit.jsonl; leave it out for none`)
	default:
		into.Stream = document.ResolvePath(r.Base, stream)
	}
	switch record := n.Get("record"); r.Text(record) {
	case "", "calls":
	case "full":
		into.Full = true
	default:
		r.Fault(record, `"record" must be calls or full`)
	}
}

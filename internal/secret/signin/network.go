package signin

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	maxAnswer      = 1 << 20
	requestTimeout = 20 * time.Second
)

// Network says where the addresses that an upstream names may lead.
type Network struct {
	// Trusted are the origins that the operator gave. Any other address must be https.
	Trusted []string
	// Private allows private addresses, and Loopback this machine's, also over http.
	Private, Loopback bool
	SkipVerify        bool
}

func (n Network) trusts(address *url.URL) bool {
	return slices.Contains(n.Trusted, web.Origin(address))
}

// check refuses what an address's spelling gives away. Where a name leads is checked as it is dialled.
func (n Network) check(text string) error {
	address := web.ParseURL(text)
	if address == nil || address.User != nil {
		return errors.New("it is no http or https address")
	}
	ip, notIP := netip.ParseAddr(address.Hostname())
	switch {
	case n.trusts(address), web.IsLoopback(address) && n.Loopback:
		return nil
	case web.IsLoopback(address),
		notIP == nil && !web.IsPublic(net.JoinHostPort(ip.String(), "443")) && (!n.Private || !ip.IsGlobalUnicast()):
		return errors.New(`it is closer to this machine than the backend is; ` +
			`if you trust it, give it under "oauth" as issuer`)
	case address.Scheme != "https":
		return errors.New("it is not https")
	}
	return nil
}

func (n Network) client() *http.Client {
	g := &guard{Network: n, open: web.NewTransport(), public: web.PublicOnly()}
	if n.SkipVerify {
		g.open.TLSClientConfig = &tls.Config{InsecureSkipVerify: true}
	}
	return &http.Client{Transport: g, Timeout: requestTimeout,
		CheckRedirect: func(_ *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > web.MaxRedirects {
				return http.ErrUseLastResponse
			}
			return nil
		}}
}

// guard checks each request, redirects included, and bounds its answer.
type guard struct {
	Network
	open, public *http.Transport
}

func (g *guard) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := g.check(req.URL.String()); err != nil {
		return nil, fmt.Errorf("nothing is sent to %s, since %w", web.Origin(req.URL), err)
	}
	transport := g.public
	// A proxy resolves names itself, and is the operator's way out.
	if g.Private || g.trusts(req.URL) || web.UsesProxy(req) {
		transport = g.open
	}
	req = req.Clone(req.Context())
	req.Header.Set("User-Agent", web.UserAgent)
	if req.Header.Get("Accept") == "" {
		req.Header.Set("Accept", "application/json")
	}
	resp, err := transport.RoundTrip(req)
	if err == nil {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxAnswer)
	}
	return resp, err
}

func (g *guard) CloseIdleConnections() {
	g.open.CloseIdleConnections()
	g.public.CloseIdleConnections()
}

func unreachable(doing string, err error) error {
	return fmt.Errorf("%s: %s", doing, quote(web.Cause(err).Error()))
}

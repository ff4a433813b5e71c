// Package egress is a page's only way to the network: a proxy that checks each address as it dials it.
package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/web"
)

var (
	errOwn   = errors.New("the address is Sandmesh's own")
	errMoved = errors.New("its name led to a private address at first, and now leads to a public one")
)

// Network is what a [Policy] knows of the world. Its zero value is the real one.
type Network struct {
	// Own returns each "host:port" of Sandmesh itself. The host may be unspecified.
	Own func() []string
	// Prefix is the path of Sandmesh's public address, without a slash at its end.
	Prefix   string
	IsPublic func(ipAndPort string) bool
	Lookup   func(ctx context.Context, host string) ([]netip.Addr, error)
	TLS      *tls.Config
}

// Policy says where the pages of one backend may connect.
type Policy struct {
	network Network
	// configured are the origins as "host:port", the start page's first.
	configured []string

	mu sync.Mutex
	// private is decided once for each configured host, so that no later DNS answer can change its side.
	private map[string]bool
}

// NewPolicy takes a backend's origins, that of its start page first.
func NewPolicy(origins []string, network Network) *Policy {
	if network.Own == nil {
		network.Own = func() []string { return nil }
	}
	if network.IsPublic == nil {
		network.IsPublic = web.IsPublic
	}
	if network.Lookup == nil {
		network.Lookup = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	p := &Policy{network: network, private: map[string]bool{}}
	for _, origin := range origins {
		if address, err := url.Parse(origin); err == nil {
			p.configured = append(p.configured, web.HostPort(address))
		}
	}
	return p
}

func (p *Policy) resolve(ctx context.Context, target string) ([]netip.AddrPort, error) {
	host, port, err := net.SplitHostPort(target)
	if err != nil {
		return nil, err
	}
	ip, err := netip.ParseAddr(host)
	ips := []netip.Addr{ip}
	if name := strings.TrimSuffix(host, "."); name == "localhost" || strings.HasSuffix(name, ".localhost") {
		ips = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	} else if err != nil {
		if ips, err = p.network.Lookup(ctx, host); err != nil {
			return nil, err
		}
	}
	addresses := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		address := net.JoinHostPort(ip.WithZone("").Unmap().String(), port)
		if addresses[i], err = netip.ParseAddrPort(address); err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

func (p *Policy) isPublic(address netip.AddrPort) bool { return p.network.IsPublic(address.String()) }

// staysPrivate says whether target is a configured origin that may, and then must, be reached at private addresses.
func (p *Policy) staysPrivate(target string, addresses []netip.AddrPort) bool {
	if !slices.Contains(p.configured, target) {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, decided := p.private[target]; !decided {
		p.private[target] = !slices.ContainsFunc(addresses, p.isPublic)
	}
	return p.private[target] && p.private[p.configured[0]]
}

// isOwn says whether a connection to target, at any of these addresses, could end at Sandmesh.
func (p *Policy) isOwn(ctx context.Context, target string, addresses []netip.AddrPort) bool {
	host, port, _ := net.SplitHostPort(target)
	for _, own := range p.network.Own() {
		ownHost, ownPort, _ := net.SplitHostPort(strings.ToLower(own))
		if ownPort != port {
			continue
		}
		if strings.TrimSuffix(ownHost, ".") == strings.TrimSuffix(host, ".") {
			return true
		}
		if _, err := netip.ParseAddr(ownHost); ownHost == "" {
			own = "0.0.0.0:" + port
		} else if err != nil && slices.Contains(p.configured, target) {
			continue // The site and Sandmesh may be two names on one reverse proxy.
		}
		ownAddresses, _ := p.resolve(ctx, own) // A name that does not resolve here has no address to protect.
		for _, ownAddress := range ownAddresses {
			if slices.ContainsFunc(addresses,
				func(a netip.AddrPort) bool { return leadsTo(a.Addr(), ownAddress.Addr()) }) {
				return true
			}
		}
	}
	return false
}

func leadsTo(ip, listener netip.Addr) bool {
	onThisMachine := ip.IsLoopback() || ip.IsUnspecified()
	if !listener.IsUnspecified() {
		return ip == listener || onThisMachine && listener.IsLoopback()
	}
	interfaces, _ := net.InterfaceAddrs()
	return onThisMachine || slices.ContainsFunc(interfaces, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && prefix.Addr().Unmap() == ip
	})
}

// isPublished says whether a request is for one of the routes that Sandmesh offers to any web page.
func (p *Policy) isPublished(r *http.Request) bool {
	route := r.URL.EscapedPath()
	if route != path.Clean(route) || strings.ContainsAny(route, "%;") {
		return false
	}
	return slices.ContainsFunc([]string{"", p.network.Prefix}, func(prefix string) bool {
		return route == prefix+"/webmcp.js" && r.Method == http.MethodGet || strings.HasPrefix(route, prefix+"/webmcp/")
	})
}

// dial connects only to addresses that it has checked itself. Sandmesh is reached only for a published route.
func (p *Policy) dial(ctx context.Context, target string, published bool) (net.Conn, error) {
	target = strings.ToLower(target)
	addresses, err := p.resolve(ctx, target)
	if err != nil {
		return nil, err
	}
	own := p.isOwn(ctx, target, addresses)
	if own && !published {
		return nil, errOwn
	}
	private, failure := p.staysPrivate(target, addresses), web.ErrPrivate
	if private {
		failure = errMoved
	}
	addresses = slices.DeleteFunc(addresses, func(a netip.AddrPort) bool {
		if own {
			return !p.isOwn(ctx, target, []netip.AddrPort{a})
		}
		return p.isPublic(a) == private
	})
	if len(addresses) == 0 {
		return nil, fmt.Errorf("refused: %w", failure)
	}
	const patience = 20 * time.Second
	dialer := net.Dialer{Timeout: max(patience/time.Duration(len(addresses)), patience/8)}
	for _, address := range addresses {
		var conn net.Conn
		if conn, err = dialer.DialContext(ctx, "tcp", address.String()); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

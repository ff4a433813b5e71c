package web

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/net/publicsuffix"
)

// ErrPrivate is the failure to dial an address that is not public.
var ErrPrivate = errors.New("the address is private, loopback or link-local")

var (
	// reserved holds what netip takes for global although the Internet does not route it, and the
	// IPv6 ranges that lead to an IPv4 address.
	reserved = []netip.Prefix{
		netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"),
		netip.MustParsePrefix("192.0.0.0/24"),
		netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
		netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent
		netip.MustParsePrefix("::/8"), netip.MustParsePrefix("2001::/32"), netip.MustParsePrefix("2002::/16"),
		netip.MustParsePrefix("fec0::/10"),
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

// IsPublic reports whether an "ip:port" lies on the open Internet.
func IsPublic(address string) bool {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return false
	}
	ip := parsed.Addr().WithZone("").Unmap()
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	return ip.IsGlobalUnicast() && !ip.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(ip) })
}

// PublicOnly returns a transport that checks each address as it dials, so that no DNS answer gets
// past it. It uses no proxy, which would dial in its place.
func PublicOnly() *http.Transport {
	transport := NewTransport()
	transport.Proxy = nil
	transport.DialContext = (&net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		if !IsPublic(address) {
			return ErrPrivate
		}
		return nil
	}}).DialContext
	return transport
}

// Listed reports whether an address matches one of hosts: a name, a name with a port, or *.name.
func Listed(hosts []string, address *url.URL) bool {
	name, withPort := Hostname(address), HostPort(address)
	return slices.ContainsFunc(hosts, func(host string) bool {
		if suffix, wild := strings.CutPrefix(host, "*"); wild {
			return strings.HasSuffix(name, suffix) || strings.HasSuffix(withPort, suffix)
		}
		return host == name || host == withPort
	})
}

// SameSite reports whether two addresses share their host or its registrable domain.
func SameSite(a, b *url.URL) bool { return site(Hostname(a)) == site(Hostname(b)) }

func site(host string) string {
	if _, err := netip.ParseAddr(host); err == nil {
		return host
	}
	if domain, err := publicsuffix.EffectiveTLDPlusOne(host); err == nil {
		return domain
	}
	return host
}

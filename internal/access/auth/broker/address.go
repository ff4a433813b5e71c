package broker

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/web"
)

const maxAddress = 512

var (
	// plainAddress leaves out what browsers and Go read differently, and letters that pass for others.
	plainAddress = regexp.MustCompile(`^[A-Za-z0-9._~:/?\[\]@!$&'()*+,;=%-]+$`)
	plainHost    = regexp.MustCompile(`^[A-Za-z0-9._:\[\]-]+$`)
	// browserSchemes lead to no application.
	browserSchemes = []string{
		"about", "blob", "data", "file", "filesystem", "ftp", "intent", "javascript",
		"vbscript", "view-source", "ws", "wss",
	}

	mcpEndpoint = regexp.MustCompile(`^(/connectors/[\w.~%-]{1,200})?/mcp$`)
	// restOfMCP are the REST routes that give no more than /mcp does. A run's unmasked script is not among them.
	restOfMCP = regexp.MustCompile(
		`^/(execute|discover|me|backends|types\.d\.ts|tools/.+|runs(/[^/]+(/result|/answer)?)?)$`)
)

func checkRedirects(addresses []string) error {
	if len(addresses) == 0 {
		return errors.New("redirect_uris must list at least one address")
	}
	for _, text := range addresses {
		if parseRedirect(text) == nil {
			return fmt.Errorf("the redirect address %.100q must be https, http on loopback or an application's own "+
				"scheme, in at most %d ASCII characters, without user or fragment", text, maxAddress)
		}
	}
	return nil
}

// parseRedirect returns nil for an address that may not get a code.
func parseRedirect(text string) *url.URL {
	address, err := url.Parse(text)
	switch {
	case err != nil, len(text) > maxAddress, !plainAddress.MatchString(text), address.User != nil,
		address.Scheme == "", slices.Contains(browserSchemes, address.Scheme),
		isWeb(address) && !plainHost.MatchString(address.Host),
		address.Scheme == "http" && !web.IsLoopback(address):
		return nil
	}
	return address
}

func isWeb(address *url.URL) bool { return web.UsualPort(address.Scheme) != "" }

func isLoopback(address *url.URL) bool { return isWeb(address) && web.IsLoopback(address) }

// hasRedirect compares exactly, but for the port on loopback, which a native client learns only when it starts
// (RFC 8252, section 7.3). The library's own check would also let the host and the scheme differ.
func (c *client) hasRedirect(text string) bool {
	withoutPort := func(text string) string {
		if address := parseRedirect(text); address != nil && address.Scheme == "http" && address.Port() != "" {
			return strings.Replace(text, address.Host, strings.TrimSuffix(address.Host, ":"+address.Port()), 1)
		}
		return text
	}
	return slices.ContainsFunc(c.Redirects, func(known string) bool { return withoutPort(known) == withoutPort(text) })
}

// destination says who gets what is sent to a redirect address: a host, or a scheme with its colon.
func destination(redirect string) string {
	address, err := url.Parse(redirect)
	switch {
	case err != nil:
		return ""
	case isWeb(address):
		return strings.ToLower(address.Host)
	}
	return address.Scheme + ":"
}

// checkDestination applies the operator's redirect_hosts to an address that its client has registered.
func checkDestination(allowed []string, clientKey, redirect string) error {
	if allowed == nil || clientKey == consoleKey {
		return nil
	}
	address := parseRedirect(redirect)
	if address != nil && (isLoopback(address) || isWeb(address) && web.Listed(allowed, address) ||
		slices.Contains(allowed, address.Scheme+":")) {
		return nil
	}
	return fmt.Errorf("this server does not admit clients at %s: the operator can add that to "+
		"auth.oidc.broker.redirect_hosts", destination(redirect))
}

// resourcePath returns the path that a request's resource indicators (RFC 8707) name: an MCP endpoint, or "" for the
// whole server.
func (s *server) resourcePath(indicators []string) (string, error) {
	if len(indicators) == 0 {
		return "", nil
	}
	if address := web.ParseURL(indicators[0]); len(indicators) == 1 && address != nil && web.SpellAsBrowser(address) {
		// A client may keep the query of the address that it was given.
		address.RawQuery = ""
		path, ours := strings.CutPrefix(strings.TrimSuffix(address.String(), "/"), s.issuer)
		if ours && (path == "" || mcpEndpoint.MatchString(path)) {
			return path, nil
		}
	}
	return "", fmt.Errorf("resource must be one address of this server, such as %s/mcp", s.issuer)
}

// covers says whether a token for a resource is good at a path.
func covers(resource, path string) bool {
	return resource == "" || resource == path || resource == "/mcp" && restOfMCP.MatchString(path)
}

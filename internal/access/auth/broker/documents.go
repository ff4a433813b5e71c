package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/zitadel/oidc/v3/pkg/oidc"
	"golang.org/x/time/rate"

	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	cachedDocuments = 256
	documentTimeout = 5 * time.Second
	// A document is kept as long as its Cache-Control says, within these bounds.
	shortestCaching, longestCaching = time.Minute, time.Hour
)

var maxAge = regexp.MustCompile(`(?i)\bmax-age=(\d{1,9})`)

// documents fetches client ID metadata documents. Anybody can name any address, so the fetches have a rate for each
// host and one in all, which with their timeout also bounds how many are under way.
type documents struct {
	known *lru.Cache[string, document]
	// inUse has the hashed ids of the clients that people have signed in to. Each of those has its rate in own, so that
	// a flood of other addresses cannot shut it out.
	inUse              *lru.Cache[string, struct{}]
	own, hosts, shares limiters
	all                *rate.Limiter
	public, open       http.RoundTripper
}

type document struct {
	client  *client
	expires time.Time
}

func newDocuments() *documents {
	known, _ := lru.New[string, document](cachedDocuments) // fails only for a size of zero
	inUse, _ := lru.New[string, struct{}](cachedDocuments)
	return &documents{
		known: known, inUse: inUse, own: newLimiters(0.1, 1), hosts: newLimiters(1, 10), shares: newLimiters(0.1, 3),
		all: rate.NewLimiter(5, 20), public: web.PublicOnly(), open: web.NewTransport(),
	}
}

func (d *documents) mayFetch(id, host, sender string) bool {
	if d.inUse.Contains(hash(id)) && d.own.of(id).Allow() {
		return true
	}
	ofHost := d.hosts.of(host)
	return (d.shares.of(sender).Allow() || hasSpare(ofHost) && hasSpare(d.all)) && ofHost.Allow() && d.all.Allow()
}

func parseDocumentURL(id string) (*url.URL, error) {
	address := parseRedirect(id)
	isDots := func(segment string) bool { return segment == "." || segment == ".." }
	if address == nil || strings.Trim(address.Path, "/") == "" ||
		slices.ContainsFunc(strings.Split(address.Path, "/"), isDots) {
		return nil, fmt.Errorf("a client_id that is an address must be https, of at most %d ASCII characters, "+
			"with a path and without user, fragment or dot segments", maxAddress)
	}
	return address, nil
}

// describe returns the client that the document at id describes.
func (d *documents) describe(ctx context.Context, id, sender string, privateHosts []string) (*client, error) {
	address, err := parseDocumentURL(id)
	if err != nil {
		return nil, err
	}
	cached, isCached := d.known.Get(id)
	if isCached && time.Now().Before(cached.expires) {
		return cached.client, nil
	}
	if !d.mayFetch(id, web.Hostname(address), sender) {
		if isCached && time.Since(cached.expires) < 24*time.Hour {
			return cached.client, nil
		}
		return nil, errBusy
	}
	fetched, err := d.fetch(ctx, id, address, web.Listed(privateHosts, address))
	if err != nil {
		d.known.Remove(id)
		return nil, fmt.Errorf("the client's metadata document at %s %w", id, err)
	}
	d.known.Add(id, fetched)
	return fetched.client, nil
}

// fetch follows no redirect. Its errors do not tell a private name from one that does not exist.
func (d *documents) fetch(ctx context.Context, id string, address *url.URL, mayBePrivate bool) (document, error) {
	// A sender who leaves must not make a good document look unreachable.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), documentTimeout)
	defer cancel()
	errUnreachable := errors.New("cannot be reached, or is not on a public address: " +
		"the operator can see to auth.oidc.broker.private_hosts or metadata_documents")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return document{}, errUnreachable
	}
	request.Header = http.Header{"Accept": {"application/json"}, "User-Agent": {web.UserAgent}}
	transport := d.public
	if mayBePrivate || web.UsesProxy(request) && resolvesPublicly(ctx, address) {
		transport = d.open
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return document{}, errUnreachable
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return document{}, fmt.Errorf("is answered with status %d, want 200", response.StatusCode)
	}
	var said clientMetadata
	if json.NewDecoder(io.LimitReader(response.Body, maxBody)).Decode(&said) != nil {
		return document{}, fmt.Errorf("is not a JSON object of client metadata, of at most %d bytes", maxBody)
	}
	// One that we would not use does not cost the client its others.
	said.Redirects = slices.DeleteFunc(said.Redirects, func(text string) bool { return parseRedirect(text) == nil })
	switch {
	case said.ID != id:
		return document{}, errors.New("has another client_id than its own address")
	case said.AuthMethod != "" && !slices.Contains(append(said.AuthMethods, said.AuthMethod), oidc.AuthMethodNone):
		return document{}, errors.New("does not allow the token_endpoint_auth_method none")
	}
	var seconds int
	if match := maxAge.FindStringSubmatch(response.Header.Get("Cache-Control")); match != nil {
		seconds, _ = strconv.Atoi(match[1]) // it is at most nine digits
	}
	life := min(max(time.Duration(seconds)*time.Second, shortestCaching), longestCaching)
	described := &client{id: id, host: address.Host, Name: said.Name, Redirects: said.Redirects}
	return document{described, time.Now().Add(life)}, nil
}

// resolvesPublicly is the check that is left where a proxy dials in our place.
func resolvesPublicly(ctx context.Context, address *url.URL) bool {
	found, err := net.DefaultResolver.LookupHost(ctx, address.Hostname())
	return err == nil && !slices.ContainsFunc(found, func(ip string) bool {
		return !web.IsPublic(net.JoinHostPort(ip, "443"))
	})
}

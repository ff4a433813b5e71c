package connector

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/web"
)

const linkBytes = 2000

var (
	// secretParameter matches what grants access, which a link must not pass on and which would expire.
	secretParameter = regexp.MustCompile(`(?i)^(?:x-amz-.*|x-goog-.*|` +
		`(?:.*[_-]|access|auth|api|private|id|refresh|client)?(?:token|secret|password|passwd|signature)|` +
		`(?:x-)?(?:api|access|auth|secret)[_-]?key|awsaccesskeyid|sig|jwt|auth|authorization|(?:j|php)?sess(?:ion)?_?id)$`)
	sessionInPath = regexp.MustCompile(`(?i);jsessionid=[^/?#]*`)
	unsafeInLink  = strings.NewReplacer(" ", "%20", "<", "%3C", ">", "%3E", `"`, "%22", "`", "%60")
)

// link returns the first that there is of: the item's own link, the connector's pattern with the item's id,
// and Sandmesh's page for the item.
func (c *Contract) link(item Item) string {
	base := c.entry.URL
	if link := webLink(base, item.URL); link != "" {
		return link
	}
	if before, _, ok := strings.Cut(base, "{id}"); ok {
		id := (&url.URL{Path: "/" + item.ID}).EscapedPath()[1:]
		if strings.ContainsAny(before, "?#") {
			id = strings.ReplaceAll(url.QueryEscape(item.ID), "+", "%20")
		}
		if link := webLink("", strings.ReplaceAll(base, "{id}", id)); link != "" {
			return link
		}
	}
	if !c.has("get") {
		return ""
	}
	return DocumentLink(c.home(), c.entry.Name, item.ID)
}

// DocumentLink is the address at which the Sandmesh at home shows an item.
func DocumentLink(home, connector, id string) string {
	return strings.TrimRight(cmp.Or(home, defaultHome), "/") + "/connectors/" + url.PathEscape(connector) +
		"/document?id=" + strings.ReplaceAll(url.QueryEscape(id), "%2F", "/")
}

// webLink returns an absolute http(s) address without credentials, or "".
func webLink(base, written string) string {
	written = strings.TrimSpace(written)
	link, err := url.Parse(sessionInPath.ReplaceAllString(written[:min(len(written), 4*linkBytes)], ""))
	if err != nil || written == "" || len(written) > 4*linkBytes {
		return ""
	}
	if from, err := url.Parse(base); err == nil && !link.IsAbs() {
		link = from.ResolveReference(link)
	}
	if !web.IsHTTP(link) || link.Hostname() == "" {
		return ""
	}
	fragment := withoutSecrets(link.EscapedFragment())
	link.User, link.RawQuery, link.Fragment = nil, withoutSecrets(link.RawQuery), ""
	text := link.String()
	if fragment != "" {
		text += "#" + fragment
	}
	if text = unsafeInLink.Replace(text); len(text) > linkBytes {
		return ""
	}
	return text
}

func withoutSecrets(query string) string {
	if route, rest, ok := strings.Cut(query, "?"); ok && !strings.Contains(route, "=") {
		return strings.TrimSuffix(route+"?"+withoutSecrets(rest), "?")
	}
	return strings.Join(slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, valued := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return valued && secretParameter.MatchString(name)
	}), "&")
}

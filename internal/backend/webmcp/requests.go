package webmcp

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend/webmcp/devtools"
)

const relayTimeout = 2 * time.Minute

// interceptions are the requests that wait for [tab.intercept].
func (t *tab) interceptions() []devtools.Params {
	patterns := []devtools.Params{{"urlPattern": "*", "resourceType": "Document"}}
	for _, pattern := range t.site.policy.Published() {
		patterns = append(patterns, devtools.Params{"urlPattern": pattern})
	}
	return patterns
}

// intercept keeps the top frame on the configured origins. Each step of a redirect comes here too.
func (t *tab) intercept(paused gjson.Result) {
	id := paused.Get("requestId").Str
	if paused.Get("resourceType").Str != "Document" {
		go t.relay(id, paused.Get("request"))
		return
	}
	origin := originOf(paused.Get("request.url").Str)
	// A frame id is missing from an event that was cut.
	if frame := paused.Get("frameId").Str; (frame != t.target && frame != "") ||
		slices.Contains(t.site.settings.Origins, origin) {
		t.browser.post(t.session, "Fetch.continueRequest", devtools.Params{"requestId": id})
		return
	}
	t.blocked++
	t.lastBlocked = origin
	t.addNote("the page was kept from going to " + origin + `, which is not among its "origins"`)
	// This reason leaves the current document in place, where any other would show an error page.
	t.browser.post(t.session, "Fetch.failRequest", devtools.Params{"requestId": id, "errorReason": "Aborted"})
}

// originOf takes an address as the browser spells it, whose path Go may be unable to parse.
func originOf(address string) string {
	scheme, rest, _ := strings.Cut(address, "://")
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + "://" + authority[strings.LastIndex(authority, "@")+1:]
}

// relay answers a request for one of Sandmesh's published routes under https.
func (t *tab) relay(id string, described gjson.Result) {
	answer, err := t.fetch(described)
	if err != nil {
		t.browser.post(t.session, "Fetch.failRequest",
			devtools.Params{"requestId": id, "errorReason": "ConnectionFailed"})
		return
	}
	answer["requestId"] = id
	t.browser.post(t.session, "Fetch.fulfillRequest", answer)
}

func (t *tab) fetch(described gjson.Result) (devtools.Params, error) {
	ctx, cancel := context.WithTimeout(t.alive, relayTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, described.Get("method").Str, described.Get("url").Str,
		strings.NewReader(described.Get("postData").Str))
	if err != nil {
		return nil, err
	}
	for name, value := range described.Get("headers").ForEach {
		request.Header.Set(name.Str, value.Str)
	}
	request.Header.Del("Accept-Encoding")
	response, err := t.proxy.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, int64(t.site.browser.settings.maxMessage)))
	headers := []devtools.Params{}
	for name, values := range response.Header {
		headers = append(headers, devtools.Params{"name": name, "value": strings.Join(values, ", ")})
	}
	return devtools.Params{"responseCode": response.StatusCode, "responseHeaders": headers, "body": body}, err
}

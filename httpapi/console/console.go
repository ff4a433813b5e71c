// Package console holds the web console: plain ES modules, served as they are written.
package console

import (
	"bytes"
	"embed"
	"html"
	"path"
	"regexp"

	"github.com/sandmesh/sandmesh/internal/web"
)

//go:embed assets
var assets embed.FS

var mediaTypes = map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

// Asset returns a file that the page loads. The media type follows from the name, even if there is no such file.
func Asset(name string) (content []byte, mediaType string, found bool) {
	content, err := assets.ReadFile("assets/" + name)
	mediaType = mediaTypes[path.Ext(name)]
	return content, mediaType, err == nil && mediaType != ""
}

// Page returns the one HTML page. Its addresses are relative unless a proxy's path prefix is given,
// without which they would be wrong where the page's own address lacks the final slash.
func Page(prefix string) []byte {
	page, _ := assets.ReadFile("assets/index.html") // it is embedded
	if prefix == "" {
		return page
	}
	return bytes.ReplaceAll(page, []byte(`="console/`), []byte(`="`+html.EscapeString(prefix)+`/console/`))
}

// plainHost keeps a provider's document from adding to the policy.
var plainHost = regexp.MustCompile(`^[\w.:\[\]-]+$`)

// Policy returns the Content-Security-Policy. The page may reach its own server, and the origin of
// tokenEndpoint if that is not empty.
func Policy(tokenEndpoint string) string {
	connect := "'self'"
	if u := web.ParseURL(tokenEndpoint); u != nil && plainHost.MatchString(u.Host) {
		connect += " " + u.Scheme + "://" + u.Host
	}
	return "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src " + connect +
		"; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
}

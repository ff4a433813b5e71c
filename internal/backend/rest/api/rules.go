package api

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/web"
)

// Placeholder matches {name} in a path.
var Placeholder = regexp.MustCompile(`\{([^{}]*)\}`)

// ParseBase reads an address that paths can be appended to.
func ParseBase(text string) (*url.URL, error) {
	if placeholder := Placeholder.FindString(text); placeholder != "" {
		return nil, fmt.Errorf("it holds the placeholder %s", placeholder)
	}
	base := web.ParseURL(strings.TrimSpace(text))
	if base == nil || base.Hostname() == "" {
		return nil, errors.New("it does not start with http:// or https:// and a host")
	}
	return base, nil
}

// EncodingOf returns the encoding that a content type asks for.
func EncodingOf(contentType string) Encoding {
	switch media := MediaType(contentType); {
	case media == "", strings.HasSuffix(media, "/json"), strings.HasSuffix(media, "+json"):
		return JSON
	case media == "application/x-www-form-urlencoded":
		return URLEncoded
	case media == "multipart/form-data":
		return Multipart
	}
	return Raw
}

// MediaType returns a content type without its parameters.
func MediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

var reservedHeaders = []string{
	"Authorization", "Proxy-Authorization", "Content-Type", "Content-Length", "Host",
	"Transfer-Encoding", "Connection", "Upgrade", "Te", "Trailer", "Accept-Encoding",
}

// ReservedHeader reports whether a header is one that no argument may set.
func ReservedHeader(name string) bool {
	return slices.Contains(reservedHeaders, http.CanonicalHeaderKey(name))
}

// Param returns the parameter that scripts pass under that name, or nil.
func (o *Operation) Param(name string) *Param {
	for _, p := range o.Params {
		if p.Name == name {
			return p
		}
	}
	return nil
}

// Changes reports whether the description has a call change something.
// Files mark some POSTs as reads, and some GETs as writes.
func (o *Operation) Changes() bool {
	return o.Access == index.Write || o.Access == index.Dangerous ||
		o.Access != index.Read && o.Method != http.MethodGet && o.Method != http.MethodHead
}

// In returns the parameters of one place.
func (o *Operation) In(place Place) []*Param {
	return slices.DeleteFunc(slices.Clone(o.Params), func(p *Param) bool { return p.In != place })
}

// Check returns what would keep any request from being made.
func (o *Operation) Check() error {
	path, query, _ := strings.Cut(o.Path, "?")
	if Placeholder.MatchString(query) {
		return errors.New("its path has a placeholder after the ?; declare that as a query parameter")
	}
	if _, err := url.PathUnescape(path); err != nil {
		return errors.New("its path holds a % that is no escape; write it as %25")
	}
	inPath := o.In(InPath)
	for _, match := range Placeholder.FindAllStringSubmatch(path, -1) {
		if !slices.ContainsFunc(inPath, func(p *Param) bool { return p.Wire == match[1] }) {
			return fmt.Errorf("its path has the placeholder %s, but no such path parameter", match[0])
		}
	}
	for _, p := range o.Params {
		switch {
		case p.In == InPath && !strings.Contains(path, "{"+p.Wire+"}"):
			return fmt.Errorf("its path has no placeholder for the path parameter %q", p.Wire)
		case (p.In == InHeader || p.In == InCookie) && !httpguts.ValidHeaderFieldName(p.Wire):
			return fmt.Errorf("%q is no valid name for a %s", p.Wire, p.In)
		case p.File && p.In != InBody:
			return fmt.Errorf("the file parameter %q must be in the body", p.Wire)
		case p.Whole && len(o.In(InBody)) > 1:
			return fmt.Errorf("%q is the whole body, so there can be no other body parameter", p.Name)
		}
	}
	return nil
}

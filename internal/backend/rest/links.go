package rest

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/web"
)

var (
	linkEntry = regexp.MustCompile(`<([^>]*)>((?:"[^"]*"|[^,"<])*)`)
	linkRel   = regexp.MustCompile(`(?i);\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]+))`)

	// linkKey seals the links that scripts hold, so that they cannot make up their own.
	linkKey = []byte(rand.Text())
)

// parseLinks returns the targets of Link headers by their relation.
func parseLinks(header http.Header) map[string]string {
	links := map[string]string{}
	for _, entry := range linkEntry.FindAllStringSubmatch(strings.Join(header.Values("Link"), ","), -1) {
		if rel := linkRel.FindStringSubmatch(entry[2]); rel != nil {
			for name := range strings.FieldsSeq(strings.ToLower(rel[1] + rel[2])) {
				links[name] = entry[1]
			}
		}
	}
	return links
}

func (s *service) nextByLink(op *api.Operation, current fetched) continuation {
	written := parseLinks(current.header)["next"]
	if written == "" {
		return continuation{}
	}
	link, err := current.url.Parse(written)
	if err != nil || web.Origin(link) != web.Origin(op.Base) {
		return continuation{
			more: true,
			problem: "the list is incomplete, because the API's link to the following page leads to " +
				"another origin and is not followed",
		}
	}
	for _, scheme := range slices.Concat(op.Security...) {
		if scheme.Key != nil && scheme.Key.In == api.InQuery {
			link.RawQuery = withoutParam(link.RawQuery, scheme.Key.Name)
		}
	}
	target := link.RequestURI()
	if target == current.url.RequestURI() {
		return continuation{}
	}
	rest := continuation{more: true}
	sealable := op.Paging.Position != ""
	if !sealable || link.Path == current.url.Path && !current.args[op.Paging.Position].Exists() {
		rest.next = asArguments(op, current, link.Query())
	}
	if hide := s.secrets.Redactor(); hide.Text(target) != target {
		rest.next = nil
	} else if rest.next == nil && sealable {
		rest.next = current.with(op.Paging.Position, stringValue(s.seal(op, target, current.user)).Raw)
	}
	return rest
}

// asArguments spells a link as the tool's own arguments, if it differs only in plain query parameters that the tool
// has.
func asArguments(op *api.Operation, current fetched, wanted url.Values) json.RawMessage {
	object, sent := current.object(), current.url.Query()
	if maps.EqualFunc(sent, wanted, slices.Equal) {
		return nil // Only the path differs, so the arguments would get this page again.
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(sent)), maps.Keys(wanted))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		at := slices.IndexFunc(op.Params, func(p *api.Param) bool { return p.In == api.InQuery && p.Wire == name })
		switch values := wanted[name]; {
		case slices.Equal(values, sent[name]):
		case at < 0 || len(values) > 1 || op.Params[at].Type == "array" ||
			len(values) == 0 && (op.Params[at].Required || op.Params[at].Default != nil):
			return nil
		case len(values) == 0:
			object = object.Without(op.Params[at].Name)
		case op.Params[at].Type == "boolean" && (values[0] == "true" || values[0] == "false"):
			object.Set(op.Params[at].Name, document.NewRaw(values[0]))
		default:
			value, ok := convert(stringValue(values[0]), op.Params[at].Type)
			if !ok {
				return nil
			}
			object.Set(op.Params[at].Name, document.NewRaw(value.Raw))
		}
	}
	return object.JSON()
}

func (s *service) seal(op *api.Operation, target, user string) string {
	const macBytes = 16
	mac := hmac.New(sha256.New, linkKey)
	mac.Write(jsontext.Marshal([]string{s.spec.Name, op.Tool.Tool, user}))
	mac.Write([]byte(target))
	return base64.RawURLEncoding.EncodeToString([]byte(target)) + "." +
		base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:macBytes])
}

// followLink sends a request where its sealed link leads, if it has one.
func (s *service) followLink(op *api.Operation, args arguments, req *request, user string) *backend.Error {
	if op.Paging == nil || op.Paging.Strategy != api.ByLink || !args[op.Paging.Position].Exists() {
		return nil
	}
	sealed := args[op.Paging.Position].Str
	encoded, _, _ := strings.Cut(sealed, ".")
	target, _ := base64.RawURLEncoding.DecodeString(encoded) // The seal is checked next.
	link, err := url.ParseRequestURI(string(target))
	if err != nil || !hmac.Equal([]byte(sealed), []byte(s.seal(op, string(target), user))) {
		return invalid("%q must be a value that toolmesh.meta(result).next gave you for this tool since the gateway "+
			"started; begin again without it", op.Paging.Position)
	}
	req.url.Path, req.url.RawPath, req.url.RawQuery = link.Path, link.RawPath, link.RawQuery
	return nil
}

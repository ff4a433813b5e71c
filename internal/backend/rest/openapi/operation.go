package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/backend/rest/jsonpath"
	"github.com/sandmesh/sandmesh/internal/document"
)

// A document does not say where an error's words are. These are the usual places; failing them the whole body is given.
var (
	messagePath, _ = jsonpath.Parse("$.message")
	codePath, _    = jsonpath.Parse("$.code")
)

var byLink = &api.Paging{Strategy: api.ByLink, Pages: 1}

// builder makes one operation and the schema of its arguments.
type builder struct {
	*draft
	op         *api.Operation
	properties *document.Node
}

func (l *loader) operation(method, path string, item, written element) (*api.Operation, error) {
	e, err := l.resolve(written)
	if err != nil {
		return nil, err
	}
	if !e.Is(document.Object) {
		return nil, errors.New("it is no mapping")
	}
	op := &api.Operation{
		Tool: index.Tool{
			Tool: strings.TrimSpace(e.Get("operationId").Text()), Description: description(method, path, item, e),
			Access: access(method),
		},
		Method: method, Path: path, Tags: e.Get("tags").Texts(), Headers: map[string]string{},
		Errors: api.Errors{MessagePath: messagePath, CodePath: codePath}, Security: l.security(e),
	}
	if op.Base, err = l.baseOf(item, e); err != nil {
		return nil, err
	}
	if method == http.MethodGet {
		op.Paging = byLink
	}

	b := &builder{draft: &draft{schemas: l.requests}, op: op, properties: document.NewObject()}
	declared, err := l.parameters(item, e)
	if err != nil {
		return nil, err
	}
	var inQuery [][2]string
	op.Path, inQuery = splitPath(path)
	if err := cmp.Or(b.addParameters(declared, inQuery), b.addBody(e, declared), op.Check()); err != nil {
		return nil, err
	}
	op.Path = path // Its name is made of the whole.
	op.InputSchema = b.finish(b.inputSchema())
	l.readResponses(op, e)
	l.shared.apply(op)
	return op, nil
}

func access(method string) index.Access {
	switch method {
	case http.MethodGet, http.MethodHead:
		return index.Read
	case http.MethodDelete:
		return index.Dangerous
	}
	return index.Write
}

func description(method, path string, item, e element) string {
	summary := strings.TrimSpace(e.Get("summary").Text())
	text := strings.TrimSpace(e.Get("description").Text())
	switch {
	case text == "":
		text = cmp.Or(summary, item.Get("summary").Text(), item.Get("description").Text(), method+" "+path)
	case !strings.HasPrefix(text, strings.TrimSuffix(summary, ".")):
		text = strings.TrimSuffix(summary, ".") + ".\n\n" + text
	}
	if e.Get("deprecated").True() {
		return "Deprecated: " + text
	}
	return text
}

// parameters joins a path's parameters with an operation's, which replace those of the same name and place, and its
// body.
func (l *loader) parameters(item, e element) (declared []element, _ error) {
	for _, list := range []element{item.at("parameters"), e.at("parameters")} {
		if !list.Absent() && !list.Is(document.Array) {
			return nil, errors.New(`its "parameters" is no list`)
		}
		for _, written := range list.items() {
			p, err := l.resolve(written)
			if err != nil {
				return nil, err
			}
			declared = append(slices.DeleteFunc(declared, func(earlier element) bool {
				return earlier.word("in") == p.word("in") &&
					(earlier.Get("name").Text() == p.Get("name").Text() || p.word("in") == "body")
			}), p)
		}
	}
	return declared, nil
}

// addParameters adds those outside the body. The path's come first, and so keep their names.
func (b *builder) addParameters(declared []element, inQuery [][2]string) error {
	for _, match := range api.Placeholder.FindAllStringSubmatch(b.op.Path, -1) {
		b.addPlaceholder(match[1], declared)
	}
	for _, pair := range inQuery {
		key, name := pair[0], pair[1]
		var e element
		if at := find(declared, api.InPath, name); at >= 0 {
			e = declared[at]
		}
		if find(declared, api.InQuery, key) < 0 && !b.setElsewhere(key, api.InQuery) {
			b.addInPath(name, e, api.InQuery).Wire = key
		}
	}
	for _, e := range declared {
		switch name, place := e.Get("name").Text(), api.Place(e.word("in")); {
		case place == api.InPath, place == api.InBody, place == "formdata":
		case place != api.InQuery && place != api.InHeader && place != api.InCookie:
			return fmt.Errorf(`its parameter %q needs path, query, header or cookie under "in"`, name)
		case name == "", place != api.InQuery && !httpguts.ValidHeaderFieldName(name):
			b.warn("the %s parameter %.60q is left out, since no request can have that name", place, name)
		case !b.setElsewhere(name, place) && !b.repeatsCredential(name, place, e):
			b.addParameter(e, place).Reserved = place == api.InQuery && e.Get("allowReserved").True()
		}
	}
	return nil
}

// setElsewhere reports whether a parameter belongs to HTTP itself, to a credential or to the operator.
func (b *builder) setElsewhere(name string, place api.Place) bool {
	for header := range b.spec.Headers {
		if place == api.InHeader && strings.EqualFold(header, name) {
			return true
		}
	}
	if place == api.InHeader && slices.ContainsFunc(b.spec.Account.Fields,
		func(f backend.Field) bool { return strings.EqualFold(f.Name, name) }) {
		return true
	}
	return place == api.InHeader && api.ReservedHeader(name) ||
		slices.ContainsFunc(slices.Concat(b.op.Security...), func(s *api.Scheme) bool {
			return s.Key != nil && s.Key.In == place && strings.EqualFold(s.Key.Name, name)
		})
}

var collectionStyles = map[string]api.Style{
	"ssv": api.SpaceDelimited, "tsv": api.TabDelimited, "pipes": api.PipeDelimited,
}

func (b *builder) addParameter(e element, place api.Place) *api.Param {
	p := &api.Param{Wire: e.Get("name").Text(), In: place, Style: api.Form}
	p.Required = e.word("in") == "path" || e.Get("required").True()
	if place == api.InPath || place == api.InHeader {
		p.Style = api.Simple
	}
	schema := e.at("schema")
	if b.isSwagger {
		format := e.Get("collectionFormat").Text()
		p.Style, p.Explode = cmp.Or(collectionStyles[format], p.Style), format == "multi"
	} else {
		setStyle(p, e)
	}
	for contentType, media := range e.at("content").members {
		if schema = media.at("schema"); api.EncodingOf(contentType) == api.JSON {
			p.Style = api.AsJSON
		}
	}
	if schema.Absent() {
		schema.Node = e.Without("required") // Swagger has a schema's keywords on the parameter itself.
	}
	target, _ := b.resolve(schema) // A broken reference is reported where it is converted.
	if kind := b.core(schema).kind(); kind == "integer" || kind == "number" || kind == "boolean" || kind == "array" {
		p.Type = kind
	}
	// The API applies its own defaults, except where it demands the parameter.
	if fallback := target.Get("default"); p.Required && !fallback.Absent() {
		p.Default = fallback.JSON()
	}
	converted := b.convert(schema)
	if p.File = place == api.InBody && b.isFile(schema); p.File {
		p.Type, converted = "", b.filesSchema(schema)
	}
	if e.Get("deprecated").True() {
		converted.Set("deprecated", document.NewRaw("true"))
	}
	b.add(p, describe(converted, e))
	return p
}

// setStyle reads style and explode from a parameter or an encoding.
func setStyle(p *api.Param, e element) {
	p.Style = cmp.Or(api.Style(e.Get("style").Text()), p.Style)
	if p.Explode = p.Style == api.Form; !e.Get("explode").Absent() {
		p.Explode = e.Get("explode").True()
	}
}

func describe(schema *document.Node, e element) *document.Node {
	if description := e.Get("description"); description.Is(document.String) {
		schema.Set("description", description)
	}
	return schema
}

// add gives a parameter the API's own name, or where that is taken, one that starts with its place.
func (b *builder) add(p *api.Param, schema *document.Node) {
	for p.Name = p.Wire; b.op.Param(p.Name) != nil; {
		p.Name = string(p.In) + "_" + p.Name
	}
	b.op.Params = append(b.op.Params, p)
	b.properties.Set(p.Name, schema)
}

package openapi

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

const (
	locationSchema = `{"type":"object","required":["location"],"properties":{"location":{"type":"string"}}}`
	textSchema     = `{"type":"string"}`
)

// anyFile are the media types under which a file of any kind is declared.
var anyFile = []string{"*/*", "application/octet-stream", "text/plain"}

// readResponses sets what an operation accepts, and the type of its result, from its 2xx responses.
func (l *loader) readResponses(op *api.Operation, e element) {
	d := &draft{schemas: l.responses}
	var results []string
	for status, written := range e.at("responses").members {
		if !strings.HasPrefix(status, "2") {
			continue
		}
		response, err := l.resolve(written)
		if err != nil {
			l.warn("%v; the result is shown as unknown", err)
			return
		}
		contentType, schema := l.content(e, response)
		if contentType != "" && httpguts.ValidHeaderFieldValue(contentType) {
			op.Headers["Accept"] = cmp.Or(op.Headers["Accept"], contentType)
		}
		result := "{}"
		switch media := api.MediaType(contentType); {
		case status == "204":
			result = `{"type":"null"}`
		case media == "" && (status == "201" || status == "202") && slices.ContainsFunc(response.Get("headers").Keys(),
			func(name string) bool { return strings.EqualFold(name, "Location") }):
			result = locationSchema
		case media == "":
		case media == "text/event-stream":
			op.Response.Stream, result = true, `{"type":"array"}`
		case l.isFile(schema), !isText(media) && !strings.Contains(media, "*") && schema.Absent():
			result = api.AttachmentsSchema
			op.Response.OrText = op.Response.OrText || slices.Contains(anyFile, media)
		case api.EncodingOf(media) == api.JSON, media == "*/*":
			result = string(d.convert(schema).JSON())
			op.Response.JSON = op.Response.JSON || media != "*/*" && gjson.Get(result, "type").Str != "string"
		default:
			op.Response.Text = op.Response.Text || schema.Get("type").Text() == "string"
		}
		if !slices.Contains(results, result) {
			results = append(results, result)
		}
	}

	if op.Response.Binary = slices.Equal(results, []string{api.AttachmentsSchema}); op.Response.OrText {
		results = append([]string{textSchema}, results...)
	}
	// Without any type, discovery shows the one that it observes.
	if results = slices.DeleteFunc(results, func(result string) bool { return result == "{}" }); len(results) == 0 ||
		op.Method == http.MethodHead {
		return
	}
	root, _ := document.Parse(`{"anyOf":[` + strings.Join(results, ",") + `]}`) // It was just written.
	if len(results) == 1 && root != nil {
		root = root.Get("anyOf").Items()[0]
	}
	op.OutputSchema = d.finish(cmp.Or(root, document.NewObject()))
}

func (l *loader) content(operation, response element) (contentType string, schema element) {
	if !l.isSwagger {
		contentType = preferred(response.Get("content").Keys())
		return contentType, response.at("content", contentType, "schema")
	}
	if schema = response.at("schema"); schema.Absent() {
		return "", schema
	}
	if contentType = preferred(l.inherited(operation, "produces")); l.isFile(schema) &&
		api.EncodingOf(contentType) == api.JSON {
		return "*/*", schema
	}
	return cmp.Or(contentType, jsonType), schema
}

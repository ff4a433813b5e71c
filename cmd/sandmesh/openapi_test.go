package main

import (
	"fmt"
	"mime"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
)

// contract is the OpenAPI document that a server gives of itself.
type contract struct {
	gjson.Result
	schemas *jsonschema.Compiler
}

func contractOf(s *server) contract {
	s.t.Helper()
	c := contract{s.request("GET /openapi.json", "").Result, jsonschema.NewCompiler()}
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(c.Raw))
	if err == nil {
		forbidUndocumentedFields(document)
		c.schemas.AssertFormat()
		err = c.schemas.AddResource("urn:sandmesh", document)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func forbidUndocumentedFields(value any) {
	if schema, ok := value.(object); ok {
		for _, child := range schema {
			forbidUndocumentedFields(child)
		}
		if schema["properties"] != nil {
			schema["additionalProperties"] = false
		}
	}
}

// check says how an answer differs from what the document promises for an operation, such as "GET /runs/{id}".
func (c contract) check(operation string, answer response) error {
	method, path, _ := strings.Cut(operation, " ")
	at := []string{"paths", path, strings.ToLower(method), "responses"}
	get := func(keys ...string) gjson.Result {
		found := c.Result
		for _, key := range append(at, keys...) {
			found = found.Map()[key]
		}
		return found
	}
	for _, status := range []string{fmt.Sprint(answer.status), fmt.Sprint(answer.status/100, "XX"), "default"} {
		if get(status).Exists() {
			at = append(at, status)
			break
		}
	}
	if ref := get("$ref"); ref.Exists() {
		at = strings.Split(ref.Str, "/")[1:]
	}
	mediaType, _, _ := mime.ParseMediaType(answer.header.Get("Content-Type"))
	switch {
	case get("description").Exists() && !get("content").Exists():
		return nil
	case !get("content", mediaType).Exists():
		return fmt.Errorf("status %d with type %q is not documented", answer.status, mediaType)
	case !strings.HasSuffix(mediaType, "json"):
		return nil
	}
	pointer := "urn:sandmesh#"
	for _, key := range append(at, "content", mediaType, "schema") {
		pointer += "/" + url.PathEscape(strings.ReplaceAll(key, "/", "~1"))
	}
	schema, err := c.schemas.Compile(pointer)
	if err != nil {
		return err
	}
	return schema.Validate(answer.Value())
}

func TestAnswersMatchOpenAPI(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	document := contractOf(s)
	for _, request := range []object{
		{"code": `console.log("a"); toolmesh.manual_search({ query: "fuel" })`, "include_results": true},
		{"code": `"x".repeat(1e6)`}, {"code": `let 1`}, {"code": `await toolmesh.manual_search({ query: 1, what: 2 })`}, {"cod": ""},
	} {
		if err := document.check("POST /execute", s.request("POST /execute", encode(request))); err != nil {
			t.Errorf("%v: %v", request, err)
		}
	}
	for _, detail := range []string{"full", "summary", "names", "overview"} {
		if err := document.check("GET /discover", s.request("GET /discover?detail="+detail, "")); err != nil {
			t.Errorf("%s: %v", detail, err)
		}
	}
	if document.check("GET /me", s.request("GET /health", "")) == nil {
		t.Error("another route's answer passed")
	}
}

func TestOwnOpenAPIIsABackend(t *testing.T) {
	t.Parallel()
	inner := serve(t, configFile(t, object{"auth": object{"keys": []object{keyEntry("outer")}}}))
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "mesh.json"), contractOf(inner).Raw)
	writeFile(t, filepath.Join(dir, "secrets.env"), "CREDENTIAL_MESH="+keyOf("outer"))
	outer := serve(t, writeFile(t, filepath.Join(dir, "sandmesh.yaml"), encode(object{"secrets_file": "secrets.env", "backends": []object{
		{"name": "mesh", "openapi": "mesh.json", "url": inner.url, "security": object{"bearer": "mesh"}},
	}})))
	if status := outer.request("GET /backends", "").Get("backends.0"); status.Get("state").Str != "ready" || status.Get("warnings").Exists() {
		t.Errorf("got %s", status.Raw)
	}
	wantContains(t, outer.execute(`[(await toolmesh.mesh_get_me({})).user, (await toolmesh.mesh_execute({ code: "input * 7", input: 6 })).result]`).Raw, `"result":["outer",42]`)
}

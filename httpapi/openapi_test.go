package httpapi

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/tidwall/gjson"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/gateway"
)

// The tests of cmd/sandmesh try every operation in the document, so this one makes them cover every route.
func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	g := gateway.New(&config.Config{Limits: config.DefaultLimits()}, nil, nil, zap.NewNop())
	defer g.Close()
	a := &api{Options: Options{Gateway: g, MCP: http.NotFoundHandler(), Metrics: http.NotFoundHandler(), Log: zap.NewNop()}}
	needsToken := map[string]bool{}
	for _, route := range a.routes() {
		methods := []string{route.method}
		if route.method == "" {
			methods = []string{http.MethodGet, http.MethodPost, http.MethodDelete}
		}
		for _, method := range methods {
			needsToken[method+" "+strings.Replace(route.pattern, "*", "{path}", 1)] = route.guard == users || route.guard == admins
		}
	}
	for path, item := range gjson.GetBytes(openAPIDocument, "paths").Map() {
		for method, operation := range item.Map() {
			name := strings.ToUpper(method) + " " + path
			if want, routed := needsToken[name]; !routed {
				t.Errorf("%s is in openapi.json and is not a route", name)
			} else if got := !operation.Get("security").Exists(); got != want {
				t.Errorf("%s needs a token: %v in openapi.json, %v by its guard", name, got, want)
			}
			delete(needsToken, name)
		}
	}
	for name := range maps.Keys(needsToken) {
		t.Errorf("%s is missing from openapi.json", name)
	}
}

func TestOpenAPIIsValid(t *testing.T) {
	document, err := openapi3.NewLoader().LoadFromData(openAPIDocument)
	if err == nil {
		err = document.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
}

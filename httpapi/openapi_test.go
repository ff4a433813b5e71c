package httpapi

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
)

// The tests of cmd/sandmesh try every operation in the document, so this one makes them cover every route.
func TestOpenAPIHasExactlyTheRoutes(t *testing.T) {
	a := &api{Options: Options{MCP: http.NotFoundHandler(), Metrics: http.NotFoundHandler(), Log: zap.NewNop()}}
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
	for name := range needsToken {
		t.Errorf("%s is missing from openapi.json", name)
	}
}

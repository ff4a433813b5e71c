package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestHealthCommand(t *testing.T) {
	t.Parallel()
	ask := func(healthy bool, want string, args ...string) {
		t.Helper()
		printed, err := sandmesh(append([]string{"health", "--url"}, args...)...).CombinedOutput()
		if (err == nil) != healthy {
			t.Errorf("%s: got %v", args, err)
		}
		wantContains(t, string(printed), want)
	}
	s := serve(t, "")
	ask(true, "ok\n", s.url)
	ask(true, "ready\n", s.url+"/", "--ready")
	ask(false, "base address", s.url+"/nothing")
	ask(false, "want an address such as", "localhost:8123")

	draining := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = io.WriteString(w, `{"status": "draining"}`)
	}))
	ask(false, "certificate", draining.URL)
	ask(false, "the server is draining", draining.URL, "--ready", "--insecure")
	draining.Close()
	ask(false, "is sandmesh serve running", draining.URL)
}

package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

var agencyFolder = filepath.Join(testenv.Root(), "examples", "agency")

// agencySite serves the example's files. Its page loads /webmcp.js from the server given to use, and waits for that.
type agencySite struct {
	url     string
	gateway atomic.Pointer[string]
}

func serveAgencySite(t *testing.T) *agencySite {
	t.Helper()
	site := &agencySite{}
	routes := http.NewServeMux()
	routes.Handle("/", http.FileServer(http.Dir(filepath.Join(agencyFolder, "site"))))
	routes.HandleFunc("/{$}", func(w http.ResponseWriter, r *http.Request) {
		for site.gateway.Load() == nil && r.Context().Err() == nil {
			time.Sleep(5 * time.Millisecond)
		}
		if page, err := os.ReadFile(filepath.Join(agencyFolder, "site", "index.html")); err == nil && r.Context().Err() == nil {
			_, _ = w.Write([]byte(strings.ReplaceAll(string(page), "http://127.0.0.1:8123", *site.gateway.Load())))
		}
	})
	web := httptest.NewServer(routes)
	t.Cleanup(web.Close)
	site.url = web.URL
	return site
}

func (a *agencySite) use(s *server) { a.gateway.Store(&s.url) }

// config is the example's, for this site's address and with further backends.
func (a *agencySite) config(t *testing.T, backends ...object) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(agencyFolder, "sandmesh.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	list := "\nbackends:\n"
	for _, backend := range backends {
		list += "  - " + encode(backend) + "\n"
	}
	replacer := strings.NewReplacer("http://127.0.0.1:8124", a.url, "content.dadl", filepath.Join(agencyFolder, "content.dadl"), "\nbackends:\n", list)
	return writeFile(t, filepath.Join(t.TempDir(), "sandmesh.yaml"), replacer.Replace(string(text)))
}

// inBrowser runs a file of testdata/browser, which finds its settings in the environment.
func inBrowser(t *testing.T, file string, settings object) {
	t.Helper()
	testenv.NodeBin(t, "playwright-core")
	settings["chromium"] = testenv.SystemProgram(t, "chromium", "chromium-browser", "google-chrome")
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "node", "--test-reporter=spec", filepath.Join("testdata", "browser", file))
	cmd.WaitDelay = time.Second
	cmd.Env = append(os.Environ(), "SETTINGS="+encode(settings))
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", file, err, output)
	}
}

func TestAgencySiteInABrowser(t *testing.T) {
	t.Parallel()
	site := serveAgencySite(t)
	s := serve(t, site.config(t))
	site.use(s)
	inBrowser(t, "publish.mjs", object{"site": site.url, "gateway": s.url})
}

const publishedAPI = `
spec: https://dadl.ai/spec/dadl-spec-v0.2.md
backend:
  name: internal
  type: rest
  base_url: https://api.example.com
  tools:
    find: {method: GET, path: /find, access: read, description: Find, params: {q: {type: string, in: query}}}
    broken: {method: GET, path: /broken, access: read, description: Fail}
    slow: {method: GET, path: /slow, access: read, description: Wait}
    large: {method: GET, path: /large, access: read, description: Much}
    unlisted: {method: GET, path: /find, access: read, description: Private}
    erase: {method: DELETE, path: /erase, access: write, description: Erase}
`

func TestPublishedTools(t *testing.T) {
	t.Parallel()
	testenv.Slow(t)
	arrived, release := make(chan struct{}), make(chan struct{})
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer := `{"id":9007199254740993}`
		switch r.URL.Path {
		case "/erase":
			t.Error("a visitor called a tool that writes")
		case "/broken":
			w.WriteHeader(http.StatusInternalServerError)
			answer = `{"message":"internal database is down"}`
		case "/large":
			answer = encode(strings.Repeat("x", 100_000))
		case "/slow":
			close(arrived)
			<-release
		}
		_, _ = w.Write([]byte(answer))
	}))
	t.Cleanup(api.Close)
	const site, busy = "https://www.example.com", "https://busy.example.com"
	backends := []object{{"name": "internal", "url": api.URL, "dadl": writeFile(t, filepath.Join(t.TempDir(), "api.dadl"), publishedAPI)}}
	rules := []object{{"name": "internal-only", "tools": []string{"internal/find"}, "if": `has(args.q) && args.q == "salaries"`, "then": "deny"}}
	path := configFile(t, object{"backends": backends, "rules": rules, "publish": []object{
		{"origin": site, "max_concurrent": 1, "tools": []string{"internal/find", "internal/broken", "internal/slow", "internal/large", "internal/erase", "internal/typo"}},
		{"origin": busy, "visitor_rate": "1/h", "address_header": "X-Real-IP", "tools": []object{{"tool": "internal/find", "name": "search"}}},
	}})
	s := serve(t, path)

	withheld := []string{"internal/erase is not published on " + site + ": its access is write", "internal/typo is not published"}
	s.awaitLog(withheld[0], 1)
	report, _ := sandmesh("check", "--config", path).CombinedOutput()
	wantContains(t, string(report), withheld...)
	list := s.request("POST /webmcp/tools", "", "Origin", site)
	wantContains(t, list.Get("tools.#.name").Raw+list.Get("tools.0.inputSchema").Raw, `["find","broken","slow","large"]`, `"additionalProperties":false`)

	for _, c := range []struct {
		route, body, origin string
		status              int
		want                string
	}{
		{"POST /webmcp/tools/find", `{"q":"a"}`, site, 200, `{"id":9007199254740993}`},
		{"POST /webmcp/tools/large", ``, site, 200, `{"partial":true,"result":"xxx`},
		{"POST /webmcp/tools/find", `{"r":"a"}`, site, 400, `no argument \"r\"`},
		{"POST /webmcp/tools/find", encode(object{"q": strings.Repeat("a", 20_000)}), site, 413, "send less"},
		{"POST /webmcp/tools/broken", ``, site, 502, "the tool failed"},
		{"POST /webmcp/tools/find", `{"q":"salaries"}`, site, 403, "not allowed"},
		{"POST /webmcp/tools/erase", ``, site, 404, "no such tool"},
		{"POST /webmcp/tools/unlisted", ``, site, 404, "no such tool"},
		{"POST /webmcp/tools/search", ``, site, 404, "no such tool"},
		{"OPTIONS /webmcp/tools/find", ``, site, 204, ""},
		{"OPTIONS /webmcp/tools/find", ``, "https://other.example.com", 403, ""},
		{"POST /webmcp/tools/find", ``, site + ".example.org", 403, "no tools are published"},
		{"POST /webmcp/tools", ``, "", 403, "no tools are published"},
		{"POST /execute", `{"code":"1"}`, site, 403, "Origin"},
	} {
		got := s.request(c.route, c.body, "Origin", c.origin)
		readable := got.header.Get("Access-Control-Allow-Origin") == site
		if got.status != c.status || !strings.Contains(got.Raw, c.want) || strings.Contains(got.Raw, "internal") ||
			readable != (c.origin == site && strings.Contains(c.route, "/webmcp/")) || got.header.Get("Access-Control-Allow-Credentials") != "" {
			t.Errorf("%s from %s: got %d %.200s %v, want %d %s", c.route, c.origin, got.status, got.Raw, got.header, c.status, c.want)
		}
	}
	if got := s.request("POST /webmcp/tools", "", "Origin", site, "Host", "mesh.example.com"); got.status != http.StatusForbidden {
		t.Errorf("a foreign Host without auth: got %d", got.status)
	}

	for i, c := range []struct {
		address string
		status  int
	}{{"192.0.2.1", 200}, {"192.0.2.1", 429}, {"192.0.2.2", 200}} {
		got := s.request("POST /webmcp/tools/search", "", "Origin", busy, "X-Real-IP", c.address)
		if got.status != c.status || (got.header.Get("Retry-After") != "") != (c.status == 429) {
			t.Errorf("call %d: got %d %v, want %d", i, got.status, got.header, c.status)
		}
	}

	done := make(chan int)
	go func() { done <- s.request("POST /webmcp/tools/slow", "", "Origin", site).status }()
	<-arrived
	second := s.request("POST /webmcp/tools/find", "", "Origin", site).status
	close(release)
	if first := <-done; first != http.StatusOK || second != http.StatusTooManyRequests {
		t.Errorf("two calls at once got %d and %d, want 200 and 429", first, second)
	}

	writeFile(t, path, encode(object{"backends": backends}))
	s.awaitLog("configuration reloaded", 1)
	if got := s.request("POST /webmcp/tools/find", "", "Origin", site); got.status != http.StatusForbidden {
		t.Errorf("after the site was removed: got %d %s", got.status, got.Raw)
	}
}

package main

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

// todoAPI serves examples/todo.dadl to whoever sends the right token.
func todoAPI(t *testing.T, name string) (object, *httptest.Server) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.Header.Get("Authorization") != "Bearer the-right-token" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, `{"tasks": []}`)
	}))
	t.Cleanup(api.Close)
	return object{"name": name, "dadl": filepath.Join(testenv.Root(), "examples", "todo.dadl"), "url": api.URL}, api
}

func TestDecisionsAndSignInsInABrowser(t *testing.T) {
	t.Parallel()
	provider := testenv.StartOIDC(t, testenv.OIDCOptions{})
	provider.SetUser("employee", object{"groups": []string{"staff"}})
	desk := mockmcp.HTTP(t, mockmcp.Options{Tools: []string{mockmcp.Tool("echo")}})
	todo, _ := todoAPI(t, "todo")
	todo["per_user"] = true
	headerOnly, _ := todoAPI(t, "passing")
	headerOnly["per_user"] = object{"sources": []string{"header"}}
	key := func(user, text string) object {
		return object{"user": user, "sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(text))), "roles": []string{"staff"}}
	}
	const audience = "https://mesh.example.com"
	s := serve(t, configFile(t, object{
		"backends": []object{
			entry(desk.Spec, "name", "desk", "labels", []string{"private"}), todo, headerOnly,
			{
				"name": "crm", "url": mockmcp.WithOAuth(t, provider.Issuer).URL,
				"per_user": object{"list_with_first_user": true},
			},
		},
		"auth": object{
			"keys": []object{key("ann", "key-of-ann"), key("bob", "key-of-bob'")},
			"oidc": object{
				"issuer": provider.Issuer, "audience": audience, "scopes": []string{"tools"},
				"client_id": testenv.OIDCPublicClient, "roles_claim": "groups",
			},
		},
		"roles": object{"staff": object{"allow": []string{"*"}, "approver": true}},
		"rules": []object{{
			"name": "payments", "tools": []string{"desk/echo"}, "if": `has(args.pay) && "private" in seen`,
			"then": "approve", "message": "Money leaves the firm",
		}},
	}), "SANDMESH_DATA_DIR="+t.TempDir())
	mockmcp.Eventually(t, "the provider to be known", func() bool {
		return s.request("GET /console/config.json", "").Get("oidc.token_endpoint").Str != ""
	})
	hasty := serve(t, configFile(t, object{
		"backends": []object{entry(desk.Spec)}, "approvals": object{"expiry": "1s"},
		"roles": object{"default": object{"allow": []string{"*"}, "approve": []string{"*"}}},
	}), "SANDMESH_DATA_DIR="+t.TempDir())
	expiring := hasty.url + "/#/approvals/" + hasty.execute("toolmesh.m_echo({})").Get("approvals.0.id").Str
	inBrowser(t, "decisions.mjs", object{"url": s.url, "provider": provider.Issuer, "expiring": expiring})
}

func TestOutagesInABrowser(t *testing.T) {
	t.Parallel()
	todo, api := todoAPI(t, "todo")
	// This server keeps no stream open, whose end would give its death away.
	remote := mockmcp.HTTP(t, mockmcp.Options{Tools: []string{mockmcp.Tool("echo")}})
	front := httptest.NewServer(withoutStream(remote.Spec.URL))
	t.Cleanup(front.Close)
	child := mockmcp.Stdio(t, mockmcp.Options{Tools: []string{mockmcp.Tool("echo")}})
	program := filepath.Join(t.TempDir(), "program")
	if err := os.Symlink(child.Spec.Program().Command, program); err != nil {
		t.Skip(err)
	}
	description, err := os.ReadFile(todo["dadl"].(string))
	if err != nil {
		t.Fatal(err)
	}
	// This one has its address from its description.
	described := writeFile(t, filepath.Join(t.TempDir(), "described.dadl"),
		strings.Replace(string(description), "https://todo.example.com/api", api.URL, 1))
	more := ""
	for _, backend := range []object{
		{"name": "described", "dadl": described},
		todo, {"name": "remote", "url": front.URL}, entry(child.Spec, "name", "child", "command", program),
	} {
		more += "  - " + encode(backend) + "\n"
	}
	p := newProject(t, more+"  # more\n", nil)
	s := p.serve()

	control := http.NewServeMux()
	control.HandleFunc("POST /stop-backends", func(http.ResponseWriter, *http.Request) {
		api.Close()
		front.Close()
		_ = os.Remove(program)
		pid, _ := strconv.Atoi(child.Events("start")[0])
		if process, err := os.FindProcess(pid); err == nil {
			_ = process.Kill()
		}
	})
	control.HandleFunc("POST /edit-by-script", func(http.ResponseWriter, *http.Request) {
		s.edit("sandmesh.yaml", "# more", "# less")
	})
	control.HandleFunc("POST /stop-sandmesh", func(http.ResponseWriter, *http.Request) { s.stop() })
	controller := httptest.NewServer(control)
	t.Cleanup(controller.Close)
	inBrowser(t, "outages.mjs", object{"url": s.url, "control": controller.URL, "config": p.path})
}

func withoutStream(server string) http.HandlerFunc {
	target, _ := url.Parse(server)
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL = target }}
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		proxy.ServeHTTP(w, r)
	}
}

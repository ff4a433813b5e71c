package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

// historyConfig has the backends shop and depot, whose list gives 1,000 bytes and whose save and pay repeat their
// body. A rule holds each payment. The users are ann, bob and lead, who approves and audits.
func historyConfig(t *testing.T, expiry string) object {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch r.URL.Path {
		case "/list":
			time.Sleep(20 * time.Millisecond)
			fmt.Fprintf(w, "%q", strings.Repeat("x", 998))
		case "/broken":
			w.WriteHeader(http.StatusNotFound)
		default:
			_, _ = io.Copy(w, r.Body)
		}
	}))
	t.Cleanup(api.Close)
	read := func(path string) object { return object{"method": "GET", "path": path, "access": "read"} }
	write := object{
		"method": "POST", "path": "/write", "access": "write",
		"params": object{"text": object{"type": "string", "in": "body"}},
	}
	dadl := writeFile(t, filepath.Join(t.TempDir(), "shop.dadl"), encode(object{
		"spec": "https://dadl.ai/spec/dadl-spec-v0.2.md",
		"backend": object{"name": "shop", "type": "rest", "tools": object{
			"list": read("/list"), "broken": read("/broken"), "save": write, "pay": write,
		}},
	}))
	keys := []object{keyEntry("ann", "user"), keyEntry("bob", "user"), keyEntry("lead", "lead")}
	return object{
		"backends": []object{
			{"name": "shop", "dadl": dadl, "url": api.URL}, {"name": "depot", "dadl": dadl, "url": api.URL},
		},
		"rules": []object{{
			"name": "payments", "tools": []string{"shop/pay"}, "if": "true", "then": "approve",
			"message": "Money leaves the house",
		}},
		"approvals": object{"expiry": expiry},
		"auth":      object{"keys": keys},
		"roles":     object{"user": object{"allow": []string{"*"}}, "lead": object{"approver": true, "auditor": true}},
	}
}

func (s *server) get(user, path string) response {
	s.t.Helper()
	return s.request("GET "+path, "", withKeyOf(user)...)
}

func (s *server) runAs(user string, request object) response {
	s.t.Helper()
	return s.request("POST /execute", encode(request), withKeyOf(user)...)
}

// onBothStores runs a test with what starts another server on the same store.
func onBothStores(t *testing.T, test func(t *testing.T, start func(expiry string) *server)) {
	for _, kind := range []string{"SQLite", "PostgreSQL"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir, url := t.TempDir(), "sqlite"
			if kind == "PostgreSQL" {
				url = testenv.StartPostgres(t).URL
			}
			config := historyConfig(t, "")
			test(t, func(expiry string) *server {
				config["store"], config["approvals"] = url, object{"expiry": expiry}
				return serve(t, configFile(t, config), "SANDMESH_DATA_DIR="+dir, testSealKeys)
			})
		})
	}
}

func TestPausedRunsShowTheirState(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, start func(string) *server) {
		s, hasty := start("1h"), start("1s")
		pay := object{"code": `await toolmesh.shop_pay({text: "a"}); return toolmesh.shop_pay({text: "b"})`}
		decide := func(paused response, user, decision string) {
			s.request("POST /approvals/"+paused.Get("approvals.0.id").Str,
				encode(object{"decision": decision, "reason": "as agreed"}), withKeyOf(user)...)
		}
		runs := map[string]response{"expired": hasty.runAs("ann", pay)}
		for _, state := range []string{"approval_required", "approved", "denied", "withdrawn"} {
			// An earlier approval says nothing about the run's second pause.
			first := s.runAs("ann", pay)
			decide(first, "lead", "approve")
			runs[state] = s.runAs("ann", object{"resume": first.Get("id").Str})
		}
		decide(runs["approved"], "lead", "approve")
		decide(runs["denied"], "lead", "deny")
		decide(runs["withdrawn"], "ann", "withdraw")
		mockmcp.Eventually(t, "the approval to expire", func() bool {
			return s.get("ann", "/runs?state=expired").Get("runs.#").Int() == 1
		})
		for state, paused := range runs {
			id := paused.Get("id").Str
			wantContains(t, s.get("lead", "/runs?state="+state).Get("runs.#.id").Raw, `["`+id+`"]`)
			wantContains(t, s.get("ann", "/runs/"+id).Raw,
				`"status":"approval_required"`, `"state":"`+state+`","resumable":true`, "Money leaves the house")
		}
		denied := runs["denied"].Get("id").Str
		s.runAs("ann", object{"resume": denied})
		ended := s.get("lead", "/runs/"+denied)
		wantContains(t, ended.Get("[state,resumable,decisions.#.action,decisions.1.reason,calls.1.why]").Raw,
			`["error",["approve","deny"],"as agreed",`, "Money leaves the house")
	})
}

func TestOnlyTheOwnerGetsTheTrueScript(t *testing.T) {
	t.Parallel()
	s := serve(t, configFile(t, historyConfig(t, "1h")), "SANDMESH_DATA_DIR="+t.TempDir())
	const sent = `{"code":"const password = 'hunter2'; return toolmesh.shop_save({text: input.text})",` +
		`"input":{"text":"hi","n":12345678901234567890,"pin":"sesame"},"tools":["shop/*"]}`
	run := "/runs/" + s.request("POST /execute", sent, withKeyOf("ann")...).Get("id").Str
	wantContains(t, s.get("ann", run+"/script").Raw, sent)
	for _, path := range []string{run, run + "/script", "/runs", "/runs?text=password"} {
		if got := s.get("lead", path).Raw; strings.Contains(got, "hunter2") || strings.Contains(got, "sesame") {
			t.Errorf("an auditor reads at %s: %s", path, got)
		}
	}
	for query, want := range map[[2]string]int64{
		{"ann", "shop_save"}: 1, {"lead", "password"}: 1, {"bob", "password"}: 0, {"lead", "hunter2"}: 0,
	} {
		if got := s.get(query[0], "/runs?text="+query[1]).Get("runs.#"); !got.Exists() || got.Int() != want {
			t.Errorf("%v finds %s runs, want %d", query, got, want)
		}
	}
	for _, path := range []string{
		"/runs?state=none", "/runs?until=today", "/runs?text=" + strings.Repeat("a+", 11), "/events?text=a",
		"/overview?period=1y", "/overview?utc_offset=841",
	} {
		if got := s.get("ann", path); got.status != http.StatusBadRequest {
			t.Errorf("%s: got %d, want 400", path, got.status)
		}
	}
}

func TestOverviewCountsKnownRuns(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, start func(string) *server) {
		one, other := start("1h"), start("1h")
		one.runAs("ann", object{"code": `await toolmesh.shop_list({}); await toolmesh.depot_list({}); return "four"`})
		other.runAs("bob", object{"code": `console.log("abc"); return (await toolmesh.shop_list({})).length`})
		other.runAs("ann", object{"code": `try { await toolmesh.shop_broken({}) } catch { return 1 }`})
		// These two are folded in the trail.
		one.runAs("ann", object{"code": `for (let i = 0; i < 20; i++) await toolmesh.depot_save({text: i > 99 || []})
			.catch(() => {}); return 1`})
		answered := len("abc") + len("998")
		for range 12 {
			answered += len(one.runAs("bob", object{"code": "return ("}).Get("error.message").Str)
		}
		// One run stays paused, and one goes on elsewhere.
		pay := object{"code": `await toolmesh.shop_list({}); await toolmesh.shop_pay({text: "a"}); return 1`}
		one.runAs("ann", pay)
		paused := one.runAs("ann", pay)
		approval := paused.Get("approvals.0.id").Str
		other.request("POST /approvals/"+approval, `{"decision": "approve"}`, withKeyOf("lead")...)
		other.runAs("ann", object{"resume": paused.Get("id").Str})
		one.stop()
		other.stop()

		s := start("1h")
		const figures = "[runs.total.[ok,failed,held,tool_bytes],backends.#.[name,total.ok,total.failed]]"
		for _, period := range []string{"1h", "24h", "7d&utc_offset=330", "30d&utc_offset=-480"} {
			for user, want := range map[string]string{
				"ann":  `[[4,0,1,3012],[["depot",1,20],["shop",4,1]]]`,
				"bob":  `[[1,12,0,1000],[["shop",1,0]]]`,
				"lead": `[[5,12,1,4012],[["depot",1,20],["shop",5,1]]]`,
			} {
				wantContains(t, s.get(user, "/overview?period="+period).Get(figures).Raw, want)
			}
		}
		bob := s.get("lead", "/overview?user=bob")
		wantContains(t, bob.Get("[runs.total.answer_bytes,runs.steps.#]").Raw, fmt.Sprintf("[%d,24]", answered))
		if shop := bob.Get("backends.0.total"); shop.Get("mean_ms").Float() < 20 ||
			shop.Get("p95_within_ms").Float() < shop.Get("mean_ms").Float() {
			t.Errorf("a call of at least 20 ms gives %s", shop.Raw)
		}
	})
}

package main

import (
	"context"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

// submit starts a background run as owner, and returns its id.
func (s *server) submit(code string, headers ...string) string {
	s.t.Helper()
	started := s.request("POST /execute", encode(object{"code": code, "background": true}),
		append(withKeyOf("owner"), headers...)...)
	if started.Get("status").Str != "running" {
		s.t.Fatalf("got %d %s", started.status, started.Raw)
	}
	return started.Get("id").Str
}

// awaitOK waits until a status in the run's record is ok. That does not help the run along, as a resume would.
func (s *server) awaitOK(id, path string) {
	s.t.Helper()
	mockmcp.Eventually(s.t, path+" to be ok", func() bool {
		return s.as("owner", "GET /runs/"+id, nil).Get(path).Str == "ok"
	})
}

func (s *server) awaitProgress(id, field string) {
	s.t.Helper()
	mockmcp.Eventually(s.t, "progress to have "+field, func() bool {
		return s.as("owner", "POST /execute", object{"resume": id, "background": true}).Get("progress." + field).Exists()
	})
}

func TestBackgroundRunsSurviveKillsOfEitherReplica(t *testing.T) {
	t.Parallel()
	const runs, writes, kills = 200, 3, 4
	g := newGuarded(t).hosted(true)
	g.config["roles"] = object{"default": object{"allow": []string{"*"}}, "lead": object{}}
	replicas := []*server{g.serve(), g.serve()}
	var ids []string
	for kill := range kills {
		for range runs / kills {
			ids = append(ids, replicas[len(ids)%2].submit(fmt.Sprintf(`const outcomes = [];
				for (let step = 0; step < %d; step++) {
					outcomes.push(await toolmesh.m_echo({write: "%d." + step}).then(() => "ok", e => e.code));
					await toolmesh.sleep([100, 2000, 0][step]);
				}
				return outcomes`, writes, len(ids))))
		}
		g.mock.Await("call", len(g.mock.Events("call"))+1)
		replicas[kill%2].kill()
		replicas[kill%2] = g.serve()
	}
	answers := make([]response, runs)
	for i, id := range ids {
		answers[i] = replicas[i%2].as("owner", "POST /execute", object{"resume": id, "limits": object{"timeout_ms": 80_000}})
	}
	sent, unknown := map[string]int{}, 0
	for _, arguments := range g.mock.Events("arguments") {
		sent[gjson.Get(arguments, "write").Str]++
	}
	for i, answer := range answers {
		outcomes := answer.Get("result").Array()
		if len(outcomes) != writes {
			t.Fatalf("run %d: %s", i, answer.Raw)
		}
		for step, outcome := range outcomes {
			switch times := sent[fmt.Sprint(i, ".", step)]; {
			case outcome.Str == "outcome_unknown" && times <= 1:
				unknown++
			case outcome.Str != "ok" || times != 1:
				t.Errorf("write %d.%d is %s, and was sent %d times", i, step, outcome.Str, times)
			}
		}
	}
	t.Logf("%d of %d writes have an unknown outcome", unknown, runs*writes)
	mockmcp.Eventually(t, "every run to be listed as ok", func() bool {
		return replicas[0].as("owner", "GET /runs?status=ok&limit=1000", nil).Get("runs.#").Int() == runs
	})
}

func TestNoRunStaysRunningWithoutAProcess(t *testing.T) {
	onEachStore(t, func(t *testing.T, g *guarded) {
		g.config["roles"] = object{"default": object{"allow": []string{"*"}}, "lead": object{}}
		first, second := g.serve(), g.serve()
		sleeper := first.submit(`await toolmesh.sleep(1e6)`)
		for _, code := range []string{"await toolmesh.m_echo({n: 1}); await toolmesh.m_hang({})", "await toolmesh.sleep(1e5)"} {
			request, _ := http.NewRequestWithContext(context.WithoutCancel(t.Context()), http.MethodPost,
				first.url+"/execute", strings.NewReader(encode(object{"code": code})))
			go func() {
				if answer, err := withBearer("owner").RoundTrip(request); err == nil {
					answer.Body.Close()
				}
			}()
		}
		g.mock.Await("call", 2)
		running := func() response { return second.as("owner", "GET /runs?status=running", nil) }
		mockmcp.Eventually(t, "all runs to be listed", func() bool { return running().Get("runs.#").Int() == 3 })
		writer := second.as("owner", "GET /runs?tool=m_hang", nil).Get("runs.0.id").Str
		// Once it is waited for, its answer is to be stored.
		mockmcp.Eventually(t, "the run to be stored", func() bool {
			return second.as("owner", "POST /execute", object{"resume": writer, "background": true}).
				Get("progress.calls").Int() == 1
		})
		first.kill()

		mockmcp.Eventually(t, "the lost runs to end", func() bool { return running().Get("runs.#").Int() == 1 })
		wantContains(t, running().Raw, sleeper)
		wantContains(t, second.as("owner", "GET /runs/"+writer, nil).Get("[status,code,calls.#.status]").Raw,
			`["error","interrupted",["ok","outcome_unknown"]]`)
		wantContains(t, second.as("owner", "POST /execute", object{"resume": writer}).Get("[error.code,calls.#.status]").Raw,
			`["interrupted",["ok","outcome_unknown"]]`)
		if got := second.as("other", "DELETE /runs/"+sleeper, nil); got.status != http.StatusNotFound {
			t.Errorf("another user cancels: %d %s", got.status, got.Raw)
		}
		wantContains(t, second.as("owner", "DELETE /runs/"+sleeper, nil).Raw, `"code":"cancelled"`)
	})
}

func TestABackgroundRunEndsWithItsKey(t *testing.T) {
	t.Parallel()
	g := newGuarded(t).hosted(false)
	s := g.serve()
	id := s.submit(`await toolmesh.m_before({n: 1}); await toolmesh.m_echo({n: 2})`)
	paused := s.as("owner", "POST /execute", object{"resume": id})
	// The user has another key now, which the run has nothing to do with.
	renewed := keyEntry("renewed", "default")
	renewed["user"] = "owner"
	g.config["auth"] = object{"keys": []object{renewed, keyEntry("lead", "lead")}}
	writeFile(t, g.file(), encode(g.config))
	s.awaitLog("configuration reloaded", 1)
	s.approve(paused)
	wantContains(t, s.as("renewed", "POST /execute", object{"resume": id}).Raw, `"code":"forbidden"`, "no longer valid")
	g.wantSent(`{"n":1}`)
}

func TestABackgroundRunUsesNoOtherCredentialThanItsOwners(t *testing.T) {
	t.Parallel()
	const secret = "the-owners-secret"
	crm := mockmcp.WithKeys(t, map[string]string{secret: "owner", "the-operators-secret": "operator"})
	g := newGuarded(t).hosted(false)
	g.env = append(g.env, "CREDENTIAL_CRM_TOKEN=the-operators-secret")
	g.config["backends"] = append(g.config["backends"].([]object),
		object{"name": "crm", "url": crm.URL, "api_key_env": "CRM_TOKEN", "per_user": true})
	s, header := g.serve(), []string{"Sandmesh-Credential-crm", secret}
	g.serve()

	slept := s.submit(`await toolmesh.sleep(2100); await toolmesh.crm_whoami()`, header...)
	unrelated := s.submit(`await toolmesh.m_echo({n: 1})`, header...)
	needy := s.submit(`await toolmesh.m_echo({n: 2}); await toolmesh.crm_whoami()`, header...)
	for _, id := range []string{unrelated, needy} {
		s.approve(s.as("owner", "POST /execute", object{"resume": id}))
	}
	s.awaitOK(slept, "status")
	s.awaitOK(unrelated, "status")
	wantContains(t, s.as("owner", "POST /execute", object{"resume": needy}).Raw,
		`"status":409`, "auth_required", "credential for crm")
	for _, id := range []string{slept, needy} {
		got := s.request("POST /execute", encode(object{"resume": id}), slices.Concat(withKeyOf("owner"), header)...)
		wantContains(t, got.Get("[status,result]").Raw, `"ok"`, "owner")
	}
	g.wantSent(`{"n":1} {"n":2}`)
}

func TestAnotherProjectsServerLeavesABackgroundRunAlone(t *testing.T) {
	t.Parallel()
	g, other := newGuarded(t).hosted(false), newGuarded(t).hosted(false)
	other.env = g.env
	s, stranger := g.serve(), other.serve()
	id := s.submit(`await toolmesh.sleep(2000); await toolmesh.m_before({n: 1})`)
	s.awaitProgress(id, "sleeps_until")
	s.stop()
	stranger.as("owner", "POST /execute", object{"resume": id, "limits": object{"timeout_ms": 3000}})
	g.serve().awaitOK(id, "status")
	g.wantSent(`{"n":1}`)
	other.wantSent("")
}

func TestALongRunOverMCP(t *testing.T) {
	t.Parallel()
	s := serve(t, configFile(t, object{"limits": object{"mcp_timeout": "200ms"}}))
	for _, revision := range revisions {
		// A client that can be asked takes another path.
		session := s.connect(revision, new(person).options())
		text, result := callTool(t, session, "execute_code", object{"code": `await toolmesh.sleep(700); "done"`})
		id := gjson.Get(text, "id").Str
		if wantContains(t, text, `"status":"running"`, `"progress":`, `{\"resume\": \"`+id); result.IsError {
			t.Errorf("%s is an error", text)
		}
		for gjson.Get(text, "status").Str == "running" {
			text, _ = callTool(t, session, "execute_code", object{"resume": id})
		}
		wantContains(t, text, `"result":"done"`, id)

		text, _ = callTool(t, session, "execute_code", object{"code": `await toolmesh.sleep(1e5)`})
		text, result = callTool(t, session, "execute_code", object{"cancel": gjson.Get(text, "id").Str})
		if wantContains(t, text, `"code":"cancelled"`); result.IsError {
			t.Errorf("%s is an error", text)
		}
	}
}

func TestTasksWithTheTypeScriptSDK(t *testing.T) {
	t.Parallel()
	testenv.NodeBin(t, "mcp-server-everything") // which brings the SDK
	s := newGuarded(t).serve()
	printed, err := exec.CommandContext(t.Context(), "node", "testdata/tasks.mjs", s.url+"/mcp").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	wantContains(t, string(printed), `slept: working completed {"status":"ok","result":7,`,
		`approved: input_required {"status":"ok","result":{"n":1},`, "failed: failed", "cancelled: cancelled")
}

func TestBackgroundRunsFromTheCommandLine(t *testing.T) {
	t.Parallel()
	g := newGuarded(t)
	wantContains(t, g.output("run", "--background", "-e", `await toolmesh.m_before({n: 1}); "done"`), `"done"`)
	paused, _ := g.command("run", "--json", "-e", "await toolmesh.m_echo({})").Output()
	wantContains(t, g.output("run", "--cancel", gjson.GetBytes(paused, "id").Str), "the run was cancelled")
	g.wantSent(`{"n":1}`)
}

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"

	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
)

const counterDADL = `
spec: https://dadl.ai/spec/dadl-spec-v0.2.md
backend:
  name: counter
  type: rest
  auth: {type: bearer, credential: counter_token}
  tools:
    add: {method: POST, path: "/{name}", access: write, params: &name {name: {type: string, in: path, required: true}}}
    pay: {method: POST, path: "/{name}", access: write, params: *name}
    get: {method: GET, path: "/{name}", access: read, params: *name}
    refuse: {method: GET, path: /refuse, access: read}
`

// serveCounters starts a server whose backends count the writes to each name. It returns their API's address too.
// Each user's key is as [keyEntry] makes it.
func serveCounters(t *testing.T, users ...string) (_ *server, api string) {
	var mu sync.Mutex
	counts := map[string]int{}
	counter := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/refuse":
			w.WriteHeader(http.StatusUnprocessableEntity)
			fmt.Fprint(w, `{"message": "no", "fields": [{"id": 9007199254740993}]}`)
			return
		case r.Method == http.MethodPost:
			counts[r.URL.Path]++
		}
		fmt.Fprint(w, counts[r.URL.Path])
	}))
	t.Cleanup(counter.Close)
	dadl := writeFile(t, filepath.Join(t.TempDir(), "counter.dadl"), counterDADL)
	var keys []object
	for _, user := range users {
		keys = append(keys, keyEntry(user, "user"))
	}
	return serve(t, configFile(t, object{
		"backends": []object{
			{"name": "counter", "dadl": dadl, "url": counter.URL, "credentials": object{"counter_token": "k3y-0f-the-0perator"}},
			{"name": "own", "dadl": dadl, "url": counter.URL, "per_user": true},
		},
		"rules": []object{{"name": "payments", "tools": []string{"*/pay"}, "then": "approve", "message": "Money leaves"}},
		"auth":  object{"keys": keys},
		"roles": object{"user": object{"allow": []string{"*"}, "approver": true}},
	}), "SANDMESH_DATA_DIR="+t.TempDir()), counter.URL
}

func TestRunViewInABrowser(t *testing.T) {
	t.Parallel()
	s, api := serveCounters(t, "clicks", "drafts", "stranger", "pauses", "report", "network", "long", "account", "saver",
		"again", "unseen", "away", "narrowed")
	inBrowser(t, "run.mjs", object{"server": s.url, "api": api})
}

func TestFollowingARunOverREST(t *testing.T) {
	t.Parallel()
	s, _ := serveCounters(t, "owner", "other")
	execute := func(prefer string, request object) response {
		return s.request("POST /execute", encode(request), "Authorization", "Bearer "+keyOf("owner"), "Prefer", prefer)
	}
	await := func(id, status string) (last response) {
		mockmcp.Eventually(t, "the run to be "+status, func() bool {
			last = s.as("owner", "GET /runs/"+id+"/answer", nil)
			return last.Get("status").Str == status
		})
		return last
	}
	paid := func() int64 {
		return execute("", object{"code": `await toolmesh.counter_get({name: "a"})`}).Get("result").Int()
	}

	for prefer, want := range map[string]string{
		"respond-async": "running", "handling=lenient, Respond-Async; x, wait=soon": "running",
		`respond-async, wait="600"`: "ok", "respond-async,wait=99999999999": "ok", "wait=0": "ok",
	} {
		if got := execute(prefer, object{"code": "1"}); got.Get("status").Str != want {
			t.Errorf("Prefer: %s gave %s, want %s", prefer, got.Raw, want)
		}
	}

	id := execute("respond-async", object{"code": `await toolmesh.counter_pay({name: "a"})`}).Get("id").Str
	approval := await(id, "approval_required").Get("approvals.0.id").Str
	s.as("owner", "POST /approvals/"+approval, object{"decision": "approve"})
	if await(id, "approval_required"); paid() != 0 {
		t.Error("looking at a paused run carried it on")
	}
	execute("respond-async, wait=1", object{"resume": id})
	if got := await(id, "ok"); got.Get("result").Int() != 1 || paid() != 1 {
		t.Errorf("the run gave %s", got.Raw)
	}

	failed := execute("", object{"code": `await toolmesh.counter_refuse({})`})
	wantContains(t, failed.Get("error_details").Raw, "9007199254740993")
	caught := execute("", object{"code": `await toolmesh.counter_refuse({}).catch(() => {}); throw new Error("mine")`})
	wantNone(t, caught.Raw, "error_details")

	execute("", object{"code": "return 7", "save": object{"name": "seven", "description": "Gives seven"}})
	wantContains(t, s.as("owner", "GET /scripts", nil).Raw, `"tool":"saved_seven"`, "Gives seven")
	wantContains(t, s.as("owner", "GET /scripts/saved_seven", nil).Raw, `"code":"return 7"`)
	wantContains(t, s.as("other", "GET /scripts", nil).Raw, `{"scripts":[]}`)
	for _, route := range []string{"GET /runs/" + id + "/answer", "GET /scripts/seven"} {
		if got := s.as("other", route, nil); got.status != http.StatusNotFound {
			t.Errorf("%s gave another user %d %s", route, got.status, got.Raw)
		}
	}
}

func TestAnInterruptedResumeShowsWhatItSent(t *testing.T) {
	t.Parallel()
	g := newGuarded(t).hosted(false)
	s := g.serve()
	paused := s.as("owner", "POST /execute", object{
		"code": `await toolmesh.m_echo({n: 1}); await toolmesh.m_echo({n: 2}); await toolmesh.sleep(100_000)`,
	})
	id := paused.Get("id").Str
	s.approve(paused)
	paused = s.as("owner", "POST /execute", object{"resume": id})
	wantNone(t, s.as("owner", "GET /runs/"+id+"/answer", nil).Raw, "interrupted")
	s.approve(paused)
	s.as("owner", "POST /execute", object{"resume": id, "background": true})
	s.awaitOK(id, "calls.1.status")
	s.kill()

	s = g.serve()
	var last response
	mockmcp.Eventually(t, "the claim to lapse", func() bool {
		last = s.as("owner", "GET /runs/"+id+"/answer", nil)
		return last.Get("status").Str == "approval_required"
	})
	wantContains(t, last.Get("calls.#.status").Raw, `["ok","ok"]`)
	wantContains(t, last.Get("warnings").Raw, "interrupted")
	g.wantSent(`{"n":1} {"n":2}`)
}

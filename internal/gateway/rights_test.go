package gateway_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

func asEditor(role access.Role) func(*config.Config) {
	return func(cfg *config.Config) { cfg.Roles = map[string]access.Role{"editor": role} }
}

func TestAToolThatMayNotBeUsedDoesNotExist(t *testing.T) {
	f := start(t, asEditor(access.Role{Allow: []string{"m/echo", "m/script"}}), func(cfg *config.Config) {
		cfg.Backends = append(cfg.Backends, backend.Spec{Name: "vault", Refused: "out of order"})
	})
	// The same requests to a catalog that has nothing else.
	bare := start(t, func(cfg *config.Config) { cfg.Backends[0].IncludeTools = []string{"echo", "script"} })
	for _, code := range []string{
		`await toolmesh.m_write({})`,
		`await toolmesh["m_writ" + "e"]({})`,
		`await toolmesh.vault_open({})`,
		`["m_write" in toolmesh, toolmesh.discover("store a record, repeat")]`,
		`toolmesh.describe("m_write")`,
		`await toolmesh.m_script({body: "return api.write({})"})`,
	} {
		got, want := f.begin(t, code), bare.begin(t, code)
		if encode([]any{got.Result, got.Error, got.Usage.Fuel}) != encode([]any{want.Result, want.Error, want.Usage.Fuel}) {
			t.Errorf("%s\ngot  %s\nwant %s", code, encode(got), encode(want))
		}
	}
	for _, request := range []index.Request{{}, {Query: "store a record"}, {Backend: "vault"}, {Detail: "overview"}} {
		got, _ := f.Discover(t.Context(), editor, request)
		if want, _ := bare.Discover(t.Context(), editor, request); encode(got) != encode(want) {
			t.Errorf("%+v\ngot  %s\nwant %s", request, encode(got), encode(want))
		}
	}
	if got, want := encode(f.Backends(editor)), encode(bare.Backends(editor)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if answer := encode(f.begin(t, `await toolmesh.m_script({body: "return api['wri' + 'te']({})"})`)); strings.Contains(answer, "write") {
		t.Errorf("a composite names the tool: %s", answer)
	}
	wantOutcome(t, f.send(t, access.Caller{User: "nobody"}, run.Request{Code: `await toolmesh.m_echo({})`}), "unknown_tool")
	f.wantWrites(t, "")
}

func TestRolesLowerLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startInBubble(t, asEditor(access.Role{Allow: []string{"*"}, Limits: access.Limits{Calls: 1, Fuel: 1_000_000, ToolResult: 100, ConcurrentRuns: 1}}))
		wantOutcome(t, f.begin(t, `for (;;) await toolmesh.m_echo({})`), "call_limit after m_echo ok")
		wantOutcome(t, f.send(t, editor, run.Request{Code: `for (let i = 0; i < 1e6; i++);`, Limits: run.RequestLimits{Fuel: new(int64(1e9))}}), "fuel_exhausted")
		wantOutcome(t, f.begin(t, `await toolmesh.m_big({n: 200}).catch(e => e.code)`), `"response_too_large" after m_big error`)

		done := make(chan run.Answer)
		go func() { done <- f.begin(t, `await toolmesh.m_wait({})`) }()
		f.fake.awaitArrivals(t, 1)
		_, err := f.Execute(t.Context(), editor, run.Request{Code: "1"})
		wantRefusal(t, err, access.Busy)
		wantOutcome(t, f.send(t, otherEditor, run.Request{Code: "1"}), "1")
		f.fake.release <- struct{}{}
		<-done
	})
}

func TestEachUserHasTheirOwnRate(t *testing.T) {
	f := start(t, asEditor(access.Role{Rate: access.Rate{Requests: 2, Per: time.Hour}}))
	f.begin(t, "1")
	if _, err := f.Discover(t.Context(), editor, index.Request{}); err != nil {
		t.Fatal(err)
	}
	_, err := f.Execute(t.Context(), editor, run.Request{Code: "1"})
	if wantRefusal(t, err, access.RateLimited); access.RefusalOf(err).RetryAfter < 25*time.Minute || access.RefusalOf(err).RetryAfter > 30*time.Minute {
		t.Errorf("retry after %v", access.RefusalOf(err).RetryAfter)
	}
	wantOutcome(t, f.send(t, otherEditor, run.Request{Code: "1"}), "1")
}

func TestPinnedArguments(t *testing.T) {
	f := start(t, func(cfg *config.Config) {
		cfg.Backends[0].Pin = map[string]backend.Pin{"path": "/home/${user.email}", "depth": "2"}
	})
	const pinned = `"path":"/home/editor@example.com","depth":2}`
	for code, want := range map[string]string{
		`await toolmesh.m_typed({mode: "safe"})`:                           `{"mode":"safe",` + pinned,
		`await toolmesh.m_typed({path: "/", PATH: "/", Depth: 9})`:         `{` + pinned,
		`await toolmesh.m_script({body: "return api.typed({path: 'x'})"})`: `{` + pinned,
		`await toolmesh.m_loose({path: "/"})`:                              `{}`,
	} {
		if answer := f.begin(t, code); string(answer.Result) != want {
			t.Errorf("%s gave %s", code, encode(answer))
		}
	}
	if described, _ := f.Describe(t.Context(), editor, "m_typed"); strings.Contains(string(described.InputSchema), "path") {
		t.Errorf("the model sees %s", encode(described))
	}
	wantOutcome(t, f.send(t, otherEditor, run.Request{Code: `await toolmesh.m_typed({}).catch(e => e.code)`}), `"forbidden" after m_typed error`)
}

func TestAMappingOnlyReads(t *testing.T) {
	f := start(t, func(cfg *config.Config) { cfg.Backends[0].Access = map[string]string{"script": "read"} })
	for body, want := range map[string]string{
		`await toolmesh.m_echo({n: 1})`:                              `{"n":1}`,
		`await toolmesh.m_write({})`:                                 `"forbidden"`,
		`await toolmesh.m_script({body: "return api.echo({})"})`:     `{}`,
		`await toolmesh.m_script({body: "return api.write({})"})`:    `"forbidden"`,
		`await toolmesh.m_script({body: "return 1", mapping: true})`: `"forbidden"`,
	} {
		if answer := f.run(t, `await toolmesh.m_script({mapping: true, body: `+encode(body)+`}).catch(e => e.code)`); string(answer.Result) != want {
			t.Errorf("%s gave %s", body, encode(answer))
		}
	}
	f.wantWrites(t, "")
}

func TestWritesAreNotSentUnrecorded(t *testing.T) {
	f := start(t, withApprovals)
	f.state.Close()
	wantOutcome(t, f.begin(t, `[await toolmesh.m_echo({}), await toolmesh.m_bytes({}).catch(e => e.code)]`), `[{},"store_unavailable"] after m_echo ok, m_bytes error`)
	wantOutcome(t, f.begin(t, `await toolmesh.m_write({})`), "store_unavailable after m_write cancelled")
	if calls := f.fake.calls(); calls != "echo" {
		t.Errorf("the backend saw %s", calls)
	}
}

func TestTheTrailHidesWhatACompositeLacks(t *testing.T) {
	f := start(t, func(cfg *config.Config) {
		cfg.Roles = map[string]access.Role{"editor": {Allow: []string{"m/script"}, Deny: []string{"m/write"}}}
	})
	answer := f.begin(t, `await toolmesh.m_script({body: "return api.write({})"})`)
	wantOutcome(t, answer, "tool_error after m_script error, (unavailable) error")
	f.trail.Flush(t.Context())
	_, calls, err := f.trail.Show(t.Context(), answer.ID, &editor.User)
	if err != nil || len(calls) != 2 || calls[1].Tool != "(unavailable)" {
		t.Errorf("got %+v, %v", calls, err)
	}
}

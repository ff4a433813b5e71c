package main

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

func readFile(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// What any release has stored must open whole in every later one.
func TestStoredDataOpensWhole(t *testing.T) {
	t.Parallel()
	releases, _ := filepath.Glob("testdata/stored/*/data")
	if len(releases) == 0 {
		t.Fatal("there are no stored releases")
	}
	for _, data := range releases {
		dir := filepath.Dir(data)
		t.Run(filepath.Base(dir)+" on SQLite", func(t *testing.T) {
			t.Parallel()
			copied := t.TempDir()
			for _, name := range []string{"sandmesh.db", "seal.key"} {
				writeFile(t, filepath.Join(copied, name), string(readFile(t, data, name)))
			}
			useStored(t, readFile(t, dir, "sqlite.json"), "STORE=sqlite", "SANDMESH_DATA_DIR="+copied)
		})
		t.Run(filepath.Base(dir)+" on PostgreSQL", func(t *testing.T) {
			t.Parallel()
			database := testenv.StartPostgres(t)
			database.Restore(readFile(t, dir, "postgres.sql"))
			useStored(t, readFile(t, dir, "postgres.json"), "STORE="+database.URL, testSealKeys, "SANDMESH_DATA_DIR="+t.TempDir())
		})
	}
}

func useStored(t *testing.T, answers []byte, env ...string) {
	hosts := newTown(t)
	env = slices.Concat(env, hosts.env)
	s := serve(t, storedConfig, env...)
	stored := gjson.ParseBytes(answers).Map()
	want := func(what string, got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("%s: got %s, want %s", what, got, want)
		}
	}
	replay := func(name string) {
		t.Helper()
		cmd := sandmesh("replay", stored[name].Get("id").Str, "--json", "--config", storedConfig)
		cmd.Env = append(cmd.Env, env...)
		printed, err := cmd.CombinedOutput()
		if err != nil || !gjson.GetBytes(printed, "matches").Bool() || gjson.GetBytes(printed, "calls.#").Int() == 0 {
			t.Errorf("replay of %s: %v\n%s", name, err, printed)
		}
	}

	for name, answer := range stored {
		past := s.request("GET /runs/"+answer.Get("id").Str, "", withKeyOf("owner")...)
		for _, field := range []string{"status", "calls.#.tool", "calls.#.status"} {
			want(name+"'s "+field, past.Get(field).Raw, answer.Get(field).Raw)
		}
		if name != "exposed" {
			wantContains(t, past.Get("script").Str, "toolmesh.")
		}
		if got := s.get("owner", "/runs/"+answer.Get("id").Str+"/script"); got.status != http.StatusConflict {
			t.Errorf("%s's masked script is offered as runnable: %s", name, got.Raw)
		}
	}
	for _, name := range []string{"recorded", "failed", "out of fuel", "finished"} {
		replay(name)
	}

	luck := stored["between writes"].Get("approvals.0.arguments.order").Str
	for _, run := range []struct{ name, result, writes string }{
		{
			"between writes", `[true,"Grüner Tee","9007199254740993","not_found","attachment:`,
			fmt.Sprintf(`/pay {"order":%q,"receipt":"r-1"}`, luck),
		},
		{"in a composite", `{"paid":true}`, `/pay {"order":"composite","receipt":"r-1"}`},
		{"paused twice", `"closed"`, `close {"deal":7}`},
		{"exposed", `{"paid":true}`, `/pay {"order":"exposed"}`},
		{"finished", `{"paid":true}`, ""},
	} {
		resume := object{"resume": stored[run.name].Get("id").Str}
		if run.name != "paused twice" && run.name != "finished" {
			s.approve(s.as("owner", "POST /execute", resume))
		}
		for range 2 {
			wantContains(t, s.as("owner", "POST /execute", resume).Raw, `"status":"ok","result":`+run.result)
		}
		want(run.name+"'s writes", hosts.takeWrites(), run.writes)
	}
	s.stop()
	replay("between writes")
	replay("in a composite")
	want("the replays' writes", hosts.takeWrites(), "")
}

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

const (
	ruledSalary = "91357"
	ruledSite   = "https://site.example"
)

const ruledDADL = `
spec: https://dadl.ai/spec/dadl-spec-v0.2.md
backend:
  name: hr
  type: rest
  description: Staff
  tools:
    find: {method: GET, path: /find, access: read, description: Find staff, params: {query: {type: string, in: query}}}
    share:
      method: POST
      path: /share
      access: write
      description: Share a file
      params: {with: {type: string, in: body, default: everybody}, team: {type: string, in: body}}
  composites:
    lookup:
      description: Find staff, in a composite
      access: read
      params: {query: {type: string}}
      code: "return api.find({ query: params.query })"
`

const ruledConfig = `
backends:
  - {name: hr, dadl: hr.dadl, url: "%s", expose_tools: [find], pin: {team: blue}}
  - {name: jobs, transport: scripts, path: jobs}
connectors:
  - name: staff
    description: the staff
    search: |
      const found = await toolmesh.hr_find({ query: input.query });
      return [{ id: "1", title: JSON.stringify(found.people) }];
    get: "return { title: 'a', content: 'b' }"
publish: [{origin: "https://site.example", tools: [hr/find]}]
audit: {record: full}
rules:
  - {name: no-board, tools: [hr/find], if: 'args.query == "deny"', then: deny, message: Ask about other staff}
  - {name: ask-first, tools: [hr/find], if: 'args.query == "approve"', then: approve}
  - {name: salaries, tools: [hr/find], if: 'args.query != "allow"', then: mask, fields: [salary]}
  - {name: not-all, tools: [hr/share], if: 'args.with == "everybody" || args.team != "blue"', then: deny}
`

// serveRuled also returns the number of requests that have reached the API.
func serveRuled(t *testing.T) (s *server, requests func() int) {
	var mu sync.Mutex
	var count int
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		count++
		mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Get("query") == "fail" {
			w.WriteHeader(http.StatusConflict)
			fmt.Fprintf(w, `{"message": "%s is too much", "record": {"salary": %[1]s}}`, ruledSalary)
			return
		}
		fmt.Fprintf(w, `{"people": [{"name": "Ada", "pay": {"Salary": %s}}]}`, ruledSalary)
	}))
	t.Cleanup(api.Close)
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "jobs"), 0o700); err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(dir, "hr.dadl"), ruledDADL)
	writeFile(t, filepath.Join(dir, "jobs", "find.js"), "/** Finds staff. */\nreturn toolmesh.hr_find({query: input.query})")
	path := writeFile(t, filepath.Join(dir, "sandmesh.yaml"), fmt.Sprintf(ruledConfig, api.URL))
	return serve(t, path, testSealKeys, "SANDMESH_DATA_DIR="+t.TempDir()), func() int {
		mu.Lock()
		defer mu.Unlock()
		return count
	}
}

func TestEachActionHoldsForEachWayOfCalling(t *testing.T) {
	t.Parallel()
	s, requests := serveRuled(t)
	saved := s.request("POST /execute", encode(object{
		"code": `return toolmesh.hr_find({query: input.query})`, "input": object{"query": "mask"},
		"save": object{"name": "find", "description": "Finds staff"},
	}))
	wantContains(t, saved.Raw, "saved_find")
	session := s.connect(revisions[1], nil)
	script := func(callee string) func(string) string {
		return func(query string) string { return s.execute(fmt.Sprintf(`return %s({query: %q})`, callee, query)).Raw }
	}
	for way, call := range map[string]func(query string) string{
		"script":          script("toolmesh.hr_find"),
		"computed name":   script(`toolmesh[["hr", "find"].join("_")]`),
		"composite":       script("toolmesh.hr_lookup"),
		"connector":       script("toolmesh.staff_search"),
		"saved script":    script("toolmesh.saved_find"),
		"folder's script": script("toolmesh.jobs_find"),
		"background": func(query string) string {
			code := fmt.Sprintf(`return toolmesh.hr_find({query: %q})`, query)
			id := s.request("POST /execute", encode(object{"code": code, "background": true})).Get("id").Str
			return s.request("POST /execute", encode(object{"resume": id})).Raw
		},
		"exposed": func(query string) string {
			text, _ := callTool(t, session, "find", object{"query": query})
			return text
		},
		"published": func(query string) string {
			got := s.request("POST /webmcp/tools/find", encode(object{"query": query}), "Origin", ruledSite)
			return fmt.Sprint(got.status, got.Raw)
		},
	} {
		for _, c := range []struct {
			query, want string
			sent        int
		}{
			{"deny", "rule no-board denies this call: Ask about other staff", 0},
			{"approve", "apr_", 0},
			{"mask", "[redacted]", 1},
			{"fail", "withheld", 1},
			{"allow", ruledSalary, 1},
		} {
			// A visitor is told no cause.
			if way == "published" && c.sent == 0 {
				c.want = "this call is not allowed here"
			} else if way == "published" && c.query == "fail" {
				c.want = "tool_failed"
			}
			before := requests()
			got := call(c.query)
			if sent := requests() - before; sent != c.sent || !strings.Contains(got, c.want) ||
				c.query != "allow" && strings.Contains(got, ruledSalary) {
				t.Errorf("%s, %s: %d requests and %s; want %d and %s", way, c.query, sent, got, c.sent, c.want)
			}
		}
	}
	// Callers from whom the field is masked would be shown a type that another's result has taught.
	if described := s.request("GET /tools/hr_find", "").Raw; !strings.Contains(described, "people") ||
		strings.Contains(described, "Salary") {
		t.Errorf("the learned type should have people and no Salary: %s", described)
	}
}

func TestTheTrailNamesTheRuleAndTheSender(t *testing.T) {
	t.Parallel()
	s, _ := serveRuled(t)
	s.execute(`await toolmesh.hr_find({query: "deny"})`)
	s.awaitAnswer("GET /events", `"address":"127.0.0.1","action":"rule_denied","subject":"no-board: hr_find"`)
	id := s.execute(`await toolmesh.hr_find({query: "approve"})`).Get("approvals.0.id").Str
	wantContains(t, s.request("POST /approvals/"+id, encode(object{"decision": "deny"})).Raw, `"status":"denied"`)
	s.awaitAnswer("GET /events", "held by rule ask-first")
}

func TestRulesSeePinsAndDefaults(t *testing.T) {
	t.Parallel()
	s, requests := serveRuled(t)
	wantContains(t, s.execute(`await toolmesh.hr_share({})`).Raw, "rule not-all denies this call")
	wantContains(t, s.execute(`await toolmesh.hr_share({with: "Ada", team: "red"})`).Raw, `"status":"ok"`)
	if requests() != 1 {
		t.Errorf("%d requests, want 1", requests())
	}
}

package main

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
	"github.com/sandmesh/sandmesh/internal/testing/testenv"
)

// typeCheck runs tsc on scripts, with the tsconfig.json that the declarations' own comment gives.
func typeCheck(t *testing.T, declarations string, scripts map[string]string) {
	t.Helper()
	dir := t.TempDir()
	advised := regexp.MustCompile(`(?s)\{"compilerOptions".*?\}\}`).FindString(declarations)
	writeFile(t, filepath.Join(dir, "tsconfig.json"), strings.ReplaceAll(advised, "//", ""))
	writeFile(t, filepath.Join(dir, "toolmesh.d.ts"), declarations)
	for name, script := range scripts {
		writeFile(t, filepath.Join(dir, name), script)
	}
	tsc := exec.CommandContext(t.Context(), testenv.NodeBin(t, "tsc"), "-p", dir)
	if output, err := tsc.CombinedOutput(); err != nil {
		t.Errorf("tsc: %v\n%.3000s", err, output)
	}
}

func printTypes(t *testing.T, config string) string {
	t.Helper()
	cmd := sandmesh("types", "--config", config, "--data-dir", t.TempDir())
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("sandmesh types: %v", err)
	}
	return string(printed)
}

const typedScript = `
await toolmesh.memory_create_entities({ entities: [{ name: input.name, entityType: "x", observations: [] }] });
const { entities, attachments } = await toolmesh.memory_read_graph();
const echoed = await toolmesh.odd_echo({ text: "a" });
const [[cell]] = toolmesh.csv.parse("a,b", { header: false });
await toolmesh.store.delete("key");
const hash = crypto.createHash("md5").update(Buffer.from(cell)).digest("hex");
const code = await toolmesh.odd_echo({ text: input.wrong }).catch((e) => e instanceof ToolError && e.code);
console.log(new URL("https://example.com/?a=1").searchParams.get("a"), toolmesh.meta(echoed).next?.page);
try { toolmesh.text(attachments?.[0].id ?? "") } catch (error) { console.log(error.message) }
export default [entities.map((entity) => entity.name), echoed.text, hash.slice(0, 4), code];
`

// TypeScript takes a return only in a function.
const returningScript = `export default async function (input) {
	if (!input.text) return "nothing";
	return await toolmesh.odd_echo({ text: input.text });
}`

const mistypedScript = `
// @ts-expect-error a wrong type
await toolmesh.memory_create_entities({ entities: "x" });
// @ts-expect-error a misspelt argument
await toolmesh.odd_echo({ text: "a", txet: "b" });
// @ts-expect-error a missing one
await toolmesh.odd_echo({});
// @ts-expect-error a field that the result lacks
(await toolmesh.memory_read_graph()).entitys;
// @ts-expect-error what a description tried to declare
toolmesh.forged;
// @ts-expect-error what the sandbox lacks
fetch("https://example.com");
`

func TestTypesCheckScriptsThatRun(t *testing.T) {
	t.Parallel()
	const hostile = "Ends */ const forged: 1; /* **// \u2028const forged: 1;\r// @ts-nocheck\n} ` *"
	odd := mockmcp.HTTP(t, mockmcp.Options{Tools: []string{
		encode(object{"name": "echo", "description": hostile, "inputSchema": object{
			"type": "object", "required": []string{"text"}, "properties": object{
				"text":  object{"type": "string", "description": hostile, "default": hostile},
				hostile: object{"enum": []string{hostile}},
			},
		}}),
		`{"name": "größe ändern", "inputSchema": {"type": "object"}}`,
	}})
	broken := object{"name": "broken", "command": "no-such-program"}
	config := withBackends(t, entry(odd.Spec, "name", "odd"), broken, object{
		"name": "memory", "command": testenv.NodeBin(t, "mcp-server-memory"),
		"env": object{"MEMORY_FILE_PATH": filepath.Join(t.TempDir(), "memory.jsonl")},
	})
	s := serve(t, config, "SANDMESH_DATA_DIR="+t.TempDir())
	ran := s.request("POST /execute", encode(object{"code": typedScript, "input": object{"name": "Ada", "wrong": 1}}))
	wantContains(t, ran.Raw, `[["Ada"],"a","0cc1","invalid_input"]`)
	ran = s.request("POST /execute", encode(object{"code": returningScript, "input": object{"text": "b"}}))
	wantContains(t, ran.Raw, `"result":{"text":"b"}`)

	// Each global that the sandbox really has must be declared.
	var globals []string
	for _, name := range s.execute("Object.getOwnPropertyNames(globalThis)").Get("result").Array() {
		if name.Str != "InternalError" {
			globals = append(globals, name.Str)
		}
	}
	declarations := printTypes(t, config)
	wantContains(t, declarations, "// Backend broken has failed", "/** The name of the entity */")
	typeCheck(t, declarations, map[string]string{
		"typed.js": typedScript, "other.ts": typedScript, "mistyped.js": mistypedScript,
		"returning.js": returningScript, "globals.ts": "[" + strings.Join(globals, ", ") + "];",
	})
}

// textOf is for answers that are not JSON.
func (s *server) textOf(path, user string) string {
	s.t.Helper()
	answer, err := (&http.Client{Transport: withBearer(user), Timeout: patience}).Get(s.url + path)
	if err != nil {
		s.t.Fatal(err)
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	return string(text)
}

func TestTypesAndCompletionsAreTheCallersOwn(t *testing.T) {
	t.Parallel()
	tools := []string{`{"name": "echo", "inputSchema": {"type": "object"}}`}
	s := serve(t, configFile(t, object{
		"backends": []object{
			entry(mockmcp.HTTP(t, mockmcp.Options{Tools: tools}).Spec, "name", "desk"),
			entry(mockmcp.HTTP(t, mockmcp.Options{Tools: tools}).Spec, "name", "payroll"),
			{"name": "payroll_old", "command": "no-such-program"},
		},
		"auth":  object{"keys": []object{keyEntry("ann", "desk"), keyEntry("bob", "all")}},
		"roles": object{"desk": object{"allow": []string{"desk/*"}}, "all": object{"allow": []string{"*"}}},
	}), "SANDMESH_DATA_DIR="+t.TempDir())
	save := `{"code": "input.n + 1", "input": {"n": 1}, "save": {"name": "next", "description": "Counts on."}}`
	wantContains(t, s.request("POST /execute", save, withKeyOf("ann")...).Raw, `"status":"ok"`)

	for _, path := range []string{"/types.d.ts", "/tools"} {
		ann, bob := s.textOf(path, "ann"), s.textOf(path, "bob")
		wantContains(t, ann, "desk_echo", "saved_next", "Counts on.", "Reads CSV")
		wantContains(t, bob, "desk_echo", "payroll_echo")
		if strings.Contains(ann, "payroll") || strings.Contains(bob, "saved_next") {
			t.Errorf("%s shows what is not the caller's", path)
		}
	}
	for match, want := range map[string]string{
		"DESK": `["desk_echo"]`, "pyec": `["payroll_echo"]`, "zz": `[]`,
		"te": `["text","store.delete","saved.delete","html.text","bytes","store.get","store.set","store.keys"]`,
	} {
		if got := s.request("GET /tools?match="+match, "", withKeyOf("bob")...).Get("tools.#.name").Raw; got != want {
			t.Errorf("%s: got %s, want %s", match, got, want)
		}
	}
}

// realCatalog serves the 10,750 tools of the evaluation data as one backend.
func realCatalog(t *testing.T) object {
	t.Helper()
	lines, err := os.ReadFile(testenv.Data(t, "discovery/catalog.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var tools []string
	for line := range strings.Lines(string(lines)) {
		tool := gjson.Parse(line)
		name := encode(tool.Get("backend").Str + "_" + tool.Get("name").Str)
		tools = append(tools, `{"name":`+name+`,`+tool.Get("{description,inputSchema,outputSchema}").Raw[1:])
	}
	return entry(mockmcp.HTTP(t, mockmcp.Options{Tools: tools, PageSize: 1000}).Spec, "name", "all")
}

func TestTypesOfTheRealCatalogCompile(t *testing.T) {
	t.Parallel()
	declarations := printTypes(t, withBackends(t, realCatalog(t)))
	if count := strings.Count(declarations, "\nfunction all_"); count != 10_750 {
		t.Errorf("%d tools are declared", count)
	}
	t.Logf("%d bytes", len(declarations))
	typeCheck(t, declarations, map[string]string{"script.js": `
		await toolmesh.all_github_list_issues({ owner: "a", repo: "b", state: "open" });
		// @ts-expect-error
		await toolmesh.all_github_list_issues({ owner: "a", repo: 1 });`})
}

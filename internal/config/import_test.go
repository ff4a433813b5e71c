package config_test

import (
	"github.com/sandmesh/sandmesh/internal/app"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/config/importer"
	"github.com/sandmesh/sandmesh/internal/config/variables"

	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/backend"
)

// importAndLoad follows the steps that sandmesh import prints, and returns what Sandmesh then serves.
func importAndLoad(t *testing.T, source string) (importer.Result, *config.Config) {
	t.Helper()
	target := filepath.Join(t.TempDir(), "sandmesh.yaml")
	imported, err := importer.Import(app.Kinds(), source, importer.Options{Executable: "/bin/sandmesh", ConfigPath: target})
	if err != nil {
		t.Fatal(err)
	}
	if err := imported.SaveSecrets(); err != nil {
		t.Fatal(err)
	}
	return imported, mustLoad(t, write(t, target, imported.YAML))
}

// connections leaves out Secrets, to which an import may add.
func connections(cfg *config.Config) []backend.Spec {
	for i := range cfg.Backends {
		cfg.Backends[i].Secrets = nil
	}
	return cfg.Backends
}

func TestImportKeepsMeaningAndShowsNoSecret(t *testing.T) {
	t.Setenv("TEST_USER", "someone")
	dir := t.TempDir()
	write(t, filepath.Join(dir, "a.env"), "FROM_FILE=1")
	const text = `{"limits": {"calls": 5}, "mcpServers": {
		"github": {"command": "./server", "envFile": "a.env", "env": {
			"GITHUB_TOKEN": "HUSH1", "UNKNOWN": "HUSH2 'quoted' \"twice\"\nand \\ more", "PIN": "9731", "PASS": "/HUSH3",
			"DB": "postgres://postgres:HUSH4@db/app", "MIXED": "${TEST_USER}:HUSH5", "TOKEN": "${TEST_UNSET:-HUSH6}",
			"LOG_LEVEL": "debug", "DATA": "${workspaceFolder}/data", "READ_ONLY": "true", "API_URL": "https://api.example.com/v1"}},
		"args": {"command": "npx", "env": {"AUTH_HEADER": "Bearer HUSH7"}, "args": [
			"--api-key", "HUSH8", "--token=HUSH9", "-e", "SECRET=HUSH10", "--header", "X-Api-Key: HUSH11", "--header", "Authorization:${AUTH_HEADER}",
			"--config", "{\"apiKey\":\"HUSH12\"}", "mysql://root:HUSH13@db/app", "HUSH3f2b8c1e9a4d4e7fb6a1", "null", "007", "$${kept}"]},
		"line": {"command": "npx server --password HUSH14"},
		"remote": {"url": "https://u:HUSH15@h/s/HUSHk3Jd9sL2mQ8xP4vN7/sse?api_key=HUSH16&v=2", "headers": {"Authorization": "Bearer HUSH17", "X-Custom": "HUSH18"}}
	}}`
	source := write(t, filepath.Join(dir, ".cursor", "mcp.json"), text)
	imported, cfg := importAndLoad(t, source)
	if printed := fmt.Sprintf("%+v %#v", imported, imported); strings.Contains(printed, "HUSH") || strings.Contains(printed, `"9731"`) {
		t.Errorf("a secret is shown:\n%s", imported.YAML)
	}
	contains(t, imported.YAML, `GITHUB_TOKEN: "${CREDENTIAL_GITHUB_TOKEN}"`, `"Bearer ${CREDENTIAL_REMOTE_AUTHORIZATION}"`, "LOG_LEVEL: debug", "https://api.example.com/v1")
	contains(t, strings.Join(cfg.Backends[0].Secrets, " "), "HUSH1", "HUSH4", "HUSH6")
	equal(t, connections(cfg), connections(mustLoad(t, source)))
	equal(t, cfg.Limits.Calls, 5)
	equal(t, cfg.Warnings, nil)
	equal(t, imported.Variables[0], importer.Variable{
		Name: "CREDENTIAL_GITHUB_TOKEN", Origin: source + ":3 (github, GITHUB_TOKEN)", Moved: true,
	})
	if err := validate(t, imported.YAML); err != nil {
		t.Errorf("the YAML breaks the schema: %v", err)
	}

	after, _ := os.ReadFile(source)
	equal(t, string(after), text)
	if info, err := os.Stat(imported.SecretsFile); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the secrets file is not private: %v, %v", info, err)
	}
}

func TestImportKeepsAnyValue(t *testing.T) {
	t.Setenv("TEST_SET", "set")
	dir := t.TempDir()
	source, target := filepath.Join(dir, "mcp.json"), filepath.Join(dir, "out", "s.yaml")
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{"$", "$${", "${TEST_SET}", "${TEST_UNSET:-word}", "--token", "key=", "Bearer ", "://u:word@", "word", "null", "'", `"`, `\`, " #", ": ", "\n", "\t", "é😀"}),
		rapid.StringMatching(`[ -z]{0,4}`))
	text := rapid.Map(rapid.SliceOfN(piece, 0, 5), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(r *rapid.T) {
		file, _ := json.Marshal(map[string]any{"mcpServers": map[string]any{"b": map[string]any{
			"command": "x", "args": rapid.SliceOfN(text, 0, 3).Draw(r, "args"),
			"env": map[string]string{"TOKEN": text.Draw(r, "token"), "OTHER": text.Draw(r, "other")},
		}}})
		os.Remove(filepath.Join(dir, "out", "s.secrets.env"))
		imported, err := importer.Import(app.Kinds(), write(t, source, string(file)), importer.Options{ConfigPath: write(t, target, "")})
		if err != nil || imported.SaveSecrets() != nil {
			r.Fatalf("import failed: %v", err)
		}
		got, want := connections(mustLoad(t, write(t, target, imported.YAML))), connections(mustLoad(t, source))
		if fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
			r.Fatalf("%s\n got %#v\nwant %#v", imported.YAML, got, want)
		}
	})
}

func TestImportLetsTheClientResolveItsOwnReferences(t *testing.T) {
	source := write(t, filepath.Join(t.TempDir(), "Code", "User", "settings.json"), `{"mcp": {
		"inputs": [{"id": "api-key", "password": true}],
		"servers": {"b": {"command": "x", "args": ["${workspaceFolder}", "${config:a.b}"], "env": {"K": "${input:api-key}", "T": "${env:TEST_TOKEN}", "S": "${TEST_SHELL}"}}}}}`)
	imported, cfg := importAndLoad(t, source)
	equal(t, imported.SecretsFile, "")
	equal(t, imported.Variables, []importer.Variable{{Name: "TEST_SHELL", Origin: source + ":3 (b, S)"}})
	contains(t, strings.Join(imported.Warnings, "\n"), `keep "inputs"`)

	var file struct {
		MCP struct {
			Servers map[string]struct {
				Type, Command string
				Args          []string
				Env           map[string]string
			}
		}
	}
	if err := json.Unmarshal([]byte(imported.ClientEntry), &file); err != nil {
		t.Fatal(err)
	}
	entry := file.MCP.Servers["sandmesh"]
	equal(t, append([]string{entry.Type, entry.Command}, entry.Args...), []string{"stdio", "/bin/sandmesh", "serve", "--stdio", "--config", cfg.Path})
	editor := map[string]string{"${input:api-key}": "typed", "${env:TEST_TOKEN}": "token", "${workspaceFolder}": "/project", "${config:a.b}": "setting"}
	for name, value := range entry.Env {
		t.Setenv(name, editor[value])
	}
	b := mustLoad(t, cfg.Path).Backends[0]
	equal(t, b.Program().Args, []string{"/project", "setting"})
	equal(t, b.Program().Env, map[string]string{"K": "typed", "T": "token"})
}

func TestImportLeavesWhatOnlyTheClientCanRun(t *testing.T) {
	imported, cfg := importAndLoad(t, write(t, filepath.Join(t.TempDir(), "mcp.json"), `{"mcpServers": {
		"on": {"command": "x"}, "off": {"command": "x", "disabled": true}, "self": {"command": "sandmesh"},
		"boxed": {"command": "x", "sandboxEnabled": true}, "socket": {"type": "ws", "url": "wss://h"}, "login": {"url": "https://h", "headersHelper": "a"}}}`))
	equal(t, names(cfg), []string{"on"})
	contains(t, imported.YAML, "disabled: true")
	contains(t, imported.ClientEntry, `"mcpServers"`)
	contains(t, strings.Join(imported.Warnings, "\n"), `"self": not imported`, `"boxed": not imported`, `"socket": not imported`, `"login": not imported`)
}

func TestImportFaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mcp.json")
	for _, c := range []struct{ text, target, want string }{
		{`backends: []`, "", "not an MCP client's server list"},
		{`{"mcpServers": {"self": {"command": "sandmesh"}}}`, "", "lists no server that can be imported"},
		{`{"mcpServers": {"b": {"command": "x", "args": "y"}}}`, "", "want a list"},
		{`{"mcpServers": {"b": {"command": "x"}}}`, path, "the client's own file"},
	} {
		_, err := importer.Import(app.Kinds(), write(t, path, c.text), importer.Options{ConfigPath: c.target})
		contains(t, fmt.Sprint(err), c.want)
	}
}

func TestSaveSecretsLosesNothing(t *testing.T) {
	dir := t.TempDir()
	source := write(t, filepath.Join(dir, "mcp.json"), `{"mcpServers": {"b": {"command": "x", "env": {"TOKEN": "new"}}}}`)
	imported, err := importer.Import(app.Kinds(), source, importer.Options{ConfigPath: filepath.Join(dir, "s.yaml")})
	if err != nil {
		t.Fatal(err)
	}
	write(t, imported.SecretsFile, "MINE=1")
	equal(t, []error{imported.SaveSecrets(), imported.SaveSecrets()}, []error{nil, nil})
	saved, _ := variables.ReadFile(trust.Files{}, imported.SecretsFile)
	equal(t, saved, map[string]string{"MINE": "1", "CREDENTIAL_B_TOKEN": "new"})

	write(t, imported.SecretsFile, "CREDENTIAL_B_TOKEN=old")
	contains(t, fmt.Sprint(imported.SaveSecrets()), "already gives CREDENTIAL_B_TOKEN another value")
	saved, _ = variables.ReadFile(trust.Files{}, imported.SecretsFile)
	equal(t, saved, map[string]string{"CREDENTIAL_B_TOKEN": "old"})
}

func TestImportKeepsRestrictionsAndNamesWhatItLeaves(t *testing.T) {
	source := write(t, filepath.Join(t.TempDir(), "mcp.json"), `{"mcpServers": {"a": {"command": "x"}},
		"roles": {"default": {"allow": ["*"], "deny": ["a/drop"], "auditor": true, "limits": {"calls": 3}}},
		"rules": [{"name": "large", "tools": ["a/*"], "if": "args.n > 5", "then": "deny",
			"examples": [{"args": {"n": 6, "calls": "7"}, "expect": "deny"}]}],
		"store": "postgres://u:HUSH@db/app"}`)
	imported, cfg := importAndLoad(t, source)
	equal(t, cfg.Roles, mustLoad(t, source).Roles)
	if len(cfg.Rules) != 1 {
		t.Fatalf("the rule is lost:\n%s", imported.YAML)
	}
	equal(t, string(cfg.Rules[0].Examples[0].Call.Args), `{"n":6,"calls":"7"}`)
	contains(t, strings.Join(imported.Warnings, "\n"), `mcp.json:5: "store" is not imported`)
	if err := validate(t, imported.YAML); err != nil || strings.Contains(fmt.Sprint(imported), "HUSH") {
		t.Errorf("the YAML shows a secret, or breaks the schema (%v):\n%s", err, imported.YAML)
	}
}

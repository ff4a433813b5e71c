package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
)

// Each file lists the same two servers.
var clientFiles = map[string]struct{ text, entry string }{
	".codex/config.toml": {`model = "o3"
[projects."/elsewhere"]
trust_level = "trusted"
[[skills.config]]
path = "a"
[mcp_servers.local]
command = "npx"
args = ["-y", "${literal}"]
env_vars = [{name = "TEST_PASSED"}]
enabled_tools = ["read", "rm"]
disabled_tools = ["rm"]
tool_timeout_sec = 90.0
[mcp_servers.local.env]
API_KEY = "HUSH1"
[mcp_servers.remote]
url = "https://h/mcp"
bearer_token_env_var = "TEST_BEARER"
http_headers = {X-Key = "HUSH2"}
[mcp_servers.off]
command = "x"
enabled = false
`, "env_vars = ['TEST_BEARER', 'TEST_PASSED']"},
	".zed/settings.json": {`// Zed settings
{"context_server_timeout": 90, "context_servers": {
	"local": {"command": {"path": "npx", "args": ["-y", "${literal}"], "env": {"API_KEY": "HUSH1", "TEST_PASSED": "passed"}}, "settings": {}},
	"remote": {"url": "https://h/mcp", "headers": {"Authorization": "Bearer HUSH3", "X-Key": "HUSH2"}},
	"extension": {"settings": {"token": "HUSH4"}},
	"off": {"command": "x", "enabled": false}},
"agent": {"default_profile": "p", "tool_permissions": {"tools": {"mcp:local:rm": {"default": "deny"}}},
	"profiles": {"p": {"context_servers": {"local": {"tools": {"read": true, "rm": true}}, "remote": {"tools": {"a": true}}}}}},
}`, `"context_servers"`},
	"opencode.json": {`{"mcp": {
	"local": {"type": "local", "command": ["npx", "-y", "${literal}"], "timeout": {"execution": 90000},
		"environment": {"API_KEY": "HUSH1", "TEST_PASSED": "{env:TEST_PASSED}"}},
	"remote": {"type": "remote", "url": "https://h/mcp", "headers": {"Authorization": "Bearer {env:TEST_BEARER}", "X-Key": "{file:./key}"}},
	"off": {"type": "local", "command": ["x"]}},
"tools": {"off*": false}, "permission": {"bash": {"*": "ask"}, "local_*": "deny", "local_read": "allow"}}`,
		`"OPENCODE_KEY_SECRET": "{file:./key}"`},
	".continue/mcpServers/a.yaml": {`name: block
schema: v1
mcpServers:
  - uses: hub/block
  - name: local
    command: npx
    args: [-y, "${literal}"]
    include_tools: [read]
    call_timeout: 90s
    env:
      API_KEY: HUSH1
      TEST_PASSED: ${{ secrets.TEST_PASSED }}
  - name: remote
    type: streamable-http
    url: https://h/mcp
    apiKey: ${{secrets.TEST_BEARER}}
    requestOptions: {headers: {X-Key: HUSH2}}
`, "TEST_BEARER: ${{ secrets.TEST_BEARER }}"},
	"goose/config.yaml": {`GOOSE_MODEL: m
extensions:
  developer: {type: builtin, name: developer, enabled: true}
  local: {type: stdio, name: Local, enabled: true, cmd: npx, args: [-y, "${literal}"], envs: {API_KEY: HUSH1},
    env_keys: [TEST_PASSED], timeout: 90, bundled: null, available_tools: [read, rm]}
  remote: {type: streamable_http, enabled: true, uri: "https://h/mcp", envs: {K: HUSH2}, env_keys: [TEST_BEARER],
    headers: {Authorization: Bearer $TEST_BEARER, X-Key: "${K}"}, available_tools: []}
  off: {type: stdio, enabled: false, cmd: x, args: []}
`, "env_keys: [TEST_BEARER, TEST_PASSED]"},
}

func TestClientsOwnFormats(t *testing.T) {
	t.Setenv("TEST_PASSED", "passed")
	t.Setenv("TEST_BEARER", "HUSH3")
	for name, file := range clientFiles {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			workspace := dir
			if strings.HasPrefix(name, "goose") {
				workspace, _ = os.Getwd()
			}
			write(t, filepath.Join(dir, "key"), "HUSH2\n")
			write(t, filepath.Join(dir, "goose", "permission.yaml"), "user: {never_allow: [local__rm, other__read]}")
			source := write(t, filepath.Join(dir, name), file.text)
			cfg := mustLoad(t, source)
			if equal(t, names(cfg), []string{"local", "remote"}); t.Failed() {
				t.Fatal(cfg.Warnings)
			}
			local, remote := cfg.Backends[0], cfg.Backends[1]
			equal(t, local.Program(), backend.Program{
				Command: "npx", Args: []string{"-y", "${literal}"}, Dir: workspace,
				Env: map[string]string{"API_KEY": "HUSH1", "TEST_PASSED": "passed"},
			})
			equal(t, local.IncludeTools, []string{"read"})
			equal(t, local.CallTimeout, 90*time.Second)
			equal(t, remote.Headers, map[string]string{"Authorization": "Bearer HUSH3", "X-Key": "HUSH2"})
			equal(t, local.Refused+remote.Refused, "")
			contains(t, strings.Join(cfg.SecretValues(), " "), "HUSH1", "HUSH3")

			t.Setenv("OPENCODE_KEY_SECRET", "HUSH2")
			imported, converted := importAndLoad(t, source)
			if printed := fmt.Sprintf("%+v %q", imported, cfg.Warnings); strings.Contains(printed, "HUSH") {
				t.Errorf("a secret is shown:\n%s", printed)
			}
			equal(t, connections(converted), connections(cfg))
			equal(t, validate(t, imported.YAML), nil)
			contains(t, imported.ClientEntry, file.entry)
			again := mustLoad(t, write(t, source, imported.ClientEntry))
			contains(t, strings.Join(again.Warnings, "\n"), "it is Sandmesh itself")
		})
	}
}

func TestNarrowingThatCannotBeKeptRefusesTheServer(t *testing.T) {
	const codex, openCode = "[mcp_servers.b]\ncommand = 'x'\n", `{"mcp": {"servers": {"b": {"type": "local", "command": ["x"]}}}, `
	for text, want := range map[string]string{
		codex + "disabled_tools = ['rm']":                                                    "withholds rm",
		codex + "experimental_environment = 'remote'":                                        "on this machine",
		codex + "env_vars = ['A=HUSH']":                                                      "not its value",
		openCode + `"permissions": [{"action": "b_rm", "resource": "*", "effect": "deny"}]}`: "withholds rm",
		openCode + `"tools": {"*_delete*": false}}`:                                          "by the pattern",
		openCode + `"agent": {"build": {"permission": {"b_write_*": "deny"}}}}`:              "by the pattern",
		openCode + `"mode": {"build": {"tools": {"b_rm": false}}}}`:                          "withholds rm",
		`mcpServers: [{name: b, url: "https://h", requestOptions: {proxy: "http://p"}}]`:     "bypass the proxy",
		`{"context_servers": {"b": {"command": "x"}},
			"agent": {"profiles": {"write": {"context_servers": {"b": {"tools": {"rm": false}}}}}}}`: "withholds rm",
	} {
		contains(t, load(t, text).Backends[0].Refused, want)
	}
	contains(t, fmt.Sprint(load(t, `{"context_servers": {"b": {"command": "x"}},
		"agent": {"tool_permissions": {"default": "confirm"}}}`).Warnings), "ask before calls")
	cfg := load(t, codex+"disabled_tools = ['rm']\ninclude_tools = ['rm', 'ls']\n[mcp_servers.b.tools.ls]\napproval_mode = 'prompt'")
	equal(t, cfg.Backends[0].IncludeTools, []string{"ls"})
	contains(t, strings.Join(cfg.Warnings, "\n"), "ask before calls")
}

func TestTOMLFaultsGiveTheLineAndNoValue(t *testing.T) {
	for text, want := range map[string]string{
		"[mcp_servers.b]\nenv = {A = 12HUSH}":          "config.toml:2:",
		"[mcp_servers.b]\n[mcp_servers.b]":             "given twice",
		"[mcp_servers.b]\ncommand = 'x'\n\nargs = 'y'": `config.toml:4: "args"`,
		"model = 'HUSH'":                               "no [mcp_servers.NAME] table",
	} {
		_, err := loadFile(write(t, filepath.Join(t.TempDir(), "config.toml"), text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "HUSH") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestContinuesOwnRulesAreNotOurs(t *testing.T) {
	const text = `mcpServers: [{name: a, command: x}]
rules:
  - Give short answers
  - uses: someone/style
  - {name: Style, rule: Use tabs, globs: "*.go"}
`
	path := filepath.Join(t.TempDir(), "config.yaml")
	equal(t, mustLoad(t, write(t, path, text)).Rules, nil)
	equal(t, len(mustLoad(t, write(t, path, text+"  - {name: ours, tools: [a/*], then: deny}")).Rules), 1)
	if _, err := loadFile(write(t, path, text+"  - {name: ours, tools: [a/*], rule: deny}")); err == nil {
		t.Error("a misspelled rule of ours was passed over")
	}
	imported, _ := importAndLoad(t, write(t, path, text))
	equal(t, imported.Warnings, nil)
}

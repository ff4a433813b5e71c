package importer

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v4"

	"github.com/sandmesh/sandmesh/internal/config/clients"
)

// launch is how a client starts Sandmesh. Each client has some of these keys.
type launch struct {
	Name        string            `json:"-" toml:"-" yaml:"name,omitempty"`
	Type        string            `json:"type,omitempty" toml:"-" yaml:"type,omitempty"`
	Enabled     bool              `json:"-" toml:"-" yaml:"enabled,omitempty"`
	Command     any               `json:"command" toml:"command" yaml:"command,omitempty"`
	Cmd         string            `json:"-" toml:"-" yaml:"cmd,omitempty"`
	Args        []string          `json:"args,omitempty" toml:"args" yaml:"args,flow"`
	Env         map[string]string `json:"env,omitempty" toml:"-" yaml:"env,omitempty"`
	Environment map[string]string `json:"environment,omitempty" toml:"-" yaml:"-"`
	// Passed names the variables that the client is to hand on.
	Passed []string `json:"-" toml:"env_vars,omitempty" yaml:"env_keys,omitempty,flow"`
}

// clientEntry writes, in the client's own format, the list that has only Sandmesh.
func (m *mover) clientEntry(executable, configPath string) (string, error) {
	server := launch{Command: executable, Args: []string{"serve", "--stdio", "--config", configPath}}
	client, passed := m.Client(), slices.Sorted(maps.Keys(m.forwarded))
	switch client.Format {
	case clients.Codex:
		server.Passed = passed
		text, err := toml.Marshal(nested(server, "mcp_servers", "sandmesh"))
		return strings.TrimPrefix(string(text), "[mcp_servers]\n"), err
	case clients.Zed:
		return formatJSON(nested(server, "context_servers", "sandmesh"))
	case clients.OpenCode:
		server = launch{
			Type: "local", Command: append([]string{executable}, server.Args...), Environment: map[string]string{},
		}
		for _, name := range passed {
			server.Environment[name] = cmp.Or(client.Supplied[name].Written, "{env:"+name+"}")
		}
		if m.Root.Get("mcp", "servers") != nil {
			return formatJSON(nested(server, "mcp", "servers", "sandmesh"))
		}
		return formatJSON(nested(server, "mcp", "sandmesh"))
	case clients.Continue:
		server.Name, server.Env = "sandmesh", map[string]string{}
		for _, name := range passed {
			server.Env[name] = "${{ secrets." + name + " }}"
		}
		return dumpYAML(nested([]launch{server}, "mcpServers"))
	case clients.Goose:
		server = launch{
			Name: "sandmesh", Type: "stdio", Enabled: true, Cmd: executable, Args: server.Args, Passed: passed,
		}
		return dumpYAML(nested(server, "extensions", "sandmesh"))
	default:
		keys := []string{"mcpServers"}
		for _, path := range clients.ListPaths[1:] {
			if m.Root.Get(path...) != nil && m.Root.Get("mcpServers").Blank() {
				keys, server.Type = path, "stdio"
			}
		}
		server.Env = m.forwarded
		return formatJSON(nested(nested(server, "sandmesh"), keys...))
	}
}

func nested(value any, keys ...string) any {
	for _, key := range slices.Backward(keys) {
		value = map[string]any{key: value}
	}
	return value
}

func formatJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return text.String(), err
}

func dumpYAML(value any) (string, error) {
	text, err := yaml.Dump(value, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	return string(text), err
}

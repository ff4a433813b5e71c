// Package importer converts an MCP client's server list into Sandmesh's configuration.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/config/clients"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/config/variables"
	"github.com/sandmesh/sandmesh/internal/document"
)

// Options say how the client is to start Sandmesh.
type Options struct {
	// Executable is the command in the client's entry. The default is "sandmesh".
	Executable string
	// ConfigPath is where the YAML will be saved. The default is ./sandmesh.yaml.
	ConfigPath string
}

// Result is a client's server list in Sandmesh's form. No exported field holds a secret.
type Result struct {
	// YAML is the configuration to save at [Options.ConfigPath].
	YAML string
	// ClientEntry is the text that takes the place of the client's server list, with the list's own key.
	ClientEntry string
	// Variables are those that the YAML refers to and that the client does not pass on.
	Variables []Variable
	// SecretsFile is where the YAML expects the moved variables, and empty if there are none.
	// A file works where the environment does not: a desktop client never sees a shell's variables.
	SecretsFile string
	Warnings    []string

	// value is a function so that printing a Result cannot show a secret.
	value func(name string) string
}

// Variable is a value that must reach Sandmesh for the imported configuration to work.
type Variable struct {
	Name string
	// Origin is the place in the client's file, such as `mcp.json:7 (github, GITHUB_TOKEN)`.
	Origin string
	// Moved says that the value stood in the client's file, and that [Result.SaveSecrets] saves it.
	// Otherwise the client's file already took it from the environment.
	Moved bool
}

// Import converts an MCP client's file. It writes nothing.
func Import(kinds []config.Kind, path string, opts Options) (Result, error) {
	r, err := config.Open(kinds, trust.Files{}, path)
	if err != nil {
		return Result{}, err
	}
	if !r.FromClient {
		return Result{}, fmt.Errorf(`%s is not an MCP client's server list: it has "backends", `+
			`or has none of "mcpServers", "servers", "mcp", "mcp_servers", "context_servers" and "extensions"`, path)
	}
	target, err := filepath.Abs(cmp.Or(opts.ConfigPath, config.DefaultFile))
	if err != nil {
		return Result{}, fmt.Errorf("cannot place the configuration: %w", err)
	}
	if document.SameFile(target, path) {
		return Result{}, fmt.Errorf("%s is the client's own file, which import never changes; "+
			"choose another path for the YAML", target)
	}
	m := &mover{File: r, targetDir: filepath.Dir(target), values: map[string]string{}}
	backends := document.NewArray().As("backends", 0)
	for _, e := range r.ClientEntries() {
		if m.importable(e) {
			backends.Append(m.move(e))
		}
	}
	if err := r.Err(); err != nil {
		return Result{}, err
	}
	if len(backends.Children()) == 0 {
		lines := append(r.Warnings(), path+" lists no server that can be imported")
		return Result{}, errors.New(strings.Join(lines, "\n"))
	}

	imported := Result{Variables: m.variables, value: func(name string) string { return m.values[name] }}
	root, out := r.Root, document.NewObject()
	secrets := r.Text(root.Get("secrets_file"))
	if secrets != "" {
		secrets = document.ResolvePath(r.Base, secrets)
	} else if len(m.values) > 0 {
		secrets = strings.TrimSuffix(filepath.Base(target), filepath.Ext(target)) + ".secrets.env"
	}
	if secrets != "" {
		imported.SecretsFile = document.ResolvePath(m.targetDir, secrets)
		out.Append(member("secrets_file", secrets))
	}
	for _, n := range []*document.Node{
		root.Get("secrets_command"), root.Get("secrets_refresh"), root.Get("secrets_timeout"),
		backends, root.Get("limits"), root.Get("discovery"),
	} {
		if !n.Blank() {
			out.Append(n)
		}
	}
	m.moveRestrictions(out)
	if imported.YAML, err = dumpYAML(yamlNode(out, false)); err != nil {
		return Result{}, err
	}
	imported.ClientEntry, err = m.clientEntry(cmp.Or(opts.Executable, "sandmesh"), target)
	if err != nil {
		return Result{}, err
	}
	m.warnOfScope()
	imported.Warnings = r.Warnings()
	return imported, nil
}

// restrictionKeys limit what callers may do. Their values hold no secret and no path, so they are copied as they are.
var restrictionKeys = []string{"roles", "rules"}

// moveRestrictions adds them to out, and warns of each of Sandmesh's settings in the file that out then lacks.
func (m *mover) moveRestrictions(out *document.Node) {
	for key, n := range m.Root.Members {
		switch {
		case slices.Contains(restrictionKeys, key):
			out.Append(n)
		case slices.Contains(m.Client().SettingKeys, key) && !n.Blank() && out.Get(key) == nil:
			m.Warn(n, "%q is not imported, since it may hold a secret or a path; copy it into the YAML", key)
		}
	}
}

// importable warns of an entry that works better, or only, in the client.
func (m *mover) importable(e *config.Entry) bool {
	const stays = "backend %q: not imported, because %s is unsupported by this version; keep its entry in the client"
	switch {
	case e.IsSandmesh():
		m.Warn(e.Node, "backend %q: not imported, because it is Sandmesh itself", e.Spec.Name)
	case e.Flawed != "":
		m.Warn(e.Node, "backend %q: not imported: %s", e.Spec.Name, e.Flawed)
	case len(e.Unsupported) > 0:
		m.Warn(e.Node, stays, e.Spec.Name, decode.Label(e.Unsupported[0]))
	case !slices.Contains([]backend.Transport{backend.Stdio, backend.HTTP, backend.SSE, "folder"}, e.Spec.Transport):
		m.Warn(e.Node, stays, e.Spec.Name, "transport "+e.Spec.Transport)
	default:
		if e.Spec.Transport != backend.Stdio && e.Get("headers").Blank() && len(e.Spec.Secrets) == 0 {
			m.Warn(e.Node, `backend %q: if this server has you sign in through a browser, `+
				`run "sandmesh login" with its name`, e.Spec.Name)
		}
		return true
	}
	return false
}

func (m *mover) warnOfScope() {
	if project := m.Client().Project(); !project.Get("mcpServers").Blank() {
		m.Warn(project, `the servers of project %s are included; `+
			`put the new entry in that project's "mcpServers" to keep them from other projects`, project.Key)
	}
	for _, inputs := range clients.Inputs(m.Root) {
		if !inputs.Blank() {
			m.Warn(inputs, `keep "inputs" in the client's file: the new entry passes the answers on to Sandmesh`)
		}
	}
}

// SaveSecrets adds the moved variables to SecretsFile, which it creates for its owner alone.
// It changes nothing if the file gives one of them another value.
func (i Result) SaveSecrets() error {
	if i.SecretsFile == "" {
		return nil
	}
	saved, err := variables.ReadFile(trust.Files{}, i.SecretsFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot add to the secrets file: %w", err)
	}
	var lines strings.Builder
	for _, v := range i.Variables {
		switch old := saved[v.Name]; {
		case !v.Moved, old == i.value(v.Name):
		case old != "":
			return fmt.Errorf("%s already gives %s another value; remove that line, or import to another path",
				i.SecretsFile, v.Name)
		default:
			lines.WriteString(variables.Assignment(v.Name, i.value(v.Name)))
		}
	}
	if lines.Len() == 0 {
		return nil
	}
	if err := appendPrivate(i.SecretsFile,
		"\n# From sandmesh import. Keep this file out of version control.\n"+lines.String()); err != nil {
		return fmt.Errorf("cannot save the secrets: %w", err)
	}
	return nil
}

func appendPrivate(path, text string) error {
	old, err := os.ReadFile(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case slices.Contains(old, 0):
		return fmt.Errorf("%s is not UTF-8; save it as UTF-8 first", path)
	case len(old) == 0:
		text = strings.TrimLeft(text, "\n")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if err = file.Chmod(0o600); err == nil {
		_, err = file.WriteString(text)
	}
	return errors.Join(err, file.Close())
}

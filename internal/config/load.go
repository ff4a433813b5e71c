package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/access/auth"
	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/config/clients"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/config/variables"
	"github.com/sandmesh/sandmesh/internal/document"
)

// DefaultFile is looked for in the working folder.
const DefaultFile = "sandmesh.yaml"

var discoveryKeys = []string{"learn_types", "model"}

// Locate returns the file to load, given the value of --config. It returns "" if there is none.
func Locate(files trust.Files, flag string) string {
	// Asked in any case, so that no script can create the file for a later start. A dangling link counts
	// as present, so that it is reported and not passed over.
	present := files.Exists(DefaultFile)
	path := cmp.Or(flag, os.Getenv("SANDMESH_CONFIG"), os.Getenv("TOOLMESH_BACKENDS_CONFIG"))
	if path != "" || !present {
		return path
	}
	return DefaultFile
}

// Load reads a configuration file, and every file that it names, through a guard. The path "" gives the default
// configuration. The error lists every fault, one to a line, and quotes no value. It runs no secrets_command.
func Load(kinds []Kind, files trust.Files, path string) (*Config, error) {
	return LoadWithSecrets(kinds, files, path, nil)
}

// LoadWithSecrets is [Load] with the variables of secrets_command.
func LoadWithSecrets(kinds []Kind, files trust.Files, path string, run RunSecrets) (*Config, error) {
	r := &File{kinds: kinds, files: files}
	if path != "" {
		var err error
		if r, err = Open(kinds, files, path); err != nil {
			return nil, err
		}
	}
	r.runSecrets = run
	config := r.settings()
	config.Backends = r.backends(config.Limits)
	for _, kind := range kinds {
		if kind.Section != "" {
			config.Backends = r.appendSection(config.Backends, kind, config.Limits)
		}
	}
	r.checkRoleBackends(r.Root, config)
	config.Rules = r.rules(r.Root.Get("rules"))
	config.Publish = r.publications(r.Root.Get("publish"), config.Backends)
	if err := r.Err(); err != nil {
		return nil, err
	}
	config.Warnings = r.Warnings()
	config.Secrets = r.listSecrets(config.Hosting)
	return config, nil
}

// File is a configuration that is being read.
type File struct {
	decode.Decoder
	variables.Scope
	inventory
	// Root is nil for the default configuration.
	Root *document.Node
	// FromClient says that the file is an MCP client's, and Personal that it serves all of a person's projects.
	FromClient, Personal bool

	kinds  []Kind
	files  trust.Files
	source string
	client *clients.Reader
	// path is absolute.
	path string
	// entries are those under backends, the disabled ones too.
	entries []*Entry
	// identity is nil without "auth".
	identity   *auth.Config
	runSecrets RunSecrets
}

// ToolMesh ships its file with every entry commented out. A bare "backends:" is a save cut short.
var commentedEntry = regexp.MustCompile(`(?m)^\s*#\s*- `)

// Open parses a file, and reads none of its settings yet.
func Open(kinds []Kind, files trust.Files, path string) (r *File, err error) {
	r = &File{Decoder: decode.Decoder{Name: path}, kinds: kinds, files: files}
	if r.path, err = filepath.Abs(path); err == nil {
		r.source, err = document.ReadText(files, path, trust.Text)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the configuration: %w", err)
	}
	if r.Root, err = clients.Parse(path, r.source); err != nil {
		return nil, err
	}
	r.Base = filepath.Dir(r.path)
	switch root := r.Root; {
	case root.Blank():
		// Accepting this would let a reload in the middle of a save remove every backend.
		r.Fault(root, `the file is empty; list backends under "backends", or write "backends: []" for none`)
	case root.Kind != document.Object:
		r.Fault(root, `got %s, want a mapping with the key "backends" or "mcpServers"`, decode.Describe(root.Kind))
	case clients.FormatOf(root) != "":
		r.FromClient = true
		r.client = &clients.Reader{
			Decoder: &r.Decoder, Root: root, Format: clients.FormatOf(root), Path: r.path, Files: files,
			EntryKeys: entryKeys(kinds), SettingKeys: settingKeys(kinds),
		}
		r.Root = r.client.Settings()
		if r.Base, r.Personal, err = clients.Workspace(r.client.Format, r.path); err != nil {
			return nil, err
		}
	}
	return r, r.Err()
}

// settings reads all but the backends.
func (r *File) settings() *Config {
	config := &Config{Path: r.path, Limits: r.limits(r.Root.Get("limits"))}
	discovery := r.Root.Get("discovery")
	r.CheckKeys(discovery, discoveryKeys)
	config.LearnTypes = r.Bool(discovery.Get("learn_types"), true)
	r.readSecretsFile(r.Root.Get("secrets_file"))
	config.SecretsCommand = r.readSecretsCommand()
	config.Model = r.model(discovery.Get("model"))
	config.Hosting = r.hosting(r.Root)
	r.identity = config.Auth
	return config
}

func (r *File) readSecretsFile(n *document.Node) {
	path := r.Text(n)
	if path == "" {
		return
	}
	var err error
	path = document.ResolvePath(r.Base, path)
	r.FromFile, err = variables.ReadFile(r.files, path)
	r.holdFile(r.FromFile)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		r.Warn(n, "the secrets file %s does not exist, so variables come from the environment alone", path)
	case err != nil:
		r.Fault(n, "cannot read the secrets file: %v", err)
	}
}

// settingKeys may also stand in a client's file.
func settingKeys(kinds []Kind) []string {
	keys := []string{"limits", "discovery", "secrets_file", "secrets_command", "secrets_refresh", "secrets_timeout"}
	for _, kind := range kinds {
		if kind.Section != "" {
			keys = append(keys, kind.Section)
		}
	}
	return slices.Concat(keys, []string{"publish", "rules"}, hostingKeys)
}

func topKeys(kinds []Kind) []string {
	return slices.Concat([]string{"backends"}, settingKeys(kinds), []string{"$schema"})
}

func (r *File) checkTopKeys() {
	valid := topKeys(r.kinds)
	for _, n := range r.Members(r.Root) {
		switch {
		case slices.Contains(valid, n.Key), strings.HasPrefix(n.Key, "x-"):
		case slices.Contains(clients.ListKeys, n.Key):
			r.Fault(n, `%q cannot stand beside "backends"; convert it with "sandmesh import"`, n.Key)
		default:
			r.UnknownKey(n, slices.Concat(valid, clients.ListKeys))
		}
	}
}

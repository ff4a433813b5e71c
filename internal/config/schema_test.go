package config_test

import (
	"github.com/sandmesh/sandmesh/internal/app"
	"github.com/sandmesh/sandmesh/internal/backend/folder"
	"github.com/sandmesh/sandmesh/internal/backend/mcp"
	"github.com/sandmesh/sandmesh/internal/backend/rest"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/document"

	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/access/trust"
)

const schemaPath = "../../docs/sandmesh.schema.json"

var compileSchema = sync.OnceValues(func() (*jsonschema.Schema, error) { return jsonschema.NewCompiler().Compile(schemaPath) })

func validate(t *testing.T, text string) error {
	t.Helper()
	schema, err := compileSchema()
	if err != nil {
		t.Fatal(err)
	}
	var value any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return schema.Validate(value)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := document.ReadText(trust.Files{}, path, trust.Text)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

type schemaNode struct {
	Properties, Definitions map[string]schemaNode
	Items                   *schemaNode
	Enum                    []string
	Default                 any
	Description             string
	Ref                     string `json:"$ref"`
}

func readSchema(t *testing.T) (root schemaNode) {
	t.Helper()
	if err := json.Unmarshal([]byte(readFile(t, schemaPath)), &root); err != nil {
		t.Fatal(err)
	}
	return root
}

func TestSchemaHasTheParsersKeys(t *testing.T) {
	root := readSchema(t)
	sameKeys := func(n schemaNode, keys []string) {
		t.Helper()
		equal(t, slices.Sorted(maps.Keys(n.Properties)), slices.Sorted(slices.Values(keys)))
	}
	backend := root.Definitions["backend"]
	sameKeys(root, config.TopKeys(app.Kinds()))
	sameKeys(root.Properties["limits"], config.LimitKeys)
	sameKeys(root.Properties["discovery"], config.DiscoveryKeys)
	auth, role := root.Properties["auth"], root.Definitions["role"]
	sameKeys(auth, config.AuthKeys)
	sameKeys(*auth.Properties["keys"].Items, config.APIKeyKeys)
	sameKeys(auth.Properties["oidc"], config.OIDCKeys)
	sameKeys(auth.Properties["oidc"].Properties["broker"], config.BrokerKeys)
	sameKeys(role, config.RoleKeys)
	sameKeys(role.Properties["limits"], config.RoleLimitKeys)
	sameKeys(root.Properties["tls"], config.TLSKeys)
	sameKeys(root.Properties["audit"], config.AuditKeys)
	sameKeys(root.Properties["approvals"], config.ApprovalKeys)
	sameKeys(backend, config.EntryKeys(app.Kinds()))
	sameKeys(backend.Properties["options"], config.OptionKeys)
	sameKeys(backend.Properties["health_check"], config.HealthCheckKeys)
	sameKeys(backend.Properties["ssh"], app.SSHKeys)
	sameKeys(root.Definitions["security"], rest.SecurityKeys)
	equal(t, root.Definitions["access"].Enum, config.AccessClasses)
	var kinds []string
	for _, kind := range app.Kinds() {
		if kind.Section == "" {
			kinds = append(kinds, string(kind.Name))
		}
	}
	equal(t, backend.Properties["transport"].Enum, kinds)

	defaults := map[string]any{}
	for key, limit := range root.Properties["limits"].Properties {
		defaults[key] = limit.Default
	}
	text, _ := json.Marshal(map[string]any{"limits": defaults})
	equal(t, load(t, string(text)).Limits, access.DefaultLimits())
}

// Each value is tried under each key that has an effect, and both must accept it or both refuse it.
func TestSchemaAndParserAgreeOnValues(t *testing.T) {
	values := []string{"word", "read", "30s", "0s", "1d", "200MiB", "0MiB", "[a]", "[[a]]", "{a: read}", "{a: [b]}", "https://h/mcp", "60/min"}
	places := []string{"discovery: {learn_types: %}", "secrets_file: %", "limits: %", "auth: %", "roles: %", "store: %", "x-any: %"}
	places = append(places, "public_url: %", "tls: %", "audit: {retention: %}", "audit: {stream: %}", "audit: {record: %}",
		"approvals: {expiry: %}", "approvals: {journal: %}", "auth: {keys: %}", "auth: {oidc: {audience: a, issuer: %}}",
		"roles: {r: {allow: %}}", "roles: {r: {deny: [%]}}", "roles: {r: {approver: %}}", "roles: {r: {rate: %}}", "roles: {r: {limits: {memory: %}}}")
	for _, key := range config.LimitKeys {
		places = append(places, "limits: {"+key+": %}")
	}
	for _, key := range []string{
		"disabled", "hint", "include_tools", "expose_tools", "access", "max_concurrent", "call_timeout", "max_result",
		"start_timeout", "refresh", "args", "cwd", "env", "env_file", "credentials", "credential_env", "options", "per_user", "transport",
	} {
		places = append(places, "backends: [{name: b, command: x, "+key+": %}]")
	}
	places = append(places, "backends: [{name: b, url: %}]", "backends: [{name: b, path: %}]", "backends: [{name: b, url: 'http://h', headers: %}]")
	path := filepath.Join(t.TempDir(), "s.yaml")
	for _, place := range places {
		for _, value := range values {
			text := strings.Replace(place, "%", value, 1)
			_, parsed := loadFile(write(t, path, text))
			if checked := validate(t, text); (parsed == nil) != (checked == nil) {
				t.Errorf("%s\nparser: %v\nschema: %v", text, parsed, checked)
			}
		}
	}
}

func TestExamplesLoad(t *testing.T) {
	t.Setenv("CREDENTIAL_CRM_TOKEN", "set")
	t.Setenv("CREDENTIAL_TICKETS_KEY", "set")
	paths, _ := filepath.Glob("../../examples/*.yaml")
	equal(t, len(paths) > 0, true)
	for _, path := range paths {
		cfg := mustLoad(t, path)
		equal(t, cfg.Warnings, nil)
		equal(t, validate(t, readFile(t, path)), nil)
		for _, b := range cfg.Backends {
			settings, _ := b.Settings.(folder.Settings)
			if _, err := os.Stat(settings.Path); settings.Path != "" && err != nil {
				t.Error(err)
			}
		}
	}
	equal(t, names(mustLoad(t, "../../examples/mcp.json")), []string{"files"})
}

func TestManualExamplesLoad(t *testing.T) {
	t.Setenv("OIDC_SECRET", "the broker's secret")
	t.Setenv("HOOK_SECRET", "whsec_"+strings.Repeat("A", 32))
	t.Setenv("DATABASE_PASSWORD", "set")
	pages, _ := filepath.Glob("../../docs/*.md")
	loaded := 0
	for _, page := range append(pages, "../../README.md") {
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readFile(t, page), -1) {
			if strings.HasPrefix(block[1], "- ") {
				continue // a file of questions
			}
			t.Run(filepath.Base(page), func(t *testing.T) {
				load(t, block[1])
				equal(t, validate(t, block[1]), nil)
			})
			loaded++
		}
	}
	equal(t, loaded > len(pages)/2, true)
}

func TestManualNamesEveryKey(t *testing.T) {
	for name, keys := range map[string][]string{
		"configuration.md": slices.Concat(config.TopKeys(app.Kinds()), config.CommonKeys, mcp.HTTP.Keys, mcp.Stdio.Keys),
		"security.md":      config.LimitKeys,
		"hosting.md":       slices.Concat(config.APIKeyKeys, config.OIDCKeys, config.RoleKeys),
		"rest-backends.md": slices.Concat(rest.Kind.Keys, rest.SecurityKeys),
	} {
		page := readFile(t, "../../docs/"+name)
		for _, key := range keys {
			if !strings.Contains(page, "`"+key+"`") {
				t.Errorf("%s is not in %s", key, name)
			}
		}
	}
}

// The manual leaves the details of keys to the schema.
func TestSchemaDescribesEveryKey(t *testing.T) {
	var check func(path string, n schemaNode)
	check = func(path string, n schemaNode) {
		if strings.Contains(strings.ToLower(n.Description), "unsupported by this version") {
			return
		}
		for key, child := range n.Properties {
			if child.Description == "" && child.Ref == "" {
				t.Errorf("%s.%s has no description", path, key)
			}
			check(path+"."+key, child)
		}
		for name, definition := range n.Definitions {
			check(name, definition)
		}
		if n.Items != nil {
			check(path, *n.Items)
		}
	}
	check("", readSchema(t))
}

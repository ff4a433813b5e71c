// Package dadl loads DADL files, versions 0.1 and 0.2, into the model of package api.
package dadl

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/backend/rest/jq"
	"github.com/sandmesh/sandmesh/internal/document"
)

// loader holds what the tools of one file share.
type loader struct {
	reader
	spec              backend.Spec
	backend, defaults field
	base              *url.URL
	headers           map[string]string
	security          [][]*api.Scheme
	filters           map[string]*jq.Filter
	inert             map[string]bool
}

// Load reads a backend's DADL file. Its error lists every fault, each with its line.
func Load(files *document.Files, spec backend.Spec) (*api.API, error) {
	tree, err := files.Main()
	if err != nil {
		return nil, err
	}
	if tree.Get("openapi") != nil || tree.Get("swagger") != nil {
		return nil, fmt.Errorf(`%s is an OpenAPI document; name it under "openapi", not "dadl"`, files.Path())
	}
	l := &loader{
		reader: reader{file: files.Path(), origins: map[*document.Node]string{}}, spec: spec,
		filters: map[string]*jq.Filter{}, inert: map[string]bool{},
	}
	root := l.include(files, field{tree, "the file", tree})
	l.block(root, "spec", "backend", "requires", "includes", "credits", "source_name", "source_url", "date")
	l.checkVersion(root)
	l.checkRequirements(root.at("requires"))
	if l.backend = root.at("backend"); !l.backend.Is(document.Object) {
		l.fault(root, `a DADL file needs a mapping under "backend"`)
	}
	if err := l.err(); err != nil {
		return nil, err
	}
	if l.readBackend(); l.base == nil {
		return nil, l.err()
	}

	described := &api.API{Base: l.base}
	for _, tool := range l.members(l.backend.at("tools")) {
		if op := l.operation(tool); op != nil {
			described.Operations = append(described.Operations, op)
		}
	}
	if len(l.backend.at("tools").Keys()) == 0 {
		l.fault(l.backend, `"backend" needs at least one tool under "tools"`)
	}
	for _, name := range api.SettingsOf(spec).WholeBody {
		if l.backend.Get("tools", name) == nil {
			l.fault(field{}, `"whole_body" in the configuration names %q, which is no tool of this file`, name)
		}
	}
	for _, composite := range l.members(l.backend.at("composites")) {
		described.Composites = append(described.Composites, l.composite(composite, described.Operations))
	}
	described.Health = l.health(l.backend.at("health"), described.Operations)
	l.annotate(described)
	l.warnOfInert()
	described.Warnings = l.warnings
	return described, l.err()
}

func (l *loader) readBackend() {
	l.block(l.backend, "name", "type", "description", "auth", "tools", "version", "base_url", "defaults", "composites",
		"types", "health", "hints", "examples", "coverage", "setup", "openapi_source", "arazzo_source")
	l.choice(l.backend.at("type"), "rest")
	l.noteInert(l.backend.at("openapi_source"))

	var err error
	switch written := l.backend.at("base_url"); {
	case l.spec.URL != "":
		if l.base, err = api.ParseBase(l.spec.URL); err != nil {
			l.fault(field{}, `the backend's "url" cannot be used: %v`, err)
		}
	case written.Absent():
		l.fault(l.backend, `the file has no "base_url"; give the API's address as the backend's "url"`)
	default:
		if l.base, err = api.ParseBase(l.text(written)); err != nil {
			l.fault(written, `"base_url" cannot be used, since %v; give the whole address as the backend's "url"`, err)
		}
	}
	if l.base == nil {
		return
	}

	l.defaults = l.backend.at("defaults")
	l.block(l.defaults, "headers", "content_type", "nest_body_keys", "pagination", "errors", "response")
	l.headers = map[string]string{}
	for _, header := range l.members(l.defaults.at("headers")) {
		l.headers[l.headerName(header, header.key)] = l.headerValue(header)
	}
	if scheme := l.auth(l.backend.at("auth")); scheme != nil {
		l.security = [][]*api.Scheme{{scheme}}
	}
}

func (l *loader) headerName(at field, name string) string {
	if !httpguts.ValidHeaderFieldName(name) {
		l.fault(at, "%q is no valid name for a header", name)
	}
	return http.CanonicalHeaderKey(name)
}

func (l *loader) headerValue(f field) string {
	if !httpguts.ValidHeaderFieldValue(l.text(f)) {
		l.fault(f, "%q holds a line break or control character; put it on one line", f.key)
	}
	return f.Text()
}

var specAddress = regexp.MustCompile(`^https://dadl\.ai/spec/dadl-spec-v0\.[12](\.md)?$`)

func (l *loader) checkVersion(root field) {
	if spec := root.at("spec"); !specAddress.MatchString(strings.TrimSpace(l.text(spec))) {
		l.warn(spec, `"spec" names neither DADL v0.1 nor v0.2; the file is read as v0.2`)
	}
}

var (
	features = []string{
		"refresh_token", "refresh_token_rotation", "authorization_code", "jwt_bearer",
		"health", "returns", "idempotency", "deprecation", "semantic_errors", "redact", "composites", "file_url",
	}
	// toolMeshLevel is the release of ToolMesh whose reading of DADL this package covers.
	toolMeshLevel = []int{0, 6, 0}
	versionBound  = regexp.MustCompile(`^\s*(>=|<=|>|<|==?)?\s*v?(\d{1,6})(?:\.(\d{1,6}))?(?:\.(\d{1,6}))?(?:[-+][\w.+-]*)?\s*$`)
)

func (l *loader) checkRequirements(requires field) {
	l.block(requires, "toolmesh", "features")
	for _, feature := range l.items(requires.at("features")) {
		if !slices.Contains(features, l.text(feature)) {
			l.fault(feature, "the file requires the feature %q, which this version lacks", feature.Text())
		}
	}
	wanted := requires.at("toolmesh")
	if l.text(wanted) == "" {
		return
	}
	for bound := range strings.SplitSeq(wanted.Text(), ",") {
		match := versionBound.FindStringSubmatch(bound)
		if match == nil {
			l.fault(wanted, `"toolmesh" must be a range of versions, such as ">=0.4.0, <1.0.0"`)
			return
		}
		version := make([]int, len(toolMeshLevel))
		for i := range version {
			version[i], _ = strconv.Atoi(match[2+i]) // A part that is left out is zero.
		}
		relation := "<=>"[slices.Compare(toolMeshLevel, version)+1]
		if !strings.ContainsRune(cmp.Or(match[1], "="), rune(relation)) {
			l.fault(wanted, "the file requires ToolMesh %s, and this version reads DADL as ToolMesh 0.6.0 does",
				wanted.Text())
		}
	}
}

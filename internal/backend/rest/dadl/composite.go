package dadl

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
)

const (
	defaultTimeout, longestTimeout = 30 * time.Second, 120 * time.Second
	defaultHealthTimeout           = 5 * time.Second
)

func (l *loader) composite(f field, operations []*api.Operation) *api.Composite {
	l.block(f, "description", "code", "params", "timeout", "depends_on", "access", "delegates", "returns", "deprecated",
		"replaced_by")
	if l.backend.Get("tools", f.key) != nil {
		l.fault(f, "%q is both a tool and a composite; rename one", f.key)
	}
	if delegates := f.at("delegates"); len(l.items(delegates)) > 0 {
		l.warn(delegates, `"delegates" grants nothing in this version: `+
			`whoever calls %q needs the right to each tool that it calls`, f.key)
	}
	l.required(f, "code")
	composite := &api.Composite{
		Code: f.at("code").Text(), Timeout: min(cmp.Or(l.duration(f.at("timeout"), 0), defaultTimeout), longestTimeout),
	}
	var docs []string
	for _, declared := range l.members(f.at("params")) {
		composite.Params = append(composite.Params, l.param(declared))
		docs = append(docs, l.text(declared.at("description")))
	}
	composite.Tool = index.Tool{
		Tool: f.key, Description: l.description(f),
		Access:      cmp.Or(l.access(f), highestAccess(composite.Code, operations)),
		InputSchema: inputSchema(composite.Params, docs), OutputSchema: l.returns(f.at("returns")),
	}
	return composite
}

// apiUse matches api.name and api["name"], with the name in one of three groups, and any other mention of api without
// one.
var apiUse = regexp.MustCompile(`\bapi\b(?:\s*\??\.\s*([\w$]+)|\s*\[\s*(?:"([^"\\]*)"|'([^'\\]*)')\s*\])?`)

// lineComment matches a line that is only a comment, which may well mention the api.
var lineComment = regexp.MustCompile("(?m)^\\s*//[^`$\\n\u2028\u2029*]*$")

// highestAccess is the highest class that code can call. Code that computes a name may call any tool.
// It is empty where that would be a write, and one of the tools declares no class.
func highestAccess(code string, operations []*api.Operation) index.Access {
	var named []string
	computes := false
	for _, match := range apiUse.FindAllStringSubmatch(lineComment.ReplaceAllString(code, ""), -1) {
		name := match[1] + match[2] + match[3]
		named, computes = append(named, name), computes || name == ""
	}
	highest, undeclared := index.Read, false
	for _, op := range operations {
		if !computes && !slices.Contains(named, op.Tool.Tool) {
			continue
		}
		undeclared = undeclared || op.Access == ""
		if access := cmp.Or(op.Access, index.Write); rank(access) > rank(highest) {
			highest = access
		}
	}
	if highest == index.Write && undeclared {
		return ""
	}
	return highest
}

// rank puts a class of the file's own above admin, since nothing says how little it allows.
func rank(access index.Access) int {
	order := []index.Access{index.Read, index.Write, "admin", "", index.Dangerous}
	if at := slices.Index(order, access); at >= 0 {
		return at
	}
	return slices.Index(order, "")
}

const healthSchema = `{"type":"object","properties":{"ok":{"type":"boolean"},"http_status":{"type":"integer"},"error_code":{"type":"string"},` +
	`"latency_ms":{"type":"integer"},"checked_at":{"type":"string"},"auth_expires_at":{"type":"string"},"error":{"type":"string"}},` +
	`"required":["ok","latency_ms","checked_at"]}`

// health returns nil where no tool is to be added.
func (l *loader) health(f field, operations []*api.Operation) *api.Health {
	if !l.block(f, "tool", "path", "method", "expect_status", "expect_path", "auth_expires_path", "timeout", "expose") {
		return nil
	}
	check := &api.Health{
		Tool: index.Tool{
			Tool: "health", Description: "Check that the API can be reached and accepts the credentials. Never throws.",
			Access: index.Read, Unranked: true, InputSchema: inputSchema(nil, nil),
			OutputSchema: json.RawMessage(healthSchema),
		},
		ExpectStatus: l.count(f.at("expect_status"), 0),
		Timeout:      cmp.Or(l.duration(f.at("timeout"), 0), defaultHealthTimeout),
		ExpectPath:   l.path(f.at("expect_path")), ExpiresPath: l.path(f.at("auth_expires_path")),
	}
	name := l.text(f.at("tool"))
	at := slices.IndexFunc(operations, func(op *api.Operation) bool { return op.Tool.Tool == name })
	switch {
	case name == "":
		check.Request = l.request(f, l.choice(f.at("method"), methods...), l.required(f, "path"))
		check.Request.Tool, check.Request.Errors = check.Tool, l.errors(field{})
		if err := check.Request.Check(); err != nil {
			l.fault(f, "the health check cannot work: %v", err)
		}
		if method := check.Request.Method; method != http.MethodGet && method != http.MethodHead {
			check.Access = ""
		}
	case at < 0 || slices.ContainsFunc(operations[at].Params, func(p *api.Param) bool {
		return p.Required && p.Default == nil
	}):
		l.fault(f.at("tool"), `"tool" under "health" must name a tool of this file that has no required parameter`)
	default:
		check.Request, check.Access = operations[at], operations[at].Access
	}
	if !l.boolean(f.at("expose"), true) || l.exists("health") {
		l.noteInert(f)
		return nil
	}
	return check
}

package dadl

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

var methods = []string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"}

// operation returns nil for a tool that is skipped.
func (l *loader) operation(f field) *api.Operation {
	if !l.block(f, "method", "path", "description", "access", "params", "content_type", "nest_body_keys",
		"max_body_size", "depends_on", "pagination", "errors", "response", "returns", "idempotency", "retry_unsafe",
		"deprecated", "replaced_by", "not_ready_on", "upload") {
		l.fault(f, `the tool %q needs "method" and "path"`, f.key)
		return nil
	}
	l.required(f, "method")
	op := l.request(f, l.choice(f.at("method"), methods...), l.required(f, "path"))
	op.Tool = index.Tool{
		Tool: f.key, Description: l.description(f), Access: l.access(f), OutputSchema: l.returns(f.at("returns")),
	}
	if !f.at("upload").Absent() {
		l.warn(f, `the tool %q is skipped: it requires the feature "resumable_upload", which this version lacks`, f.key)
		return nil
	}

	var docs []string
	if idempotency := f.at("idempotency"); l.block(idempotency, "header", "generate") {
		l.choice(idempotency.at("generate"), "uuid_v4")
		op.IdempotencyHeader = l.headerName(idempotency, l.required(idempotency, "header"))
	}
	for _, declared := range l.members(f.at("params")) {
		if declared.Get("type").Text() == "file" {
			l.warn(declared, `the tool %q is skipped: the type "file" would let a script read local files; `+
				`use "file_url"`, f.key)
			return nil
		}
		if p := l.requestParam(declared, op); p != nil {
			op.Params, docs = append(op.Params, p), append(docs, l.text(declared.at("description")))
		}
	}
	l.readBody(f, op)
	op.Errors = l.errors(f)
	if op.Response = l.response(f); op.Response.Binary {
		op.OutputSchema = json.RawMessage(api.AttachmentsSchema)
	}
	if op.Response.ResultPath == nil && op.Response.Transform == nil {
		returns := gjson.GetBytes(op.OutputSchema, "type").Str
		op.Response.Text = op.Response.Text || returns == "string"
		op.Response.JSON = op.Response.JSON || returns == "number" || returns == "integer" || returns == "boolean"
	}
	docs = append(docs, l.readPaging(f, op)...)
	// The API may page where the file does not expect it to.
	if op.Paging == nil && op.Method == http.MethodGet {
		op.Paging = &api.Paging{Strategy: api.ByLink, Pages: 1}
	}
	if err := op.Check(); err != nil {
		l.warn(f, "the tool %q is skipped: %v", f.key, err)
		return nil
	}
	op.InputSchema = inputSchema(op.Params, docs)
	return op
}

// request returns an operation with what every request of the file has.
func (l *loader) request(f field, method, path string) *api.Operation {
	op := &api.Operation{Method: method, Base: l.base, Path: path, Headers: l.headers, Security: l.security}
	if isAbsolute(path) {
		scheme, rest, _ := strings.Cut(path, "://")
		end := strings.IndexAny(rest+"/", "/?")
		base, err := api.ParseBase(scheme + "://" + rest[:end])
		if err != nil {
			l.fault(f.at("path"), `the host in "path" cannot be used, since %v`, err)
		}
		op.Base, op.Path = base, rest[end:]
	}
	return op
}

func (l *loader) access(f field) index.Access {
	return index.Access(strings.TrimSpace(l.text(f.at("access"))))
}

func (l *loader) description(f field) string {
	description := strings.TrimSpace(l.text(f.at("description")))
	deprecated, successor := strings.TrimSpace(l.text(f.at("deprecated"))), l.text(f.at("replaced_by"))
	if successor == "" && (deprecated == "" || deprecated == "false") {
		return description
	}
	notice := "Deprecated"
	if deprecated != "" && deprecated != "true" && deprecated != "false" {
		notice += " (" + strings.TrimSuffix(deprecated, ".") + ")"
	}
	if successor != "" {
		if !l.exists(successor) {
			l.warn(f.at("replaced_by"), `"replaced_by" names %q, which is no tool of this file`, successor)
		}
		notice += "; use " + l.scriptName(successor)
	}
	return notice + ": " + description
}

func (l *loader) exists(tool string) bool {
	return l.backend.Get("tools", tool) != nil || l.backend.Get("composites", tool) != nil
}

var paramTypes = []string{"string", "integer", "number", "boolean", "array", "object", "file_url"}

// param reads what the parameters of tools and composites have in common.
func (l *loader) param(f field, otherKeys ...string) *api.Param {
	l.block(f, append(otherKeys, "type", "required", "default", "description")...)
	l.required(f, "type")
	p := &api.Param{
		Name: f.key, Wire: f.key, Type: l.choice(f.at("type"), paramTypes...),
		Required: l.boolean(f.at("required"), false),
	}
	if p.Type == "file_url" {
		p.Type, p.File = "string", true
	}
	switch fallback := f.at("default"); {
	case fallback.Absent():
	case p.Type == "string" && fallback.Text() != "":
		p.Default = document.NewString(fallback.Text()).JSON()
	default:
		p.Default = fallback.JSON()
	}
	return p
}

// requestParam returns nil for a parameter that is left out.
func (l *loader) requestParam(f field, op *api.Operation) *api.Param {
	p := l.param(f, "in", "whole_body")
	l.required(f, "in")
	p.In = api.Place(l.choice(f.at("in"), "query", "path", "header", "body"))
	p.Whole = l.boolean(f.at("whole_body"), false)
	switch p.In {
	case api.InPath:
		p.Required, p.Style = true, api.Simple
	case api.InHeader:
		if p.Style = api.Simple; api.ReservedHeader(p.Wire) || strings.EqualFold(p.Wire, op.IdempotencyHeader) {
			l.warn(f, "the parameter %q is left out: a script may not set that header", p.Name)
			return nil
		}
	case api.InQuery:
		// Files that cannot say so in the name say in the description that the API wants name[].
		if p.Style = api.Repeated; p.Type == "array" && strings.Contains(f.Get("description").Text(), p.Name+"[]") {
			p.Wire += "[]"
		}
	default:
		p.Style = api.DeepObject
	}
	if p.Whole && p.In != api.InBody {
		l.fault(f, `"whole_body" needs "in: body"`)
	}
	return p
}

var bracketName = regexp.MustCompile(`^[^\[\]]+(\[[^\[\]]*\])+$`)

func (l *loader) readBody(f field, op *api.Operation) {
	own := l.headerValue(f.at("content_type"))
	declared, label := cmp.Or(own, l.headerValue(l.defaults.at("content_type"))), l.headers["Content-Type"]
	op.Body = api.Body{
		Encoding: api.EncodingOf(declared), ContentType: cmp.Or(declared, label),
		MaxSize: l.size(f.at("max_body_size"), api.MaxBodySize),
	}
	if declared == "" && api.EncodingOf(label) == api.URLEncoded {
		op.Body.Encoding = api.URLEncoded
	}

	params := op.In(api.InBody)
	hasFile := slices.ContainsFunc(params, func(p *api.Param) bool { return p.File })
	switch encoding := op.Body.Encoding; {
	case slices.Contains(api.SettingsOf(l.spec).WholeBody, f.key) && len(params) != 1:
		l.fault(f, `"whole_body" in the configuration names %q, which has %d body parameters and not one`,
			f.key, len(params))
	case hasFile && encoding != api.Multipart:
		op.Body.ContentType = own
		fallthrough
	case slices.Contains(api.SettingsOf(l.spec).WholeBody, f.key), encoding == api.Raw && len(params) == 1:
		for _, p := range params {
			p.Whole = p.File || !hasFile
		}
	case own != "" && len(params) == 0 && (encoding == api.Raw || encoding == api.Multipart) &&
		op.Method != http.MethodGet:
		l.warn(f, "the tool %q sends %s but has no body parameter, so its body is always empty", f.key, own)
	case encoding == api.Raw && len(params) > 1:
		l.warn(f, "the tool %q sends %s but has several body parameters, so they are sent as one JSON object",
			f.key, declared)
	}

	dotted := l.boolean(f.at("nest_body_keys"), l.boolean(l.defaults.at("nest_body_keys"), false))
	isForm := op.Body.Encoding == api.URLEncoded || op.Body.Encoding == api.Multipart
	for _, p := range params {
		switch steps := strings.Split(p.Name, "."); {
		case !isForm && bracketName.MatchString(p.Name):
			p.Nest = strings.Split(strings.ReplaceAll(p.Name, "]", ""), "[")
		case !dotted || len(steps) == 1 || slices.Contains(steps, ""):
		case isForm:
			p.Wire = steps[0] + "[" + strings.Join(steps[1:], "][") + "]"
		default:
			p.Nest = steps
		}
	}
}

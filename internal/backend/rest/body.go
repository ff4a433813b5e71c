package rest

import (
	"bytes"
	"cmp"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

const anyBytes = "application/octet-stream"

func (req *request) setBody(op *api.Operation, args arguments, files map[string][]file) *backend.Error {
	given := slices.DeleteFunc(op.In(api.InBody), func(p *api.Param) bool { return !args[p.Name].Exists() })
	if len(given) == 0 && !op.Body.Required {
		return nil
	}
	contentType := cmp.Or(op.Body.ContentType, "application/json")
	var whole *api.Param
	if len(given) == 1 && given[0].Whole {
		whole = given[0]
	}
	switch encoding := op.Body.Encoding; {
	case whole != nil && whole.File:
		sent := files[whole.Name][0]
		req.body, contentType = sent.content, fileLabel(&op.Body, sent)
	case whole != nil && encoding == api.JSON:
		req.body = held(asBytes(args[whole.Name].Raw))
	case whole != nil && op.Body.XML != nil && args[whole.Name].Type == gjson.JSON:
		written, err := xmlBody(op.Body.XML, args[whole.Name])
		if err != nil {
			return invalid("%q: %v", whole.Name, err)
		}
		req.body = held(written)
	case encoding == api.Multipart:
		req.body, contentType = multipartBody(given, args, files, op.Body.Subtype)
	case whole != nil && (encoding == api.Raw || args[whole.Name].Type != gjson.JSON):
		req.body = held(asBytes(text(args[whole.Name])))
	case encoding == api.URLEncoded:
		var all []pair
		for _, p := range given {
			all = append(all, fields(p, args[p.Name], queryEscape)...)
		}
		req.body = held(asBytes(joinPairs(all, "&")))
	default:
		req.body = held(jsonBody(given, args))
	}
	if op.Body.Subtype != "" && !strings.Contains(contentType, "boundary=") {
		match := firstBoundary.FindSubmatch(req.body[0].data)
		if match == nil {
			return invalid("the body is multipart/%s, so it must start with a line --BOUNDARY", op.Body.Subtype)
		}
		contentType += `; boundary="` + string(match[1]) + `"`
	}
	if limit := maxBody(op); req.body.size() > limit {
		return invalid("the request's body is %d bytes, and this tool takes at most %d", req.body.size(), limit)
	}
	req.header.Set("Content-Type", contentType)
	return nil
}

var firstBoundary = regexp.MustCompile(`^\s{0,8}--([\w'()+,./:=?-]{1,70})\r?\n`)

// fileLabel is the file's own type where the API lists that, and else the first that it lists.
func fileLabel(body *api.Body, sent file) string {
	own := api.MediaType(sent.mimeType)
	if own != api.MediaType(body.ContentType) && slices.ContainsFunc(body.FileTypes, func(listed string) bool {
		start, isRange := strings.CutSuffix(strings.TrimPrefix(listed, "*/"), "*")
		return own != "" && (own == listed || isRange && strings.HasPrefix(own, start))
	}) {
		return sent.mimeType
	}
	return cmp.Or(body.ContentType, sent.mimeType, anyBytes)
}

func maxBody(op *api.Operation) int64 { return cmp.Or(op.Body.MaxSize, api.MaxBodySize) }

// fields spells a parameter of a form. One that is the whole form gives each of its members.
func fields(p *api.Param, value gjson.Result, escape escaper) (all []pair) {
	if !p.Whole || !value.IsObject() {
		return pairs(p, value, escape)
	}
	for key, member := range value.ForEach {
		all = append(all, pairs(&api.Param{Wire: key.Str, Style: p.Style, Explode: p.Explode}, member, escape)...)
	}
	return all
}

func jsonBody(given []*api.Param, args arguments) []byte {
	body := document.NewObject()
	for _, p := range given {
		value := args[p.Name]
		// Where "a" has a value of its own, "a.b" has no object to go into.
		blocked := slices.ContainsFunc(given, func(other *api.Param) bool {
			steps := stepsOf(other)
			return len(steps) < len(p.Nest) && slices.Equal(steps, p.Nest[:len(steps)])
		})
		if blocked || !nest(body, stepsOf(p), value) {
			body.Set(p.Wire, document.NewRaw(value.Raw))
		}
	}
	return body.JSON()
}

func stepsOf(p *api.Param) []string {
	if p.Nest == nil {
		return []string{p.Wire}
	}
	return p.Nest
}

// nest puts a value at a path within an object, and reports whether there was room.
func nest(into *document.Node, steps []string, value gjson.Result) bool {
	key, rest := steps[0], steps[1:]
	child := into.Get(key)
	switch isList := len(rest) > 0 && rest[0] == ""; {
	case len(rest) == 0, isList && len(rest) == 1:
		raw := value.Raw
		if isList && !value.IsArray() && value.Type != gjson.Null {
			raw = "[" + raw + "]"
		}
		if child == nil {
			into.Set(key, document.NewRaw(raw))
		}
		return child == nil
	case isList:
		if child == nil {
			child = document.NewArray(document.NewObject())
			into.Set(key, child)
		}
		return child.Is(document.Array) && nest(child.Items()[0], rest[1:], value)
	case child == nil:
		child = document.NewObject()
		into.Set(key, child)
	}
	return child.Is(document.Object) && nest(child, rest, value)
}

func multipartBody(
	given []*api.Param, args arguments, files map[string][]file, subtype string,
) (body content, contentType string) {
	var out bytes.Buffer
	var rootType string
	form := multipart.NewWriter(&out)
	// Writing to memory cannot fail.
	write := func(disposition, contentType string, data []byte) {
		header := textproto.MIMEHeader{"Content-Disposition": {withoutControls(disposition)}}
		if contentType != "" {
			header.Set("Content-Type", withoutControls(contentType))
		}
		rootType = cmp.Or(rootType, api.MediaType(contentType), "text/plain")
		field, _ := form.CreatePart(header)
		_, _ = field.Write(data)
	}
	for _, p := range given {
		for _, sent := range files[p.Name] {
			write(multipart.FileContentDisposition(p.Wire, sent.name), cmp.Or(p.ContentType, sent.mimeType, anyBytes),
				nil)
			body, out = slices.Concat(body, held(out.Bytes()), sent.content), bytes.Buffer{}
		}
		if p.File {
			continue
		}
		values := []gjson.Result{args[p.Name]}
		if p.Style == api.AsJSON && p.Explode {
			values = values[0].Array()
		}
		for _, value := range values {
			for _, field := range fields(p, value, verbatim) {
				write(`form-data; name="`+quoteEscaper.Replace(field.name)+`"`, p.ContentType, asBytes(field.value))
			}
		}
	}
	_ = form.Close()
	params := map[string]string{"boundary": form.Boundary()}
	if subtype == "related" {
		params["type"] = rootType
	}
	contentType = mime.FormatMediaType("multipart/"+cmp.Or(subtype, "form-data"), params)
	return append(body, part{data: out.Bytes()}), contentType
}

var quoteEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// withoutControls keeps a name that a script chose from adding a header to its part.
func withoutControls(header string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return '_'
		}
		return r
	}, header)
}

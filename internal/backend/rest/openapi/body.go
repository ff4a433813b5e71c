package openapi

import (
	"cmp"
	"mime"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document"
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

// preferred returns the content type that suits a script best: JSON, a form, or else the first.
func preferred(contentTypes []string) string {
	if len(contentTypes) == 0 {
		return ""
	}
	return slices.MinFunc(contentTypes, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
}

func rank(contentType string) int {
	if api.MediaType(contentType) == jsonType {
		return -1
	}
	return int(api.EncodingOf(contentType))
}

// inherited returns Swagger's consumes or produces.
func (l *loader) inherited(e element, key string) []string {
	return cmp.Or(e.Get(key), l.root.Get(key)).Texts()
}

func (b *builder) addBody(e element, declared []element) error {
	var fields []element
	for _, p := range declared {
		switch p.word("in") {
		case "formdata":
			if !b.repeatsCredential(p.Get("name").Text(), api.InBody, p) {
				fields = append(fields, p)
			}
		case "body":
			var options []option
			for _, contentType := range b.inherited(e, "consumes") {
				options = append(options, option{contentType, p})
			}
			if options == nil {
				options = []option{{jsonType, p}}
			}
			b.addOptions(p, options)
			return nil
		}
	}
	if len(fields) > 0 {
		consumes := b.inherited(e, "consumes")
		b.op.Body = api.Body{Encoding: api.URLEncoded, ContentType: formType}
		if slices.ContainsFunc(fields, b.isFile) ||
			slices.Contains(consumes, multipartType) && !slices.Contains(consumes, formType) {
			b.op.Body.Encoding = api.Multipart
		}
		for _, field := range fields {
			b.addParameter(field, api.InBody)
		}
		return nil
	}

	body, err := b.resolve(e.at("requestBody"))
	if err != nil {
		return err
	}
	var options []option
	for contentType, media := range body.at("content").members {
		options = append(options, option{contentType, media})
	}
	switch {
	case options != nil:
		b.addOptions(body, options)
	case body.Get("required").True():
		b.addContent(body, option{contentType: jsonType})
	}
	return nil
}

// mend returns the content type that is meant where the written one cannot be sent.
func mend(contentType string) string {
	if _, _, err := mime.ParseMediaType(contentType); err != nil {
		contentType, _, _ = strings.Cut(api.MediaType(contentType), ",")
	}
	switch media := api.MediaType(contentType); {
	case media == "application/form-data", media == "multipart/x-www-form-urlencoded", media == "form-data":
		return multipartType
	case media == "*":
		return "*/*"
	case !strings.Contains(media, "/"), !httpguts.ValidHeaderFieldValue(contentType):
		return jsonType
	}
	return contentType
}

func (b *builder) addContent(body element, o option) {
	contentType, schema, required := o.contentType, o.schema(), body.Get("required").True()
	isFile, isStructured := b.isFile(schema), b.isStructured(schema)
	switch isWildcard := strings.Contains(contentType, "*"); {
	case isWildcard && (isStructured || strings.HasSuffix(contentType, "json")):
		contentType = jsonType
	case isWildcard:
		contentType, isFile = "", true
	}
	b.op.Body = api.Body{Encoding: api.EncodingOf(contentType), ContentType: contentType}
	if subtype, is := strings.CutPrefix(api.MediaType(contentType), "multipart/"); is && subtype != "form-data" {
		if b.op.Body.Subtype = subtype; isStructured {
			b.op.Body.Encoding = api.Multipart
		}
	} else if b.op.Body.Encoding == api.Raw && isStructured && versionedJSON.MatchString(api.MediaType(contentType)) {
		b.op.Body.Encoding = api.JSON
	}
	encoding := b.op.Body.Encoding
	isPatch := b.op.Method == http.MethodPatch && slices.Contains(patchTypes, api.MediaType(contentType))

	whole := &api.Param{Wire: "body", In: api.InBody, Required: required, Whole: true, Style: api.Repeated}
	switch members, names := b.members(schema); {
	case isPatch && o.is(jsonPatchType) && (b.isOpaque(schema) || b.op.Variants != nil && b.core(schema).isObject()):
		b.op.Body.Takes = api.List
		list := document.NewObject().Set("type", document.NewString("array"))
		b.add(whole, describe(list.Set("items", document.NewRaw(stepSchema)), body))
	case encoding == api.Raw && (isText(contentType) || b.op.Body.Subtype != "") && !isFile:
		text := document.NewObject().Set("type", document.NewString("string"))
		b.op.Body.XML = b.xmlBody(contentType, schema)
		switch {
		// JSON is YAML too.
		case b.op.Body.XML != nil, strings.HasSuffix(api.MediaType(contentType), "yaml") && isStructured:
			text = document.NewObject().Set("anyOf", document.NewArray(b.convert(schema), text))
		case !isPatch:
			b.op.Body.Takes = api.Text
		}
		b.add(whole, describe(text.Set("description", document.NewString("The body, as "+contentType)), body))
	case encoding == api.Raw || isFile:
		whole.File = true
		b.add(whole, describe(fileSchema(), body))
		if encoding == api.Multipart {
			whole.Wire, whole.Whole = "file", false
		}
	// Fields of a form stay apart even so, since only a top-level argument can be a file.
	case len(members) == 0, encoding == api.JSON && (b.isOpen(schema) ||
		slices.ContainsFunc(members, func(m member) bool { return b.op.Param(m.name) != nil })):
		b.op.Body.Takes = map[string]api.Shape{"object": api.Object, "array": api.List}[b.core(schema).kind()]
		if isPatch && !o.is(jsonPatchType) {
			b.op.Body.Takes = api.Object
		}
		b.add(whole, describe(b.convert(schema), body))
	default:
		b.op.Body.Required = required
		for _, m := range members {
			if encoding != api.JSON && b.repeatsCredential(m.name, api.InBody, b.core(m.schema)) {
				continue
			}
			p := &api.Param{Wire: m.name, In: api.InBody, Style: api.Repeated}
			converted := b.readMember(p, m.schema, o.media.at("encoding", m.name))
			isNeeded := slices.Contains(names, m.name)
			p.Required = isNeeded && required
			if p.RequiredInBody = isNeeded && !required && len(members) > 1; p.RequiredInBody {
				converted.Set("x-required-in-body", document.NewRaw("true"))
			}
			b.add(p, converted)
		}
	}
}

// versionedJSON matches types such as application/x-amz-json-1.1.
var versionedJSON = regexp.MustCompile(`[-/+.]json-\d`)

// member is a property of a body.
type member struct {
	name   string
	schema element
}

// members returns the properties of a body that is one plain object, and the names that it requires.
func (b *builder) members(schema element) (members []member, required []string) {
	var choices []element
	for _, part := range b.parts(schema, 0) {
		kind := part.Get("type")
		isObject := kind == nil || part.word("type") == "object" || slices.Contains(kind.Texts(), "object")
		if part.Absent() || !isObject ||
			b.op.Body.Encoding == api.JSON && cmp.Or(part.Get("oneOf"), part.Get("anyOf")) != nil {
			return nil, nil
		}
		for name, property := range part.at("properties").members {
			// A later part that only describes a property again does not replace its type.
			at := slices.IndexFunc(members, func(m member) bool { return m.name == name })
			switch {
			case at < 0:
				members = append(members, member{name, property})
			case cmp.Or(property.Get("type"), property.Get("$ref"), property.Get("enum")) != nil:
				members[at].schema = property
			}
		}
		required = append(required, part.Get("required").Texts()...)
		choices = slices.Concat(choices, part.at("oneOf").items(), part.at("anyOf").items())
	}
	// A form has no other way to take the fields of its alternatives, or a file among them.
	var optional []member
	for _, choice := range choices {
		for _, part := range b.parts(choice, 0) {
			for name, property := range part.at("properties").members {
				isNamed := func(m member) bool { return m.name == name }
				if !slices.ContainsFunc(members, isNamed) && !slices.ContainsFunc(optional, isNamed) {
					optional = append(optional, member{name, property})
				}
			}
		}
	}
	hasFile := slices.ContainsFunc(optional, func(m member) bool { return b.isFile(m.schema) })
	if hasFile || len(members)+len(required) > 0 {
		members = append(members, optional...)
	}
	for _, name := range required {
		if !slices.ContainsFunc(members, func(m member) bool { return m.name == name }) {
			members = append(members, member{name: name})
		}
	}
	return slices.DeleteFunc(members, func(m member) bool { return b.isHidden(m.schema) }), required
}

// isOpen reports whether an object expressly takes properties beyond those that it names.
func (b *builder) isOpen(schema element) bool {
	return slices.ContainsFunc(b.parts(schema, 0), func(part element) bool {
		others := part.Get("additionalProperties")
		return others.True() || others.Is(document.Object) || part.Get("patternProperties") != nil
	})
}

// readMember fills in how a member of a body is spelled, and returns its schema.
func (b *builder) readMember(p *api.Param, schema, encoding element) *document.Node {
	if b.op.Body.Encoding == api.JSON {
		return b.convert(schema)
	}
	if cmp.Or(encoding.Get("style"), encoding.Get("explode")) != nil {
		p.Style = api.Form
		setStyle(p, encoding)
	}
	target, contentTypes := b.core(schema), encoding.Get("contentType").Text()
	first, _, _ := strings.Cut(contentTypes, ",")
	if b.op.Body.Encoding == api.URLEncoded {
		// A style overrules the content type.
		if first != "" && api.EncodingOf(first) == api.JSON && p.Style == api.Repeated && target.kind() != "string" {
			p.Style = api.AsJSON
		}
		return b.convert(schema)
	}

	if !strings.ContainsAny(contentTypes, "*,") {
		p.ContentType = contentTypes
	}
	isBinary := first != "" && !isText(first) && api.EncodingOf(first) == api.Raw && first != "*/*" &&
		(target.kind() == "string" || target.kind() == "" && b.isOpaque(target)) &&
		cmp.Or(target.Get("format"), target.Get("contentEncoding")) == nil
	if p.File = b.isFile(schema) || isBinary; p.File {
		return describe(b.filesSchema(schema), schema)
	}
	if !strings.Contains(first, "*") {
		p.ContentType = strings.TrimSpace(first)
	}
	if p.ContentType == "" && p.Style == api.Repeated {
		// A list of objects is a part for each.
		if p.Explode = b.isAlwaysObject(target.at("items")); p.Explode || b.isAlwaysObject(target) {
			p.ContentType = jsonType
		}
	}
	if p.ContentType != "" && api.EncodingOf(p.ContentType) == api.JSON && target.kind() != "string" {
		p.Style = api.AsJSON
	}
	return b.convert(schema)
}

// isAlwaysObject also holds for a composition or a choice of objects.
func (b *builder) isAlwaysObject(schema element) bool {
	isObject := func(e element) bool { return slices.ContainsFunc(b.parts(b.core(e), 0), element.isObject) }
	choices := slices.Concat(b.core(schema).at("oneOf").items(), b.core(schema).at("anyOf").items())
	return isObject(schema) || len(choices) > 0 && !slices.ContainsFunc(choices, func(choice element) bool {
		return !isObject(choice) && choice.kind() != "null"
	})
}

// isFile also holds for a list of files.
func (l *loader) isFile(schema element) bool {
	target := l.core(schema)
	if target.kind() == "array" {
		target = l.core(target.at("items"))
	}
	return target.kind() == "file" || target.Get("format").Text() == "binary" ||
		target.Get("contentEncoding").Text() == "binary" ||
		target.Get("contentMediaType") != nil && target.Get("contentEncoding") == nil &&
			!isText(target.Get("contentMediaType").Text())
}

func (b *builder) hasFile(schema element) bool {
	form := &builder{draft: b.draft, op: &api.Operation{Body: api.Body{Encoding: api.Multipart}}}
	members, _ := form.members(schema)
	return slices.ContainsFunc(members, func(m member) bool { return b.isFile(m.schema) })
}

func fileSchema() *document.Node {
	return document.NewObject().Set("type", document.NewString("string")).
		Set("format", document.NewString(backend.FileFormat))
}

// filesSchema is for a field of a form, which may take several.
func (l *loader) filesSchema(schema element) *document.Node {
	if l.core(schema).kind() != "array" {
		return fileSchema()
	}
	return fileSchema().Set("type", document.NewStrings("string", "array")).Set("items", fileSchema())
}

func isText(contentType string) bool {
	media := api.MediaType(contentType)
	return strings.HasPrefix(media, "text/") ||
		slices.ContainsFunc([]string{"json", "jsonl", "/xml", "+xml", "yaml", "graphql", "sql", "jwt"},
			func(suffix string) bool { return strings.HasSuffix(media, suffix) })
}

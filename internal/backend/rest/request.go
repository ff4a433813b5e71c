package rest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
)

// request is one request without its credentials. It can be sent any number of times.
type request struct {
	method string
	url    *url.URL
	header http.Header
	body   content
	// response says how to read a success. It is nil for a plain read.
	response *api.Response
	// isLogin keeps it from leaving its origin, and its answer from being scrubbed.
	isLogin bool
	// once says that its tool's class is not read, whatever its method. For changes, see [changes].
	once, changes bool
	// noRetry forbids repeating it after a refusal, and waiting for the rate limit.
	noRetry bool
}

// requestMemory is the most that [newRequest] allocates. It refuses arguments that are too costly to spell.
func requestMemory(op *api.Operation, args arguments) (bytes int, _ *backend.Error) {
	for _, p := range op.Params {
		value := args[p.Name]
		inForm := p.In == api.InBody && (op.Body.Encoding == api.URLEncoded || op.Body.Encoding == api.Multipart)
		inForm = inForm || p.Whole && op.Body.XML != nil && value.Type == gjson.JSON
		isPlainPart := op.Body.Encoding == api.Multipart && value.Type == gjson.String
		switch {
		case !value.Exists():
		case p.In == api.InBody && (!inForm || isPlainPart):
			bytes += 3 * len(value.Raw)
		case p.Style == api.AsJSON:
			// Each item of a list may become a part.
			bytes += spellingCopies*escapedSize(value.Raw) + memoryPerValue*int(countItems(value, 0))
		default:
			cost, fits := spellingMemory(p.Wire, value)
			if p.Reserved {
				cost += 3 * escapedSize(value.Raw)
			}
			if bytes += cost; !fits {
				return 0, invalid("%q is too large or too deeply nested to be sent as name=value pairs; "+
					"send less at a time", p.Name)
			}
		}
	}
	return bytes, nil
}

func newRequest(
	op *api.Operation, class index.Access, args arguments, files map[string][]file,
) (*request, *backend.Error) {
	req := &request{method: op.Method, header: http.Header{}, response: &op.Response}
	req.once, req.changes = class != index.Read, changes(op, class)
	var failure *backend.Error
	if req.url, failure = address(op, args); failure != nil {
		return nil, failure
	}
	for name, value := range op.Headers {
		req.header.Set(name, value)
	}
	for _, p := range op.Params {
		value, ok := args[p.Name]
		switch {
		case ok && p.In == api.InCookie:
			for _, cookie := range pairs(p, value, queryEscape) {
				addCookie(req.header, cookie.name+"="+cookie.value)
			}
		case ok && p.In == api.InHeader:
			spelled := inline(p, value, verbatim)
			if !httpguts.ValidHeaderFieldValue(spelled) {
				return nil, invalid("%q goes into a header, so it cannot hold a line break or control character",
					p.Name)
			}
			req.header.Set(p.Wire, spelled)
		}
	}
	if op.IdempotencyHeader != "" {
		req.header.Set(op.IdempotencyHeader, uuid.NewString())
	}
	return req, req.setBody(op, args, files)
}

func addCookie(header http.Header, cookie string) {
	if earlier := header.Get("Cookie"); earlier != "" {
		cookie = earlier + "; " + cookie
	}
	header.Set("Cookie", cookie)
}

func address(op *api.Operation, args arguments) (*url.URL, *backend.Error) {
	template, fixedQuery, _ := strings.Cut(op.Path, "?")
	values := map[string]string{}
	query := []string{op.Base.RawQuery, strings.ReplaceAll(fixedQuery, " ", "%20")}
	for _, p := range op.Params {
		switch value, ok := args[p.Name]; {
		case ok && p.In == api.InQuery:
			escape := queryEscape
			if p.Reserved {
				escape = reservedEscape
			}
			query = append(query, joinPairs(pairs(p, value, escape), "&"))
		case p.In == api.InPath:
			if !staysInSegment(value) {
				return nil, invalid(`%q goes into the path, so it cannot be empty, be or hold a step "." or "..", `+
					`or hold ";", "\" or a control character`, p.Name)
			}
			spelled := inline(p, value, segmentEscape)
			if p.Reserved {
				// A % of the argument has been escaped, so each %2F was a slash.
				if spelled = strings.ReplaceAll(spelled, "%2F", "/"); strings.Contains("/"+template, "/{"+p.Wire+"}") {
					spelled = strings.TrimLeft(spelled, "/")
				}
				if strings.Trim(spelled, "/") == "" {
					return nil, invalid("%q goes into the path, so it cannot be only slashes", p.Name)
				}
			}
			values["{"+p.Wire+"}"] = spelled
		}
	}

	var path strings.Builder
	if path.WriteString(op.Base.EscapedPath()); template != "" {
		path.Reset()
		path.WriteString(strings.TrimRight(op.Base.EscapedPath(), "/") + "/")
		template = strings.TrimPrefix(template, "/")
	}
	placeholders := api.Placeholder.FindAllString(template, -1)
	for i, literal := range api.Placeholder.Split(template, -1) {
		// net/url drops the whole escaped form if any of it is invalid, and would so turn %2F into a slash.
		path.WriteString(strings.ReplaceAll((&url.URL{Path: literal}).EscapedPath(), "%25", "%"))
		if i < len(placeholders) {
			path.WriteString(values[placeholders[i]])
		}
	}
	target := &url.URL{Scheme: op.Base.Scheme, Host: op.Base.Host, RawPath: path.String()}
	target.Path, _ = url.PathUnescape(target.RawPath) // Each part is validly escaped.
	target.RawQuery = strings.Join(slices.DeleteFunc(query, func(part string) bool { return part == "" }), "&")
	return target, nil
}

// staysInSegment also holds against servers that decode a path before they resolve it.
func staysInSegment(value gjson.Result) bool {
	parts := flatten(value, "/", verbatim)
	return len(parts) > 0 && !slices.ContainsFunc(parts, func(part string) bool {
		decoded, _ := url.PathUnescape(part)
		steps := strings.Split(part+"/"+decoded, "/")
		return strings.TrimSpace(part) == "" || slices.Contains(steps, ".") || slices.Contains(steps, "..") ||
			strings.ContainsAny(part, `;\`) || strings.ContainsFunc(part, unicode.IsControl)
	})
}

// withoutParam returns a query that lacks one name, and is otherwise spelled as before.
func withoutParam(query, name string) string {
	parts := slices.DeleteFunc(strings.Split(query, "&"), func(part string) bool {
		key, _, _ := strings.Cut(part, "=")
		key, _ = url.QueryUnescape(key)
		return part == "" || key == name
	})
	return strings.Join(parts, "&")
}

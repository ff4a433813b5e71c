package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"html"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/backend/rest/jsonpath"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

var statusCodes = map[int]string{
	400: backend.CodeInvalidInput, 422: backend.CodeInvalidInput,
	401: backend.CodeUnauthorized, 403: backend.CodeForbidden,
	404: backend.CodeNotFound, 410: backend.CodeNotFound,
	408: backend.CodeTimeout, 409: "conflict", 429: backend.CodeRateLimited,
	500: backend.CodeInternal,
	502: backend.CodeUnavailable, 503: backend.CodeUnavailable, 504: backend.CodeUnavailable,
}

func codeOf(status int) string {
	return cmp.Or(statusCodes[status], map[int]string{4: "client_error", 5: "server_error"}[status/100],
		"unexpected_status")
}

// refusal words an answer that is no success, in the API's own words.
func (s *service) refusal(ctx context.Context, op *api.Operation, got *answer) *backend.Error {
	rules := &op.Errors
	failure := &backend.Error{
		Code: cmp.Or(rules.Codes[got.status], codeOf(got.status)), HTTPStatus: got.status,
		RetryAfter: math.Ceil(retryAfter(rules, got).Seconds()),
	}
	words, fault := s.wordsOf(ctx, op, got, failure)
	failure.Message = cmp.Or(words,
		strings.TrimSpace(fmt.Sprintf("HTTP %d %s", got.status, http.StatusText(got.status))))
	if fault != "" {
		failure.Message += " (" + fault + ")"
	}
	if lacking := s.lacking(op); lacking != "" && !s.spec.Account.PerUser &&
		(got.status == http.StatusUnauthorized || got.status == http.StatusForbidden) {
		failure.Message += " (the request had no credentials; the operator must set " + lacking + ")"
	}
	return failure
}

// wordsOf reads a refusal's body, if there is memory for that. The status says enough without it.
// It gives the failure its provider code and its details.
func (s *service) wordsOf(
	ctx context.Context, op *api.Operation, got *answer, into *backend.Error,
) (words, fault string) {
	// Markup of one-letter words costs the most.
	const copies = 40
	defer releaseTo(ctx, reserved(ctx))
	if reserve(ctx, copies*len(got.body)) != nil {
		return "", ""
	}
	done, failure := compute(ctx, copies*len(got.body))
	if failure != nil {
		return "", ""
	}
	defer done()
	var code string
	body, fault, _ := s.decodeText(ctx, got)
	switch body = strings.TrimSpace(strings.ToValidUTF8(body, "\ufffd")); {
	case strings.Contains(body, "\x00"), fault != "" && !got.isLabelled(textMedia):
		return "", "" // It is no text.
	case json.Valid(asBytes(body)):
		parsed := gjson.Parse(redactRefusal(ctx, &op.Response, asString(s.secrets.Redactor().JSON(asBytes(body)))))
		words = cmp.Or(text(op.Errors.MessagePath.Get(parsed)), text(parsed))
		words, code = words+details(parsed, words), text(op.Errors.CodePath.Get(parsed))
		// A transform may be there to hide fields, and cannot be applied to a refusal.
		if parsed.Type == gjson.JSON && len(parsed.Raw) <= backend.MaxDetails && op.Response.Transform == nil {
			into.Details = json.RawMessage(parsed.Raw)
		}
	case strings.HasPrefix(body, "<"):
		words = cmp.Or(element(body, op.Errors.MessagePath), html.UnescapeString(markup.ReplaceAllString(body, " ")))
		words, code = plaintext.OneLine(s.secrets.Message(words)), element(body, op.Errors.CodePath)
	default:
		words = body
	}
	// These outlive the call, and must not keep the body alive.
	into.ProviderCode = strings.Clone(s.secrets.Quote(code))
	return strings.Clone(s.secrets.Quote(words)), fault
}

// redactRefusal also hides a payload that comes with a refusal, if it holds something to redact.
func redactRefusal(ctx context.Context, settings *api.Response, body string) string {
	// Where they cannot be applied, nothing is left.
	body, _ = applyRedactions(ctx, settings, body)
	if payload := settings.ResultPath.Get(gjson.Parse(body)); payload.Exists() {
		if hidden, _ := applyRedactions(ctx, settings, payload.Raw); hidden != payload.Raw {
			return settings.ResultPath.Replace(body, redacted)
		}
	}
	return body
}

// details returns the list of faults that often stands beside a message such as "Validation failed".
func details(body gjson.Result, words string) string {
	for key, value := range body.ForEach {
		if slices.Contains([]string{"errors", "details"}, key.Str) && value.Type == gjson.JSON &&
			len(value.Raw) > len("[ ]") && !strings.Contains(words, value.Raw) &&
			!strings.Contains(value.Raw, strings.Trim(stringValue(words).Raw, `"`)) {
			return " " + value.Raw
		}
	}
	return ""
}

// markup has no branch that can read far and then fail, which would make replacing quadratic.
var markup = regexp.MustCompile(`(?is)<(script|style)\b.*?(</(script|style)>|\z)|<!\[CDATA\[|\]\]>|<[^<>]*>`)

// element returns the text of the XML element that a path ends in.
func element(body string, path *jsonpath.Path) string {
	if path == nil {
		return ""
	}
	name := regexp.QuoteMeta(path.String()[strings.LastIndex(path.String(), ".")+1:])
	match := regexp.MustCompile(`(?is)<(?:\w+:)?` + name + `(?:\s[^>]*)?>(.*?)</`).FindStringSubmatch(body)
	if match == nil {
		return ""
	}
	return strings.TrimSpace(html.UnescapeString(markup.ReplaceAllString(match[1], "")))
}

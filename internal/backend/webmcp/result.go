package webmcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/mcp"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const maxReason = 4 << 10

// submitted is the result of a form that gives none. forms.js spells it too.
const submitted = `{"submitted":true}`

func (t *tab) nativeResult(
	ctx context.Context, called *tool, answer *response, navigated bool,
) (backend.Result, error) {
	output := answer.Params.Get("output")
	switch status := answer.Params.Get("status").Str; {
	case answer.Cut && status == "Completed":
		return backend.Result{}, t.tooLarge()
	case answer.Cut:
		return backend.Result{}, backend.Errorf(backend.CodeToolFailed,
			"the tool failed, with an error that is too large to read").Mark(backend.Unknown)
	case status == "Canceled":
		return backend.Result{}, &backend.Error{
			Code: backend.CodeToolFailed, Message: "the page cancelled the call", Unanswered: true,
		}
	case status != "Completed" && navigated:
		return backend.Result{}, errNavigated
	case called.isForm && strings.Contains(answer.Params.Get("errorText").Str, "without also calling respondWith"):
		// Chromium calls this an error, but the page's handler has run and must not be made to run again.
		return backend.Result{Value: json.RawMessage(submitted),
			Warnings: []string{"the page took the form and gave no result"}}, nil
	case status != "Completed":
		reason := cmp.Or(t.quote(answer.Params.Get("errorText").Str), t.describeThrown(answer.Params.Get("exception")))
		return backend.Result{}, backend.ToolFailure(reason)
	case navigated:
		// The browser answers in the tool's place, with the new page's JSON-LD.
		data := json.RawMessage("[]")
		if output.Exists() {
			data = answer.linkedData()
		}
		result, err := t.result(ctx, jsontext.Marshal(struct {
			Status string          `json:"status"`
			URL    string          `json:"url"`
			Data   json.RawMessage `json:"data"`
		}{"navigated", t.address(), data}))
		if !called.isForm {
			result.Warnings = []string{
				"the page navigated before the tool answered, so the result only describes the new page",
			}
		}
		return result, err
	case !output.Exists(), output.Type == gjson.String && output.Str == "undefined":
		return t.result(ctx, json.RawMessage("null"))
	}
	return t.result(ctx, unescape(output.Raw))
}

// unescape undoes the protocol's \u escapes for all that is not ASCII, which would count against the size limits.
func unescape(text string) json.RawMessage {
	plain := make([]byte, 0, len(text))
	for {
		start := strings.IndexByte(text, '\\')
		if start < 0 {
			return append(plain, text...)
		}
		end := start
		for strings.HasPrefix(text[end:], `\u`) {
			end += len(`\u0000`)
		}
		if end == start {
			plain, text = append(plain, text[:start+2]...), text[start+2:]
			continue
		}
		var run string
		_ = json.Unmarshal([]byte(`"`+text[start:end]+`"`), &run) // The browser writes valid JSON.
		quoted := jsontext.Marshal(run)
		plain, text = append(append(plain, text[:start]...), quoted[1:len(quoted)-1]...), text[end:]
	}
}

// parseText treats a tool's text as the browser does: as JSON if it is that. shim.js wraps text that this would change.
func parseText(text string) json.RawMessage {
	if compact, isJSON := jsontext.Compact([]byte(text)); isJSON {
		return compact
	}
	return jsontext.Marshal(text)
}

func (t *tab) result(ctx context.Context, value json.RawMessage) (result backend.Result, err error) {
	if result.Value = value; isMCPResult(value) {
		result, err = mcp.Unwrap(ctx, value)
	} else if cap(value) > len(value)+len(value)/32 {
		result.Value = bytes.Clone(value) // Only its length stays reserved.
	}
	if int64(len(result.Value)) > t.site.spec.MaxResult {
		return backend.Result{}, t.tooLarge()
	}
	return result, err
}

// isMCPResult tells the wrapping from a page's own data, which may have a member "content" too.
func isMCPResult(value []byte) bool {
	var isForeign, hasContent, hasOddBlock, isError bool
	s := jsontext.Scan(value)
	block := func([]byte) {
		var kind []byte
		s.Each(func(key []byte) {
			if string(key) == "type" {
				kind = s.Value()
			}
		})
		hasContent, hasOddBlock = true, hasOddBlock || !blockType.Match(kind)
	}
	if s.Peek() != '{' {
		return false
	}
	s.Each(func(key []byte) {
		switch string(key) {
		case "content":
			if first := s.Peek(); first == '[' {
				s.Each(block)
			} else if first != 'n' {
				block(nil)
			}
		case "structuredContent":
			hasContent = true
		case "isError":
			isError = gjson.ParseBytes(s.Value()).Bool()
		case "_meta":
		default:
			isForeign = true
		}
	})
	return !isForeign && (isError || hasContent && !hasOddBlock)
}

var blockType = regexp.MustCompile(`^"(text|image|audio|resource|resource_link)"$`)

func (t *tab) tooLarge() *backend.Error {
	return backend.Errorf(backend.CodeResponseTooLarge,
		"the call was carried out, but its result is above the limit of %d bytes: ask for less",
		t.site.spec.MaxResult).Mark(backend.Done)
}

func (t *tab) awaitingPerson(args json.RawMessage) backend.Result {
	return backend.Result{
		Value: jsontext.Marshal(struct {
			Status    string          `json:"status"`
			Submitted bool            `json:"submitted"`
			URL       string          `json:"url"`
			Fields    json.RawMessage `json:"fields"`
		}{"awaiting_user", false, t.address(), args}),
		Warnings: []string{"the form was filled in but not submitted: a person has to submit it"},
	}
}

// describeThrown words a thrown value, without its stack.
func (t *tab) describeThrown(thrown gjson.Result) string {
	text := cmp.Or(thrown.Get("value").String(), thrown.Get("description").Str)
	text, _, _ = strings.Cut(text, "\n    at ")
	return t.quote(cmp.Or(text, "the tool failed and gave no reason"))
}

func (t *tab) quote(reason string) string {
	return plaintext.Clip(t.site.secrets.Message(reason), maxReason)
}

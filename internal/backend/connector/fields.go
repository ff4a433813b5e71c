package connector

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext/markup"
)

// fields is an object that a mapping returned.
type fields map[string]gjson.Result

func fieldsOf(value gjson.Result) fields {
	if !value.IsObject() {
		return nil
	}
	return value.Map()
}

// first returns the value of the first of these fields that has one.
func (f fields) first(names ...string) gjson.Result {
	for _, name := range names {
		if value := f[name]; value.Type != gjson.Null && value.Type != gjson.False && value.Raw != `""` {
			return value
		}
	}
	return gjson.Result{}
}

// scalar keeps every digit of a number.
func scalar(value gjson.Result) string {
	if value.Type == gjson.Number {
		return value.Raw
	}
	return strings.ToValidUTF8(value.Str, "\ufffd")
}

// name also takes a person or a thing as APIs give them, and a list of such.
func name(value gjson.Result, separator string) string {
	switch {
	case value.IsObject():
		return scalar(fieldsOf(value).first("name", "display_name", "displayName", "login", "username", "title",
			"rendered", "text"))
	case value.IsArray():
		var names []string
		for _, item := range value.ForEach {
			if !item.IsArray() {
				names = append(names, name(item, separator))
			}
		}
		return strings.Join(names, separator)
	}
	return scalar(value)
}

func (f fields) id() string { return scalar(f.first("id", "url", "path")) }

// item reads all but the text.
func (f fields) item(as format) Item {
	return Item{
		ID:      f.id(),
		Title:   as.label(name(f.first("title", "name"), ", ")),
		Author:  as.label(name(f["author"], ", ")),
		Path:    as.label(name(f["path"], "/")),
		URL:     f.first("url", "link").Str,
		Updated: timeOf(f.first("updated_at", "updatedAt")),
	}
}

// text cleans the first of these fields that has a value. Lines may come as a list; other data is shown as JSON.
func (f fields) text(as format, names ...string) markup.Text {
	value := f.first(names...)
	text := scalar(value)
	if value.Type == gjson.JSON {
		var lines []string
		if json.Unmarshal([]byte(value.Raw), &lines) != nil {
			return markup.FromText("```json\n" + value.Raw + "\n```")
		}
		text = strings.Join(lines, "\n")
	}
	return as.content(text)
}

// Times without a zone are taken as UTC. Orders such as 01/02/2026 are ambiguous, and not read.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00",
	"2006-01-02T15:04",
	"2006-01-02 15:04:05Z07:00", "2006-01-02 15:04:05Z0700", "2006-01-02 15:04:05Z07", "2006-01-02 15:04:05 Z0700",
	"2006-01-02 15:04:05 UTC",
	time.DateTime, "2006-01-02 15:04", time.DateOnly, "20060102", "20060102150405",
	"Mon, 2 Jan 2006 15:04:05 Z0700", "Mon, 2 Jan 2006 15:04:05 GMT", "Mon Jan 2 2006 15:04:05 GMT-0700",
}

func timeOf(value gjson.Result) time.Time {
	text, _, _ := strings.Cut(strings.TrimSpace(scalar(value)), " (")
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, text); err == nil {
			return parsed
		}
	}
	// Counts since 1970 are told apart by size: 1e11 seconds are over 3,000 years, and 1e8 only three.
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 1e8 || seconds > 1e20 {
		return time.Time{}
	}
	for seconds >= 1e11 {
		seconds /= 1000
	}
	return time.Unix(int64(seconds), 0)
}

// returnedFailure reads {code, message} or {error}, with which a mapping refuses a request itself.
func returnedFailure(value json.RawMessage) *backend.Error {
	f := fieldsOf(gjson.ParseBytes(value))
	if f.first("id", "title", "content", "text", "body", "html").Exists() || f["hits"].Get("0").Exists() {
		return nil
	}
	if inner := f.first("error"); inner.IsObject() {
		f = fieldsOf(inner)
	} else if !inner.Exists() && f["code"].Str == "" {
		return nil
	}
	return &backend.Error{
		Code:       cmp.Or(knownCodes[f["code"].Str], backend.CodeToolFailed),
		Message:    scalar(f.first("message", "error", "code")),
		HTTPStatus: int(f["http_status"].Int()), RetryAfter: min(max(0, f["retry_after"].Num), 1e9),
	}
}

var knownCodes = func() map[string]string {
	codes := map[string]string{
		backend.CodeAuthRequired: backend.CodeAuthRequired, backend.CodeInvalidInput: backend.CodeInvalidInput,
	}
	for _, refusal := range refusals {
		codes[refusal.code] = refusal.code
	}
	return codes
}()

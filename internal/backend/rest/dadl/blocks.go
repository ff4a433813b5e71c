package dadl

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/backend/rest/jq"
	"github.com/sandmesh/sandmesh/internal/backend/rest/jsonpath"
)

const (
	defaultRetries, mostRetries = 3, 10
	defaultPages, mostPages     = 20, 50
)

// inherited returns a tool's block, which replaces the default one as a whole.
func (l *loader) inherited(tool field, key string) field { return tool.at(key).or(l.defaults.at(key)) }

func (l *loader) statuses(f field) (statuses []int) {
	for _, item := range l.items(f) {
		statuses = append(statuses, l.count(item, 0))
	}
	return statuses
}

func (l *loader) errors(tool field) api.Errors {
	f := l.inherited(tool, "errors")
	strategy, limit := f.at("retry_strategy"), f.at("rate_limit")
	l.block(f, "format", "message_path", "code_path", "retry_on", "terminal", "retry_strategy", "rate_limit", "map")
	l.block(strategy, "max_retries", "initial_delay", "backoff")
	l.block(limit, "header", "retry_after_header")
	l.choice(f.at("format"), "json", "text", "xml") // The body itself shows which it is.

	rules := api.Errors{
		MessagePath: l.path(f.at("message_path")), CodePath: l.path(f.at("code_path")),
		MaxRetries:      min(l.count(strategy.at("max_retries"), defaultRetries), mostRetries),
		InitialDelay:    min(l.duration(strategy.at("initial_delay"), time.Second), time.Hour),
		Backoff:         l.choice(strategy.at("backoff"), "exponential", "linear", "fixed"),
		RetryUnsafe:     l.boolean(tool.at("retry_unsafe"), false),
		RemainingHeader: l.text(limit.at("header")), RetryAfterHeader: l.text(limit.at("retry_after_header")),
	}
	terminal := l.statuses(f.at("terminal"))
	rules.RetryOn = slices.DeleteFunc(append(l.statuses(f.at("retry_on")), l.statuses(tool.at("not_ready_on"))...),
		func(status int) bool {
			final := status == http.StatusOK || slices.Contains(terminal, status)
			if final {
				l.warn(f, "HTTP %d is final, and so is not retried", status)
			}
			return final
		})
	for _, code := range l.members(f.at("map")) {
		status, err := strconv.Atoi(code.key)
		if err != nil || status < 400 || status > 599 {
			l.fault(code, `%q under "map" is no status from 400 to 599`, code.key)
		}
		if rules.Codes == nil {
			rules.Codes = map[int]string{}
		}
		rules.Codes[status] = l.text(code)
	}
	return rules
}

func (l *loader) response(tool field) api.Response {
	f := l.inherited(tool, "response")
	l.block(f, "result_path", "metadata_path", "transform", "max_items", "allow_jq_override", "redact",
		"type", "ttl", "binary", "content_type", "streaming", "stream_handling", "max_duration")
	l.noteInert(f.at("metadata_path"))
	l.noteInert(f.at("ttl"))
	if override := f.at("allow_jq_override"); l.boolean(override, false) {
		l.noteInert(override)
	}
	kind := l.choice(f.at("type"), "json", "text", "file_url")
	settings := api.Response{
		ResultPath: l.path(f.at("result_path")), Transform: l.filter(f.at("transform")),
		MaxItems: l.count(f.at("max_items"), 0),
		Binary:   l.boolean(f.at("binary"), false) || kind == "file_url",
		Text:     kind == "text", JSON: l.text(f.at("type")) == "json",
		ContentType: l.text(f.at("content_type")),
		Stream:      l.boolean(f.at("streaming"), false), StreamFor: l.duration(f.at("max_duration"), 0),
	}
	settings.SkipStream = l.choice(f.at("stream_handling"), "collect", "skip") == "skip" && settings.Stream
	for _, path := range append(l.items(l.defaults.at("response").at("redact")),
		l.items(tool.at("response").at("redact"))...) {
		if parsed := l.path(path); parsed != nil {
			settings.Redact = append(settings.Redact, parsed)
		}
	}
	return settings
}

func (l *loader) filter(f field) *jq.Filter {
	text := l.text(f)
	if text != "" && l.filters[text] == nil {
		var err error
		if l.filters[text], err = jq.Compile(text); err != nil {
			l.fault(f, "%q: %v", f.key, err)
		}
	}
	return l.filters[text]
}

// readPaging also adds the parameters that paging needs and the tool does not declare. It returns their descriptions.
func (l *loader) readPaging(tool field, op *api.Operation) (docs []string) {
	f := l.inherited(tool, "pagination")
	if f.Text() == "none" || !l.block(f, "strategy", "request", "response", "behavior", "max_pages") {
		return nil
	}
	request, response := f.at("request"), f.at("response")
	l.block(request, "cursor_param", "page_param", "offset_param", "limit_param", "limit_default")
	l.block(response, "next_cursor", "has_more", "total_pages_header", "total_count_header")
	l.required(f, "strategy")
	paging := &api.Paging{
		Strategy: api.Strategy(l.choice(f.at("strategy"), "cursor", "offset", "page", "link_header")),
		Auto:     l.choice(f.at("behavior"), "auto", "expose") == "auto",
		Limit:    l.text(request.at("limit_param")), PageSize: int64(l.count(request.at("limit_default"), 0)), Pages: 1,
		FirstPage:  1,
		NextCursor: l.path(response.at("next_cursor")), HasMore: l.condition(response.at("has_more")),
		TotalPagesHeader: l.text(response.at("total_pages_header")),
		TotalCountHeader: l.text(response.at("total_count_header")),
	}
	cursor := l.text(request.at("cursor_param"))
	paging.Position = map[api.Strategy]string{
		api.ByCursor: cursor,
		api.ByPage:   cmp.Or(l.text(request.at("page_param")), cursor),
		api.ByOffset: cmp.Or(l.text(request.at("offset_param")), cursor),
	}[paging.Strategy]

	declares := op.Param(paging.Position) != nil || op.Param(paging.Limit) != nil
	// Defaults also reach tools that are no lists, and a change must never be made once for each page.
	if op.Response.Binary || op.Response.Stream ||
		op.Method != http.MethodGet && tool.at("pagination").Absent() && !declares {
		return nil
	}
	if pages := l.count(f.at("max_pages"), 0); paging.Auto {
		paging.Pages = min(cmp.Or(pages, defaultPages), mostPages)
	}
	op.Paging = paging
	return addPagingParams(op)
}

func addPagingParams(op *api.Operation) (docs []string) {
	paging, place := op.Paging, api.InQuery
	for _, name := range []string{paging.Position, paging.Limit} {
		if p := op.Param(name); p != nil && p.In == api.InBody {
			place = api.InBody
		}
	}
	add := func(name, kind string, in api.Place, doc string) {
		if name != "" && op.Param(name) == nil {
			op.Params = append(op.Params, &api.Param{Name: name, Wire: name, In: in, Type: kind, Style: api.Repeated})
			docs = append(docs, doc)
		}
	}
	switch paging.Strategy {
	case api.ByLink:
		for paging.Position = "page_token"; op.Param(paging.Position) != nil; {
			paging.Position += "_"
		}
		add(paging.Position, "string", "", "From toolmesh.meta(result).next")
	case api.ByCursor:
		add(paging.Position, "string", place, "From toolmesh.meta(result).next")
	default:
		add(paging.Position, "integer", place, "")
	}
	// A limit would only cut the list where there is no way to go on.
	if paging.Position == "" {
		return docs
	}
	if string(op.Param(paging.Position).Default) == "0" {
		paging.FirstPage = 0
	}
	add(paging.Limit, "integer", place, "")
	if limit := op.Param(paging.Limit); limit != nil && limit.Default == nil && paging.PageSize > 0 {
		limit.Default = strconv.AppendInt(nil, paging.PageSize, 10)
	}
	return docs
}

func (l *loader) condition(f field) *jsonpath.Condition {
	if l.text(f) == "" {
		return nil
	}
	condition, err := jsonpath.ParseCondition(f.Text())
	if err != nil {
		l.warn(f, "%q is ignored: %v", f.key, err)
		return nil
	}
	return condition
}

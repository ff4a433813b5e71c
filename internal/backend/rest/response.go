package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/backend/rest/jq"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

const (
	codeInvalidTransform = "invalid_transform"
	redacted             = `"[REDACTED]"`
	// maxTextFile keeps a large download out of the script's memory.
	maxTextFile = 4 << 20
)

// page is one successful answer. Its secrets are hidden before anything is taken out of it.
type page struct {
	*answer
	// whole is the body as JSON, and payload the part at result_path.
	whole, payload gjson.Result
	// attachment is set in their place for binary content.
	attachment *backend.Attachment
	// pathAbsent says that payload is the whole body, because that has nothing at result_path.
	pathAbsent bool
	// damaged says that what is given as text was meant to be JSON.
	damaged bool
	// isEmpty says that the answer had no body, which the page does not keep.
	isEmpty bool
	// pinned is the size of the buffers that the page's parts lie in. It is reserved.
	pinned int
}

// jsonMember shows text to be damaged JSON, in which a filter would find nothing to mask.
var jsonMember = regexp.MustCompile(`[{,]\s*"[^"]*"\s*:`)

func withheld(got *answer, why string) *backend.Error {
	return &backend.Error{Code: codeInvalidTransform, HTTPStatus: got.status, Done: true, Message: fmt.Sprintf(
		"the request was carried out (HTTP %d), but its answer is withheld, "+
			"since it may hold what the API's description hides: %s; "+
			`the operator must correct the tool's "response" block`, got.status, why)}
}

// open takes over the answer's body, and what is reserved for it.
func (s *service) open(ctx context.Context, op *api.Operation, got *answer) (*page, *backend.Error) {
	done, failure := compute(ctx, len(got.body))
	if failure != nil {
		return nil, failedAfterSuccess(got, failure)
	}
	defer done()
	p, settings, others := &page{answer: got, isEmpty: len(got.body) == 0}, &op.Response, reserved(ctx)-cap(got.body)
	if failure := s.parse(ctx, op, p); failure != nil {
		return nil, failedAfterSuccess(got, failure)
	}
	got.body = nil
	releaseTo(ctx, others+p.pinned)

	if settings.ResultPath != nil {
		if failure := reserve(ctx, 2*len(p.whole.Raw)); failure != nil {
			return nil, failedAfterSuccess(got, failure)
		}
	}
	switch p.payload = settings.ResultPath.Get(p.whole); {
	case p.payload.Exists():
	case settings.ResultPath != nil && len(settings.Redact) > 0 && p.whole.Type != gjson.Null:
		return nil, withheld(got, "it has nothing at "+settings.ResultPath.String())
	default:
		p.payload, p.pathAbsent = p.whole, settings.ResultPath != nil
	}
	if !liesIn(p.payload.Raw, p.whole.Raw) {
		p.pinned += len(p.payload.Raw)
	}
	releaseTo(ctx, others+p.pinned)
	return p, nil
}

// parse fills in the page's whole or its attachment.
func (s *service) parse(ctx context.Context, op *api.Operation, p *page) (failure *backend.Error) {
	got, settings := p.answer, &op.Response
	hide, maskedAgain := s.secrets.Early(ctx)
	contentType := got.header.Get("Content-Type")
	var body, fault string
	mayBeText := settings.Binary && settings.OrText && got.isLabelled(plainMedia) && len(got.body) <= maxTextFile
	if !settings.Binary || mayBeText {
		if body, fault, failure = s.decodeText(ctx, got); failure != nil {
			return failure
		}
	}
	isText := fault == "" && !strings.Contains(body, "\x00")
	if mayBeText && isText {
		settings = &api.Response{Text: true}
	}
	masks := settings.Transform != nil || len(settings.Redact) > 0
	meantAsJSON := got.isLabelled(jsonMedia) || settings.JSON && !settings.Text || masks
	var err error
	value := []byte("null")
	switch {
	case op.Method == http.MethodHead:
		value = s.shownHeaders(op, got.header)
	case len(got.body) == 0 && !mayBeText, !settings.Binary && meantAsJSON && strings.TrimSpace(body) == "":
	case fault != "" && !settings.Binary && got.isLabelled(textMedia) && !got.isLabelled(binaryMedia):
		return unreadable(got, fault)
	case settings.Binary, !masks && (!isText || got.isLabelled(binaryMedia)):
		p.attachment = &backend.Attachment{
			MIMEType: hide.Text(cmp.Or(contentType, settings.ContentType, anyBytes)),
			URI:      hide.Text(dispositionName(got.header)),
		}
		p.attachment.Data, err = hide.BytesFor(ctx, got.body)
		p.whole, p.pinned = gjson.Parse("null"), cap(p.attachment.Data)
		return waitFailure(ctx, err)
	case isText && (meantAsJSON || !settings.Text) && jsontext.Valid(asBytes(body)):
		switch value = textValue(body, true); {
		case meantAsJSON:
		case value[0] == '[' || value[0] == '{':
			value, _ = jsontext.Compact(value) // Nothing else reads the body any more.
		default:
			if failure := reserve(ctx, len(body)+quotedSize(body)); failure != nil {
				return failure
			}
			value = textValue(body, false)
		}
		// What is handed on as it came need not be searched twice.
		reshaped := masks || op.Paging != nil || settings.ResultPath != nil || settings.MaxItems > 0
		if reshaped || !maskedAgain {
			value, err = hide.JSONFor(ctx, value)
		}
	case masks && (!isText || len(settings.Redact) > 0 || jsonMember.MatchString(body)):
		return withheld(got, "it is not valid JSON")
	default:
		if value, err = hide.BytesFor(ctx, asBytes(body)); err != nil {
			break
		}
		if failure := reserve(ctx, quotedSize(asString(value))); failure != nil {
			return failure
		}
		value = quote(asString(value))
		start := strings.TrimSpace(body)
		p.damaged = contentType != "" && api.EncodingOf(contentType) == api.JSON &&
			(strings.HasPrefix(start, "[") || strings.HasPrefix(start, "{"))
	}
	if err != nil {
		return waitFailure(ctx, err)
	}
	p.whole, p.pinned = gjson.Result{Type: gjson.String, Raw: asString(value)}, max(cap(value), len(body))
	if liesIn(p.whole.Raw, asString(got.body)) {
		p.pinned = cap(got.body)
	}
	// Parsing would unescape a text, for nobody to read.
	if value[0] != '"' {
		p.whole = gjson.Parse(p.whole.Raw)
	}
	return nil
}

// shape applies the transform, the redactions and max_items. It returns how many items it kept, if it cut any.
// The value lies in no buffer that is much larger than itself.
func (s *service) shape(
	ctx context.Context, settings *api.Response, first *page, payload gjson.Result,
) (value string, kept int, failure *backend.Error) {
	value = payload.Raw
	if settings.Transform != nil && !first.isEmpty {
		switch output, err := settings.Transform.Run(ctx, asBytes(value), s.spec.MaxResult); {
		case err == nil:
			value = asString(output)
		case ledger.IsRefusal(err):
			return "", 0, waitFailure(ctx, err)
		case ctx.Err() != nil:
			return "", 0, withheld(first.answer, "its transform did not finish in time")
		case errors.Is(err, jq.ErrNoWorker):
			return "", 0, &backend.Error{Code: backend.CodeUnavailable, Detail: err.Error(),
				Message: "the request was carried out, but its transform could not be started; tell the operator"}
		case !holdsNothing(payload):
			return "", 0, withheld(first.answer, err.Error())
		}
	}
	done, failure := compute(ctx, len(value))
	if failure != nil {
		return "", 0, failure
	}
	defer done()
	if value, failure = applyRedactions(ctx, settings, value); failure != nil {
		return "", 0, failure
	}
	end := ""
	if settings.MaxItems > 0 && value[0] == '[' {
		for _, item := range gjson.Parse(value).ForEach {
			if kept == settings.MaxItems {
				value, end = strings.TrimRight(value[:item.Index], ", \t\r\n"), "]"
				break
			}
			kept++
		}
	}
	if end == "" {
		kept = 0
	}
	const small = 4 << 10
	if end == "" && len(value) > small &&
		(!liesIn(value, first.whole.Raw) || len(value) > first.pinned-first.pinned/16) {
		return value, 0, nil
	}
	if failure = reserve(ctx, len(value)+len(end)); failure != nil {
		return "", 0, failure
	}
	return asString(slices.Concat(asBytes(value), asBytes(end))), kept, nil
}

// holdsNothing reports whether a value can be passed on although its filter failed.
func holdsNothing(value gjson.Result) bool {
	return value.Type == gjson.Null || value.IsBool() ||
		value.Type == gjson.JSON && strings.Trim(value.Raw, "{} \t\r\n") == "" || value.Raw == "[]"
}

// applyRedactions leaves a changed value reserved.
func applyRedactions(ctx context.Context, settings *api.Response, value string) (string, *backend.Error) {
	earlier := 0
	for _, path := range settings.Redact {
		if ctx.Err() != nil {
			return "", interruption(ctx)
		}
		size := path.ReplacedSize(value, redacted)
		if size == 0 {
			continue
		}
		if failure := reserve(ctx, size); failure != nil {
			return "", failure
		}
		value = path.Replace(value, redacted)
		release(ctx, earlier)
		earlier = size
	}
	return value, nil
}

package gateway

import (
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
)

// sourceRefusal is a rate limit, which holds for a whole backend, or a denial, which holds for the same call.
type sourceRefusal struct {
	subject string
	failure backend.Error
}

func sameCall(name string, args json.RawMessage) string { return name + "\x00" + string(args) }

// refusedBefore keeps a connector's script from retrying.
func (f *frame) refusedBefore(call *toolCall) *backend.Error {
	if !f.readOnly {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, earlier := range *f.refusals {
		if earlier.subject == call.Backend || earlier.subject == sameCall(call.Name, call.Args) {
			return &earlier.failure
		}
	}
	return nil
}

func (f *frame) noteRefusal(call *toolCall, args json.RawMessage, failure *backend.Error) {
	if !f.readOnly || failure == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case failure.Code == backend.CodeRateLimited || failure.HTTPStatus == http.StatusTooManyRequests:
		*f.refusals = append(*f.refusals, sourceRefusal{call.Backend, *failure})
	case failure.Code == backend.CodeForbidden || failure.Code == backend.CodeUnauthorized || failure.Code == backend.CodeAuthRequired:
		*f.refusals = append(*f.refusals, sourceRefusal{sameCall(call.Name, args), *failure})
	}
}

// swallowedRefusal returns a refusal that a mapping caught before it returned nothing, which would read as "no hits".
// The frame must have settled.
func (f *frame) swallowedRefusal(result json.RawMessage) *backend.Error {
	if !f.mapping || len(*f.refusals) == 0 {
		return nil
	}
	value := gjson.ParseBytes(result)
	if hits := value.Get("hits"); hits.Exists() && value.Get("next_cursor").String() == "" {
		value = hits
	}
	if value.Type == gjson.Null || value.Raw == "[]" {
		return &(*f.refusals)[0].failure
	}
	return nil
}

package call

import (
	"encoding/json"
	"net/http"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
)

// Denials are the refused calls and rate limits that a connector's mapping has met, also through its composites.
// They are safe for concurrent use.
type Denials struct {
	mu   sync.Mutex
	list []denial
}

// denial holds for a whole backend if it is a rate limit, and otherwise for the same call.
type denial struct {
	subject string
	failure backend.Error
}

func sameCall(name string, args json.RawMessage) string { return name + "\x00" + string(args) }

// refuseRetry gives a mapping the same refusal again, without asking the source.
func refuseRetry(a *attempt) Verdict {
	r := a.origin.Denials
	if r == nil {
		return proceed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, earlier := range r.list {
		if earlier.subject == a.Backend || earlier.subject == sameCall(a.Name, a.Task.Args) {
			return Verdict{Failure: &earlier.failure}
		}
	}
	return proceed
}

// Note remembers a call's failure if it is a refusal. r may be nil.
func (r *Denials) Note(c *Call, args json.RawMessage) {
	if r == nil || c.Failure == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch code := c.Failure.Code; {
	case code == backend.CodeRateLimited, c.Failure.HTTPStatus == http.StatusTooManyRequests:
		r.list = append(r.list, denial{c.Backend, *c.Failure})
	case code == backend.CodeForbidden, code == backend.CodeUnauthorized, code == backend.CodeAuthRequired:
		r.list = append(r.list, denial{sameCall(c.Name, args), *c.Failure})
	}
}

// Swallowed returns a refusal that a mapping caught before it returned nothing, which would read as "no hits".
// None of its calls may be in flight.
func (r *Denials) Swallowed(result json.RawMessage) *backend.Error {
	if len(r.list) == 0 {
		return nil
	}
	value := gjson.ParseBytes(result)
	if hits := value.Get("hits"); hits.Exists() && value.Get("next_cursor").String() == "" {
		value = hits
	}
	if value.Type == gjson.Null || value.Raw == "[]" {
		return &r.list[0].failure
	}
	return nil
}

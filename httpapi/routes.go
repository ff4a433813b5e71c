package httpapi

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/gateway"
	"github.com/sandmesh/sandmesh/internal/jsontext"
)

const bodyTimeout = 30 * time.Second

// decodeBody ignores Content-Type, so that a plain curl -d works.
func (a *api) decodeBody(w http.ResponseWriter, r *http.Request, target any) *gateway.Refusal {
	limit := a.Gateway.Rights(callerOf(r)).Limits(a.Gateway.Limits()).Request
	tooLarge := func() *gateway.Refusal {
		return gateway.Refuse(gateway.TooLarge, "the request body is larger than the limit of %d bytes: send less, or raise limits.request", limit)
	}
	if r.ContentLength > limit {
		return tooLarge()
	}
	// A deadline on the whole server would also end long runs and streams.
	connection := http.NewResponseController(w)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge()
	}
	if err != nil {
		return gateway.Refuse(gateway.BadRequest, "the request body did not arrive whole: send it again")
	}
	_ = connection.SetReadDeadline(time.Time{})
	return gateway.Decode(body, target)
}

func decodeQuery(r *http.Request, target any) *gateway.Refusal {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return gateway.Refuse(gateway.BadRequest, "the query string is malformed: %v", err)
	}
	if len(values) == 0 {
		return nil
	}
	fields := map[string]string{}
	for name, all := range values {
		if len(all) > 1 {
			return gateway.Refuse(gateway.BadRequest, "the parameter %.80q is given %d times: give it once", name, len(all))
		}
		fields[name] = all[0]
	}
	return gateway.Decode(jsontext.Marshal(fields), target)
}

func (a *api) discover(w http.ResponseWriter, r *http.Request) {
	var request index.Request
	var answer index.Answer
	refusal := decodeQuery(r, &request)
	if refusal == nil && r.Method == http.MethodPost {
		refusal = a.decodeBody(w, r, &request)
	}
	if refusal == nil {
		answer, refusal = a.Gateway.Discover(r.Context(), callerOf(r), request)
	}
	respond(w, answer, refusal)
}

func (a *api) execute(w http.ResponseWriter, r *http.Request) {
	var request gateway.Request
	var answer gateway.Answer
	refusal := a.decodeBody(w, r, &request)
	if refusal == nil {
		answer, refusal = a.Gateway.Execute(r.Context(), callerOf(r), request)
	}
	respond(w, answer, refusal)
}

func (a *api) describe(w http.ResponseWriter, r *http.Request) {
	description, refusal := a.Gateway.Describe(r.Context(), callerOf(r), chi.URLParam(r, "name"))
	respond(w, description, refusal)
}

func (a *api) backends(w http.ResponseWriter, r *http.Request) {
	writeJSON(w, http.StatusOK, map[string][]catalog.Status{"backends": append([]catalog.Status{}, a.Gateway.Backends(callerOf(r))...)})
}

type state struct {
	Status string `json:"status"`
}

func (a *api) health(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, state{"ok"})
}

func (a *api) ready(w http.ResponseWriter, _ *http.Request) {
	if a.Gateway.Draining() {
		writeJSON(w, http.StatusServiceUnavailable, state{"draining"})
		return
	}
	select {
	case <-a.Gateway.Loaded():
		writeJSON(w, http.StatusOK, state{"ready"})
	default:
		writeJSON(w, http.StatusServiceUnavailable, state{"loading"})
	}
}

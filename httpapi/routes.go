package httpapi

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/gateway"
)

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

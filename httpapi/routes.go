package httpapi

import (
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

func (a *api) discover(w http.ResponseWriter, r *http.Request) {
	var request index.Request
	var answer index.Answer
	err := decodeQuery(r, &request)
	if err == nil && r.Method == http.MethodPost {
		err = a.decodeBody(w, r, &request)
	}
	if err == nil {
		answer, err = a.Gateway.Discover(r.Context(), callerOf(r), request)
	}
	respond(w, answer, err)
}

func (a *api) execute(w http.ResponseWriter, r *http.Request) {
	request := run.Request{IdempotencyKey: r.Header.Get("Idempotency-Key")}
	var answer run.Answer
	err := a.decodeBody(w, r, &request)
	if err == nil {
		applyPrefer(r, &request)
		answer, err = a.Gateway.Execute(r.Context(), callerOf(r), request)
	}
	respondWithAnswer(w, answer, err)
}

func respondWithAnswer(w http.ResponseWriter, answer run.Answer, err error) {
	if err == nil && len(answer.Attachments) > 0 {
		writeWithAttachments(w, answer)
		return
	}
	respond(w, answer, err)
}

func (a *api) describe(w http.ResponseWriter, r *http.Request) {
	description, err := a.Gateway.Describe(r.Context(), callerOf(r), chi.URLParam(r, "name"))
	respond(w, description, err)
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

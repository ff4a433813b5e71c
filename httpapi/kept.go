package httpapi

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sandmesh/sandmesh/internal/catalog"
)

func (a *api) keptRoutes() []route {
	return []route{
		{http.MethodGet, "/runs/{id}/result", users, a.limitQueries(a.result)},
		{http.MethodGet, "/runs/{id}/answer", users, a.limitQueries(a.lastAnswer)},
		{http.MethodGet, "/scripts", users, a.limitQueries(a.scripts)},
		{http.MethodGet, "/scripts/{name}", users, a.limitQueries(a.script)},
		{http.MethodDelete, "/tools/{name}", users, a.deleteScript},
	}
}

func (a *api) result(w http.ResponseWriter, r *http.Request) {
	result, err := a.Gateway.Result(r.Context(), callerOf(r), pathParam(r, "id"))
	if err != nil {
		respond(w, nil, err)
		return
	}
	if !utf8.Valid(result) {
		result = bytes.ToValidUTF8(result, []byte("\ufffd"))
	}
	writeHeader(w, http.StatusOK, "application/json", len(result))
	_, _ = w.Write(result) // fails only if the client has left
}

func (a *api) lastAnswer(w http.ResponseWriter, r *http.Request) {
	answer, err := a.Gateway.LastAnswer(r.Context(), callerOf(r), pathParam(r, "id"))
	respondWithAnswer(w, answer, err)
}

type savedScript struct {
	Name        string `json:"name"`
	Tool        string `json:"tool"`
	Description string `json:"description"`
	Code        string `json:"code,omitempty"`
}

func showScript(script catalog.SavedScript, code string) savedScript {
	return savedScript{script.Name, catalog.SavedPrefix + script.Name, script.Description, code}
}

func (a *api) scripts(w http.ResponseWriter, r *http.Request) {
	scripts, err := a.Gateway.Scripts(r.Context(), callerOf(r))
	shown := make([]savedScript, len(scripts))
	for i, script := range scripts {
		shown[i] = showScript(script, "")
	}
	slices.SortFunc(shown, func(a, b savedScript) int { return strings.Compare(a.Name, b.Name) })
	respond(w, map[string][]savedScript{"scripts": shown}, err)
}

func (a *api) script(w http.ResponseWriter, r *http.Request) {
	script, code, err := a.Gateway.Script(r.Context(), callerOf(r), pathParam(r, "name"))
	respond(w, showScript(script, code), err)
}

func (a *api) deleteScript(w http.ResponseWriter, r *http.Request) {
	if err := a.Gateway.DeleteScript(r.Context(), callerOf(r), pathParam(r, "name")); err != nil {
		respond(w, nil, err)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

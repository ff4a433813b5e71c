package httpapi

import (
	"io"
	"net/http"
)

func (a *api) types(w http.ResponseWriter, r *http.Request) {
	parts, err := a.Gateway.Types(r.Context(), callerOf(r))
	if err != nil {
		respond(w, nil, err)
		return
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	writeHeader(w, http.StatusOK, "text/plain; charset=utf-8", size)
	for _, part := range parts {
		_, _ = io.WriteString(w, part) // fails only if the client has left
	}
}

func (a *api) listTools(w http.ResponseWriter, r *http.Request) {
	var query struct {
		Match string `json:"match"`
	}
	if err := decodeQuery(r, &query); err != nil {
		respond(w, nil, err)
		return
	}
	found, err := a.Gateway.Complete(r.Context(), callerOf(r), query.Match)
	respond(w, found, err)
}

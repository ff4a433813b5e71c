package httpapi

import (
	"net/http"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/sandmesh/sandmesh/internal/backend/httpcall"
	"github.com/sandmesh/sandmesh/internal/gateway"
)

func (a *api) approvalRoutes() []route {
	return []route{
		{http.MethodGet, "/approvals", users, a.inTurn(a.approvals)},
		{http.MethodGet, "/approvals/{id}", users, a.inTurn(a.approval)},
		{http.MethodPost, "/approvals/{id}", users, a.inTurn(a.decide)},
	}
}

func (a *api) approvals(w http.ResponseWriter, r *http.Request) {
	var query gateway.ApprovalQuery
	var page gateway.ApprovalPage
	refusal := decodeQuery(r, &query)
	if refusal == nil {
		page, refusal = a.Gateway.Approvals(r.Context(), callerOf(r), query)
	}
	respond(w, page, refusal)
}

func (a *api) approval(w http.ResponseWriter, r *http.Request) {
	review, refusal := a.Gateway.Approval(r.Context(), callerOf(r), chi.URLParam(r, "id"))
	respond(w, review, refusal)
}

func (a *api) decide(w http.ResponseWriter, r *http.Request) {
	var decision gateway.Decision
	var review gateway.Review
	refusal := a.decodeBody(w, r, &decision)
	// A backend may be pointed at this very server, with an approver's key.
	if refusal == nil && strings.HasPrefix(strings.ToLower(r.UserAgent()), httpcall.UserAgent) {
		refusal = gateway.Refuse(gateway.Forbidden, "a script cannot decide on approvals, and this request came through a Sandmesh backend")
	}
	if refusal == nil {
		review, refusal = a.Gateway.Decide(r.Context(), callerOf(r), chi.URLParam(r, "id"), decision)
	}
	respond(w, review, refusal)
}

package httpapi

import (
	"errors"
	"net/http"
	"slices"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/catalog/definitions"
)

func (a *api) reviewRoutes() []route {
	return []route{
		{http.MethodGet, "/configuration", admins, a.limitQueries(a.configuration)},
		{http.MethodGet, "/reviews", admins, a.limitQueries(a.reviews)},
		{http.MethodPost, "/reviews", admins, a.limitQueries(a.byPerson(a.acceptReview))},
	}
}

func (a *api) backendNames() (names []string) {
	for _, spec := range a.Settings().Backends {
		names = append(names, spec.Name)
	}
	return names
}

func (a *api) reviews(w http.ResponseWriter, r *http.Request) {
	reviews, err := a.Definitions.Held(r.Context(), a.backendNames())
	respond(w, map[string][]definitions.Review{"reviews": reviews}, a.reviewRefusal(err))
}

func (a *api) acceptReview(w http.ResponseWriter, r *http.Request) {
	var shown struct {
		Backend string `json:"backend"`
		ID      string `json:"id"`
	}
	err := a.decodeBody(w, r, &shown)
	switch {
	case err != nil:
	case shown.Backend == "" || shown.ID == "":
		err = access.Refuse(access.BadRequest, `give "backend" and "id" as GET /reviews shows them`)
	case !slices.Contains(a.backendNames(), shown.Backend):
		err = access.Refuse(access.NotFound, "there is no such backend; GET /reviews lists those with held changes")
	default:
		err = a.reviewRefusal(a.Definitions.Accept(r.Context(), shown.Backend, shown.ID, callerOf(r).User))
	}
	respond(w, state{"accepted"}, err)
}

func (a *api) reviewRefusal(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, definitions.ErrStale):
		return access.Refuse(access.Conflict, "%v", err)
	}
	a.Log.Warn("cannot use the stored definitions", zap.Error(err))
	return access.Refuse(access.Unavailable, "the store cannot be used; try again shortly")
}

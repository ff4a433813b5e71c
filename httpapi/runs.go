package httpapi

import (
	"cmp"
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/gateway/run"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/store"
)

// maxSearchText is in characters, and maxSearchWords bounds the passes over each text.
const maxSearchText, maxSearchWords = 200, 10

func (a *api) historyRoutes() []route {
	return []route{
		{http.MethodGet, "/runs/{id}/script", users, a.limitQueries(a.runScript)},
		{http.MethodGet, "/overview", users, a.limitQueries(a.overview)},
	}
}

type eventPage struct {
	Events     []audit.Event `json:"events"`
	NextCursor string        `json:"next_cursor,omitempty"`
}

type runDetail struct {
	audit.Run
	Calls     []audit.Call  `json:"calls"`
	Decisions []audit.Event `json:"decisions,omitempty"`
}

func (a *api) runs(w http.ResponseWriter, r *http.Request) {
	var page audit.Found
	query, err := a.trailQuery(r)
	if err == nil {
		a.Gateway.Announce(query.User)
		if page, err = a.Audit.Search(r.Context(), query); err != nil {
			err = a.trailDown(r, err)
		}
	}
	respond(w, page, err)
}

func (a *api) events(w http.ResponseWriter, r *http.Request) {
	var page eventPage
	query, err := a.trailQuery(r)
	if err == nil && (query.Tool != "" || query.Status != "" || query.State != "" || query.Text != "") {
		err = access.Refuse(access.BadRequest,
			"tool and status are for /runs, as are state and text: events take user, since, until, limit and cursor")
	}
	if err == nil {
		if page.Events, page.NextCursor, err = a.Audit.Events(r.Context(), query.Query); err != nil {
			err = a.trailDown(r, err)
		}
	}
	if !a.audits(r) {
		for i, event := range page.Events {
			if event.Action == "hold" {
				page.Events[i].Subject = filepath.Base(event.Subject) // The server's folders are not theirs to learn.
			}
		}
	}
	respond(w, page, err)
}

func (a *api) trailQuery(r *http.Request) (search audit.Search, err error) {
	var asked struct {
		User   string `json:"user"`
		Tool   string `json:"tool"`
		Status string `json:"status"`
		State  string `json:"state"`
		Text   string `json:"text"`
		Since  string `json:"since"`
		Until  string `json:"until"`
		Limit  int    `json:"limit"`
		Cursor string `json:"cursor"`
	}
	if err := decodeQuery(r, &asked); err != nil {
		return search, err
	}
	search.Query = audit.Query{Tool: asked.Tool, Status: asked.Status, Limit: asked.Limit, Before: asked.Cursor}
	search.State, search.Text = asked.State, asked.Text
	switch {
	case asked.Status != "" && !slices.Contains(audit.RunStatuses, asked.Status):
		return search, access.Refuse(access.BadRequest, "status is %.40q, want one of %s; state has more",
			asked.Status, strings.Join(audit.RunStatuses, ", "))
	case asked.State != "" && !slices.Contains(audit.RunStates, asked.State):
		return search, access.Refuse(access.BadRequest, "state is %.40q, want one of %s",
			asked.State, strings.Join(audit.RunStates, ", "))
	case utf8.RuneCountInString(asked.Text) > maxSearchText || len(strings.Fields(asked.Text)) > maxSearchWords:
		return search, access.Refuse(access.BadRequest,
			"text has more than %d characters or %d words: search for less", maxSearchText, maxSearchWords)
	case asked.Limit < 0:
		return search, access.Refuse(access.BadRequest, "limit is %d, want 1 to %d", asked.Limit, audit.MaxLimit)
	}
	if search.Since, err = timeParameter("since", asked.Since); err != nil {
		return search, err
	}
	if search.Until, err = timeParameter("until", asked.Until); err != nil {
		return search, err
	}
	search.User, err = a.whoseRecords(r, asked.User)
	return search, err
}

// timeParameter gives the zero time for an empty one.
func timeParameter(name, text string) (time.Time, error) {
	// A + that was not escaped arrives as a space.
	at, err := time.Parse(time.RFC3339, strings.ReplaceAll(text, " ", "+"))
	if text != "" && err != nil {
		return at, access.Refuse(access.BadRequest, "%s is %.40q, want a time such as 2026-01-31T09:00:00Z", name, text)
	}
	return at, nil
}

// whoseRecords returns the user whose records the caller gets, or nil for everybody's.
func (a *api) whoseRecords(r *http.Request, asked string) (user *string, err error) {
	who := callerOf(r)
	switch auditor := a.audits(r); {
	case auditor && asked != "":
		user = &asked
	case auditor:
	case asked == "" || asked == who.User:
		user = &who.User
	case a.Gateway.Rights(who).Auditor:
		err = access.Refuse(access.Forbidden,
			"seeing another user's records needs a token for the whole server, and this one is for /mcp")
	default:
		err = access.Refuse(access.Forbidden,
			`seeing another user's records needs a role with "auditor: true"; leave user out to see your own`)
	}
	return user, err
}

func (a *api) run(w http.ResponseWriter, r *http.Request) {
	who, id := callerOf(r), chi.URLParam(r, "id")
	var owner *string
	if !a.audits(r) {
		owner = &who.User
	}
	a.Gateway.Announce(owner)
	past, calls, err := a.Audit.Show(r.Context(), id, owner)
	if errors.Is(err, store.ErrNotFound) || err == nil && owner != nil && !who.Is(past.User) {
		err = access.Refuse(access.NotFound,
			"there is no run %.80q for you: GET /runs lists those that are still kept", id)
	} else if err != nil {
		err = a.trailDown(r, err)
	}
	detail := runDetail{Run: past, Calls: calls}
	if err == nil {
		if detail.Decisions, err = a.Audit.Decisions(r.Context(), id); err != nil {
			err = a.trailDown(r, err)
		}
	}
	respond(w, detail, err)
}

// runScript gives nobody but its owner a script that is not masked.
func (a *api) runScript(w http.ResponseWriter, r *http.Request) {
	who, id := callerOf(r), chi.URLParam(r, "id")
	a.Gateway.Announce(&who.User)
	original, err := a.Audit.Original(r.Context(), id, who.User)
	switch why, lacking := errors.AsType[audit.NoOriginalError](err); {
	case errors.Is(err, store.ErrNotFound):
		err = access.Refuse(access.NotFound, "you have no run %.80q: only its owner gets a run's script and input", id)
	case lacking:
		err = access.Refuse(access.Conflict, "this run cannot be run again: %v", why).WithCode("script_not_kept")
	case err != nil:
		err = a.trailDown(r, err)
	}
	w.Header().Set("Cache-Control", "no-store")
	respond(w, original, err)
}

func (a *api) overview(w http.ResponseWriter, r *http.Request) {
	overview, err := a.overviewFor(r)
	respond(w, overview, err)
}

func (a *api) overviewFor(r *http.Request) (none audit.Overview, _ error) {
	const widestOffset = 14 * 60
	var asked struct {
		User      string `json:"user"`
		Period    string `json:"period"`
		UTCOffset int    `json:"utc_offset"`
	}
	if err := decodeQuery(r, &asked); err != nil {
		return none, err
	}
	name := cmp.Or(asked.Period, "24h")
	period := slices.IndexFunc(audit.Periods, func(p audit.Period) bool { return p.Name == name })
	if period < 0 {
		return none, access.Refuse(access.BadRequest, "period is %.40q, want 1h, 24h, 7d or 30d", asked.Period)
	}
	if asked.UTCOffset < -widestOffset || asked.UTCOffset > widestOffset {
		return none, access.Refuse(access.BadRequest, "utc_offset is %d, want minutes from -%d to %[2]d",
			asked.UTCOffset, widestOffset)
	}
	user, err := a.whoseRecords(r, asked.User)
	if err != nil {
		return none, err
	}
	offset := time.Duration(asked.UTCOffset) * time.Minute
	overview, err := a.Audit.Overview(r.Context(), user, audit.Periods[period], offset)
	if err != nil {
		return none, a.trailDown(r, err)
	}
	return overview, nil
}

func (a *api) cancelRun(w http.ResponseWriter, r *http.Request) {
	answer, err := a.Gateway.Execute(r.Context(), callerOf(r), run.Request{Cancel: chi.URLParam(r, "id")})
	respond(w, answer, err)
}

func (a *api) trailDown(r *http.Request, err error) error {
	if errors.Is(err, audit.ErrCursor) {
		return access.Refuse(access.BadRequest, "%v: pass next_cursor as it is", err)
	}
	if ledger.IsRefusal(err) {
		return access.Refuse(access.Busy, "%v", err)
	}
	if r.Context().Err() == nil {
		a.Log.Warn("cannot read the audit trail", zap.Error(err))
	}
	return access.Refuse(access.Unavailable, "the store cannot be read: try again shortly").
		WithCode(backend.CodeStoreUnavailable)
}

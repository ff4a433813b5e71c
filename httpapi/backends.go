package httpapi

import (
	"cmp"
	"net/http"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/web"
)

// unreachable is the state of a backend that has its tools, and whose server a probe has found gone.
const unreachable backend.State = "unreachable"

// Configuration says where the files differ from what is in force. It is for admins.
type Configuration struct {
	// Rejected is why the last reload failed. It is empty once one has succeeded.
	Rejected   string    `json:"rejected,omitempty"`
	RejectedAt time.Time `json:"rejected_at,omitzero"`
	// NeedsRestart names the keys whose change a reload cannot apply.
	NeedsRestart []string `json:"needs_restart"`
	// Held are the files whose changes wait for ReviewCommand.
	Held          []HeldFile `json:"held"`
	ReviewCommand string     `json:"review_command"`
}

// HeldFile has none of the file's content, which may hold secrets that are not known yet.
type HeldFile struct {
	Path    string `json:"path"`
	Backend string `json:"backend,omitempty"`
}

func (a *api) configuration(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, a.Configuration())
}

func (a *api) backends(w http.ResponseWriter, r *http.Request) {
	var query struct {
		Probe bool `json:"probe"`
	}
	var err error
	if r.URL.Query().Has("probe") {
		err = decodeQuery(r, &query)
	}
	who := callerOf(r)
	statuses := append([]catalog.Status{}, a.Gateway.Backends(who)...)
	if err == nil && query.Probe {
		a.probe(statuses, a.Gateway.Rights(who).Admin)
	}
	respond(w, map[string][]catalog.Status{"backends": statuses}, err)
}

// probe corrects the state of those whose server is gone. Nothing else notices that between calls to an API, or to an
// MCP server that keeps no stream open.
func (a *api) probe(statuses []catalog.Status, withCause bool) {
	configured := map[string]string{}
	for _, spec := range a.Settings().Backends {
		configured[spec.Name] = spec.URL
	}
	outcomes := map[*catalog.Status]func() error{}
	for i, status := range statuses {
		described, publicOnly := a.Accounts.Address(status.Name)
		address := web.ParseURL(cmp.Or(described, configured[status.Name]))
		if address != nil && status.State == backend.Ready {
			outcomes[&statuses[i]] = a.prober.Probe(address, publicOnly)
		}
	}
	for status, outcome := range outcomes {
		if err := outcome(); err != nil {
			status.State = unreachable
			if withCause {
				status.Error = err.Error()
			}
		}
	}
}

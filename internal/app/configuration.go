package app

import (
	"time"

	"github.com/sandmesh/sandmesh/httpapi"
)

// reloadOutcome is what the reloads so far have left out of force.
type reloadOutcome struct {
	rejected     error
	at           time.Time
	needsRestart []string
}

func (a *App) lastReload() reloadOutcome {
	if outcome := a.reloaded.Load(); outcome != nil {
		return *outcome
	}
	return reloadOutcome{}
}

func (a *App) configuration() httpapi.Configuration {
	last := a.lastReload()
	state := httpapi.Configuration{
		NeedsRestart: append([]string{}, last.needsRestart...), Held: []httpapi.HeldFile{},
		ReviewCommand: "sandmesh review --accept" + a.Flags,
	}
	if last.rejected != nil {
		state.Rejected, state.RejectedAt = a.state.secrets.Redactor().Message(last.rejected.Error()), last.at.UTC()
	}
	for _, change := range a.home.Guard.Changes() {
		if a.home.Guard.Guards(change.File) {
			state.Held = append(state.Held, httpapi.HeldFile{Path: change.Path, Backend: change.Backend})
		}
	}
	return state
}

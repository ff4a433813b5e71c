package run

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/runtime"
)

const maxErrorDetails = 4_000

// errorDetails returns the details of the ToolError that ended the run, as its script was given them.
func (r *run) errorDetails(failure *runtime.Error) json.RawMessage {
	if failure == nil || failure.Code != runtime.ToolFailure {
		return nil
	}
	for _, c := range slices.Backward(r.calls.all()) {
		// The failures inside a script tool are not its caller's to see.
		if c.Via != "" || c.Failure == nil {
			continue
		}
		// The message that was thrown has been cut.
		if thrown := c.ToolError(); thrown.Tool == failure.Tool &&
			strings.HasPrefix(failure.Message, thrown.Message[:min(len(thrown.Message), 1_000)]) {
			details, _ := jsontext.Shorten(thrown.Details, min(maxErrorDetails, int(r.limits.Output/2)))
			return details
		}
	}
	return nil
}

package run

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/gateway/approval"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
)

// Request is a script to run, in the shape of POST /execute.
type Request struct {
	Code           string          `json:"code"`
	Input          json.RawMessage `json:"input"`
	IncludeResults bool            `json:"include_results"`
	Limits         RequestLimits   `json:"limits"`
	// Background starts a background run. With Resume, it only keeps the request from waiting.
	Background bool `json:"background"`
	// Resume and Cancel are a run's id, and take the place of Code.
	Resume string       `json:"resume"`
	Cancel string       `json:"cancel"`
	Save   journal.Save `json:"save"`
	// Tools, unless nil, has the patterns of the only tools that the run may use.
	Tools []string `json:"tools,omitzero"`

	// MaxWait, if set, is when the request is answered with running, for a transport whose clients give up early.
	MaxWait time.Duration `json:"-"`
	// Detach answers with running at once, and stores the run's answer however it ends.
	Detach bool `json:"-"`
	// Async lets a run outlast the request that starts or continues it, since its caller will ask for the answer.
	// A request that only waits for one still ends with its context.
	Async bool `json:"-"`
	// Poll marks a Resume that a client sends by itself, and that does not count against the caller's rate.
	Poll           bool   `json:"-"`
	IdempotencyKey string `json:"-"`
	// OnCall, if set, is called as each tool call ends, from any goroutine.
	OnCall func() `json:"-"`

	// id, if set, is that of the new run.
	id string
}

func (request Request) newID() string {
	if request.id != "" {
		return request.id
	}
	return approval.NewID("run")
}

// ordered is what a new run is to do, within these limits.
func (request Request) ordered(limits access.Limits) journal.Request {
	return journal.Request{
		Code: request.Code, Input: request.Input, IncludeResults: request.IncludeResults,
		Limits: request.Limits.lower(limits), Background: request.Background, Save: request.Save,
		Tools: request.Tools,
	}
}

// RequestLimits can only lower the server's.
type RequestLimits struct {
	Fuel        *int64 `json:"fuel"`
	MemoryBytes *int64 `json:"memory_bytes"`
	TimeoutMS   *int64 `json:"timeout_ms"`
	Calls       *int64 `json:"calls"`
}

// check refuses what can be seen to be wrong before the request is admitted.
func (request Request) check(limits access.Limits) error {
	for _, limit := range []struct {
		name  string
		asked *int64
		least int64
	}{
		{"fuel", request.Limits.Fuel, 1}, {"memory_bytes", request.Limits.MemoryBytes, 1},
		{"calls", request.Limits.Calls, 0}, {"timeout_ms", request.Limits.TimeoutMS, 1},
	} {
		if limit.asked != nil && *limit.asked < limit.least {
			return access.Refuse(access.BadRequest,
				"limits.%s is %d, want at least %d; leave it out for the server's limit",
				limit.name, *limit.asked, limit.least)
		}
	}
	code, input := int64(len(request.Code)), int64(len(request.Input))
	// Some clients fill in every field.
	hasScript := code > 0 || !slices.Contains([]string{"", "null", "{}"}, string(request.Input))
	switch {
	case request.Cancel != "" && (hasScript || request.Resume != ""):
		return access.Refuse(access.BadRequest, `cancel takes no code, input or resume: send just {"cancel": id}`)
	case request.Resume != "" && hasScript:
		return access.Refuse(access.BadRequest,
			"resume takes no code or input: a run goes on with those that it began with")
	case request.Save.Name != "" && code == 0:
		return access.Refuse(access.BadRequest, "save goes with the code to save, and never with resume or cancel")
	case request.Resume != "" && len(request.Tools) > 0:
		return access.Refuse(access.BadRequest,
			`resume takes no tools, since a run keeps those that it began with: send just {"resume": id}`)
	case request.Resume != "" || request.Cancel != "":
		return nil
	case code > limits.Code:
		return access.Refuse(access.TooLarge,
			"code has %d bytes and the limit is %d: pass data as input, or split the script", code, limits.Code)
	case input > limits.Request:
		return access.Refuse(access.TooLarge, "input has %d bytes and the limit is %d: send less at once", input,
			limits.Request)
	case strings.TrimSpace(request.Code) == "":
		return access.Refuse(access.BadRequest,
			`code is missing or empty: send a script, such as {"code": "return 1 + 1"}`)
	}
	if err := access.CheckPatterns(request.Tools); err != nil {
		return err
	}
	return request.checkInput()
}

// lower returns limits with those that are asked for in place, where they are lower.
func (asked RequestLimits) lower(limits access.Limits) access.Limits {
	lower := func(asked *int64, allowed int64) int64 {
		if asked == nil {
			return allowed
		}
		return min(*asked, allowed)
	}
	limits.Fuel = lower(asked.Fuel, limits.Fuel)
	limits.Memory = lower(asked.MemoryBytes, limits.Memory)
	limits.Calls = int(lower(asked.Calls, int64(limits.Calls)))
	limits.Timeout = time.Duration(lower(asked.TimeoutMS, max(1, limits.Timeout.Milliseconds()))) * time.Millisecond
	return limits
}

// limitsFor returns the caller's, within the time that their transport allows if it sets one.
func (rr *Runner) limitsFor(who access.Caller, maxTimeout time.Duration) access.Limits {
	return access.Lowest(rr.LimitsOf(who), access.Limits{Timeout: maxTimeout})
}

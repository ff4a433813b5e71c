package gateway

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sandmesh/sandmesh/runtime"
)

// Reason is why a request was turned away.
type Reason int

// The reasons.
const (
	BadRequest Reason = iota
	NotFound
	TooLarge
	Forbidden
	Conflict
	// These are worth a retry.
	Busy
	RateLimited
	ShuttingDown
	StoreDown
)

// Refusal is a request that was not taken, as opposed to a run that failed. Nothing was done.
type Refusal struct {
	Reason  Reason
	Message string
	// RetryAfter is above zero if the same request may succeed later.
	RetryAfter time.Duration
	// code, if set, replaces the reason's usual one.
	code runtime.Code
}

func (r *Refusal) Error() string { return r.Message }

// Code is the refusal in the words of a run's error codes.
func (r *Refusal) Code() runtime.Code {
	return cmp.Or(r.code, refusalCodes[r.Reason])
}

var refusalCodes = map[Reason]runtime.Code{
	BadRequest: runtime.InvalidInput, TooLarge: runtime.InvalidInput, NotFound: "not_found", Forbidden: "forbidden", Conflict: "conflict",
	Busy: runtime.Overloaded, ShuttingDown: runtime.Overloaded, RateLimited: "rate_limited", StoreDown: codeStoreUnavailable,
}

const codeStoreUnavailable runtime.Code = "store_unavailable"

// Refuse makes a [Refusal].
func Refuse(reason Reason, format string, args ...any) *Refusal {
	refusal := &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
	if reason >= Busy {
		refusal.RetryAfter = time.Second
	}
	return refusal
}

package rest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/web"
)

const (
	codeNotReady = "not_ready"
	// longestWait bounds a wait where the call has no deadline.
	longestWait = 2 * time.Minute
)

// perform returns a successful answer. It tries again where the description asks for that, it is safe, and there is
// time.
func (s *service) perform(ctx context.Context, op *api.Operation, req *request) (_ *answer, failed *backend.Error) {
	rules, mayHaveRun := &op.Errors, false
	defer func() {
		if failed != nil && mayHaveRun && !failed.Done {
			failed.Unanswered = true
		}
	}()
	for retries := 0; ; retries++ {
		if wait := s.quota.wait(); wait > 0 && rules.RemainingHeader != "" {
			if req.noRetry || !hasTime(ctx, wait) || !concurrent.Sleep(ctx, wait) {
				return nil, &backend.Error{Code: backend.CodeRateLimited, RetryAfter: math.Ceil(wait.Seconds()),
					Message: "the call was not carried out, because the API's rate limit is used up"}
			}
		}
		// A call that has no time for it is left to the API to judge.
		for wait := s.retrying.wait(); wait > 0; wait = s.retrying.wait() {
			if req.noRetry || !hasTime(ctx, 2*wait) || !concurrent.Sleep(ctx, wait) {
				break
			}
		}
		began := time.Now()
		got, failure := s.authorised(ctx, op, req)
		if failure != nil {
			return nil, failure
		}
		mayHaveRun = mayHaveRun || got.outcome() == backend.Unknown
		wait := cmp.Or(retryAfter(rules, got), backoff(rules, retries))
		if exhausted(rules, got) {
			s.quota.pause(wait)
		}
		if named := retryAfter(rules, got); got.status == http.StatusTooManyRequests &&
			slices.Contains(rules.RetryOn, got.status) && named > s.retrying.wait() && hasTime(ctx, named) {
			s.retrying.pause(named)
		}
		switch again := slices.Contains(rules.RetryOn, got.status); {
		case got.succeeded() && (!again || req.changes || !isRead(op.Method)):
			return got, nil // A change that was accepted is under way.
		case again && repeatable(op, req, got) && retries < rules.MaxRetries &&
			hasTime(ctx, wait+time.Since(began)) && concurrent.Sleep(ctx, wait):
			release(ctx, cap(got.body))
		case got.succeeded():
			return nil, &backend.Error{
				Code: codeNotReady, HTTPStatus: got.status, RetryAfter: math.Ceil(wait.Seconds()), Done: true,
				Message: fmt.Sprintf("the API is still preparing its answer (HTTP %d); call again later", got.status),
			}
		default:
			failure = s.refusal(ctx, op, got)
			if got.status == http.StatusTooManyRequests && failure.RetryAfter == 0 &&
				got.header.Get("Retry-After") == "" {
				failure.RetryAfter = math.Ceil(wait.Seconds())
			}
			return nil, failure
		}
	}
}

func isRead(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// repeatable lets a write be repeated under its idempotency key or, with retry_unsafe, where it provably did not run.
func repeatable(op *api.Operation, req *request, got *answer) bool {
	return !req.noRetry &&
		(!req.once || op.IdempotencyHeader != "" || op.Errors.RetryUnsafe && got.outcome() == backend.Refused)
}

func hasTime(ctx context.Context, needed time.Duration) bool {
	if deadline, ok := ctx.Deadline(); ok {
		return needed < time.Until(deadline)
	}
	return needed < longestWait
}

func backoff(rules *api.Errors, retries int) time.Duration {
	const maxDoublings = 16
	switch rules.Backoff {
	case "fixed":
		return rules.InitialDelay
	case "linear":
		return rules.InitialDelay * time.Duration(retries+1)
	}
	return rules.InitialDelay << min(retries, maxDoublings)
}

func exhausted(rules *api.Errors, got *answer) bool {
	return got.header.Get(rules.RemainingHeader) == "0"
}

// retryAfter is the wait that an answer names, or zero.
func retryAfter(rules *api.Errors, got *answer) time.Duration {
	names := []string{"Retry-After"}
	// Reset times come with every answer, and mean a wait only once the limit is reached.
	if got.status == http.StatusTooManyRequests || exhausted(rules, got) ||
		got.header.Get("X-RateLimit-Remaining") == "0" {
		names = []string{rules.RetryAfterHeader, "Retry-After", "X-RateLimit-Reset"}
	}
	for _, name := range names {
		if value := got.header.Get(name); value != "" {
			return web.RetryAfter(value)
		}
	}
	return 0
}

// quota holds calls back after the API has said that none is left.
type quota struct {
	mu    sync.Mutex
	until time.Time
}

func (q *quota) pause(duration time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.until = time.Now().Add(duration)
}

func (q *quota) wait() time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return time.Until(q.until)
}

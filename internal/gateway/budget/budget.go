// Package budget decides what the host spends for whom: it admits runs, applies rates, and counts fuel. It owns the
// ledger, in which each request has an account. Whatever a run holds is taken from its [Account] first.
package budget

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/telemetry"
)

// Budget is what all runs share. It is safe for concurrent use.
type Budget struct {
	metrics   *telemetry.Metrics
	rates     rates
	admission admission
	ledger    ledger.Ledger
	shares    concurrent.PerKey[shareKey]
	// turns holds a [*ledger.Shares] for each backend.
	turns sync.Map
}

// New returns a budget with room for nothing, until it is resized.
func New(metrics *telemetry.Metrics) *Budget {
	b := &Budget{metrics: metrics}
	metrics.Gauge("runs_in_progress", "Runs that hold a slot.", func() float64 {
		return float64(b.admission.inProgress())
	})
	b.ledger.Changed = make(chan struct{}, 1)
	b.addGauges()
	return b
}

func (b *Budget) addGauges() {
	b.metrics.Gauge("run_memory_bytes", "Memory reserved for runs, out of limits.total_memory.", func() (bytes float64) {
		for _, kind := range []ledger.Kind{ledger.Guest, ledger.Data, ledger.Call, ledger.Process, ledger.Journal} {
			bytes += float64(b.ledger.Reserved(kind))
		}
		return bytes
	})
	for _, kind := range ledger.Kinds() {
		b.metrics.Gauge("reserved_bytes", "Memory reserved out of limits.total_memory, by kind.",
			func() float64 { return float64(b.ledger.Reserved(kind)) }, "kind", kind.String())
	}
	b.metrics.Gauge("reservations_waiting", "Reservations that wait for memory.",
		func() float64 { return float64(b.ledger.Waiting()) })
}

// Ledger is where memory is reserved.
func (b *Budget) Ledger() *ledger.Ledger { return &b.ledger }

// Resize applies the server's limits. Runs in progress keep what they have.
func (b *Budget) Resize(limits access.Limits) {
	b.admission.resize(limits.ConcurrentRuns)
	// A run may need its guest, as much again for its data, and a third time for one call.
	b.ledger.Resize(limits.TotalMemory, limits.IdleGuests()+limits.UnpaidConnections(), 3*limits.Memory)
}

// Open returns a context with an account for one of the user's requests, unless ctx has one. That one then
// lasts until end, even if its client leaves while a write is out.
func (b *Budget) Open(ctx context.Context, user string) (_ context.Context, end func()) {
	if lease := ledger.From(ctx); lease != nil && lease.User() == user && lease.Account().Retain() {
		return ctx, lease.Account().Close
	}
	account := b.ledger.Open(user)
	return ledger.With(ctx, account.Lease()), account.Close
}

// Reserve takes memory for a request, outside any run. Its error is a refusal.
func (b *Budget) Reserve(ctx context.Context, kind ledger.Kind, bytes int64) error {
	return b.Refuse(ledger.From(ctx).Grow(ctx, kind, bytes))
}

// Compute is [ledger.Compute] for a request, outside any run. Its error is a refusal.
func Compute(ctx context.Context, bytes int) (done func(), err error) {
	if done, err = ledger.Compute(ctx, bytes); err != nil {
		return nil, access.Refuse(access.Busy, "your other requests have kept this one waiting: send fewer at once")
	}
	return done, nil
}

// Refuse turns an error of the ledger into a refusal.
func (b *Budget) Refuse(err error) error {
	if refusal, ok := errors.AsType[*ledger.Error](err); ok && refusal.Never {
		return b.counted(access.Refuse(access.TooLarge, "%v", err))
	} else if ok {
		return b.counted(access.Refuse(access.Busy, "%v", err))
	}
	return err
}

// Throttle counts one request against a user's rate.
func (b *Budget) Throttle(user string, allowed access.Rate) error {
	if allowed.Requests == 0 {
		return nil
	}
	wait := b.rates.take(user, allowed, time.Now())
	if wait == 0 {
		return nil
	}
	refusal := access.Refuse(access.RateLimited,
		"your role allows %d requests in %v: try again in %v, and do more in each script",
		allowed.Requests, allowed.Per, (wait + time.Second - 1).Truncate(time.Second))
	refusal.RetryAfter = wait
	return b.counted(refusal)
}

// Admit gives a run its place, after a short wait if there is none. It returns the context of the request's account,
// which it opens if ctx has none. The run's must be closed.
func (b *Budget) Admit(ctx context.Context, user string, limits access.Limits) (context.Context, *Account, error) {
	if err := b.admission.enter(ctx, user, limits.ConcurrentRuns); err != nil {
		return nil, nil, b.counted(err)
	}
	ctx, account := b.newAccount(ctx, user, limits, b.admission.leave)
	return ctx, account, nil
}

// AdmitBackground is [Budget.Admit] for a background run, which does not wait.
func (b *Budget) AdmitBackground(
	ctx context.Context, user string, limits access.Limits,
) (_ context.Context, _ *Account, admitted bool) {
	if !b.admission.enterBackground(user, limits.ConcurrentRuns) {
		return nil, nil, false
	}
	ctx, account := b.newAccount(ctx, user, limits, b.admission.leaveBackground)
	return ctx, account, true
}

// AdmitToEnd is [Budget.Admit] for a stored run that is only to be ended. It gets no guest, and needs no free place.
func (b *Budget) AdmitToEnd(
	ctx context.Context, user string, limits access.Limits,
) (context.Context, *Account, error) {
	if err := b.admission.enterAnyway(user); err != nil {
		return nil, nil, err
	}
	ctx, account := b.newAccount(ctx, user, limits, b.admission.leave)
	return ctx, account, nil
}

func (b *Budget) newAccount(
	ctx context.Context, user string, limits access.Limits, leave func(user string),
) (context.Context, *Account) {
	ctx, endRequest := b.Open(ctx, user)
	request := ledger.From(ctx)
	account := &Account{budget: b, user: user, request: request, kept: request.Account().Lease()}
	account.leave = func() {
		endRequest()
		leave(user)
	}
	account.SetLimits(limits)
	return ctx, account
}

func (b *Budget) counted(err error) error {
	b.metrics.Refusal(access.RefusalOf(err).Code)
	return err
}

// Stop turns away all who wait or come later.
func (b *Budget) Stop() { b.admission.stop() }

// Drain turns away all who wait or come later, and returns when the last account is closed.
func (b *Budget) Drain() { b.admission.close() }

// Draining says that no more runs are admitted.
func (b *Budget) Draining() bool { return b.admission.isClosed() }

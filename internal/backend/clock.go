package backend

import (
	"context"
)

// Clock counts a call's timeout. It is safe for concurrent use. The run's time limit holds whatever is done to it.
type Clock interface {
	// Restart is for a sign that the tool is still at work.
	Restart()
	// Stop holds the clock until restart is called.
	Stop() (restart func())
}

type clockKey struct{}

// WithClock returns the context for a call that is timed by clock.
func WithClock(ctx context.Context, clock Clock) context.Context {
	return context.WithValue(ctx, clockKey{}, clock)
}

// ClockIn never returns nil.
func ClockIn(ctx context.Context) Clock {
	if clock, ok := ctx.Value(clockKey{}).(Clock); ok {
		return clock
	}
	return noClock{}
}

type noClock struct{}

func (noClock) Restart() {}

func (noClock) Stop() func() { return func() {} }

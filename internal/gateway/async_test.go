package gateway_test

import (
	"context"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/gateway/run"
)

func TestAnAsyncRunOutlastsItsRequestButAWaitForItDoesNot(t *testing.T) {
	f := start(t, withApprovals)
	// hangUpOn ends the request once its run is in a call of m_wait.
	hangUpOn := func(request run.Request) <-chan run.Answer {
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		request.Async, request.MaxWait = true, time.Minute
		answers := make(chan run.Answer, 1)
		go func() {
			answer, _ := f.Execute(ctx, editor, request)
			answers <- answer
		}()
		f.fake.awaitArrivals(t, 1)
		return answers
	}
	paused := f.begin(t, `await toolmesh.m_hold({}); await toolmesh.m_wait({}); 1`)
	f.decide(t, paused.Approvals[0], "approve", "")
	resumed := hangUpOn(run.Request{Resume: paused.ID})
	started := hangUpOn(run.Request{Code: `await toolmesh.m_wait({}); 2`})

	ctx, hangUp := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer hangUp()
	_, _ = f.Execute(ctx, editor, run.Request{Resume: paused.ID, Async: true, MaxWait: time.Hour})

	close(f.fake.release)
	wantOutcome(t, <-resumed, "1 after m_hold ok, m_wait ok")
	wantOutcome(t, <-started, "2 after m_wait ok")
}

package worker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/ledger"
)

const (
	idleLife = 30 * time.Second
	// mostUnpaid bounds the workers that no lease pays for, idle or borrowed, whatever the number of processors.
	mostUnpaid = 8
	// One user may borrow mostLoans at once. spareLoans are for users who have none.
	mostLoans, spareLoans = 4, 2
)

var pool = workerPool{loans: ledger.NewShares(mostLoans, spareLoans), spenders: map[string]time.Time{}}

// workerPool has the unpaid workers of all programs.
type workerPool struct {
	loans *ledger.Shares

	mu sync.Mutex
	// idle has the latest last.
	idle []*worker
	lent int
	// spenders says when a user last kept a worker for long, or used one up.
	spenders map[string]time.Time
}

// lend waits for the right to an unpaid worker. endLoan or park follows, and the slot's release.
func (p *workerPool) lend(ctx context.Context) (*ledger.Slot, error) {
	slot, err := p.loans.Take(ctx)
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.lent++
	}
	return slot, err
}

func (p *workerPool) endLoan() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lent--
}

func (p *workerPool) noteSpender(user string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.spenders, func(_ string, at time.Time) bool { return time.Since(at) > idleLife })
	p.spenders[user] = time.Now()
}

// take returns an idle worker, or nil. The last one that another user has left goes only to a job that is likely to
// bring it back at once.
func (p *workerPool) take(program *Program, user string, isSmall bool) *worker {
	p.mu.Lock()
	defer p.mu.Unlock()
	var others []*worker
	for _, w := range slices.Backward(p.idle) {
		if w.program == program && w.user == user {
			return p.remove(w)
		} else if w.program == program {
			others = append(others, w)
		}
	}
	if len(others) > 1 || len(others) == 1 && isSmall && time.Since(p.spenders[user]) > idleLife {
		return p.remove(others[len(others)-1])
	}
	return nil
}

// remove returns nil if the worker is not idle.
func (p *workerPool) remove(w *worker) *worker {
	i := slices.Index(p.idle, w)
	if i < 0 {
		return nil
	}
	p.idle = slices.Delete(p.idle, i, i+1)
	w.retire.Stop()
	return w
}

func (p *workerPool) park(w *worker, user string, wasLent bool) {
	defer p.trim()
	p.mu.Lock()
	defer p.mu.Unlock()
	if wasLent {
		p.lent--
	}
	p.idle, w.user = append(p.idle, w), user
	w.retire = time.AfterFunc(idleLife, func() { p.stopEach(func() *worker { return p.remove(w) }) })
}

// trim ends idle workers beyond the bound, first those of which their user has another.
func (p *workerPool) trim() {
	p.stopEach(func() *worker {
		if len(p.idle)+p.lent <= mostUnpaid {
			return nil
		}
		for i, w := range p.idle {
			if slices.ContainsFunc(p.idle[i+1:],
				func(o *worker) bool { return o.program == w.program && o.user == w.user }) {
				return p.remove(w)
			}
		}
		return p.remove(p.idle[0])
	})
}

// stopEach ends workers until next, which has the lock, returns nil.
func (p *workerPool) stopEach(next func() *worker) {
	for {
		p.mu.Lock()
		w := next()
		if p.mu.Unlock(); w == nil {
			return
		}
		w.stop()
	}
}

// StopIdle ends the program's workers that wait for a job. Others start when they are needed.
func (p *Program) StopIdle() {
	pool.stopEach(func() *worker {
		if i := slices.IndexFunc(pool.idle, func(w *worker) bool { return w.program == p }); i >= 0 {
			return pool.remove(pool.idle[i])
		}
		return nil
	})
}

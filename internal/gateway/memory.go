package gateway

import (
	"sync/atomic"

	"github.com/sandmesh/sandmesh/runtime"
)

// memoryPool is what all runs share: their guests, and the arguments and results held for them.
type memoryPool struct{ limit, used atomic.Int64 }

func (p *memoryPool) reserve(bytes int64) bool {
	for {
		used := p.used.Load()
		if used+bytes > p.limit.Load() {
			return false
		}
		if p.used.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}

// admissionMemory is set aside when a run is admitted, and covers a clean guest.
const admissionMemory = 2 << 20

// memoryAccount is one run's part of the pool.
type memoryAccount struct {
	pool *memoryPool
	// limit bounds what the host holds. The runtime bounds the guest by the same amount.
	limit int64
	// guest belongs to the run's goroutine.
	guest int64
	held  atomic.Int64
}

func (p *memoryPool) open() (*memoryAccount, *Refusal) {
	if !p.reserve(admissionMemory) {
		return nil, Refuse(Busy, "running scripts hold all memory (limits.total_memory is %d bytes): try again in a second", p.limit.Load())
	}
	return &memoryAccount{pool: p}, nil
}

func (a *memoryAccount) growGuest(bytes int64) error {
	if extra := max(a.guest+bytes, admissionMemory) - max(a.guest, admissionMemory); !a.pool.reserve(extra) {
		return a.poolIsFull()
	}
	a.guest += bytes
	return nil
}

// hold accounts for data outside the guest; what names it in the error.
func (a *memoryAccount) hold(bytes int, what string) *runtime.Error {
	size := int64(bytes)
	if a.held.Add(size) > a.limit {
		a.held.Add(-size)
		return runtime.Errorf(runtime.MemoryExceeded,
			"%s of %d bytes took the data held for this run past its memory limit of %d bytes: send and ask for less at once", what, size, a.limit)
	}
	if !a.pool.reserve(size) {
		a.held.Add(-size)
		return a.poolIsFull()
	}
	return nil
}

func (a *memoryAccount) release(bytes int) {
	a.held.Add(-int64(bytes))
	a.pool.used.Add(-int64(bytes))
}

func (a *memoryAccount) poolIsFull() *runtime.Error {
	return runtime.Errorf(runtime.Overloaded,
		"running scripts hold all memory (limits.total_memory is %d bytes): use less, or try again later", a.pool.limit.Load())
}

func (a *memoryAccount) close() {
	a.pool.used.Add(-a.held.Load() - max(a.guest, admissionMemory))
}

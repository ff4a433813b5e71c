package gateway

import (
	"sync"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/catalog"
)

// shares keep one user's calls from holding all the slots of a backend.
type shares struct {
	mu    sync.Mutex
	inUse map[shareKey]*backendShare
}

// shareKey has the size, which a reload may change.
type shareKey struct {
	user, backend string
	size          int
}

type backendShare struct {
	slots chan struct{}
	// calls counts those that hold a slot or wait for one.
	calls int
}

func (s *shares) join(key shareKey) (slots chan struct{}, leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	own := s.inUse[key]
	if own == nil {
		own = &backendShare{slots: make(chan struct{}, key.size)}
		s.inUse[key] = own
	}
	own.calls++
	return own.slots, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if own.calls--; own.calls == 0 {
			delete(s.inUse, key)
		}
	}
}

// takeShare gives an authenticated user half of a backend's slots, or as many as one run can fill.
func (f *frame) takeShare(route *catalog.Route) (release func(), failure *backend.Error) {
	size := max(cap(route.Slots)/2, f.config.Limits.ParallelCalls)
	if f.who.IsLocal() || size >= cap(route.Slots) {
		return func() {}, nil
	}
	slots, leave := f.gateway.shares.join(shareKey{f.who.User, route.Spec.Name, size})
	if failure := f.take(slots, route.Spec.CallTimeout); failure != nil {
		leave()
		return nil, failure
	}
	return func() {
		<-slots
		leave()
	}, nil
}

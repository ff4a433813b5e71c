package definitions

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/sandmesh/sandmesh/internal/audit"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/secret/conceal"
)

const (
	// The store is asked for other processes' changes every fastPoll while something is held, and else every slowPoll.
	fastPoll = time.Second
	slowPoll = 15 * time.Second
	// restatePeriod is how often what is held is recorded again. A replica that saw another list may have replaced it.
	restatePeriod = time.Minute
	// A server that keeps changing must not push other records out of the trail.
	eventBurst  = 2000
	eventPeriod = time.Minute
)

// Watch returns a backend that lists inner's tools as far as they are accepted. It is for backends whose tools
// somebody other than the operator defines.
func (s *Service) Watch(spec backend.Spec, inner backend.Backend) backend.Backend {
	return &watched{
		Backend: inner, service: s, name: spec.Name, review: spec.Review, secrets: conceal.New(spec),
		events: rate.NewLimiter(rate.Every(eventPeriod), eventBurst),
	}
}

type watched struct {
	backend.Backend
	service *Service
	name    string
	review  bool
	secrets *conceal.Secrets
	events  *rate.Limiter

	// The rest belongs to the goroutine of Run.
	stored  stored
	listing backend.Listing
	listed  map[string]definition
	// recorded is when the listing was last brought to the store, and zero if it has not been.
	recorded time.Time
	// failing says that the store could not be used at the last attempt.
	failing bool
	// waiting says that some tool is not offered as it is listed.
	waiting bool
}

func (w *watched) Run(ctx context.Context, report func(backend.Listing)) {
	defer w.service.enter(w)()
	// The backend never waits for the store, since it may report under a lock that its calls need.
	latest := make(chan backend.Listing, 1)
	var inner sync.WaitGroup
	defer inner.Wait()
	inner.Go(func() {
		w.Backend.Run(ctx, func(listing backend.Listing) {
			select {
			case <-latest:
			default:
			}
			latest <- listing
		})
	})

	// This overlaps with the backend's start. What fails is tried again below.
	_ = w.service.load(ctx, w.name, &w.stored)

	var poll <-chan time.Time
	for {
		isNews := false
		select {
		case <-ctx.Done():
			return
		case <-poll:
		case w.listing = <-latest:
			w.listed = defineAll(w.secrets.Listing(w.listing).Tools, w.review)
			w.recorded, isNews = time.Time{}, true
			if isFirst := poll == nil; !isFirst && w.stored.record.tightens(w.listed) {
				report(w.offer()) // This must not wait for a store that is slow.
			}
		}
		version, failing := w.stored.version, w.failing
		if w.sync(ctx); isNews || version != w.stored.version || failing != w.failing {
			report(w.offer())
		}
		if poll = time.After(slowPoll); w.waiting || w.failing {
			poll = time.After(fastPoll)
		}
	}
}

// sync records the listing if that is due, and else reads what other processes have recorded.
func (w *watched) sync(ctx context.Context) {
	var err error
	due := w.recorded.IsZero() || w.waiting && time.Since(w.recorded) > restatePeriod
	switch {
	case due && w.listing.State == backend.Ready && w.service.isNewest(w):
		err = w.record(ctx)
	case len(w.listed) > 0:
		err = w.service.load(ctx, w.name, &w.stored)
	}
	if err != nil && !w.failing && ctx.Err() == nil {
		w.service.opts.Log.Warn("cannot compare the tools with their stored definitions",
			zap.String("backend", w.name), zap.Error(err))
	}
	w.failing = err != nil
}

func (w *watched) mode() mode {
	return mode{review: w.review, writesApart: setsWritesApart(w.service.opts.Policy())}
}

func (w *watched) record(ctx context.Context) error {
	var notes []note
	err := w.service.update(ctx, w.name, &w.stored, func(r record) (next record, _ error) {
		if next, notes = r.observe(w.listed, w.mode()); w.stored.version == 0 && !w.review {
			notes = nil // The first list is no change.
		}
		return next, nil
	})
	if err != nil {
		return err
	}
	w.recorded = time.Now()
	for _, event := range events(w.name, "", notes) {
		if !w.events.Allow() {
			// The trail counts events that are alike.
			event = audit.Event{Time: event.Time, Action: event.Action, Subject: w.name + " (too many to name)"}
		}
		w.service.opts.Audit.Event(event)
	}
	return nil
}

func (w *watched) offer() backend.Listing {
	listing := w.listing
	var held, unknown int
	listing.Tools, held, unknown = w.stored.record.apply(listing.Tools, w.listed, w.mode())
	w.waiting = held+unknown > 0

	var warnings []string
	if held > 0 {
		warnings = append(warnings,
			fmt.Sprintf("changes to the server's definitions are held (%d); see them with sandmesh review", held))
	}
	if unknown > 0 {
		treatment, cause := "count as both writes and dangerous", "they are not on record yet"
		if w.review {
			treatment = "are left out"
		}
		if w.failing {
			cause = "the store, which has their earlier definitions, cannot be used"
		} else if len(w.stored.record) >= maxEntries {
			cause = fmt.Sprintf("the server has used over %d names; give the backend a new name to start afresh",
				maxEntries)
		}
		warnings = append(warnings, fmt.Sprintf("some tools (%d) %s, because %s", unknown, treatment, cause))
	}
	listing.Warnings = slices.Concat(warnings, listing.Warnings)
	return listing
}

func (s *Service) enter(w *watched) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running = append(s.running, w)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.running = slices.DeleteFunc(s.running, func(other *watched) bool { return other == w })
	}
}

// isNewest keeps a replaced backend from recording, since it would accept by settings that no longer hold.
func (s *Service) isNewest(w *watched) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	later := s.running[slices.Index(s.running, w)+1:]
	return !slices.ContainsFunc(later, func(other *watched) bool { return other.name == w.name })
}

// Package keep holds what a user keeps between runs: whole results, values, saved scripts, and the answers under
// idempotency keys. Each is sealed, belongs to one user, counts towards a quota and expires.
// seen.go keeps the labels of the data that has reached a user, which results, values and scripts carry with them.
//
// Errors are [*access.Refusal]s. What is read stays reserved in the context's lease.
package keep

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/internal/store"
)

// codeQuota is that of a refusal because the user keeps as much as they may.
const codeQuota = "quota_exceeded"

// storedCopies is how often an item is in memory on its way to the store: sealed, and twice in the driver.
const storedCopies = 3

// memoryPatience bounds the wait for those copies, since a run that has ended has no deadline.
const memoryPatience = 5 * time.Second

const day = 24 * time.Hour

// kind is one sort of item. Its name is stored, and is its key under "keep" in the configuration.
type kind struct {
	name  string
	usual store.Quota
	set   func(*store.Quotas) store.Quota
	// renewed says that reading an item counts its expiry anew.
	renewed bool
	// carries says that an item has the labels that its writer had seen, and gives them to its reader.
	carries bool
	// remedy says how a user makes room.
	remedy string
}

var (
	results = &kind{
		name: "results", usual: store.Quota{Size: 256 << 20, Count: 100_000, Expiry: time.Hour}, carries: true,
		set: func(q *store.Quotas) store.Quota { return q.Results }, remedy: "older ones make room as they expire",
	}
	values = &kind{
		name: "values", usual: store.Quota{Size: 16 << 20, Count: 10_000, Expiry: 90 * day}, renewed: true,
		set:    func(q *store.Quotas) store.Quota { return q.Values },
		remedy: "make room with toolmesh.store.delete(key)", carries: true,
	}
	scripts = &kind{
		name: "scripts", usual: store.Quota{Size: 4 << 20, Count: 100, Expiry: 365 * day}, renewed: true,
		set:    func(q *store.Quotas) store.Quota { return q.Scripts },
		remedy: "make room with toolmesh.saved.delete(name)", carries: true,
	}
	idempotencyKeys = &kind{
		name: "idempotency_keys", usual: store.Quota{Size: 256 << 20, Count: 100_000, Expiry: day},
		set:    func(q *store.Quotas) store.Quota { return q.IdempotencyKeys },
		remedy: "older ones make room as they expire",
	}
)

// Service is safe for concurrent use.
type Service struct {
	store  store.Kept
	keys   *seal.Keys
	log    *zap.Logger
	quotas atomic.Pointer[store.Quotas]
	// labelled says that some backend has labels.
	labelled atomic.Bool
	stored   storedSightings
}

// New returns a service with the default quotas.
func New(items store.Kept, keys *seal.Keys, log *zap.Logger) *Service {
	s := &Service{store: items, keys: keys, log: log}
	s.Configure(store.Quotas{}, nil)
	return s
}

// Configure sets the quotas, where a zero field means its default, and the backends, which may have labels.
func (s *Service) Configure(quotas store.Quotas, backends []backend.Spec) {
	s.quotas.Store(&quotas)
	s.labelled.Store(slices.ContainsFunc(backends, func(spec backend.Spec) bool { return len(spec.Labels) > 0 }))
}

func (s *Service) quota(k *kind) store.Quota {
	set := k.set(s.quotas.Load())
	return store.Quota{
		Size: cmp.Or(set.Size, k.usual.Size), Count: cmp.Or(set.Count, k.usual.Count),
		Expiry: cmp.Or(set.Expiry, k.usual.Expiry),
	}
}

// MayKeep is false for a site's visitors, who share one name and are strangers to each other.
func MayKeep(who access.Caller) bool {
	_, visitor := who.Site()
	return !visitor && !who.IsNobody()
}

var errKeepsNothing = access.Refuse(access.Forbidden, "nothing is kept for a site's visitors")

// address names one item.
type address struct {
	kind *kind
	who  access.Caller
	name string
}

func (a address) id() string {
	return hex.EncodeToString([]byte(seal.Digest([]byte(a.who.User), []byte(a.kind.name), []byte(a.name))))
}

func binding(item *store.Item, part string) []string {
	return []string{"kept " + part, item.Kind, item.ID, item.User}
}

func (s *Service) seal(item *store.Item, label, body []byte) {
	item.Label, item.Body = s.keys.Seal(label, binding(item, "label")...), s.keys.Seal(body, binding(item, "body")...)
}

func (s *Service) open(item *store.Item) (label, body []byte, err error) {
	if label, err = s.keys.Open(item.Label, binding(item, "label")...); err == nil && item.Body != nil {
		body, err = s.keys.Open(item.Body, binding(item, "body")...)
	}
	return label, body, err
}

// put passes on [store.ErrConflict].
func (s *Service) put(ctx context.Context, at address, label, body []byte, how store.Put) (err error) {
	if !MayKeep(at.who) {
		return errKeepsNothing
	}
	if at.kind.carries {
		if label, err = s.withSources(ctx, at.who, label); err != nil {
			return err
		}
	}
	lease, copies := ledger.From(ctx), storedCopies*int64(len(label)+len(body))
	limited, cancel := context.WithTimeout(ctx, memoryPatience)
	defer cancel()
	if err := lease.Grow(limited, ledger.Data, copies); err != nil {
		return s.explain(ctx, err)
	}
	defer lease.Shrink(ledger.Data, copies)
	item := store.Item{ID: at.id(), User: at.who.User, Kind: at.kind.name}
	s.seal(&item, label, body)
	how.Quota = s.quota(at.kind)
	err = s.store.PutItem(ctx, item, how)
	if errors.Is(err, store.ErrTooMany) {
		refusal := access.Refuse(access.RateLimited, "your %s would pass their quota of %d, with %d bytes in all "+
			"(keep.%s): %s", strings.ReplaceAll(at.kind.name, "_", " "), how.Quota.Count, how.Quota.Size, at.kind.name,
			at.kind.remedy)
		refusal.RetryAfter = time.Minute
		return refusal.WithCode(codeQuota)
	}
	return s.explain(ctx, err)
}

var errCannotOpen = access.Refuse(access.Conflict, "it is stored, but this server cannot open it: "+
	"the operator's log says why").WithCode(backend.CodeInternal)

// get returns an item with its Label and Body opened. It passes on [store.ErrNotFound].
func (s *Service) get(ctx context.Context, at address) (store.Item, error) {
	if !MayKeep(at.who) {
		return store.Item{}, errKeepsNothing
	}
	item, err := s.store.Item(ctx, at.who.User, at.id())
	if err != nil {
		return item, s.explain(ctx, err)
	}
	lease, size := ledger.From(ctx), int64(len(item.Label)+len(item.Body))
	if err := lease.Grow(ctx, ledger.Data, size); err != nil {
		return item, s.explain(ctx, err)
	}
	defer lease.Shrink(ledger.Data, size)
	var sources []Source
	if item.Label, item.Body, err = s.open(&item); err == nil {
		item.Label, sources, err = cutSources(item.Label)
	}
	if err != nil {
		s.log.Error("cannot open a kept item", zap.String("kind", at.kind.name), zap.Error(err))
		return store.Item{}, errCannotOpen
	}
	if err := s.seenIn(ctx, at.who).Add(ctx, sources); err != nil {
		return store.Item{}, err
	}
	// Most reads write nothing.
	if expiry := s.quota(at.kind).Expiry; at.kind.renewed && item.Left < expiry-expiry/100 {
		_ = s.store.RenewItem(ctx, item.User, item.ID, expiry, 0) // or else the next read does
	}
	return item, nil
}

// labels leaves out those whose seal key is gone. It also returns the sources that the items carry.
func (s *Service) labels(ctx context.Context, k *kind, who access.Caller) (labels [][]byte, all []Source, _ error) {
	if !MayKeep(who) {
		return nil, nil, errKeepsNothing
	}
	items, err := s.store.Items(ctx, who.User, k.name)
	for i := range items {
		var sources []Source
		label, _, err := s.open(&items[i])
		if items[i].Label = nil; err == nil {
			label, sources, err = cutSources(label)
		}
		if err != nil {
			continue
		}
		labels = append(labels, label)
		for _, source := range sources {
			if !slices.Contains(all, source) {
				all = append(all, source)
			}
		}
	}
	return labels, all, s.explain(ctx, err)
}

// remove passes on [store.ErrNotFound].
func (s *Service) remove(ctx context.Context, at address, step store.Step) error {
	if !MayKeep(at.who) {
		return errKeepsNothing
	}
	return s.explain(ctx, s.store.DeleteItem(ctx, at.who.User, at.id(), step))
}

var errStoreDown = access.Refuse(access.Unavailable, "the store cannot be reached: try again shortly").
	WithCode(backend.CodeStoreUnavailable)

// explain turns the store's errors into refusals, except those that say what state an item is in.
func (s *Service) explain(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
		return err
	}
	if ledger.IsRefusal(err) {
		return access.Refuse(access.Busy, "%v", err)
	}
	if ctx.Err() == nil {
		s.log.Warn("cannot reach what users keep", zap.Error(err))
	}
	return errStoreDown
}

// Rotate seals every item under the newest key. It leaves those that it cannot open, and counts them in its error.
func (s *Service) Rotate(ctx context.Context) (resealed int, _ error) {
	unreadable := 0
	err := s.store.ResealItems(ctx, func(item *store.Item) bool {
		if s.keys.IsCurrent(item.Label) {
			return false
		}
		label, body, err := s.open(item)
		if err != nil {
			unreadable++
			return false
		}
		s.seal(item, label, body)
		resealed++
		return true
	})
	if err == nil && unreadable > 0 {
		err = fmt.Errorf("%d kept items are left as they are, since none of the keys opens them", unreadable)
	}
	return resealed, err
}

// inWords writes an expiry as "1h", "90d" or "1h30m".
func inWords(d time.Duration) string {
	if d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	text := d.String()
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}

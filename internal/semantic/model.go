package semantic

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.uber.org/zap"

	"github.com/sandmesh/sandmesh/index/embedding"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

const (
	// maxQueryBytes is the part of a query that is encoded.
	maxQueryBytes = 512
	// A local batch is one turn on a processor, and a remote one a request.
	localBatch, remoteBatch = 8, 64
	// anyWork makes [ledger.Compute] take a turn.
	anyWork = math.MaxInt
	// ownVectors bounds the vectors of callers' own texts, which are kept in memory only.
	ownVectors = 8192
	// endpointQueries bounds the queries whose vectors are kept, in memory only.
	endpointQueries = 1024
	// sameModel is the least cosine between two answers of one model for one text.
	sameModel = 0.98
	// endpointCheck is the time for an endpoint to show that it still runs the model of the cache.
	endpointCheck = 15 * time.Second
	// endpointRest is how long searches leave out an endpoint that has kept one waiting in vain.
	endpointRest = 10 * time.Second
)

// model is one attempt to open a model. Its fields may be read once opened is closed.
type model struct {
	opened       chan struct{}
	awaitedUntil time.Time
	err          error

	encoder embedding.Encoder
	info    embedding.Info
	cache   *cache
	scale   scale
	own     *lru.Cache[key, embedding.Vector]
	queries *lru.Cache[key, embedding.Vector]
	log     *zap.Logger

	// restsUntil is in Unix nanoseconds. failing says that the last search has logged a failure.
	restsUntil atomic.Int64
	failing    atomic.Bool
}

func (m *model) load(ctx context.Context, spec embedding.Spec, opts Options) (err error) {
	if m.encoder, err = opts.Open(ctx, spec); err != nil {
		m.encoder = nil
		return err
	}
	m.info, m.log = m.encoder.Info(), opts.Log
	m.cache = newCache(opts.CacheDir, m.info.ID, opts.Log)
	m.own, _ = lru.New[key, embedding.Vector](ownVectors) // The sizes are valid.
	m.queries, _ = lru.New[key, embedding.Vector](endpointQueries)
	if m.info.Remote {
		if err := m.checkEndpoint(ctx); err != nil {
			return err
		}
	}
	m.scale, err = measureScale(func(kind embedding.Kind, texts []string) ([]embedding.Vector, error) {
		return m.embedCached(ctx, kind, texts)
	})
	return err
}

// checkEndpoint asks again for a vector that is cached. An address and a name say neither that the endpoint still
// answers, nor that the same model is behind them.
func (m *model) checkEndpoint(ctx context.Context) error {
	k := keyOf(embedding.Query, probeRequests[0])
	known := map[key]embedding.Vector{k: {}}
	if m.cache.read(known) > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, endpointCheck, fmt.Errorf("no answer came within %v", endpointCheck))
	defer cancel()
	made, err := m.embed(ctx, embedding.Query, probeRequests[:1])
	if err == nil && made[0].Dot(known[k]) < sameModel {
		m.log.Info("the embeddings endpoint runs another model than before, so all vectors are made again")
		m.cache.discard()
	}
	return err
}

func (m *model) await(ctx context.Context) error {
	select {
	case <-m.opened:
		return m.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (m *model) isOpened() bool {
	select {
	case <-m.opened:
		return true
	default:
		return false
	}
}

// awaitBriefly says whether a search can use the model.
func (m *model) awaitBriefly(ctx context.Context) bool {
	if !m.isOpened() {
		defer ledger.Idle(ctx)()
		waiting, cancel := context.WithDeadline(ctx, m.awaitedUntil)
		defer cancel()
		return m.await(waiting) == nil
	}
	return m.err == nil && time.Now().UnixNano() >= m.restsUntil.Load()
}

func (m *model) hasFailed() bool { return m.isOpened() && m.err != nil }

// isBroken says that the model's files are at fault, so that reading them again and again would not help.
func (m *model) isBroken() bool { return m.hasFailed() && m.encoder == nil && !IsAbsent(m.err) }

func (m *model) batchSize() int {
	if m.info.Remote {
		return remoteBatch
	}
	return localBatch
}

// embed runs the model within the memory and the turns of the context's lease.
func (m *model) embed(ctx context.Context, kind embedding.Kind, texts []string) ([]embedding.Vector, error) {
	lease := ledger.From(ctx)
	if err := lease.Grow(ctx, ledger.Call, m.info.Memory); err != nil {
		return nil, err
	}
	defer lease.Shrink(ledger.Call, m.info.Memory)
	if !m.info.Remote {
		done, err := ledger.Compute(ctx, anyWork)
		if err != nil {
			return nil, err
		}
		defer done()
	}
	made, err := m.encoder.Embed(ctx, kind, texts)
	if err != nil {
		return nil, err
	}
	if len(made) != len(texts) {
		return nil, fmt.Errorf("model %s gave %d vectors for %d texts", m.info.Name, len(made), len(texts))
	}
	vectors := make([]embedding.Vector, len(made))
	for i := range made {
		vectors[i] = embedding.Quantize(made[i])
	}
	return vectors, nil
}

// embedCached is for a few texts that belong together: unless the cache has all, all are made.
func (m *model) embedCached(ctx context.Context, kind embedding.Kind, texts []string) ([]embedding.Vector, error) {
	keys, known := make([]key, len(texts)), map[key]embedding.Vector{}
	for i, text := range texts {
		keys[i] = keyOf(kind, text)
		known[keys[i]] = embedding.Vector{}
	}
	if m.cache.read(known) > 0 {
		made, err := m.embed(ctx, kind, texts)
		if err == nil {
			m.cache.add(keys, made)
		}
		return made, err
	}
	vectors := make([]embedding.Vector, len(texts))
	for i, k := range keys {
		vectors[i] = known[k]
	}
	return vectors, nil
}

// forSearch does all that one search asks of the model, within [patience]: prepare, then the query and the caller's
// own texts.
func (m *model) forSearch(
	ctx context.Context, query string, own []string, prepare func(context.Context) error,
) (asked embedding.Vector, ownRows []embedding.Vector, err error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer func() { m.noteOutcome(ctx, limited, err) }()
	if err := prepare(limited); err != nil {
		return asked, nil, err
	}
	if ownRows, err = m.embedOwn(limited, own); err != nil {
		return asked, nil, err
	}
	asked, err = m.embedQuery(limited, query)
	return asked, ownRows, err
}

// callerKey has the user in it, so that nobody can tell from a search's time what another has saved or searched for.
func callerKey(ctx context.Context, kind embedding.Kind, text string) key {
	return keyOf(kind, ledger.From(ctx).User()+"\x00"+text)
}

// embedQuery asks an endpoint only once. Its vectors for one text differ a little each time, and so the pages of a
// search would not agree.
func (m *model) embedQuery(ctx context.Context, query string) (embedding.Vector, error) {
	k := callerKey(ctx, embedding.Query, query)
	if vector, found := m.queries.Get(k); found {
		return vector, nil
	}
	made, err := m.embed(ctx, embedding.Query, []string{query})
	if err != nil {
		return embedding.Vector{}, err
	}
	if m.info.Remote {
		m.queries.Add(k, made[0])
	}
	return made[0], nil
}

// embedOwn makes at most [fewMissing] vectors. The others stay empty until the next search.
func (m *model) embedOwn(ctx context.Context, texts []string) ([]embedding.Vector, error) {
	rows := make([]embedding.Vector, len(texts))
	var places []int
	var missing []string
	ownKey := func(text string) key { return callerKey(ctx, embedding.Document, text) }
	for i, text := range texts {
		var found bool
		if rows[i], found = m.own.Get(ownKey(text)); !found && len(missing) < fewMissing {
			places, missing = append(places, i), append(missing, text)
		}
	}
	if len(missing) == 0 {
		return rows, nil
	}
	made, err := m.embed(ctx, embedding.Document, missing)
	for i, vector := range made {
		rows[places[i]] = vector
		m.own.Add(ownKey(missing[i]), vector)
	}
	return rows, err
}

// noteOutcome logs the first of a series of failures. What a caller can bring about keeps no other from the model.
func (m *model) noteOutcome(caller, limited context.Context, err error) {
	if caller.Err() != nil || ledger.IsRefusal(err) {
		return
	}
	if err != nil && m.info.Remote && limited.Err() != nil {
		m.restsUntil.Store(time.Now().Add(endpointRest).UnixNano())
	}
	if wasFailing := m.failing.Swap(err != nil); err != nil && !wasFailing {
		m.log.Warn("a search went by words alone, since the model failed", zap.Error(err))
	}
}

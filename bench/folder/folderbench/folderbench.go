// Package folderbench measures the folder backend on generated documents.
package folderbench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/folder"
	"github.com/sandmesh/sandmesh/internal/config"
)

// Figures are those of one run. A search is timed from its arguments to its ten hits with excerpts.
type Figures struct {
	Documents int
	// Bytes is the size of the files, and Heap what the backend holds once it has indexed them.
	Bytes, Heap int64
	// Index is the time of the first search, and Refresh that of the one that first finds a changed file.
	Index, QueryMedian, Query95, Refresh time.Duration
}

const (
	queries  = 200
	patience = 5 * time.Minute
)

// Measure writes that many documents to a temporary folder, and searches them.
func Measure(ctx context.Context, documents int) (Figures, error) {
	f := Figures{Documents: documents}
	if documents < 1 {
		return f, fmt.Errorf("got %d documents, want 1 or more", documents)
	}
	dir, err := os.MkdirTemp("", "sandmesh-folder-")
	if err != nil {
		return f, err
	}
	defer os.RemoveAll(dir)
	texts := newWriter()
	if f.Bytes, err = texts.fill(dir, documents); err != nil {
		return f, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	before := heap()
	wiki := folder.New(config.Backend{Name: "wiki", Transport: config.Folder, Path: dir, Connector: config.ConnectorSpec{Timeout: patience}})
	var hits int
	if f.Index, hits, err = search(ctx, wiki, marker(documents-1)); err != nil || hits != 1 {
		return f, errors.Join(fmt.Errorf("the last document's own word has %d hits", hits), err)
	}
	f.Heap = heap() - before

	times := make([]time.Duration, queries)
	for i := range times {
		if times[i], _, err = search(ctx, wiki, texts.words(1+i%4)); err != nil {
			return f, err
		}
	}
	slices.Sort(times)
	f.QueryMedian, f.Query95 = times[queries/2], times[queries*95/100]

	if err := os.WriteFile(pathOf(dir, 0), []byte(marker(documents)), 0o600); err != nil {
		return f, err
	}
	for hits = 0; hits == 0 && err == nil; {
		f.Refresh, hits, err = search(ctx, wiki, marker(documents))
	}
	return f, err
}

func search(ctx context.Context, wiki backend.Backend, query string) (took time.Duration, hits int, err error) {
	began := time.Now()
	result, err := wiki.Call(ctx, backend.Call{Tool: "search", Args: fmt.Appendf(nil, `{"query": %q}`, query)})
	if took = time.Since(began); err != nil {
		return 0, 0, err
	}
	var answer struct{ Hits []struct{} }
	err = json.Unmarshal(result.Value, &answer)
	return took, len(answer.Hits), err
}

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

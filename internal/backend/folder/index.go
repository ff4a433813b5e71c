package folder

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandmesh/sandmesh/internal/semantic"
	"github.com/sandmesh/sandmesh/internal/worker"
)

const (
	// clockGrain is the coarsest clock of a file system. A file read within it of its last change
	// can change again and keep its time.
	clockGrain = 2 * time.Second
	// maxWords bounds the vocabulary.
	maxWords = 1_000_000
	// maxPostings bounds the index where files hold more text than their size says.
	maxPostings = 50_000_000
	// maxReaders leaves cores for scripts while a folder is read.
	maxReaders = 4
)

// searchIndex is an inverted index of folded words. Stems and compounds are resolved at query time over its
// vocabulary, which a stock analyser cannot do without a dictionary. It takes in one changed file at a time, where
// package index would be built again.
type searchIndex struct {
	// of is the scan that the index is up to date with, but for the files in queue and in toExtract.
	of               *scan
	queue, toExtract []*entry
	entries          map[string]*entry
	// numbered holds the entries that postings refer to. A replaced one leaves nil.
	numbered []*entry
	words    map[string]*word
	// vocabulary holds the same words, for going through them quickly.
	vocabulary []sketched
	// postings counts all postings, and dead those of replaced entries.
	postings, dead int
	// full says that words were left out.
	full bool

	// collection is nil where there is no search by meaning. hasChanged says that lastPassages is out of date.
	collection   *semantic.Collection
	lastPassages passageSet
	hasChanged   bool
}

type entry struct {
	file
	readAt time.Time
	digest uint64
	// err says why the file has no postings.
	err                      error
	number, length, postings int
	// passages, of which there may be mostPassages, do not change once the entry is in the index.
	passages     []passage
	mostPassages int
}

type word struct {
	text string
	stems
	postings []posting
}

type sketched struct {
	sketch
	*word
}

type posting struct {
	entry uint32
	counts
}

type counts struct{ inText, inTitle uint16 }

// current is false after a failure to read, which can pass without a change to the file.
func (e *entry) current(f file) bool {
	_, unread := errors.AsType[*fs.PathError](e.err)
	return !unread && !errors.Is(e.err, fs.ErrNotExist) && !errors.Is(e.err, worker.ErrStopped) &&
		e.path == f.path && e.size == f.size && e.modified.Equal(f.modified) &&
		e.readAt.Sub(f.modified).Abs() > clockGrain
}

var digestSeed = maphash.MakeSeed()

// plan drops the files that are gone, and queues those that are new or have changed, the new ones first.
func (x *searchIndex) plan(found *scan) {
	if found == x.of || x.of != nil && found.ended.Before(x.of.ended) {
		return
	}
	if x.entries == nil {
		x.entries, x.words = map[string]*entry{}, map[string]*word{}
	}
	for id := range x.entries {
		if _, ok := found.find(id); !ok {
			x.remove(id)
		}
	}
	var added, changed []*entry
	for _, f := range found.files {
		if old := x.entries[f.id]; old == nil {
			added = append(added, &entry{file: f})
		} else if !old.current(f) {
			changed = append(changed, &entry{file: f, digest: old.digest})
		}
	}
	x.of, x.queue, x.toExtract = found, nil, nil
	for _, e := range slices.Concat(added, changed) {
		if x.collection != nil {
			e.mostPassages = passagesEach(len(found.files))
		}
		if isExtracted(e.id) {
			x.toExtract = append(x.toExtract, e)
		} else {
			x.queue = append(x.queue, e)
		}
	}
}

// putExtracted drops a file that is no longer waited for. It returns the number of those that still are.
func (x *searchIndex) putExtracted(e *entry, words map[string]counts) int {
	i := slices.IndexFunc(x.toExtract, func(o *entry) bool { return o.id == e.id })
	// Without words or an error, it counts on an entry that may have been removed meanwhile.
	if i >= 0 && (words != nil || e.err != nil || x.entries[e.id] != nil) {
		x.toExtract = slices.Delete(x.toExtract, i, i+1)
		x.put(e, words)
		x.compact()
	}
	return len(x.toExtract)
}

// work reads queued files until there are none, or ctx ends.
func (x *searchIndex) work(ctx context.Context, read func(file) (document, error)) {
	var mu sync.Mutex
	var readers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), maxReaders, len(x.queue)) {
		readers.Go(func() {
			mu.Lock()
			defer mu.Unlock()
			for len(x.queue) > 0 && ctx.Err() == nil {
				e := x.queue[0]
				x.queue = x.queue[1:]
				mu.Unlock()
				words := e.load(read)
				mu.Lock()
				x.put(e, words)
			}
		})
	}
	readers.Wait()
	if len(x.queue) == 0 {
		x.queue = nil
	}
	x.compact()
}

// load counts a file's words. It returns nil if the file is unreadable, or still has the entry's digest.
func (e *entry) load(read func(file) (document, error)) map[string]counts {
	// No caller can recover a panic on a reader's goroutine, and one file must not end the service.
	defer func() {
		if cause := recover(); cause != nil {
			e.digest, e.err = 0, fmt.Errorf("reading it failed: %v", cause)
		}
	}()
	e.readAt = time.Now()
	doc, err := read(e.file)
	if e.err = err; err != nil {
		e.digest = 0
		return nil
	}
	digest := maphash.String(digestSeed, string(doc.title+"\x00"+doc.text))
	if digest == e.digest {
		return nil
	}
	e.digest = digest
	if e.mostPassages > 0 {
		e.passages = passagesOf(doc, e.mostPassages)
	}
	words := make(map[string]counts, min(len(doc.text)/16, 4096))
	for _, w := range wordsOf(doc.searchable(doc.text)) {
		c := words[w]
		c.inText = min(c.inText, math.MaxUint16-1) + 1
		words[w] = c
		e.length++
	}
	for _, w := range wordsOf(string(doc.title) + " " + withoutExtension(e.id)) {
		words[w] = counts{words[w].inText, 1}
	}
	return words
}

func (x *searchIndex) put(e *entry, words map[string]counts) {
	if old := x.entries[e.id]; words == nil && e.err == nil {
		old.file, old.readAt = e.file, e.readAt
		return
	}
	x.remove(e.id)
	x.hasChanged = true
	e.number = len(x.numbered)
	x.entries[e.id], x.numbered = e, append(x.numbered, e)
	for text, c := range words {
		w := x.words[text]
		if w == nil && len(x.words) == maxWords || x.postings-x.dead >= maxPostings {
			x.full = true
			continue
		}
		if w == nil {
			// The text is part of a document, which must not be kept alive.
			text = strings.Clone(text)
			w = &word{text: text, stems: stemsOf(text)}
			x.words[text], x.vocabulary = w, append(x.vocabulary, sketched{w.sketch(), w})
		}
		w.postings = append(w.postings, posting{uint32(e.number), c})
		e.postings++
	}
	x.postings += e.postings
}

// unreadable says, by id, why a file that is still there has no postings.
func (x *searchIndex) unreadable() map[string]error {
	causes := map[string]error{}
	for id, e := range x.entries {
		if e.err != nil && !errors.Is(e.err, fs.ErrNotExist) {
			causes[id] = e.err
		}
	}
	return causes
}

func (x *searchIndex) remove(id string) {
	if e := x.entries[id]; e != nil {
		delete(x.entries, id)
		x.numbered[e.number] = nil
		x.dead += e.postings
		x.hasChanged = true
	}
}

// compact drops what replaced entries have left, once that is a good part of the whole.
func (x *searchIndex) compact() {
	if x.dead*4 <= x.postings && len(x.numbered) <= 2*len(x.entries) {
		return
	}
	old := x.numbered
	x.numbered = nil
	for _, e := range old {
		if e != nil {
			e.number, x.numbered = len(x.numbered), append(x.numbered, e)
		}
	}
	x.vocabulary = slices.DeleteFunc(x.vocabulary, func(w sketched) bool {
		w.postings = slices.DeleteFunc(w.postings, func(p posting) bool { return old[p.entry] == nil })
		for i, p := range w.postings {
			w.postings[i].entry = uint32(old[p.entry].number)
		}
		if len(w.postings) == 0 {
			delete(x.words, w.text)
		}
		return len(w.postings) == 0
	})
	x.postings, x.dead = x.postings-x.dead, 0
}

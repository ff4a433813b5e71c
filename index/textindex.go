package index

import (
	"bytes"
	"index/suffixarray"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/blevesearch/bleve/v2/document"
	bleveindex "github.com/blevesearch/bleve_index_api"
	segment "github.com/blevesearch/scorch_segment_api/v2"
	"github.com/blevesearch/vellum/levenshtein"
	zap "github.com/blevesearch/zapx/v17"

	"github.com/sandmesh/sandmesh/internal/plaintext/fulltext"
)

const (
	termsFieldName = "terms"
	// minCompoundBytes is the length from which a term may be several words in one.
	minCompoundBytes = 8
	// A term is common if more than one tool in this many has it.
	commonTermShare = 64
)

// textIndex is one in-memory Bleve segment, whose document numbers are tool numbers. A segment is
// what Bleve's scorch index is made of. Used alone it is immutable, and has no goroutine to stop.
// Bleve's searcher is not used: its BM25 ranks worse than the textbook's, and scoring the postings here lets filters
// apply before anything is counted.
type textIndex struct {
	segment   segment.Segment
	common    map[string][]hit // the longest posting lists, unpacked: unpacking would be half of a query's time
	sorted    []string         // the terms; opening an iterator on the dictionary costs more than a prefix search here
	outlines  []outline
	compounds *suffixarray.Index // over the long terms, sorted, each followed by a line break
}

func buildTextIndex(tools []Tool, hints map[string]string) (*textIndex, error) {
	c := analyseCatalog(tools, hints)
	postings, toolsWith := c.postings()
	sorted := slices.Sorted(slices.Values(c.terms))
	ti := &textIndex{sorted: sorted, outlines: c.outlines(toolsWith), compounds: indexCompounds(sorted)}

	shared := &fieldSource{
		TextField:   document.NewTextFieldWithIndexingOptions(termsFieldName, nil, nil, bleveindex.IndexField),
		terms:       c.terms,
		frequencies: bleveindex.TokenFrequencies{},
		impacts:     make([]bleveindex.TokenFreq, impactScale*(fulltext.Saturation+1)+1),
	}
	for impact := range shared.impacts {
		shared.impacts[impact].SetFrequency(impact)
	}
	// A segment insists on an id, but nothing here looks at it.
	id := document.NewTextFieldWithIndexingOptions("_id", nil, []byte("-"), bleveindex.StoreField)
	docs := make([]bleveindex.Document, len(tools))
	for i := range docs {
		docs[i] = &document.Document{Fields: []document.Field{id, &termsField{shared, postings[i]}}}
	}
	var err error
	if ti.segment, _, err = new(zap.ZapPlugin).New(docs); err != nil {
		return nil, err
	}

	reader, err := ti.reader(scope{size: len(tools)})
	if err != nil {
		return nil, err
	}
	common := map[string][]hit{}
	for id, n := range toolsWith {
		if n*commonTermShare > max(len(tools), commonTermShare) {
			common[c.terms[id]] = reader.appendPostings(make([]hit, 0, n), c.terms[id])
		}
	}
	ti.common = common
	return ti, nil
}

// termsField hands Bleve the terms of one tool, each with its impact in the place of a frequency.
type termsField struct {
	*fieldSource
	postings []posting
}

// fieldSource is what all termsFields share. A segment is built one document at a time, so a single
// map can serve them in turn.
type fieldSource struct {
	*document.TextField
	terms       []string
	frequencies bleveindex.TokenFrequencies
	impacts     []bleveindex.TokenFreq
}

func (f *termsField) AnalyzedLength() int { return 1 } // impacts already allow for length

func (f *termsField) AnalyzedTokenFrequencies() bleveindex.TokenFrequencies {
	const usualTerms = 128 // a map that has grown past this is slow to clear and to walk
	if len(f.frequencies) > usualTerms {
		f.frequencies = bleveindex.TokenFrequencies{}
	}
	clear(f.frequencies)
	for _, p := range f.postings {
		f.frequencies[f.terms[p.term]] = &f.impacts[p.impact]
	}
	return f.frequencies
}

func indexCompounds(sorted []string) *suffixarray.Index {
	long := slices.DeleteFunc(slices.Clone(sorted), func(term string) bool { return len(term) < minCompoundBytes })
	return suffixarray.New([]byte(strings.Join(long, "\n") + "\n"))
}

// termReader reads the postings of one scope. It is for one goroutine.
//
// The segment is memory that this process wrote, so reading it fails only through a bug. An error
// therefore just ends the list being read.
type termReader struct {
	*textIndex
	in         scope
	dictionary segment.TermDictionary
	list       segment.PostingsList
	iterator   segment.PostingsIterator
}

func (ti *textIndex) reader(in scope) (*termReader, error) {
	dictionary, err := ti.segment.Dictionary(termsFieldName)
	return &termReader{textIndex: ti, in: in, dictionary: dictionary}, err
}

// appendPostings appends the tools in scope that have term, each scored with its impact.
func (r *termReader) appendPostings(hits []hit, term string) []hit {
	if unpacked, ok := r.common[term]; ok {
		for _, h := range unpacked {
			if r.in.has(int(h.tool)) {
				hits = append(hits, h)
			}
		}
		return hits
	}
	list, err := r.dictionary.PostingsList([]byte(term), nil, r.list)
	if err != nil || list.Count() == 0 {
		return hits
	}
	r.list, r.iterator = list, list.Iterator(true, false, false, r.iterator)
	for {
		p, err := r.iterator.Next()
		if p == nil || err != nil {
			return hits
		}
		if tool := int(p.Number()); r.in.has(tool) {
			hits = append(hits, hit{int32(tool), float32(p.Frequency()) / impactScale})
		}
	}
}

func (r *termReader) walk(a segment.Automaton, prefix string) iter.Seq[string] {
	return func(yield func(string) bool) {
		entries := r.dictionary.AutomatonIterator(a, []byte(prefix), []byte(prefix+"\xff"))
		for {
			entry, err := entries.Next()
			if entry == nil || err != nil || !yield(entry.Term) {
				return
			}
		}
	}
}

func (r *termReader) startingWith(prefix string) iter.Seq[string] {
	from, _ := slices.BinarySearch(r.sorted, prefix)
	length, _ := slices.BinarySearch(r.sorted[from:], prefix+"\xff")
	return slices.Values(r.sorted[from : from+length])
}

// containing yields the long terms that have part somewhere after their start.
func (r *termReader) containing(part string) iter.Seq[string] {
	return func(yield func(string) bool) {
		const maxPlaces = 256
		all, places := r.compounds.Bytes(), r.compounds.Lookup([]byte(part), maxPlaces)
		slices.Sort(places)
		for _, at := range places {
			start, end := bytes.LastIndexByte(all[:at], '\n')+1, at+bytes.IndexByte(all[at:], '\n')
			if at > start && !yield(string(all[start:end])) {
				return
			}
		}
	}
}

// editAutomata are by number of edits. They take some milliseconds to set up.
var editAutomata = map[int]func() (*levenshtein.LevenshteinAutomatonBuilder, error){
	1: editAutomaton(1),
	2: editAutomaton(2),
}

func editAutomaton(edits uint8) func() (*levenshtein.LevenshteinAutomatonBuilder, error) {
	return sync.OnceValues(func() (*levenshtein.LevenshteinAutomatonBuilder, error) {
		return levenshtein.NewLevenshteinAutomatonBuilder(edits, true)
	})
}

// within yields the terms that start with prefix and are at most one or two edits from term.
// Swapping two letters is one edit.
func (r *termReader) within(edits int, term, prefix string) iter.Seq[string] {
	if builder, err := editAutomata[edits](); err == nil {
		if automaton, err := builder.BuildDfa(term, uint8(edits)); err == nil {
			return r.walk(automaton, prefix)
		}
	}
	return slices.Values([]string(nil))
}

package index

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	// rerankDepth is how many of the best matches are also scored by word order and name.
	// It does not depend on the limit, so that pages agree with each other.
	rerankDepth    = 100
	phraseWeight   = 0.6  // of the commoner term of two that stand together in both query and tool
	coverageWeight = 0.15 // the gain of a tool whose whole name is in the query
	exactNameScore = 1e5  // more than any text can score
)

// Search returns the tools that best fit a free-text query, best first. A limit that is not
// positive means 25. Only the first 4,096 bytes of the query are read.
func (ix *Index) Search(query string, limit int, v View) []*Tool {
	return ix.SearchContext(context.Background(), query, limit, v)
}

// SearchContext is [Index.Search] with a context for the view's [Ranker].
func (ix *Index) SearchContext(ctx context.Context, query string, limit int, v View) []*Tool {
	if limit <= 0 {
		limit = defaultQueryLimit
	}
	query = strings.TrimSpace(plaintext.Head(query, maxQueryBytes))
	tools, _, near := ix.rank(ctx, query, v, ix.visible(v), limit)
	tools, _ = withOwn(tools, v.Own, query, near)
	return window(tools, 0, limit)
}

// rank returns the best tools in a scope, and the number that matched at all. near is nil if it went by words alone.
func (ix *Index) rank(
	ctx context.Context, text string, v View, in scope, limit int,
) (tools []*Tool, matched int, near nearness) {
	reader, err := ix.text.reader(in)
	if err != nil || in.size == 0 {
		return nil, 0, nil
	}
	board := newScoreboard(len(ix.tools))
	defer board.release()

	q := parseQuery(text)
	e := expander{termReader: reader, query: q, buffer: board.buffer}
	for _, t := range q.terms {
		board.addTerm(t, e.expand(t), in.size)
	}
	board.buffer = e.buffer
	name := strings.TrimPrefix(text, "toolmesh.")
	if _, isName := ix.Lookup(name, v); v.Ranker != nil && !isName && len(q.terms) > 0 {
		near = ix.addMeaning(ctx, board.total, q, text, reader, v)
	}
	if !ix.addExactNames(board.total, name, in) {
		ix.addMisspeltName(board.total, name, in)
	}

	hits, matched := ix.bestOf(board.total, max(limit, rerankDepth))
	if near == nil {
		ix.text.rerank(window(hits, 0, rerankDepth), q)
	}
	for _, h := range window(hits, 0, limit) {
		tools = append(tools, &ix.tools[h.tool])
	}
	return tools, matched, near
}

// bestOf returns the n best matches in order, and the number of all.
func (ix *Index) bestOf(scores []float32, n int) (hits []hit, matched int) {
	top := newBest(n)
	for tool, score := range scores {
		if score > 0 && (score >= exactNameScore || !ix.tools[tool].Unranked) {
			matched++
			if h := (hit{int32(tool), score}); top.admits(h) {
				top.add(h)
			}
		}
	}
	return top.sorted(), matched
}

// scoreboard is the working memory of one search. Both of its scores are by tool number.
type scoreboard struct {
	total  []float32
	ofTerm []float32 // all zero between terms
	buffer []hit
}

var scoreboards = sync.Pool{New: func() any { return new(scoreboard) }}

func newScoreboard(tools int) *scoreboard {
	b := scoreboards.Get().(*scoreboard)
	if cap(b.total) < tools {
		b.total, b.ofTerm = make([]float32, tools), make([]float32, tools)
	}
	b.total, b.ofTerm = b.total[:tools], b.ofTerm[:tools]
	clear(b.total)
	return b
}

func (b *scoreboard) release() { scoreboards.Put(b) }

// addTerm credits each tool with its best reading of one term. Rarity is judged within the scope,
// so a backend's name tells nothing in a search of that backend.
func (b *scoreboard) addTerm(t *queryTerm, variants []variant, tools int) {
	if len(variants) == 0 {
		return
	}
	likeliest := slices.MaxFunc(variants, func(a, b variant) int {
		return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(len(a.hits), len(b.hits)))
	})
	t.found, t.rarity = fingerprint(likeliest.term), rarity(len(likeliest.hits), tools)
	for _, v := range variants {
		// A guess gains nothing by being rarer than what was most likely meant.
		weight := t.weight * v.weight * min(t.rarity, rarity(len(v.hits), tools))
		for _, h := range v.hits {
			b.ofTerm[h.tool] = max(b.ofTerm[h.tool], weight*h.score)
		}
	}
	for _, v := range variants {
		for _, h := range v.hits {
			b.total[h.tool] += b.ofTerm[h.tool]
			b.ofTerm[h.tool] = 0
		}
	}
}

// addExactNames puts first the tools that the query names, and of those the closest spelling.
func (ix *Index) addExactNames(scores []float32, text string, in scope) (found bool) {
	folded := foldName(text)
	for _, i := range ix.names.folded[hashString(folded)] {
		if !in.has(int(i)) {
			continue
		}
		found = true
		switch t := &ix.tools[i]; {
		case text == t.Name:
			scores[i] += 16 * exactNameScore
		case text == t.Backend+"_"+t.Tool:
			scores[i] += 8 * exactNameScore
		case text == t.Tool:
			scores[i] += 4 * exactNameScore
		case folded == "":
		case folded != foldName(t.Tool): // so the query has the backend too
			scores[i] += 2 * exactNameScore
		default:
			scores[i] += exactNameScore
		}
	}
	return found
}

// addMisspeltName does the same for an identifier that is a typo away from a tool's name.
func (ix *Index) addMisspeltName(scores []float32, text string, in scope) {
	const closeEnough = 0.85
	if !strings.ContainsAny(text, "_-") || strings.Contains(text, " ") {
		return
	}
	hits := ix.resembling(foldName(text), in.has)
	for _, h := range hits {
		if h.score >= closeEnough && h.score == hits[0].score {
			scores[h.tool] += exactNameScore
		}
	}
}

// rerank raises the tools that have the query's words in its order, or whose name the query
// covers, and sorts hits again.
func (ti *textIndex) rerank(hits []hit, q *query) {
	type phrase struct {
		first, second uint32
		bonus         float32
	}
	var phrases []phrase
	var found []uint32
	var firsts uint64 // a filter over the first terms of phrases
	for i, t := range q.sequence {
		if t.rarity == 0 {
			continue
		}
		if !slices.Contains(found, t.found) {
			found = append(found, t.found)
		}
		if i == 0 || q.sequence[i-1].rarity == 0 || len(phrases) == maxQueryTerms {
			continue
		}
		before := q.sequence[i-1]
		p := phrase{before.found, t.found, phraseWeight * min(before.rarity, t.rarity)}
		if !slices.Contains(phrases, p) {
			phrases = append(phrases, p)
			firsts |= 1 << (p.first % 64)
		}
	}

	for i, h := range hits {
		o := &ti.outlines[h.tool]
		var counted [maxQueryTerms]bool
		for at := 1; at < len(o.sequence); at++ {
			if firsts&(1<<(o.sequence[at-1]%64)) == 0 {
				continue
			}
			for j, p := range phrases {
				if p.first == o.sequence[at-1] && p.second == o.sequence[at] && !counted[j] {
					counted[j] = true
					h.score += p.bonus
				}
			}
		}
		var covered float32
		for _, part := range o.name {
			if slices.Contains(found, part.term) {
				covered += part.share
			}
		}
		hits[i].score = h.score * (1 + coverageWeight*covered*covered)
	}
	slices.SortFunc(hits, compareHits)
}

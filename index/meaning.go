package index

import (
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/sandmesh/sandmesh/index/internal/tstext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/plaintext/fulltext"
)

// Ranker lets a search go by meaning as well as by words. Package embedding has what one is made of.
type Ranker interface {
	// Similarities says how near query is to each of [Index.Gists], and then to each of more. The numbers are cosines
	// as a small sentence encoder gives them: about 0 for unrelated texts, and 0.4 for a request and its tool.
	// With nil, the search goes by words alone.
	Similarities(ctx context.Context, query string, more ...string) []float32
}

const (
	gistNameBytes, gistDescriptionBytes = 100, 240

	// What these are worth as similarity: a word that only one tool has, and being of a backend that the query names.
	rareWordWorth, namedBackendWorth = 0.07, 0.3

	// A word names backends if they have this share of the tools that use it, and are at most so many.
	namingShare, maxNamedBackends = 0.9, 8
)

// Gists returns the text to embed for each tool, in the order of [Index.Tools].
func (ix *Index) Gists() []string {
	gists := make([]string, len(ix.tools))
	for i := range ix.tools {
		gists[i] = gist(&ix.tools[i])
	}
	return gists
}

// gist ends early in the description, whose start says what a tool does.
func gist(t *Tool) string {
	var words []string
	for _, name := range []string{t.Backend, t.Tool} {
		for _, word := range strings.FieldsFunc(plaintext.Head(name, gistNameBytes), isSeparator) {
			if isPlain := !strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }); isPlain {
				words = append(words, word)
			} else {
				words = append(words, splitCamel(word)...)
			}
		}
	}
	return strings.Join(words, " ") + ": " + tstext.OneLine(t.Description, gistDescriptionBytes)
}

func isSeparator(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r)
}

// span is a backend's tools, by number.
type span struct{ from, to int }

// backendsByWord gives the backends that have each word in their names.
func backendsByWord(tools []Tool) map[string][]span {
	byWord := map[string][]span{}
	for from, to := 0, 0; from < len(tools); from = to {
		for to < len(tools) && tools[to].Backend == tools[from].Backend {
			to++
		}
		words := strings.FieldsFunc(fulltext.Fold(plaintext.Head(tools[from].Backend, maxNameBytes)), isSeparator)
		for _, word := range slices.Compact(slices.Sorted(slices.Values(words))) {
			byWord[word] = append(byWord[word], span{from, to})
		}
	}
	return byWord
}

// splitBackends parts a query into where and what. Left in, a product's name outweighs the task in the query's vector,
// and all of its tools look alike.
func (ix *Index) splitBackends(text string, reader *termReader) (named []span, task string) {
	words := strings.Fields(text)
	var rest []string
	for i, word := range words {
		var backends []span
		if i < maxQueryTerms {
			backends = ix.backendsNamed(fulltext.Fold(strings.TrimFunc(word, isSeparator)), reader)
		}
		if named = append(named, backends...); backends == nil {
			rest = append(rest, word)
		}
	}
	if len(rest) == 0 {
		rest = words
	}
	slices.SortFunc(named, func(a, b span) int { return a.from - b.from })
	return slices.Compact(named), strings.Join(rest, " ")
}

// backendsNamed judges within the reader's scope, so that hidden tools change nothing.
func (ix *Index) backendsNamed(word string, reader *termReader) (backends []span) {
	tools := 0
	for _, backend := range ix.backendWords()[word] {
		before := tools
		for i := backend.from; i < backend.to; i++ {
			if reader.in.has(i) {
				tools++
			}
		}
		if tools > before {
			if backends = append(backends, backend); len(backends) > maxNamedBackends {
				return nil
			}
		}
	}
	if tools == 0 {
		return nil
	}
	users := len(reader.appendPostings(nil, fulltext.EnglishStem(word)))
	if users == 0 || float32(tools) < namingShare*float32(users) {
		return nil
	}
	return backends
}

// nearness gives the similarity of a query with a tool of the index or of [View.Own].
type nearness func(*Tool) float32

// addMeaning takes the second look at scores by words and adds meaning to them, or else leaves them as they are
// and returns nil.
func (ix *Index) addMeaning(
	ctx context.Context, scores []float32, q *query, text string, reader *termReader, v View,
) nearness {
	named, task := ix.splitBackends(text, reader)
	ownNumbers, ownGists := map[string]int{}, make([]string, len(v.Own))
	for i, t := range v.Own {
		ownNumbers[t.Name], ownGists[i] = len(ix.tools)+i, gist(t)
	}
	similarities := v.Ranker.Similarities(ctx, task, ownGists...)
	if len(similarities) != len(ix.tools)+len(v.Own) {
		return nil
	}
	hits, _ := ix.bestOf(scores, rerankDepth)
	ix.text.rerank(hits, q)
	for _, h := range hits {
		scores[h.tool] = h.score
	}
	counts := func(i int) bool { return reader.in.has(i) && !ix.tools[i].Unranked }
	exchange := fulltext.Fuse(scores, similarities, rarity(1, reader.in.size)/rareWordWorth, counts)
	for _, backend := range named {
		for i := backend.from; i < backend.to; i++ {
			if scores[i] > 0 {
				scores[i] += namedBackendWorth * exchange
			}
		}
	}
	return func(t *Tool) float32 {
		if number, isOwn := ownNumbers[t.Name]; isOwn {
			return similarities[number]
		}
		return similarities[ix.names.exact[t.Name]]
	}
}

package discovery

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

const (
	generatedQueries = 200
	toolsPerBackend  = 10
	vocabularySize   = 200_000
)

var verbs = strings.Fields("get list create update delete search send run export check")

// generator makes up tools. Words are drawn by Zipf's law, so that a few are everywhere and the
// vocabulary keeps growing with the catalog, as in real text.
type generator struct {
	random *rand.Rand
	zipf   *rand.Zipf
}

// generate returns the same catalog for the same size, with queries that each paraphrase one tool.
func generate(size int) dataset {
	random := rand.New(rand.NewPCG(1, 2))
	g := generator{random, rand.NewZipf(random, 1.3, 20, vocabularySize)}
	var d dataset
	taken := map[toolID]bool{}
	for len(d.tools) < size {
		backend := spell(vocabularySize + 1 + uint64(len(d.tools)/toolsPerBackend))
		if t := g.tool(backend); !taken[t.toolID] {
			taken[t.toolID] = true
			d.tools = append(d.tools, t)
		}
	}
	for range generatedQueries {
		d.queries = append(d.queries, g.query(d.tools[random.IntN(size)]))
	}
	return d
}

// spell turns a number into a word of two or more syllables.
func spell(n uint64) string {
	const consonants, vowels = "bdfgklmnprstvz", "aiou"
	const syllables = uint64(len(consonants) * len(vowels))
	var word []byte
	for n += syllables; n > 0; n /= syllables {
		word = append(word, consonants[n%uint64(len(consonants))], vowels[n%syllables/uint64(len(consonants))])
	}
	return string(word)
}

func (g generator) words(least, most int) []string {
	words := make([]string, least+g.random.IntN(most-least+1))
	for i := range words {
		words[i] = spell(g.zipf.Uint64())
	}
	return words
}

func (g generator) tool(backend string) tool {
	name := append([]string{verbs[g.random.IntN(len(verbs))]}, g.words(1, 3)...)
	var properties []string
	for _, parameter := range g.words(0, 6) {
		properties = append(properties, fmt.Sprintf(`%q:{"type":"string","description":%q}`, parameter, strings.Join(g.words(2, 8), " ")))
	}
	return tool{
		toolID:      toolID{backend, strings.Join(name, "_")},
		Description: strings.Join(name, " ") + " of the " + strings.Join(g.words(4, 30), " ") + ".",
		InputSchema: []byte(`{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`),
	}
}

// query mixes a few of a tool's words with as many unrelated ones.
func (g generator) query(t tool) query {
	own := strings.Fields(t.Description)
	words := g.words(3, 6)
	for _, i := range g.random.Perm(len(own))[:5] {
		words = append(words, own[i])
	}
	g.random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
	return query{Text: strings.Join(words, " "), Relevant: []toolID{t.toolID}, Set: "generated"}
}

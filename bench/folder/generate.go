package folder

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const vocabularySize = 100_000

// writer makes text of invented words, whose frequencies follow Zipf's law as those of a language do.
type writer struct {
	random     *rand.Rand
	zipf       *rand.Zipf
	vocabulary []string
}

func newWriter() *writer {
	random := rand.New(rand.NewPCG(1, 2))
	w := &writer{random: random, zipf: rand.NewZipf(random, 1.1, 2.7, vocabularySize-1)}
	pick := func(choices []string) string { return choices[random.IntN(len(choices))] }
	onsets, vowels := strings.Fields("b d f g h k l m n p r s t w sch st tr"), strings.Fields("a e i o u a e i o u ei au ä ü")
	endings := []string{"", "", "", "n", "s", "ing", "ed", "ung", "ungen", "er"}
	for rank := range vocabularySize {
		// Common words are short.
		word := ""
		for range 1 + len(fmt.Sprint(rank))/2 + random.IntN(2) {
			word += pick(onsets) + pick(vowels)
		}
		w.vocabulary = append(w.vocabulary, word+pick(endings))
	}
	return w
}

func (w *writer) words(count int) string {
	words := make([]string, count)
	for i := range words {
		words[i] = w.vocabulary[w.zipf.Uint64()]
	}
	return strings.Join(words, " ")
}

// marker is a word that only one document has.
func marker(number int) string { return fmt.Sprintf("doc%dx", number) }

func pathOf(dir string, number int) string {
	extension := [...]string{".md", ".md", ".md", ".html", ".txt"}[number%5]
	return filepath.Join(dir, fmt.Sprint("part", number/100), fmt.Sprint("page", number, extension))
}

// fill writes documents of 100 to 1,000 words, and returns their size.
func (w *writer) fill(dir string, documents int) (size int64, err error) {
	yesterday := time.Now().Add(-24 * time.Hour)
	for number := range documents {
		path := pathOf(dir, number)
		heading, paragraph := "# %s\n\n", "%s.\n\n"
		if filepath.Ext(path) == ".html" {
			heading, paragraph = "<!doctype html><style>p { margin: 0 }</style><h1>%s</h1>\n", "<p class=\"text\">%s.</p>\n"
		}
		text := fmt.Appendf(nil, heading, w.words(4))
		for range 2 + w.random.IntN(19) {
			text = fmt.Appendf(text, paragraph, w.words(50))
		}
		text = fmt.Appendf(text, paragraph, marker(number))
		size += int64(len(text))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600), os.Chtimes(path, yesterday, yesterday)); err != nil {
			return 0, err
		}
	}
	return size, nil
}

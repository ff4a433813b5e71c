package audit

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/store"
)

// Texts are sealed, so no index can find them. One search looks at no more than so many runs and bytes, a part at a
// time, and its cursor goes on from there.
const (
	searchedRuns, searchedBytes = 4096, 16 << 20
	runsAtOnce, bytesAtOnce     = 256, 2 << 20
	maxSummary                  = 160
)

// Search is a [Query] with what only [Log.Search] can select by.
type Search struct {
	Query
	// Text has words that must all occur, in any case, in what the trail shows of a run and its first calls.
	Text string
	// State is one of [RunStates].
	State string
}

// Listed is a run with what tells it from others.
type Listed struct {
	Run
	// Summary is the masked script's first comment, or else its beginning.
	Summary string `json:"summary,omitempty"`
	// Tools are the first few of those that it called, by name.
	Tools []string `json:"tools,omitempty"`
}

// Found is one page of a search, the newest first.
type Found struct {
	Runs []Listed `json:"runs"`
	Next string   `json:"next_cursor,omitempty"`
	// SearchedTo is set if the page ended before it was full. Runs that started earlier have not been looked at.
	SearchedTo time.Time `json:"searched_to,omitzero"`
}

// searcher is the state of one search.
type searcher struct {
	*Log
	found Found
	state string
	words [][]byte
	limit int
	// runsLeft and bytesLeft are what it may still look at, and last is the run that it has come to.
	runsLeft  int
	bytesLeft int64
	last      Run
}

// Search lists runs. Only a page of a search by text or state can be short without being the last.
func (l *Log) Search(ctx context.Context, search Search) (Found, error) {
	s := searcher{
		Log: l, found: Found{Runs: []Listed{}}, state: search.State, limit: search.limit(),
		words: wordsOf(search.Text), runsLeft: searchedRuns, bytesLeft: searchedBytes,
	}
	if l == nil {
		return s.found, nil
	}
	wanted, err := l.trailQuery(search.Query)
	if err != nil {
		return Found{}, err
	}
	wanted.Status, wanted.Limit = cmp.Or(wanted.Status, statusIn(search.State)), s.limit+1
	if len(s.words) > 0 || statusIn(s.state) == statusPaused {
		wanted.Limit = max(wanted.Limit, runsAtOnce)
	}
	l.catchUp(ctx, search.User)
	for {
		rows, err := l.store.TrailRuns(ctx, wanted)
		if err != nil {
			return Found{}, err
		}
		sawAll, err := s.sift(ctx, rows)
		switch {
		case err != nil:
			return Found{}, err
		case sawAll && len(rows) < wanted.Limit:
			return s.found, nil
		case s.isDone():
			if s.found.Next = cursor(s.last.Started, s.last.ID); len(s.found.Runs) < s.limit {
				s.found.SearchedTo = s.last.Started
			}
			return s.found, nil
		}
		wanted.Before, wanted.BeforeID = s.last.Started, s.last.ID
	}
}

// wordsOf drops the quotes that people put around a phrase.
func wordsOf(text string) [][]byte {
	return bytes.FieldsFunc(bytes.ToLower([]byte(text)), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`"“”`, r)
	})
}

func (s *searcher) isDone() bool {
	return len(s.found.Runs) == s.limit || s.runsLeft <= 0 || s.bytesLeft <= 0 && len(s.words) > 0
}

// sift adds the rows that match, and says whether it has looked at all of them. It reads only the texts of those in
// the state that is wanted.
func (s *searcher) sift(ctx context.Context, rows []store.RunRow) (sawAll bool, _ error) {
	runs := make([]Run, len(rows))
	for i, row := range rows {
		runs[i] = runOf(row)
	}
	if err := s.setStates(ctx, runs); err != nil || len(rows) == 0 {
		return true, err
	}
	runs = slices.DeleteFunc(runs, func(run Run) bool { return s.state != "" && run.State != s.state })
	ids, seen := make([]string, len(runs)), 0
	for i, run := range runs {
		ids[i] = run.ID
	}
	take := func(texts []store.RunTexts) error {
		var size int64
		for _, text := range texts {
			size += text.Size
		}
		done, err := ledger.Compute(ctx, int(size))
		if err != nil {
			return err
		}
		defer done()
		for i := 0; i < len(texts) && !s.isDone(); i++ {
			s.consider(runs[seen], texts[i])
			seen++
		}
		return nil
	}
	for seen < len(runs) && !s.isDone() {
		var err error
		if s.bytesLeft > 0 {
			query := store.TextsQuery{Runs: ids[seen:], Calls: len(s.words) > 0, Size: bytesAtOnce}
			err = s.store.TrailTexts(ctx, query, take)
		} else {
			err = take(make([]store.RunTexts, len(runs)-seen)) // The rest of a plain list goes without summaries.
		}
		if err != nil {
			return false, err
		}
	}
	if seen < len(runs) {
		return false, nil
	}
	s.last, s.runsLeft = runOf(rows[len(rows)-1]), s.runsLeft-(len(rows)-len(runs))
	return true, nil
}

func (s *searcher) consider(run Run, texts store.RunTexts) {
	s.last, s.runsLeft, s.bytesLeft = run, s.runsLeft-1, s.bytesLeft-texts.Size
	script, _ := s.keys.Open(texts.Script, runContext(run.ID, run.User, "script")...) // or else it stays empty
	if s.matches(run, script, texts) {
		s.found.Runs = append(s.found.Runs, Listed{run, summary(string(script)), texts.Tools})
	}
}

// matches sees only what was masked before it was stored, so that no search can probe for a secret.
func (s *searcher) matches(run Run, script []byte, texts store.RunTexts) bool {
	missing := slices.Clone(s.words)
	foundAllWith := func(text []byte) bool {
		text = bytes.ToLower(text)
		missing = slices.DeleteFunc(missing, func(word []byte) bool {
			// Scripts and arguments spell a backslash as two.
			return bytes.Contains(text, word) ||
				bytes.ContainsRune(word, '\\') && bytes.Contains(text, bytes.ReplaceAll(word, []byte(`\`), []byte(`\\`)))
		})
		return len(missing) == 0
	}
	if len(missing) == 0 || foundAllWith(script) ||
		foundAllWith([]byte(strings.Join([]string{run.ID, run.User, run.Code, run.Client}, " "))) {
		return true
	}
	message, _ := s.keys.Open(texts.Message, runContext(run.ID, run.User, "message")...)
	return foundAllWith(message) || slices.ContainsFunc(texts.Calls, func(c store.CallRow) bool {
		arguments, _ := s.keys.Open(c.Arguments, callContext(run.ID, c.User, c.Place)...)
		return foundAllWith([]byte(c.Tool+" "+c.Via)) || foundAllWith(arguments)
	})
}

var (
	// scriptOpening matches the function that models often wrap a script in, and then the comments that come first.
	scriptOpening = regexp.MustCompile(`^\s*(?:\(?async[\w\s]*\(\)\s*(?:=>\s*)?\{)?((?:\s*//.*|\s*/\*(?s:.*?)\*/)*)`)
	lineEnd       = regexp.MustCompile(`\n|\*/`)
)

func summary(script string) string {
	script = strings.TrimSpace(script)
	text := strings.ToValidUTF8(script[:min(len(script), 16*maxSummary)], "")
	opening := scriptOpening.FindStringSubmatch(text)
	text = cmp.Or(text[len(opening[0]):], text)
	for _, line := range lineEnd.Split(opening[1], -1) {
		if strings.ContainsFunc(line, unicode.IsLetter) {
			text = strings.Trim(line, "/*=-─ \t\r")
			break
		}
	}
	return strings.Clone(plaintext.Clip(strings.Join(strings.Fields(text), " "), maxSummary))
}

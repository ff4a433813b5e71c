package audit

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/internal/testing/storetest"
)

func idsOf(found Found) (ids string) {
	for _, run := range found.Runs {
		ids += run.ID
	}
	return ids
}

func TestSearchFindsOnlyWhatIsShown(t *testing.T) {
	l, at := start(t, storetest.Open(t), Config{}), time.Now()
	arguments, input := []byte(`{"to":"MÜLLER","token":"hidden","in":"C:\\Users"}`), []byte(`"hidden"`)
	l.Call(Call{Run: "1", User: "ann", Tool: "crm_pay", Status: "ok", Arguments: arguments})
	for i, run := range []Run{
		{User: "ann", Script: "// Pay the rent\nconst password = 'hidden'", Original: &Original{Input: input}},
		{User: "ann", Script: "return   100%_\n+ 1", Message: "no such invoice"},
		{User: "bob", Script: "/**\n * Rent, again\n */"},
	} {
		run.ID, run.Status, run.Started = fmt.Sprint(i+1), "ok", at.Add(time.Duration(i)*time.Second)
		l.Run(run)
	}
	for text, want := range map[string]string{
		"": "321", "RENT": "31", "rent müller": "1", "crm_pay": "1", "invoice": "2", "%_": "2", "bob": "3",
		"hidden": "", "rent invoice": "", `"such invoice"`: "2", `c:\users`: "1",
	} {
		equal(t, text+": "+idsOf(must(l.Search(t.Context(), Search{Text: text}))), text+": "+want)
	}
	equal(t, idsOf(must(l.Search(t.Context(), Search{Query: Query{User: new("bob")}, Text: "rent"}))), "3")
	equal(t, idsOf(must(l.Search(t.Context(), Search{Query: Query{Until: at.Add(time.Second)}}))), "1")
	var told []string
	for _, run := range must(l.Search(t.Context(), Search{})).Runs {
		told = append(told, fmt.Sprint(run.Summary, run.Tools))
	}
	equal(t, told, []string{"Rent, again[]", "return 100%_ + 1[]", "Pay the rent[crm_pay]"})
}

func TestSearchStopsAndGoesOn(t *testing.T) {
	for name, c := range map[string]struct{ runs, size int }{
		"many runs": {searchedRuns + 10, 0}, "large scripts": {searchedBytes>>16 + 10, 1 << 16},
	} {
		t.Run(name, func(t *testing.T) {
			s := storetest.Open(t)
			l := start(t, s, Config{})
			var batch store.TrailBatch
			for i := range c.runs {
				id := fmt.Sprintf("%05d", i)
				script := l.seal(fmt.Appendf(nil, "n%dn%*s", i, c.size, ""), runContext(id, "", "script"))
				row := store.RunRow{ID: id, Started: time.UnixMilli(1), Status: "ok", Script: script}
				batch.Runs = append(batch.Runs, row)
			}
			ok(s.WriteTrail(t.Context(), batch))
			first := must(l.Search(t.Context(), Search{Text: "n0n"}))
			equal(t, []any{idsOf(first), first.SearchedTo.UnixMilli()}, []any{"", int64(1)})
			rest := must(l.Search(t.Context(), Search{Query: Query{Before: first.Next}, Text: "n0n"}))
			equal(t, []any{idsOf(rest), rest.Next}, []any{"00000", ""})
			// A plain list is never cut short.
			plain := must(l.Search(t.Context(), Search{Query: Query{Limit: MaxLimit}}))
			equal(t, len(plain.Runs), min(c.runs, MaxLimit))
		})
	}
}

func TestOriginalIsWholeOrRefused(t *testing.T) {
	s := storetest.Open(t)
	l := start(t, s, Config{})
	for id, original := range map[string]Original{
		"plain":    {Code: `return 1`},
		"masked":   {Code: `f({password: "hunter2"})`},
		"input":    {Code: `return input`, Input: []byte(`{"token":"x","n":12345678901234567890}`)},
		"narrowed": {Code: `return 1`, Tools: []string{}},
	} {
		given := &Original{Input: original.Input, Tools: original.Tools}
		l.Running(Run{ID: id, User: "ann", Script: original.Code, Original: given})
		l.Running(Run{ID: id, User: "ann", Original: &Original{}}) // A record of progress has no script.
		equal(t, must(l.Original(t.Context(), id, "ann")), original)
		_, err := l.Original(t.Context(), id, "bob")
		equal(t, errors.Is(err, store.ErrNotFound), true)
	}
	large := &Original{Input: fmt.Appendf(nil, "%q", strings.Repeat("x", maxOriginal))}
	l.Run(Run{ID: "large", User: "ann", Status: "ok", Script: "1", Original: large})
	l.Run(Run{ID: "earlier", User: "ann", Status: "ok", Script: "1"})
	l.Run(Run{ID: "direct", User: "ann", Status: "ok", Original: &Original{Input: []byte(`{}`)}})
	for id, want := range map[string]error{"large": errTooLarge, "earlier": errNotKept, "direct": errNoScript} {
		_, err := l.Original(t.Context(), id, "ann")
		equal(t, err, want)
	}
	rekeyed := must(New(Options{Store: s, Keys: must(seal.New(strings.Repeat("n", 32)))}))
	defer rekeyed.Close()
	for _, id := range []string{"plain", "input"} {
		_, err := rekeyed.Original(t.Context(), id, "ann")
		equal(t, err, error(errUnopened))
	}
}

func TestTimeOfASleepingRunGoesOn(t *testing.T) {
	at := time.Now().Add(-time.Minute)
	row := store.RunRow{ID: "1", Started: at, Revision: at.UnixMicro(), Status: statusRunning, DurationMS: 7}
	equal(t, runOf(row).DurationMS >= 60_007, true)
	row.Status = "ok"
	equal(t, runOf(row).DurationMS, int64(7))
}

func TestSummary(t *testing.T) {
	for script, want := range map[string]string{
		"// =======\r\n// Monthly report\r\n// =======\r\nreturn 1": "Monthly report",
		"async () => {\n  // --- Count issues ---\n  return 1\n}":   "Count issues",
		"async function main() {\n  return 1\n}":                    "return 1 }",
		"/* One */ /* two */ return 1":                              "One",
		"////\nreturn 1 // not first":                               "return 1 // not first",
		"/* never closed":                                           "/* never closed",
		"// 42":                                                     "// 42",
		"":                                                          "",
	} {
		equal(t, summary(script), want)
	}
}

func TestSearchByStatePassesOverOthers(t *testing.T) {
	s := storetest.Open(t)
	l := start(t, s, Config{})
	var batch store.TrailBatch
	for i := range runsAtOnce + 10 {
		id, at := fmt.Sprintf("%03d", i), time.UnixMilli(1)
		// Their scripts are more than a search reads, so the summaries below show that it has not read them.
		script := l.seal(fmt.Appendf(nil, "n%d%*s", i, 1<<16, ""), runContext(id, "", "script"))
		batch.Runs = append(batch.Runs, store.RunRow{ID: id, Started: at, Status: statusPaused, Script: script})
		if i > 2 {
			batch.Calls = append(batch.Calls, store.CallRow{Run: id, Started: at, Status: statusPaused})
		}
	}
	ok(s.WriteTrail(t.Context(), batch))
	first := must(l.Search(t.Context(), Search{Query: Query{Limit: 2}, State: stateInterrupted}))
	rest := must(l.Search(t.Context(), Search{Query: Query{Limit: 2, Before: first.Next}, State: stateInterrupted}))
	equal(t, []string{idsOf(first), first.Runs[0].Summary, idsOf(rest), rest.Next}, []string{"002001", "n2", "000", ""})
}

package audit

import (
	"crypto/sha256"
	"fmt"
	"time"
)

const (
	// foldAt is the number of records that repetitions get. The last of them counts all the rest.
	foldAt = 5
	// The times after which repetitions get records of their own again. Those of calls end with their run.
	runFoldWindow, eventFoldWindow, callFoldWindow = time.Minute, time.Hour, 24 * time.Hour
	// maxFolds bounds the repetitions that are followed. Forgetting one only costs a few more records.
	maxFolds = 512
)

type foldKey [sha256.Size]byte

func foldKeyOf(parts ...string) foldKey { return sha256.Sum256(fmt.Appendf(nil, "%q", parts)) }

// fold follows the repetitions of one record.
type fold struct {
	began time.Time
	seen  int
	// counter is the record that counts, without what is sealed, which the store keeps from its first revision.
	counter *entry
	// buffered is its last revision, until the writer takes that.
	buffered *entry
}

// addRepeated is [Log.add] for a record that is folded with others of the same key.
func (l *Log) addRepeated(e *entry, vital bool, key foldKey, window time.Duration) {
	f, known := l.folds.Get(key)
	if !known || time.Since(f.began) > window {
		f = &fold{began: time.Now()}
		l.folds.Add(key, f)
	}
	if f.seen++; f.seen < foldAt {
		l.add(e, vital)
		return
	}
	if f.buffered == nil {
		next := e
		if f.seen == foldAt {
			f.counter = e.unsealed()
		} else {
			next = f.counter.unsealed()
		}
		if !l.add(next, vital) {
			return
		}
		next.fold, f.buffered = f, next
	}
	if f.seen > foldAt {
		f.buffered.count(f.seen-foldAt+1, e)
	}
}

// count makes the record stand for so many. An event takes the last one's time, which keeps changes in order.
func (e *entry) count(repetitions int, last *entry) {
	switch {
	case e.run != nil:
		e.run.Count = repetitions
	case e.call != nil:
		e.call.Count = repetitions
	default:
		e.event.Count, e.event.Time = repetitions, last.event.Time
	}
}

// unsealed is a copy without the fields that are sealed.
func (e *entry) unsealed() *entry {
	switch {
	case e.run != nil:
		run := *e.run
		run.Script, run.Message, run.Recording, run.Original = "", "", nil, nil
		return runEntry(run)
	case e.call != nil:
		call := *e.call
		call.Arguments = nil
		return callEntry(call)
	}
	same := eventEntry(*e.event)
	same.eventID = e.eventID
	return same
}

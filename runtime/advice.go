package runtime

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	qjswasm "github.com/sandmesh/sandmesh/qjs-wasm"
)

// explain words what ended a run, without the guest's help.
func (r *run) explain(err error) *Error {
	switch {
	case errors.Is(err, qjswasm.ErrFuel):
		return Errorf(FuelExhausted, "the script used all of its %d ticks of fuel: "+
			"look for an endless loop, or do less in one run", r.limits.Fuel)
	case errors.Is(err, qjswasm.ErrMemory):
		return Errorf(MemoryExceeded, "the script ran out of memory; the limit is %d bytes: "+
			"look for a list or a text that grows without end, or keep less at once", r.limits.Memory)
	case errors.Is(err, qjswasm.ErrStack):
		return Errorf(StackOverflow, tooDeep)
	case errors.Is(err, ErrTimeout):
		return Errorf(Timeout, "the run reached its time limit of %v: "+
			"run calls side by side with Promise.all, or split the work", r.limits.Timeout)
	}
	return asError(err, ScriptError)
}

// diagnose gives a limit its place, and better advice where the run's history has some. It needs the guest's memory.
func (r *run) diagnose(cause error) *Error {
	err := *r.explain(cause) // A context's cause may be shared.
	switch err.Code {
	case FuelExhausted, MemoryExceeded, Timeout, CallLimit:
	case StackOverflow:
		// The engine threw it, with a stack.
		if err.Line != 0 {
			return &err
		}
	default:
		return &err
	}
	// Such a limit was reached by another script, which serves one of the calls.
	isInner := err.Line != 0
	at, isWaiting := origin{site: r.vm.Running()}, false
	switch {
	case err.Code == CallLimit && at.site == r.history.asked.site:
		at = r.history.asked
	case at.site != (qjswasm.Site{}), r.returned && r.outstanding == 0:
	case errors.Is(cause, qjswasm.ErrMemory), errors.Is(cause, qjswasm.ErrFuel):
		// The script's last step was to take a reply.
		at = r.history.answered
	default:
		// Any outstanding call may be the one that reached a limit other than time.
		if at, isWaiting = r.history.longestWait(); err.Code != Timeout && !r.history.waitsOnlyAt(at.site) {
			at = origin{}
		}
	}
	err = *err.at(r.program.Origin.Submitted, r.startOfCall(at.tool, r.offset(r.vm.Position(at.site))))

	var advice string
	switch {
	case isInner:
		advice = "that was within a tool's own script; ask the tool for less, or do less in one run"
	case errors.Is(cause, qjswasm.ErrMemory):
		advice = r.adviseOnMemory(at)
	case err.Code == CallLimit:
		advice = r.adviseOnCalls(at)
	case err.Code == Timeout && isWaiting:
		advice = r.adviseOnWaiting(at)
	case err.Code == Timeout && at.site != (qjswasm.Site{}):
		advice = cmp.Or(r.adviseOnWork(err.Near),
			"it was computing here; look for an endless loop, or do less in one run")
	case err.Code == FuelExhausted:
		advice = r.adviseOnWork(err.Near)
	}
	if advice != "" {
		limit, _, _ := strings.Cut(err.Message, ": ")
		err.Message = limit + ": " + advice
	}
	return &err
}

var (
	// splitsCSV finds a split at a delimiter, or a comparison with a quote or a delimiter.
	splitsCSV = regexp.MustCompile(`\.split\(\s*["'/](?:[,;]|\\t)["'/]|(?:==|case)\s*(?:'"'|"\\""|["'][,;]["'])`)
	// The others are for the text around the place where the run ended.
	usesPattern = regexp.MustCompile(`/[a-z]*\.(?:test|exec)\(|\.(?:match|matchAll|replace|replaceAll|search)\(\s*/`)
	searches    = regexp.MustCompile(`\.(?:find|findIndex|findLast|filter|some|includes|indexOf)\(`)
	copiesAll   = regexp.MustCompile(`\.reduce\(.*[\[{]\s*\.\.\.|=\s*(?:[\[{]\s*\.\.\.|\w+\.concat\()`)
)

const useCSV = "if it splits CSV by hand, use toolmesh.csv.parse(text), which needs far less"

func (r *run) parsesByHand() bool {
	return !strings.Contains(r.program.Body, "csv.parse") && splitsCSV.MatchString(r.program.Body)
}

func (r *run) adviseOnWork(near string) string {
	const orElse = "; else look for an endless loop, or do less in one run"
	switch {
	case r.returned && near == "":
		return "its result is too large to write out; return a summary, or fewer fields"
	case r.parsesByHand():
		return useCSV + orElse
	case usesPattern.MatchString(near):
		return "the regular expression here may backtrack, as one with a repeat inside a repeat does; simplify it" +
			orElse
	case copiesAll.MatchString(near):
		return "if this line copies a list or an object for each item, add to it in place" + orElse
	case searches.MatchString(near):
		return "if this line searches a list for each item of another, build a Map or a Set once" + orElse
	}
	return ""
}

func (r *run) adviseOnMemory(at origin) string {
	// Values take several times the room of their JSON.
	h, large := &r.history, int(r.limits.Memory/32)
	switch {
	case h.lastSize > large && h.lastSize > h.totalSize/2 && (at.tool != "" || !r.parsesByHand()):
		return fmt.Sprintf("%s gave a result of %d bytes; ask it for less, with a filter, "+
			"fewer fields or smaller pages",
			h.answered.tool, h.lastSize)
	case r.parsesByHand() && at.tool == "":
		return useCSV + "; else keep less at once"
	case h.totalSize > large:
		return fmt.Sprintf("it got %d results of %d bytes in all; take what you need from each as it arrives, "+
			"and do not keep them all, as Promise.all does", h.results, h.totalSize)
	case r.returned:
		return "its result is too large to write out; return a summary, or fewer fields"
	}
	return ""
}

// manyCalls from one place are a loop.
const manyCalls = 3

func (r *run) adviseOnCalls(at origin) string {
	count := r.history.counts[at.site]
	if at.tool == "" || count < manyCalls {
		return ""
	}
	return fmt.Sprintf("this line calls %s in a loop, %d times so far; "+
		"check that the loop ends, ask for larger pages, "+
		"use a tool that takes many items at once, or continue in another run", at.tool, count)
}

func (r *run) adviseOnWaiting(at origin) string {
	switch count := r.history.counts[at.site]; {
	case at.tool == "":
		return "it was sleeping here; sleep less, or return and go on in another run"
	case count >= manyCalls && !r.history.overlapped:
		return fmt.Sprintf("this line called %s %d times, one after the other; "+
			"run the calls side by side with Promise.all, or split the work", at.tool, count)
	case r.calls >= manyCalls:
		return fmt.Sprintf("it made %d calls and was waiting for %s; ask for less, or split the work", r.calls, at.tool)
	}
	return fmt.Sprintf("it was waiting for %s; ask that tool for less, or try again later", at.tool)
}

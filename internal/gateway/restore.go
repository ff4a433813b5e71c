package gateway

import "github.com/sandmesh/sandmesh/runtime"

// restore puts a run where its journal left it, short of running its guests.
func (r *run) restore(stored chunk) *runtime.Error {
	r.past, r.earlier = map[int][]entry{}, stored.Elapsed
	var size int64
	var frames []int
	ends := map[int]entry{}
	for _, e := range stored.Entries {
		size += e.weight()
		switch e.Kind {
		case startedCall:
			r.calls, frames = append(r.calls, &toolCall{callStart: *e.Start, place: e.Place}), append(frames, e.Frame)
			fallthrough
		case sawSeed, sawClock, sawLookup, startedSleep, sawReply, gaveUp:
			r.past[e.Frame] = append(r.past[e.Frame], e)
		case callHeld:
			r.calls[e.Place].approval = e.Text
		case callSent:
			r.calls[e.Place].sent = true
			delete(ends, e.Place) // that of an earlier attempt, which sent nothing
		case callIsScript:
			r.calls[e.Place].isScript = true
		case callFinished:
			ends[e.Place] = e
		case warned:
			r.warnings = append(r.warnings, e.Text)
		case overflowed:
			r.overflowed = true
		}
	}
	for place, call := range r.calls {
		if e, ended := ends[place]; ended && !r.makesAgain(call, frames[place], e.End) {
			r.restoreEnd(call, e)
		}
	}
	journal := &journal{pool: r.memory.pool, limit: max(size, r.config.Approvals.Journal), entries: stored.Entries, frozen: len(stored.Entries)}
	switch {
	case r.overflowed:
		for _, call := range r.calls {
			call.sent, call.isScript = call.isWrite(), false
		}
		r.warn("calls may lack the run's last ones: the audit trail has them all")
		return incompatible("it was cut off after its journal had filled up")
	case stored.Engine != r.gateway.runtime.Fingerprint():
		return incompatible("it began on another version of the JavaScript engine")
	case !journal.reserve(size):
		return r.memory.poolIsFull()
	}
	r.journal = journal
	return nil
}

// makesAgain says that a call changed nothing and was cut off by an interruption, not by the end of its script tool.
func (r *run) makesAgain(call *toolCall, frame int, end *callEnd) bool {
	scriptGoesOn := r.recorded == nil && (frame == 0 || !r.calls[frame-1].finished)
	return scriptGoesOn && outcomeOf(end.Failure) == codeCancelled && !call.mayHaveHappened()
}

func (r *run) restoreEnd(call *toolCall, e entry) {
	call.finished, call.restored = true, true
	call.reply, call.callEnd = *e.Reply, *e.End
	r.fuel.Add(call.Fuel)
	for _, attachment := range call.Attachments {
		r.attachments.add(attachment)
	}
}

const codeResumeIncompatible runtime.Code = "resume_incompatible"

func incompatible(cause string) *runtime.Error {
	return runtime.Errorf(codeResumeIncompatible, "the run cannot go on, because %s. Nothing more was sent: see calls for what was done, and do the rest in a new run", cause)
}

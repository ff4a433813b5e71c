package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	qjswasm "github.com/sandmesh/sandmesh/qjs-wasm"
	"github.com/sandmesh/sandmesh/runtime/internal/preflight"
)

const (
	// The body starts on the first line, so that a stack that the script reads has its own line numbers.
	bodyPrefix = "(async function(" + preflight.LiteralFunction + "){"
	bodySuffix = "\n})"
	scriptFile = "script"
)

// run is the event loop of one script.
type run struct {
	ctx      context.Context
	program  *preflight.Program
	builtins []Builtin
	host     Host
	limits   Limits
	vm       *qjswasm.VM

	lastID, calls, outstanding, builtinUses int
	// sleeping holds the ids of the outstanding tasks that are sleeps.
	sleeping map[int]bool
	// returned says that the script has its value; hasResult, that the value has been encoded.
	returned, hasResult bool
	resultHadPromises   bool
	logs                logBuffer
	outcome             Outcome
	history             history
	// givesText says of each tool that has answered whether all its results were text.
	givesText map[string]bool
}

func (r *run) inGuest(engine *qjswasm.Engine, input []byte) (err error) {
	if initial := engine.InitialMemory(); r.limits.Memory < initial {
		return Errorf(MemoryExceeded, "the memory limit is %d bytes, and an empty sandbox takes %d",
			r.limits.Memory, initial)
	}
	if err := r.limits.Reserve(engine.InitialMemory()); err != nil {
		return err
	}
	if r.vm, err = engine.Acquire(r.ctx, observed{r}, r.limits.Fuel, r.limits.Memory); err != nil {
		return asError(err, Overloaded)
	}
	defer func() {
		if err = cmp.Or(err, r.Continue()); !errors.Is(err, ErrSuspended) {
			if err != nil {
				err = r.diagnose(err)
			}
			r.reportGuesses(err)
		}
		r.outcome.Memory = r.vm.Memory()
		r.vm.Release()
	}()
	if err := r.start(input); err != nil {
		return err
	}
	return r.complete()
}

func (r *run) start(input []byte) error {
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	if len(input) > 0 {
		if err := r.sendJSON("input", input); err != nil {
			return err
		}
	}
	if r.program.MakesBigInts {
		if err := r.vm.Send("bigints"); err != nil {
			return err
		}
	}
	if len(r.builtins) > 0 && strings.Contains(r.program.Body, "toolmesh") {
		if err := r.vm.Send("builtins", listBuiltins(r.builtins)); err != nil {
			return err
		}
	}
	for _, name := range r.program.Probed {
		if err := r.vm.Send("probe", []byte(name)); err != nil {
			return err
		}
	}
	return r.vm.Start(bodyPrefix+r.program.Body+bodySuffix, scriptFile)
}

// listBuiltins writes them as the prelude reads them.
func listBuiltins(builtins []Builtin) (list []byte) {
	for _, builtin := range builtins {
		kind := ":sync"
		if builtin.Async {
			kind = ":async"
		}
		list = append(append(append(list, ' '), builtin.Name...), kind...)
	}
	return list
}

func (r *run) complete() error {
	if err := r.await(&r.returned); err != nil {
		return err
	}
	unawaited := r.outstanding
	// Work that was not awaited may still fill the value, as with forEach(async ...).
	if err := r.linger(); err != nil {
		return err
	}
	if err := r.vm.Send("finish"); err != nil {
		return err
	}
	if err := r.await(&r.hasResult); err != nil {
		return err
	}
	if err := r.linger(); err != nil {
		return err
	}
	switch {
	case r.program.Races:
		// It is meant to leave losers behind.
	case r.outstanding > 0:
		r.warn(fmt.Sprintf("the script returned without awaiting %d reads or sleeps; "+
			"they were cancelled, and the code after them never ran: add await", r.outstanding))
	case unawaited > 0 && !r.resultHadPromises:
		r.warn("the script returned while calls or sleeps were still running, so its result may be incomplete: " +
			"add await (forEach does not wait)")
	}
	return r.reportUnhandled()
}

func (r *run) reportUnhandled() error {
	if !r.vm.SawRejection() {
		return nil
	}
	return r.vm.Send("leftovers")
}

func (r *run) await(done *bool) error {
	for !*done {
		if r.outstanding == 0 {
			// A failure that nothing handled is the likely reason.
			if err := r.reportUnhandled(); err != nil {
				return err
			}
			return Errorf(Stalled,
				"the script waits for a promise that nothing can settle: no call or sleep is outstanding")
		}
		if err := r.deliverNext(true); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) linger() error {
	for r.outstanding > 0 {
		if err := r.deliverNext(false); errors.Is(err, ErrNotWaiting) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) deliverNext(awaited bool) error {
	id, reply, err := r.host.Next(r.ctx, awaited)
	if r.ctx.Err() != nil {
		return context.Cause(r.ctx)
	}
	if err != nil {
		return err
	}
	r.outstanding--
	delete(r.sleeping, id)
	r.history.noteReply(id, len(reply.Value))
	if err := r.vm.Charge(reply.Fuel); err != nil {
		return err
	}
	key := strconv.AppendInt(nil, int64(id), 10)
	if reply.Err != nil {
		return r.vm.Send("reject", key, jsontext.Marshal(reply.Err))
	}
	if len(reply.Value) > 0 {
		r.watchResult(r.history.answered.tool, reply.Value)
	}
	return r.sendJSON("resolve", reply.Value, key, reply.Meta)
}

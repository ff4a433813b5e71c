package runtime

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	qjswasm "github.com/sandmesh/sandmesh/qjs-wasm"
	"github.com/sandmesh/sandmesh/runtime/internal/formats"
)

// The host's work in ticks, at about 6 ns each.
const (
	taskFuel = 2_000
	// fuelPerByte covers checking and copying JSON.
	fuelPerByte = 1
	// scannedBytesPerTick covers a search for long numbers.
	scannedBytesPerTick = 4
)

const (
	// maxName and maxQuery bound text that is only looked up.
	maxName  = 512
	maxQuery = 2_000
)

// Now implements [qjswasm.Hooks].
func (r *run) Now() time.Time { return r.host.Now() }

// Continue implements [qjswasm.Hooks].
func (r *run) Continue() error {
	unreported := r.vm.Fuel() - r.outcome.Fuel
	r.outcome.Fuel += unreported
	if !r.limits.Spend(unreported) {
		return qjswasm.ErrFuel
	}
	return nil
}

// Grow implements [qjswasm.Hooks].
func (r *run) Grow(bytes int64) error { return r.limits.Reserve(bytes) }

// Borrow implements [qjswasm.Hooks].
func (r *run) Borrow(bytes int64) (giveBack func(), err error) { return r.limits.Borrow(bytes) }

// borrow reserves memory for the host's own work on one of the guest's requests. It may wait.
func (r *run) borrow(bytes int64) (giveBack func(), err error) {
	r.vm.OffProcessor(func() { giveBack, err = r.limits.Borrow(bytes) })
	return giveBack, err
}

// Request implements [qjswasm.Hooks]. A script can forge any of these, so each must be safe with any arguments.
func (r *run) Request(op string, subject, body []byte) ([]byte, error) {
	if op == "mark" {
		if err := r.vm.Charge(int64(len(body) / scannedBytesPerTick)); err != nil {
			return nil, err
		}
		return r.markLongNumbers(body)
	}
	if err := r.vm.Charge(int64(len(body)) * fuelPerByte); err != nil {
		return nil, err
	}
	switch op {
	case "call":
		return r.call(guestText(subject, maxName), body)
	case "sleep":
		return r.sleep(guestText(subject, maxName))
	case "cancel":
		return nil, r.cancelSleep(guestText(subject, maxName))
	case "discover":
		limit, _ := strconv.ParseFloat(guestText(subject, maxName), 64)
		return r.lookup(Lookup{Kind: Discover, Text: guestText(body, maxQuery), Limit: int(min(limit, math.MaxInt32))})
	case "describe", "exists":
		return r.lookup(Lookup{Kind: LookupKind(op), Text: guestText(subject, maxName)})
	case "builtin":
		return r.builtin(guestText(subject, maxName), body)
	case "attach":
		return r.attach(subject, body)
	case "bytes", "text":
		return r.readFile(op, guestText(subject, maxName), guestText(body, maxName))
	case "seed":
		var seed [16]byte
		r.vm.OffProcessor(func() { seed = r.host.Seed() })
		return seedWords(seed), nil
	case "long":
		r.vm.EnableLongNumbers()
		return nil, nil
	case "date":
		return strconv.AppendFloat(nil, parseDate(body), 'f', 0, 64), nil
	case "log":
		return r.logs.add(subject, body), nil
	case "returned":
		r.returned = true
		return nil, nil
	case "warn":
		r.warn(guestText(body, maxWarning))
		return nil, nil
	case "result":
		r.resultHadPromises = len(subject) > 0
		return nil, r.takeResult(body)
	case "unhandled":
		r.warnUnhandled(body)
		return nil, nil
	case "refused":
		return nil, r.syntaxError(body)
	case "fail":
		return nil, r.uncaught(body)
	}
	if function, ok := formats.Functions[op]; ok {
		return r.convert(op, function, subject, body)
	}
	if serve, ok := libraryRequests[op]; ok {
		return serve(r, subject, body)
	}
	return nil, fmt.Errorf("the guest made the unknown request %q", op)
}

// guestText copies the start of text that the guest has sent, which may be any bytes.
func guestText(text []byte, limit int) string {
	return string(bytes.ToValidUTF8(plaintext.Head(text, limit), nil))
}

func seedWords(seed [16]byte) []byte {
	word := func(i int) uint32 { return binary.LittleEndian.Uint32(seed[4*i:]) }
	return fmt.Appendf(nil, "%d,%d,%d,%d", word(0), word(1), word(2), word(3))
}

func (r *run) call(tool string, args []byte) ([]byte, error) {
	if r.calls++; r.calls > r.limits.Calls {
		return nil, Errorf(CallLimit,
			"the script made more than %d tool calls: ask for larger pages, or continue in another run", r.limits.Calls)
	}
	if !json.Valid(args) {
		return nil, Errorf(ScriptError, "the arguments for %s are nested too deeply", tool)
	}
	return r.startTask(Task{Tool: tool, Args: bytes.Clone(args)})
}

func (r *run) builtin(name string, args []byte) ([]byte, error) {
	if !slices.ContainsFunc(r.builtins, func(b Builtin) bool { return b.Name == name }) || !json.Valid(args) {
		return nil, Errorf(ScriptError, "toolmesh.%s cannot take these arguments", name)
	}
	r.builtinUses++
	return r.lookup(Lookup{Kind: LookupKind(name), Text: string(args), Ordinal: r.builtinUses})
}

func (r *run) startTask(task Task) ([]byte, error) {
	if err := r.vm.Charge(taskFuel); err != nil {
		return nil, err
	}
	// A run that is over sends nothing more, even within its current slice of fuel.
	if err := r.Continue(); err != nil {
		return nil, err
	}
	if r.ctx.Err() != nil {
		return nil, context.Cause(r.ctx)
	}
	r.lastID++
	r.outstanding++
	task.ID = r.lastID
	var err error
	r.vm.OffProcessor(func() { err = r.host.Start(r.ctx, task) })
	return strconv.AppendInt(nil, int64(task.ID), 10), err
}

func (r *run) lookup(question Lookup) ([]byte, error) {
	var reply Reply
	var err error
	if r.vm.OffProcessor(func() { reply, err = r.host.Lookup(r.ctx, question) }); err != nil {
		return nil, err
	}
	answer := jsontext.Marshal(struct {
		Value json.RawMessage `json:"value,omitempty"`
		Error *ToolError      `json:"error,omitempty"`
	}{reply.Value, reply.Err})
	return answer, r.vm.Charge(reply.Fuel + int64(len(answer))*fuelPerByte)
}

func (r *run) takeResult(result []byte) error {
	r.hasResult = true
	if len(result) == 0 {
		return nil
	}
	if !json.Valid(result) || jsontext.Depth(result) > maxResultDepth {
		return Errorf(ScriptError, "the result is not JSON of at most %d levels: return something flatter",
			maxResultDepth)
	}
	room := r.limits.Output - min(r.logs.size, r.limits.Output/4)
	if len(result) > room {
		if r.limits.Shortening != nil {
			r.vm.OffProcessor(func() { r.limits.Shortening(result) })
		}
		// What surrounds a shortened result, such as its warning, should fit as well.
		room -= room / 20
		r.warn(fmt.Sprintf("the result had %d bytes and was shortened to fit %d: filter, count or page in the script",
			len(result), r.limits.Output))
	}
	r.outcome.Result, r.outcome.Truncated = jsontext.Shorten(result, room)
	return nil
}

// maxResultDepth is what the JSON parsers of clients can be expected to take.
const maxResultDepth = 900

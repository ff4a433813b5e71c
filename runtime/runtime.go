// Package runtime runs one script against a [Host] under [Limits], in QuickJS on WebAssembly.
// It knows nothing of MCP, HTTP or configuration.
//
// Make one [Runtime], [Prepare] a text, and [Runtime.Run] it.
//
// # Effects on your program
//
// [Prepare] parses all but short JavaScript in a child process, which can be killed. The child is your own executable,
// started with no arguments and SANDMESH_PREFLIGHT_WORKER=1. Importing this package installs an init function that
// takes over any process in which that variable is not empty: it parses scripts from stdin and exits, and main never
// runs. Other packages' initialisation may run in the child first, without your environment, and should be free of
// side effects. Never set the variable yourself.
//
// The size of a script's native stack is read from an unexported field of wazero, by reflection, so that a stack which
// recursion has grown can be freed. With a version of wazero that lacks the field, every stack is freed when its guest
// rests. That is slower, and changes no result.
package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	qjswasm "github.com/sandmesh/sandmesh/qjs-wasm"
	"github.com/sandmesh/sandmesh/runtime/internal/preflight"
)

// Options configure a [Runtime]. The zero value is the default.
type Options struct {
	// CacheDir keeps compiled code. The default is "sandmesh" in the user's cache folder.
	CacheDir string
	// Notify receives messages for the person, such as that the engine is being fetched. The default is stderr.
	Notify func(string)
	// Builtins are members of toolmesh that the [Host] serves. Those that the runtime has by itself stay as they are.
	Builtins []Builtin
}

// Builtin is a function that a script calls as toolmesh.<Name>(...). The [Host] gets a [Lookup] whose Kind is the name,
// and whose Text is the JSON list of the arguments. A name such as "store.get" is a member of an object.
type Builtin struct {
	Name string
	// Async gives the script a promise. The script still stands still until the Host has answered.
	Async bool
}

// Runtime runs scripts. It is safe for concurrent use.
type Runtime struct {
	engine   *qjswasm.Engine
	builtins []Builtin
}

// New compiles the engine, which takes about a second without a warm cache.
func New(ctx context.Context, opts Options) (*Runtime, error) {
	engine, err := qjswasm.New(ctx, qjswasm.Options{CacheDir: opts.CacheDir, Notify: opts.Notify})
	if err != nil {
		return nil, err
	}
	builtins := slices.DeleteFunc(slices.Clone(opts.Builtins), func(b Builtin) bool { return notTools[b.Name] })
	return &Runtime{engine, builtins}, nil
}

// Fingerprint changes with the engine. What a [Host] recorded under one may not replay under another.
func (r *Runtime) Fingerprint() string { return r.engine.Fingerprint() }

// SetIdleMemory bounds the memory that is kept for later runs: clean guests with their native stacks, and guests that
// are being wiped. It lies outside what [Limits.Reserve] is asked for. The default is 128 MiB.
func (r *Runtime) SetIdleMemory(bytes int64) { r.engine.SetIdleMemory(bytes) }

// IdleMemory is how much of that memory is in use.
func (r *Runtime) IdleMemory() int64 { return r.engine.IdleMemory() }

// Close frees the runtime. No run may be in progress.
func (r *Runtime) Close() error {
	preflight.StopIdle()
	return r.engine.Close()
}

// Limits bound one run. A zero field means its default.
type Limits struct {
	// Fuel is in ticks: a turn of a loop or a call in the engine's own code, or 64 bytes of bulk memory
	// work. Counts may change between releases. The default is 1,000,000,000.
	Fuel int64
	// Memory bounds the guest's whole linear memory in bytes, of which a clean one takes under 2 MiB.
	// The default is 128 MiB.
	Memory int64
	// Timeout includes time spent waiting for the Host. The default is 120 s.
	Timeout time.Duration
	// Calls is the number of tool calls. The default is 200.
	Calls int
	// Output bounds the result and the logs together, in bytes. The default is 50,000.
	Output int
	// Reserve, if set, is asked before the guest takes so many more bytes, so that runs can share a
	// budget. Its error ends the run. All of it is free again when Run returns.
	Reserve func(bytes int64) error
	// Borrow, if set, is asked in the same way before the host takes memory for a moment, as to parse a text for the
	// script. The function that it returns is called when that memory is free again.
	Borrow func(bytes int64) (giveBack func(), err error)
	// Spend, if set, is told of fuel soon after it is used, for the same purpose. False means that there is no more.
	Spend func(ticks int64) bool
	// Shortening, if set, is shown a result before it is shortened to fit Output. It must copy what it keeps.
	Shortening func(whole []byte)
}

// ErrTimeout is reported like reaching [Limits.Timeout] when it is the cause of a context's end.
// It lets a caller count time that it spent before the run.
var ErrTimeout = errors.New("the time limit was reached")

func (l Limits) withDefaults() Limits {
	l.Fuel = cmp.Or(l.Fuel, 1_000_000_000)
	l.Memory = cmp.Or(l.Memory, 128<<20)
	l.Timeout = cmp.Or(l.Timeout, 120*time.Second)
	l.Calls = cmp.Or(l.Calls, 200)
	l.Output = cmp.Or(l.Output, 50_000)
	if l.Reserve == nil {
		l.Reserve = func(int64) error { return nil }
	}
	if l.Borrow == nil {
		l.Borrow = func(int64) (func(), error) { return func() {}, nil }
	}
	if l.Spend == nil {
		l.Spend = func(int64) bool { return true }
	}
	return l
}

// Outcome is how a run ended.
type Outcome struct {
	// Result is JSON, and empty if the script failed or gave undefined.
	Result json.RawMessage
	// Truncated says that Result was shortened to fit [Limits.Output].
	Truncated bool
	Err       *Error
	// Suspended says that the Host ended the run with [ErrSuspended].
	Suspended bool
	Logs      []Log
	// Warnings are what the author must not miss, such as a failure that nothing awaited.
	Warnings []string
	// Fuel and Memory are what the run used, in ticks and bytes.
	Fuel, Memory int64
}

// Run runs a script in a clean guest. The script sees input, which is JSON or empty, as its global input.
// Tasks that are still outstanding when Run returns are the Host's to settle.
func (r *Runtime) Run(ctx context.Context, script *Script, input json.RawMessage, host Host, limits Limits) Outcome {
	limits = limits.withDefaults()
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Timeout, ErrTimeout)
	defer cancel()

	run := &run{
		ctx: ctx, program: script.program, builtins: r.builtins, host: host, limits: limits,
		logs: logBuffer{room: limits.Output},
	}
	run.outcome.Warnings = append(run.outcome.Warnings, script.program.Warnings...)
	err := run.inGuest(r.engine, input)
	switch {
	case errors.Is(err, ErrSuspended):
		run.outcome.Result, run.outcome.Err, run.outcome.Suspended = nil, nil, true
	case err != nil:
		run.outcome.Result, run.outcome.Truncated, run.outcome.Err = nil, false, run.explain(err)
	}
	run.outcome.Logs = run.logs.within(limits.Output - len(run.outcome.Result))
	return run.outcome
}

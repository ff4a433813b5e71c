package qjswasm

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

const (
	i32 = api.ValueTypeI32
	i64 = api.ValueTypeI64

	wasiModule   = "wasi_snapshot_preview1"
	errnoBadFile = 8
	errnoNoSys   = 52

	// requestCost and rejectionCost cover the crossings that these imports make.
	requestCost   = 15 * crossingCost
	rejectionCost = 12 * crossingCost
	// clockCost covers reading the clock, and noting it in a journal.
	clockCost = 4 * crossingCost
)

type hostImport struct {
	module, name string
	params       []api.ValueType
	// answer's result is dropped if the import is void.
	answer func(vm *VM, args []uint64) uint64
	void   bool
}

// hostImports is the whole boundary. wazero's WASI is not linked: there are no files, environment or sockets.
var hostImports = []hostImport{
	{module: "env", name: "host_call", params: []api.ValueType{i32, i32, i32, i32, i32}, answer: (*VM).answerRequest},
	{module: "env", name: "host_interrupt", answer: func(vm *VM, _ []uint64) uint64 { vm.refuel(); return 0 }},
	{module: "env", name: "host_promise_rejection", params: []api.ValueType{i32, i32, i32}, answer: (*VM).trackRejection, void: true},
	{module: "env", name: "host_get_timezone_offset", params: []api.ValueType{i32, i32}, answer: always(0)},
	{module: "env", name: "host_module_normalize", params: []api.ValueType{i32, i32}, answer: always(0)},
	{module: "env", name: "host_module_load", params: []api.ValueType{i32, i32}, answer: always(0)},
	{module: wasiModule, name: "clock_time_get", params: []api.ValueType{i32, i64, i32}, answer: (*VM).readClock},
	{module: wasiModule, name: "random_get", params: []api.ValueType{i32, i32}, answer: (*VM).fixedRandom},
	{module: wasiModule, name: "fd_close", params: []api.ValueType{i32}, answer: always(errnoBadFile)},
	{module: wasiModule, name: "fd_fdstat_get", params: []api.ValueType{i32, i32}, answer: always(errnoBadFile)},
	{module: wasiModule, name: "fd_seek", params: []api.ValueType{i32, i64, i32, i32}, answer: always(errnoBadFile)},
	{module: wasiModule, name: "fd_write", params: []api.ValueType{i32, i32, i32, i32}, answer: always(errnoBadFile)},
}

func always(result uint64) func(*VM, []uint64) uint64 {
	return func(*VM, []uint64) uint64 { return result }
}

func linkImports(ctx context.Context, runtime wazero.Runtime) error {
	builders := map[string]wazero.HostModuleBuilder{
		"env":      runtime.NewHostModuleBuilder("env"),
		wasiModule: runtime.NewHostModuleBuilder(wasiModule),
	}
	for _, imported := range hostImports {
		results := []api.ValueType{i32}
		if imported.void {
			results = nil
		}
		builders[imported.module].NewFunctionBuilder().
			WithGoFunction(api.GoFunc(imported.serve), imported.params, results).Export(imported.name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (h hostImport) serve(ctx context.Context, stack []uint64) {
	vm := ctx.Value(selfKey{}).(*VM)
	for i, kind := range h.params {
		if kind == i32 {
			stack[i] = uint64(uint32(stack[i])) // the upper half is unspecified
		}
	}
	// Refuelling is free, or the count would depend on the size of a slice.
	if len(h.params) > 0 {
		vm.spend(crossingCost)
	}
	stack[0] = h.answer(vm, stack)
}

// answerRequest serves the prelude's one host function: (op, subject, body) => answer. These are strings, but for the
// requests that the machine answers itself. A call without arguments is one of package hook's events.
func (vm *VM) answerRequest(args []uint64) uint64 {
	argc, argv := args[3], args[4]
	if argc == 0 {
		vm.noteEvent(uint32(args[0]), uint32(args[1]), uint32(args[2]), uint32(args[4]))
		return 0
	}
	if argc != 3 {
		vm.stop(errors.New("the guest made a malformed request"))
	}
	vm.spend(requestCost)
	argument := func(i uint64) uint64 { return vm.readUint32(argv + i*handleSize) }
	name, done := vm.readString(argument(0))
	const maxOp = 16
	op := string(name[:min(len(name), maxOp)])
	done()
	subject, done := vm.readString(argument(1))
	defer done()
	if op == "stringify" {
		return vm.stringifyForGuest(subject, argument(2))
	}
	if op == "stack" {
		return vm.stackForGuest(argument(2))
	}
	body, done := vm.readString(argument(2))
	defer done()
	if op == "parse" {
		return vm.parseForGuest(body)
	}
	answer, err := vm.hooks.Request(op, subject, body)
	if err != nil {
		vm.stop(err)
	}
	return vm.newString(answer)
}

// trackRejection tells the prelude that a rejected promise has no handler, or has gained one.
func (vm *VM) trackRejection(args []uint64) uint64 {
	promise, reason, handled := args[0], args[1], args[2]
	vm.spend(rejectionCost)
	vm.rejected = true
	op := "unhandled"
	if handled != 0 {
		op = "handled"
	} else {
		vm.noteRejection(vm.valueOf(reason))
	}
	name := vm.newString([]byte(op))
	result := vm.invoke(fnNestedCall, vm.dispatch, name, promise, reason)
	if vm.isException(result) {
		vm.free(vm.call(fnGetException)) // the stack is full; all that is lost is a warning
	}
	vm.free(result, name, promise, reason)
	return 0
}

// readClock has a resolution of one millisecond, like Date.
func (vm *VM) readClock(args []uint64) uint64 {
	vm.spend(clockCost)
	var now int64
	// A host that records the clock may wait for memory.
	vm.OffProcessor(func() { now = vm.hooks.Now().UnixMilli() * int64(time.Millisecond) })
	binary.LittleEndian.PutUint64(vm.view(args[2], 8), uint64(now))
	return 0
}

// fixedRandom seeds QuickJS itself while the snapshot is made. Math.random has its own seed in each run.
func (vm *VM) fixedRandom(args []uint64) uint64 {
	if _, booting := vm.hooks.(bootHooks); !booting {
		return errnoNoSys
	}
	target := vm.view(args[0], args[1])
	for i := range target {
		target[i] = byte(i + 1)
	}
	return 0
}

package qjswasm

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sandmesh/sandmesh/qjs-wasm/internal/pinned"
)

// recorder keeps what a script reports.
type recorder struct {
	said string
	// borrowed is what the machine holds now, and mostBorrowed the most that it has held.
	borrowed, mostBorrowed int64
	// observe is called before each request and reservation.
	observe func()
}

func (r *recorder) Borrow(bytes int64) (func(), error) {
	if r.observe != nil {
		r.observe()
	}
	r.borrowed += bytes
	r.mostBorrowed = max(r.mostBorrowed, r.borrowed)
	return func() { r.borrowed -= bytes }, nil
}

func (*recorder) Now() time.Time   { return time.Unix(0, 0) }
func (*recorder) Grow(int64) error { return nil }
func (*recorder) Continue() error  { return nil }
func (r *recorder) Request(_ string, _, body []byte) ([]byte, error) {
	r.said += string(body)
	if r.observe != nil {
		r.observe()
	}
	return nil, nil
}

func newEngine(t *testing.T) *Engine {
	t.Helper()
	e, err := New(t.Context(), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { e.Close() })
	return e
}

// evaluate leaves the machine to the caller to release.
func evaluate(t *testing.T, e *Engine, expression string) (vm *VM, said string, err error) {
	t.Helper()
	hooks := &recorder{}
	if vm, err = e.Acquire(t.Context(), hooks, 1e8, 64<<20); err != nil {
		t.Fatal(err)
	}
	if err = vm.Start("(() => "+expression+")", "test"); err == nil {
		err = vm.Send("finish")
	}
	return vm, hooks.said, err
}

func TestTheGuestsWholeWorld(t *testing.T) {
	e := newEngine(t)
	var imports []string
	for _, function := range e.module.ImportedFunctions() {
		module, name, _ := function.Import()
		imports = append(imports, module+"."+name)
	}
	slices.Sort(imports)
	wantImports := strings.Fields(`
		env.host_call env.host_get_timezone_offset env.host_interrupt env.host_module_load
		env.host_module_normalize env.host_promise_rejection
		wasi_snapshot_preview1.clock_time_get wasi_snapshot_preview1.fd_close wasi_snapshot_preview1.fd_fdstat_get
		wasi_snapshot_preview1.fd_seek wasi_snapshot_preview1.fd_write wasi_snapshot_preview1.random_get`)
	if !slices.Equal(imports, wantImports) || len(hostImports) != len(wantImports) || len(e.module.ImportedMemories()) > 0 {
		t.Errorf("the guest imports %v", imports)
	}

	vm, names, _ := evaluate(t, e, `Reflect.ownKeys(globalThis).map(String).sort().join(" ")`)
	vm.Release()
	wantNames := strings.Fields(`
		AggregateError Array ArrayBuffer AsyncDisposableStack BigInt BigInt64Array BigUint64Array Boolean Buffer
		DataView Date DisposableStack Error EvalError FinalizationRegistry Float16Array Float32Array Float64Array
		Infinity Int16Array Int32Array Int8Array InternalError Intl Iterator JSON Map Math NaN Number Object Promise
		Proxy RangeError ReferenceError Reflect RegExp Set String SuppressedError Symbol Symbol(Symbol.toStringTag)
		SyntaxError TextDecoder TextEncoder ToolError TypeError URIError URL URLSearchParams Uint16Array Uint32Array
		Uint8Array Uint8ClampedArray WeakMap WeakRef WeakSet atob btoa clearImmediate clearInterval clearTimeout
		console crypto decodeURI decodeURIComponent encodeURI encodeURIComponent escape globalThis input isFinite isNaN
		parseFloat parseInt performance queueMicrotask setImmediate setInterval setTimeout structuredClone toolmesh
		undefined unescape`)
	if !slices.Equal(strings.Fields(strings.Trim(names, `"`)), wantNames) {
		t.Errorf("the globals are %s", names)
	}
}

func TestNoModuleCanBeImported(t *testing.T) {
	e := newEngine(t)
	vm, said, err := evaluate(t, e, `Promise.allSettled(["std", "os", "prelude", "host.js", "./test"].map(m => import(m))).then(r => r.map(o => o.status[0]).join(""))`)
	defer vm.Release()
	if err != nil {
		t.Fatal(err)
	}
	if said != `"rrrrr"` {
		t.Errorf("got %s, want five rejections", said)
	}
}

func TestNoByteOfARunReachesTheNext(t *testing.T) {
	e := newEngine(t)
	fresh, err := e.Acquire(t.Context(), &recorder{}, 1, 64<<20)
	if err != nil {
		t.Fatal(err)
	}
	clean := bytes.Clone(fresh.memory.bytes)
	fresh.Release()
	e.pool.wiping.Wait()

	used, _, err := evaluate(t, e,
		`(function deep(n, s) { return n ? deep(n - 1, s) : globalThis.kept = s })(2000, "a secret".repeat(999_999))`)
	if err != nil || used != fresh || !bytes.Contains(used.memory.bytes, []byte("a secreta secret")) || bytes.Equal(used.memory.bytes[:stackSize], clean[:stackSize]) {
		t.Fatalf("the run left no trace to look for: %v", err)
	}
	used.Release()
	e.pool.wiping.Wait()

	next, _ := e.Acquire(t.Context(), &recorder{}, 1, 64<<20)
	defer next.Release()
	if next != used || !bytes.Equal(next.memory.bytes, clean) {
		t.Error("the reused machine differs from a new one")
	}
	spare := next.memory.region.extend(next.memory.resident)[len(clean):]
	if len(spare) < 7e6 || len(bytes.Trim(spare, "\x00")) > 0 {
		t.Errorf("its %d spare bytes are too few, or not zero", len(spare))
	}
}

func TestSmallNativeStacksAreKept(t *testing.T) {
	e := newEngine(t)
	vm, _, err := evaluate(t, e, `(function deep(n) { return n && 1 + deep(n - 1) })(5)`)
	vm.Release()
	e.pool.wiping.Wait()
	if err != nil || vm.functions[fnCall].Function == nil {
		t.Errorf("the stack was dropped; error %v", err)
	}
}

func TestHugeAndStoppedMachinesAreFreed(t *testing.T) {
	e := newEngine(t)
	e.SetIdleMemory(64 << 20)
	for expression, want := range map[string]error{
		`new Uint8Array(4e7).length`: nil,
		`{ for (;;); }`:              ErrFuel,
		`new Uint8Array(1e8)`:        ErrMemory,
		`{ let it = [1].values(); for (let i = 0; i < 1e5; i++) it = it.drop(0); it.next() }`: ErrStack,
	} {
		vm, _, err := evaluate(t, e, expression)
		vm.Release()
		e.pool.wiping.Wait()
		if !errors.Is(err, want) || len(e.pool.idle) > 0 || vm.memory.bytes != nil {
			t.Errorf("%s: got %v, want %v; %d machines are kept", expression, err, want, len(e.pool.idle))
		}
	}
}

func TestATurnComesBackThroughThePoller(t *testing.T) {
	var own pipe
	defer own.close()
	for range 100 {
		if own.yieldToNetwork() == (runtime.GOOS == "windows") {
			t.Fatal("want the poller everywhere but on Windows")
		}
	}
}

func TestSnapshotIsTheSameInEveryProcess(t *testing.T) {
	if !bytes.Equal(newEngine(t).snapshot.data, newEngine(t).snapshot.data) {
		t.Error("two engines took different snapshots, so fuel would not repeat")
	}
}

func TestHeapRegionKeepsAndZeroes(t *testing.T) {
	var region heapRegion
	region.extend(2)[1] = 7
	if got := region.extend(4); !bytes.Equal(got, []byte{0, 7, 0, 0}) {
		t.Errorf("got %v", got)
	}
}

func TestABuildWithoutTheEngineFetchesIt(t *testing.T) {
	if os.Getenv("SANDMESH_REQUIRE_PEERS") == "" {
		t.Skip("make test fetches the engine with npm")
	}
	t.Setenv(pinned.Engine.Variable, "")
	if _, err := pinned.Engine.Locate(t.Context(), fstest.MapFS{}, "engine", "", func(string) {}); err != nil {
		t.Error(err)
	}
}

package qjswasm

import (
	"context"
	"os"
	"runtime"
)

// turn is the right of a busy guest to one slice on a processor.
type turn struct {
	// in and out are a pipe, where the system lets Go's network poller watch one.
	in, out *os.File
}

func newTurns() chan *turn {
	turns := make(chan *turn, runtime.GOMAXPROCS(0))
	for range cap(turns) {
		turns <- &turn{}
	}
	return turns
}

// awaitTurn goes to the back of the line of busy guests. A run's first slice needs no turn.
func (vm *VM) awaitTurn() {
	vm.endTurn()
	select {
	case vm.turn = <-vm.engine.turns:
		if len(vm.engine.turns) > 0 || !vm.turn.yieldToNetwork() {
			runtime.Gosched()
		}
	case <-vm.ctx.Done():
	}
	if vm.ctx.Err() != nil {
		vm.stop(context.Cause(vm.ctx))
	}
}

func (vm *VM) endTurn() {
	if vm.turn != nil {
		vm.engine.turns <- vm.turn
		vm.turn = nil
	}
}

// yieldToNetwork comes back by way of the network poller. While every processor has a goroutine to run,
// which Gosched leaves it, Go looks for requests and for tools' answers only every 10 ms.
func (t *turn) yieldToNetwork() bool {
	if runtime.GOOS == "windows" {
		return false
	}
	if t.in == nil {
		var err error
		if t.in, t.out, err = os.Pipe(); err != nil {
			return false
		}
	}
	raw, err := t.in.SyscallConn()
	if err != nil {
		return false
	}
	token, sent := []byte{0}, false
	err = raw.Read(func(uintptr) (done bool) {
		if sent {
			return true
		}
		_, err := t.out.Write(token)
		sent = err == nil
		return !sent
	})
	if sent {
		_, _ = t.in.Read(token) // it is there
	}
	return sent && err == nil
}

func (t *turn) close() {
	if t.in != nil {
		_, _ = t.in.Close(), t.out.Close() // they hold no data
	}
}

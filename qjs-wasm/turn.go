package qjswasm

import (
	"context"
	"os"
	"runtime"
	"time"

	"github.com/sandmesh/sandmesh/internal/ledger"
)

// awaitTurn lets other busy work go first. A run's first slice needs no turn.
func (vm *VM) awaitTurn() {
	vm.busy = true
	if vm.turn == nil {
		vm.turn, _ = ledger.Processors.Take(vm.ctx) // fails only with the context
	} else if vm.turn.Yield(vm.ctx) != nil {
		vm.turn = nil
	}
	if vm.ctx.Err() != nil {
		vm.stop(context.Cause(vm.ctx))
	}
	if !ledger.Processors.IsFull() || !vm.engine.pipes.yieldToNetwork() {
		runtime.Gosched()
	}
}

// resumeTurn is for a guest that goes on after a wait.
func (vm *VM) resumeTurn() {
	if vm.busy && vm.turn == nil {
		vm.turn, _ = ledger.Processors.Take(vm.ctx) // the next slice notices the context's end
	}
}

func (vm *VM) endTurn() {
	vm.turn.Release()
	vm.turn = nil
}

// OffProcessor is for a hook's work that may wait. If it lasts, others have the guest's turn meanwhile. Brief work
// keeps the turn, since a guest that queued again after each step would get almost no time beside busy ones.
func (vm *VM) OffProcessor(work func()) {
	if vm.turn == nil {
		work()
		return
	}
	release := time.AfterFunc(time.Millisecond, vm.turn.Release)
	if work(); !release.Stop() {
		vm.endTurn()
		vm.resumeTurn()
	}
}

// pipes has a pipe for each guest that can have a turn.
type pipes chan *pipe

// pipe is opened on first use, where the system lets Go's network poller watch one.
type pipe struct{ in, out *os.File }

func newPipes() pipes {
	all := make(pipes, 2*runtime.GOMAXPROCS(0))
	for range cap(all) {
		all <- &pipe{}
	}
	return all
}

func (all pipes) yieldToNetwork() bool {
	select {
	case p := <-all:
		defer func() { all <- p }()
		return p.yieldToNetwork()
	default:
		return false
	}
}

func (all pipes) close() {
	for range len(all) {
		idle := <-all
		idle.close()
		all <- &pipe{}
	}
}

// yieldToNetwork comes back by way of the network poller. While every processor has a goroutine to run,
// which Gosched leaves it, Go looks for requests and for tools' answers only every 10 ms.
func (p *pipe) yieldToNetwork() bool {
	if runtime.GOOS == "windows" {
		return false
	}
	if p.in == nil {
		var err error
		if p.in, p.out, err = os.Pipe(); err != nil {
			return false
		}
	}
	raw, err := p.in.SyscallConn()
	if err != nil {
		return false
	}
	token, sent := []byte{0}, false
	err = raw.Read(func(uintptr) (done bool) {
		if sent {
			return true
		}
		_, err := p.out.Write(token)
		sent = err == nil
		return !sent
	})
	if sent {
		_, _ = p.in.Read(token) // it is there
	}
	return sent && err == nil
}

func (p *pipe) close() {
	if p.in != nil {
		_, _ = p.in.Close(), p.out.Close() // they hold no data
	}
}

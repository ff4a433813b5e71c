package qjswasm

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/ledger"
)

func busyGuest(t *testing.T) *VM {
	t.Helper()
	vm := &VM{}
	vm.ctx, vm.busy = t.Context(), true
	vm.resumeTurn()
	t.Cleanup(vm.endTurn)
	return vm
}

func TestBriefHostWorkKeepsTheTurn(t *testing.T) {
	vm := busyGuest(t)
	// On a loaded machine, any one try may be held up.
	for range 100 {
		turn := vm.turn
		if vm.OffProcessor(func() {}); vm.turn == turn {
			return
		}
	}
	t.Error("the guest queued for a new turn each time")
}

func TestHostWorkThatWaitsGivesTheTurnUp(t *testing.T) {
	vm := busyGuest(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	vm.OffProcessor(func() {
		for range runtime.GOMAXPROCS(0) {
			slot, err := ledger.Processors.Take(ctx)
			if err != nil {
				t.Fatal("the waiting guest kept its processor")
			}
			defer slot.Release()
		}
	})
	if vm.turn == nil {
		t.Error("the guest went on without a turn")
	}
}

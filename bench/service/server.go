package service

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/bench/baseline"
	"github.com/sandmesh/sandmesh/bench/results"
)

const (
	slowTool   = "trigger-long-running-operation"
	slowCall   = `toolmesh.peer_trigger_long_running_operation({ duration: %g, steps: 1 })`
	tenAtOnce  = "return (await Promise.all(Array.from({ length: 10 }, () => " + slowCall + "))).length"
	waitingRun = 500
)

// ServerRows measures the built program from outside.
func ServerRows(binary, peer string) []results.Row {
	p := startProgram(binary, peer)
	defer p.stop()
	direct := connectTo(&sdk.CommandTransport{Command: exec.Command(peer)})
	defer direct.Close()
	slowDirect := toolCaller(direct, slowTool, object{"duration": 0.1, "steps": 1})
	theirs := baseline.Gateway{Tools: []string{"peer_trigger_long_running_operation"}, Call: func(string, any) any { slowDirect(); return nil }}

	quick := results.Race(20, 300, p.runner(emptyScript), func() { p.get("/health") }, p.runner(echoScript), toolCaller(direct, "echo", object{"message": "hello"}))
	slow := results.Race(3, 1, p.runner(fmt.Sprintf(tenAtOnce, 0.1)), p.runner("return await "+fmt.Sprintf(slowCall, 0.1)),
		func() { results.Must(theirs.Execute(fmt.Sprintf(tenAtOnce, 0.1))) })
	rows := []results.Row{
		results.Times("POST /execute of an empty script over GET /health", quick[0], quick[1]).AtMost(3),
		results.Times("One read through POST /execute over a direct MCP call", quick[2], quick[3]),
		results.Times("Ten 100 ms calls under Promise.all over one", slow[0], slow[1]).AtMost(1.2),
		results.SpeedUp("The same ten calls: times faster than the baseline", slow[0], slow[2], 0),
		p.besideRunaways(),
	}
	if row, ok := p.waitingMemory(); ok {
		rows = append(rows, row)
	}
	return append(rows, startRows(binary)...)
}

// during keeps so many runs of a script going while it measures.
func (p *program) during(runs int, code string, measure func()) {
	ctx, cancel := context.WithCancel(context.Background())
	body := results.Must(json.Marshal(object{"code": code}))
	var running sync.WaitGroup
	for range runs {
		running.Go(func() {
			for ctx.Err() == nil {
				_, _ = p.send(ctx, http.MethodPost, "/execute", body) // it is meant to end badly
			}
		})
	}
	p.awaitRuns(runs)
	measure()
	cancel()
	running.Wait()
	p.awaitRuns(0)
}

func (p *program) awaitRuns(runs int) {
	for began := time.Now(); p.metric("sandmesh_runs_in_progress") != float64(runs); time.Sleep(50 * time.Millisecond) {
		if time.Since(began) > time.Minute {
			panic(fmt.Sprintf("the server never had %d runs in progress", runs))
		}
	}
}

func (p *program) besideRunaways() results.Row {
	p99 := func() time.Duration { return results.Percentile(results.Sample(1000, p.runner(echoScript)), 99) }
	var busy time.Duration
	idle := p99()
	p.during(2, "for (;;);", func() { busy = p99() })
	return results.Times("p99 of small runs: beside two runaway scripts over alone", busy, idle)
}

func (p *program) waitingMemory() (results.Row, bool) {
	const resident, targetMiB = "process_resident_memory_bytes", 3
	before, after := p.metric(resident), 0.0
	p.during(waitingRun, "return await "+fmt.Sprintf(slowCall, 20.0), func() {
		// A run is in progress a moment before it has its guest.
		for range 20 {
			time.Sleep(100 * time.Millisecond)
			after = max(after, p.metric(resident))
		}
	})
	return results.Sizes("Resident memory for each of 500 waiting runs over 3 MiB", (after-before)/waitingRun/(1<<20), targetMiB).AtMost(1), before > 0
}

func startRows(binary string) []results.Row {
	dir := results.Must(os.MkdirTemp("", "sandmesh-bench-"))
	defer os.RemoveAll(dir)
	command := func(home string, args ...string) {
		cmd := exec.Command(binary, args...)
		cmd.Env = []string{"HOME=" + home, "LocalAppData=" + home}
		results.Must(cmd.Output())
	}
	homes := 0
	times := results.Race(3, 3,
		func() { homes++; command(filepath.Join(dir, fmt.Sprint(homes)), "run", "-e", emptyScript) },
		func() { command(filepath.Join(dir, "1"), "run", "-e", emptyScript) },
		func() { command(dir, "version") })
	return []results.Row{
		results.Times("sandmesh run, cold, over sandmesh version", times[0], times[2]),
		results.Times("sandmesh run, cached, over sandmesh version", times[1], times[2]),
	}
}

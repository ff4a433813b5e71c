package runtime_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"time"

	"github.com/sandmesh/sandmesh/runtime"
)

// shop is a Host with one tool, price. Make one for each run.
type shop struct {
	prices map[string]int
	// started holds the tasks that Next has not answered yet.
	started []runtime.Task
}

func (*shop) Seed() (seed [16]byte) {
	_, _ = rand.Read(seed[:]) // never fails
	return seed
}

func (*shop) Now() time.Time { return time.Now() }

func (*shop) Lookup(_ context.Context, question runtime.Lookup) (runtime.Reply, error) {
	if question.Kind == runtime.Exists {
		return runtime.Reply{Value: fmt.Append(nil, question.Text == "price")}, nil
	}
	return runtime.Reply{Err: &runtime.ToolError{Code: "not_found", Message: "this shop has no catalog"}}, nil
}

// Start only takes note. A Host with slow tools would start a goroutine here, so that calls overlap.
func (s *shop) Start(_ context.Context, task runtime.Task) error {
	s.started = append(s.started, task)
	return nil
}

func (s *shop) Next(ctx context.Context, _ bool) (int, runtime.Reply, error) {
	task := s.started[0]
	s.started = s.started[1:]
	if task.Args != nil {
		return task.ID, s.call(task), nil
	}
	select {
	case <-time.After(task.Sleep):
		return task.ID, runtime.Reply{}, nil
	case <-ctx.Done():
		return 0, runtime.Reply{}, context.Cause(ctx)
	}
}

func (s *shop) call(task runtime.Task) runtime.Reply {
	var args struct{ Item string }
	if task.Tool != "price" || json.Unmarshal(task.Args, &args) != nil {
		return runtime.Reply{Err: &runtime.ToolError{Tool: task.Tool, Code: "invalid_input", Message: "want price({item})"}}
	}
	price, ok := s.prices[args.Item]
	if !ok {
		return runtime.Reply{Err: &runtime.ToolError{Tool: task.Tool, Code: "not_found", Message: "no " + args.Item + " today"}}
	}
	return runtime.Reply{Value: fmt.Append(nil, price)}
}

func ExampleHost() {
	ctx := context.Background()
	scripts, err := runtime.New(ctx, runtime.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer scripts.Close()

	run := func(code, input string) {
		script, fault := runtime.Prepare(ctx, code)
		if fault != nil {
			fmt.Println("refused:", fault.Code)
			return
		}
		host := &shop{prices: map[string]int{"tea": 3, "cake": 4}}
		outcome := scripts.Run(ctx, script, json.RawMessage(input), host, runtime.Limits{Fuel: 1_000_000})
		if outcome.Err != nil {
			fmt.Println("failed:", outcome.Err.Code)
			return
		}
		fmt.Println(string(outcome.Result))
	}
	run(`const prices = await Promise.all(input.map((item) => toolmesh.price({ item })));
		return { total: prices.reduce((a, b) => a + b) };`, `["tea", "cake"]`)
	run(`try { await toolmesh.price({ item: input }) } catch (error) { return error.message }`, `"soup"`)
	run(`while (true) {}`, "")
	run(`await fetch("https://example.com")`, "")
	// Output:
	// {"total":7}
	// "no soup today"
	// failed: fuel_exhausted
	// refused: forbidden_code
}

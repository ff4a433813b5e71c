// Package baseline is the design that Go gateways use today: a new goja runtime for each script,
// one bound function for each tool, and calls in sequence.
package baseline

import (
	"encoding/json"

	"github.com/dop251/goja"
)

// Gateway runs scripts. It has no limits, no checks and no audit trail.
type Gateway struct {
	Tools []string
	Call  func(tool string, args any) any
}

// Execute returns the JSON of what the body of an async function returns.
func (g Gateway) Execute(code string) (string, error) {
	vm := goja.New()
	toolmesh := vm.NewObject()
	for _, name := range g.Tools {
		call := func(call goja.FunctionCall) goja.Value { return vm.ToValue(g.Call(name, call.Argument(0).Export())) }
		if err := toolmesh.Set(name, call); err != nil {
			return "", err
		}
	}
	if err := vm.Set("toolmesh", toolmesh); err != nil {
		return "", err
	}
	value, err := vm.RunString("(async function(){" + code + "\n})()")
	if err != nil {
		return "", err
	}
	promise := value.Export().(*goja.Promise)
	if promise.State() != goja.PromiseStateFulfilled {
		return "", failure{promise.Result()}
	}
	result, err := json.Marshal(promise.Result().Export())
	return string(result), err
}

type failure struct{ reason goja.Value }

func (f failure) Error() string { return "the script failed: " + f.reason.String() }

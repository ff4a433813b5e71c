// Package arguments checks a call's arguments against the tool's JSON Schema, and words what is wrong.
//
// Schemas and arguments both come from outside, so the work is bounded. Where a schema cannot be
// understood the check gives way: the tool still validates its own input.
package arguments

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

const (
	maxDepth  = 128
	maxCached = 4_000
	// maxSteps take about a second. Listing faults also takes memory for each, and so gets only baseSteps.
	baseSteps, maxSteps = 30_000, 3_000_000
	stepsPerByte        = 8
)

// ErrInterrupted says that a long check was given up because its context had ended.
var ErrInterrupted = errors.New("the check was interrupted")

// Checker caches compiled schemas. It is safe for concurrent use, and no check waits for another's schema.
type Checker struct {
	mu   sync.Mutex
	idle map[string]chan *validator
}

// New returns an empty Checker.
func New() *Checker {
	return &Checker{idle: map[string]chan *validator{}}
}

// Check returns an error if the tool must not be called with args, which is valid JSON. The
// warnings name keys that the schema tolerates but that look misspelled.
//
// Holes are the paths of values that are not known yet. With holes, there is an error only if no
// values there could make the call valid.
//
// The work is charged to the lease in ctx, whose [*ledger.Error] may be the error.
func (c *Checker) Check(
	ctx context.Context, inputSchema, args []byte, holes ...[]string,
) (warnings []string, err error) {
	if len(args) == 0 || args[0] != '{' {
		return nil, fmt.Errorf("got %s, want one object of named arguments", typeOf(args))
	}
	if jsontext.Depth(args) > maxDepth {
		return nil, fmt.Errorf("the arguments are nested more than %d levels deep", maxDepth)
	}
	done, err := reserve(ctx, args)
	if err != nil {
		return nil, err
	}
	defer done()
	v, giveBack := c.borrow(inputSchema)
	defer giveBack()
	if v.root == nil || (len(holes) > 0 && v.isConditional) {
		return nil, nil
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(args))
	if err != nil {
		return nil, err
	}
	if hasAbsurdNumber(value) {
		return nil, errors.New("a number has more than 400 digits")
	}
	if err := v.check(ctx, value, min(baseSteps+stepsPerByte*len(args), maxSteps), holes); err != nil {
		return nil, err
	}
	return misspelledKeys(v.document, value), nil
}

// reserve takes the memory of the decoded arguments, and a turn on a processor.
func reserve(ctx context.Context, args []byte) (done func(), _ error) {
	lease, size := ledger.From(ctx), DecodedSize(args)
	if err := lease.Grow(ctx, ledger.Call, size); err != nil {
		return nil, err
	}
	// A check may take several steps for each byte.
	computed, err := ledger.Compute(ctx, 2*stepsPerByte*len(args))
	if err != nil {
		lease.Shrink(ledger.Call, size)
		return nil, ErrInterrupted
	}
	return func() {
		computed()
		lease.Shrink(ledger.Call, size)
	}, nil
}

func (v *validator) check(ctx context.Context, value any, steps int, holes [][]string) error {
	err := v.apply(ctx, v.negated, value, steps)
	if _, isValid := errors.AsType[*jsonschema.ValidationError](err); isValid {
		return nil
	}
	if err != nil {
		return err
	}
	err = v.apply(ctx, v.root, value, baseSteps)
	switch invalid, ok := errors.AsType[*jsonschema.ValidationError](err); {
	case ok:
		return (&explainer{document: v.document, holes: holes}).explain(invalid)
	case errors.Is(err, errTooComplex) && len(holes) > 0:
		return nil
	case errors.Is(err, errTooComplex):
		return errors.New("they do not fit the schema, and are too large to say where: try a small part")
	}
	return err
}

func (c *Checker) borrow(schema []byte) (v *validator, giveBack func()) {
	c.mu.Lock()
	idle := c.idle[string(schema)]
	if idle == nil {
		if len(c.idle) >= maxCached {
			clear(c.idle)
		}
		idle = make(chan *validator, runtime.GOMAXPROCS(0))
		c.idle[string(schema)] = idle
	}
	c.mu.Unlock()
	select {
	case v = <-idle:
	default:
		v = compile(schema)
	}
	return v, func() {
		select {
		case idle <- v:
		default:
		}
	}
}

func typeOf(value []byte) string {
	switch parsed := gjson.ParseBytes(value); {
	case parsed.IsArray():
		return "an array"
	case parsed.IsBool():
		return "a boolean"
	case parsed.Type == gjson.String:
		return "a string"
	case parsed.Type == gjson.Number:
		return "a number"
	}
	return "no object"
}

var longExponent = regexp.MustCompile(`[eE][+-]?\d{4}`)

// hasAbsurdNumber protects the validator, which compares numbers as exact fractions.
func hasAbsurdNumber(value any) bool {
	switch v := value.(type) {
	case json.Number:
		return len(v) > 400 || (len(v) > 5 && longExponent.MatchString(string(v)))
	case []any:
		return slices.ContainsFunc(v, hasAbsurdNumber)
	case map[string]any:
		for _, item := range v {
			if hasAbsurdNumber(item) {
				return true
			}
		}
	}
	return false
}

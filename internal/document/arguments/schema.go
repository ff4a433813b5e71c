package arguments

import (
	"bytes"
	"context"
	"errors"
	"regexp/syntax"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
)

const (
	schemaURL     = "mem:///tool"
	negatedURL    = "mem:///not-tool"
	maxSchemaSize = 1 << 20
	// matchesPerStep is how many bytes times instructions of a regular expression take about one step's time.
	matchesPerStep = 32
	// enumValuesPerStep is the same for comparisons with an enum.
	enumValuesPerStep = 16
)

// validator is a compiled schema that counts its steps, and so serves one check at a time.
// A step is one subschema applied to one value.
type validator struct {
	// negated accepts what root refuses. It stops at the first fault, where root collects them all.
	// Both are nil if the schema could not be understood.
	root, negated *jsonschema.Schema
	document      any
	isConditional bool

	ctx                  context.Context
	stepsLeft, nextCheck int
}

var errTooComplex = errors.New("the arguments are too large or too nested to check against this tool's schema: " +
	"split the call")

func compile(text []byte) *validator {
	v := &validator{}
	if len(text) > maxSchemaSize || jsontext.Depth(text) > maxDepth {
		return v
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return v
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	// The default loader would read local files that a server's $ref names.
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	// Tools differ in how strictly they read formats, so none is checked. That frees the one hook that
	// the library calls before it descends.
	compiler.AssertFormat()
	hooks := 0
	eachSubschema(document, func(n map[string]any) {
		modernise(n)
		v.isConditional = v.isConditional || isConditional(n)
		hooks++
		name := "step-" + strconv.Itoa(hooks)
		n["format"] = name
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: v.prepay(n)})
	})
	if compiler.AddResource(schemaURL, document) != nil ||
		compiler.AddResource(negatedURL, map[string]any{"not": map[string]any{"$ref": schemaURL}}) != nil {
		return v
	}
	if negated, err := compiler.Compile(negatedURL); err == nil {
		v.root, v.negated, v.document = negated.Not.Ref, negated, document
	}
	return v
}

// prepay counts what a subschema is about to do with a value. It has to count for its children,
// since one that fails on the type never reaches its own hook.
func (v *validator) prepay(n map[string]any) func(any) error {
	fixed := 1
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := n[keyword].([]any)
		fixed += len(branches)
	}
	values, _ := n["enum"].([]any)
	fixed += len(values) / enumValuesPerStep
	pattern, _ := n["pattern"].(string)
	perByte, perKeyByte := programSize(pattern), 0
	keyPatterns, _ := n["patternProperties"].(map[string]any)
	for pattern := range keyPatterns {
		perKeyByte += programSize(pattern)
	}
	return func(value any) error {
		steps := fixed
		switch value := value.(type) {
		case string:
			steps += perByte * len(value) / matchesPerStep
		case []any:
			steps += len(value)
		case map[string]any:
			for key := range value {
				steps += 1 + perKeyByte*len(key)/matchesPerStep
			}
		}
		v.spend(steps)
		return nil
	}
}

func programSize(pattern string) int {
	if pattern == "" {
		return 0
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 0
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return 0
	}
	return len(program.Inst)
}

const stepsBetweenChecks = 2_000

func (v *validator) spend(steps int) {
	if v.stepsLeft -= steps; v.stepsLeft < 0 {
		panic(errTooComplex)
	}
	if v.stepsLeft < v.nextCheck {
		if v.nextCheck = v.stepsLeft - stepsBetweenChecks; v.ctx.Err() != nil {
			panic(ErrInterrupted)
		}
	}
}

// apply returns nil, a [*jsonschema.ValidationError], or the reason why it gave up.
func (v *validator) apply(ctx context.Context, schema *jsonschema.Schema, value any, steps int) (err error) {
	v.ctx, v.stepsLeft, v.nextCheck = ctx, steps, steps-stepsBetweenChecks
	defer func() {
		v.ctx = nil
		if cause := recover(); cause == ErrInterrupted { //nolint:errorlint // the very value that spend panics with
			err = ErrInterrupted
		} else if cause != nil {
			err = errTooComplex
		}
	}()
	return schema.Validate(value)
}

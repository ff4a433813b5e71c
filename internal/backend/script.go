package backend

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"time"
)

// Scripts is the settings of a backend whose tools are all [Script.Saved].
type Scripts interface {
	// ScriptFolder is where the operator keeps them. It is empty for a caller's own.
	ScriptFolder() string
}

// HasScripts says that the backend's tools are all [Script.Saved].
func (b Spec) HasScripts() bool {
	_, ok := b.Settings.(Scripts)
	return ok
}

var (
	inputMember = regexp.MustCompile(`(?:^|[^\w$.])input\s*\??\.\s*([A-Za-z_$][\w$]*)`)
	// inputPattern matches const {a, b: c, d = 1} = input, and patternMember the names in it.
	inputPattern  = regexp.MustCompile(`\{([^{}]*)\}\s*=\s*input\b\s*(?:[^.[?\s]|\?\?|$)`)
	patternMember = regexp.MustCompile(`(?:^|,)\s*([A-Za-z_$][\w$]*)`)
)

// InputNames lists the members of input that a script's text reads. It goes by the look of the text, so it serves
// for a signature and never for a check.
func InputNames(code string) (names []string) {
	const most = 50
	found := inputMember.FindAllStringSubmatch(code, -1)
	for _, pattern := range inputPattern.FindAllStringSubmatch(code, -1) {
		found = append(found, patternMember.FindAllStringSubmatch(pattern[1], -1)...)
	}
	for _, match := range found {
		if len(names) < most && len(match[1]) <= 64 && !slices.Contains(names, match[1]) {
			names = append(names, match[1])
		}
	}
	return names
}

// Script is a tool made of other tools. It runs in a guest of its own, within the calling run's
// budget, and its calls take the same path as any other. Asking a backend for it has no effect.
type Script struct {
	// Body of a composite is that of a strict async function. It sees params, and api.<tool>(args) for
	// the backend's tools in their own spelling. It cannot call another script.
	Body string
	// Params is a JSON object.
	Params   json.RawMessage
	Timeout  time.Duration
	MaxCalls int
	// Mapping says that Body is an ordinary script, with Params as its input. It can call the caller's read
	// tools of any backend, but no other mapping, and its calls have [Call.NoRetry].
	Mapping bool
	// Saved says that Body is an ordinary script, with Params as its input. It can call whatever the caller can, up to
	// its own tool's class, and has the run's limits in place of Timeout and MaxCalls.
	Saved bool
	// Finish, if set, turns the script's value or failure into the tool's. ctx has the call's lease.
	Finish func(ctx context.Context, result Result, failure *Error) (Result, *Error)
}

// Source is the text to give to runtime.Prepare. Lines keep their numbers.
func (s Script) Source() string {
	if s.Mapping || s.Saved {
		return s.Body
	}
	return `return (async (params, api) => { "use strict"; { ` + s.Body + "\n} })" +
		`(input, new Proxy({}, { get: (_, name) => toolmesh["` + ScriptCallPrefix + `" + String(name)] }))`
}

// ScriptCallPrefix starts the names that a [Script] calls, which keeps them apart from toolmesh's own members.
const ScriptCallPrefix = "api."

// Saved names the backend of each caller's saved scripts, as roles and rules spell it.
const Saved = "saved"

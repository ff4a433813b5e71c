package runtime

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/runtime/internal/formats"
	"github.com/sandmesh/sandmesh/runtime/internal/preflight"
)

// Script is a text that is ready to run, any number of times and concurrently.
type Script struct{ program *preflight.Program }

// Prepare reads JavaScript or TypeScript, with top-level await, and refuses what cannot run in the sandbox.
//
// TypeScript and texts above 4 KiB are parsed in a child process that ends after 700 ms of processor
// time. That process is the running executable, started again and taken over before main.
func Prepare(ctx context.Context, code string) (*Script, *Error) {
	code = strings.ToValidUTF8(code, "\ufffd")
	program, err := preflight.Analyse(ctx, code)
	if fault, ok := errors.AsType[*preflight.Fault](err); ok {
		return nil, Errorf(Code(fault.Code), "%s", fault.Message).at(code, fault.Offset)
	}
	if err != nil {
		return nil, asError(err, Overloaded)
	}
	return &Script{program}, nil
}

func (e *Error) at(submitted string, offset int) *Error {
	place := preflight.Locate(submitted, offset)
	e.Line, e.Column, e.Near = place.Line, place.Column, place.Near
	return e
}

// Mention is a tool that a script's text names.
type Mention struct {
	Name string
	// Member is set for toolmesh.<Name>.<Member>.
	Member string
	// Args is the call's argument, if the text spells it out. Holes are the paths of the values in it
	// that only the run will know; they stand as null.
	Args  json.RawMessage
	Holes [][]string
}

// Check calls check for each tool that the text names, in order, and returns the first error with its
// position filled in. A script can still compute other names, so this is no substitute for checking calls.
func (s *Script) Check(check func(Mention) *Error) *Error {
	for _, use := range s.program.Uses {
		if isOwn(use.Name, use.Member) {
			continue
		}
		if err := check(Mention{use.Name, use.Member, use.Args, use.Holes}); err != nil {
			return err.at(s.program.Origin.Submitted, use.Offset)
		}
	}
	return nil
}

// ToolNames lists the members of toolmesh that the text names or tests for, on any branch, except the runtime's own.
// A script can still compute other names.
func (s *Script) ToolNames() []string {
	names := slices.Clone(s.program.Probed)
	for _, use := range s.program.Uses {
		if !isOwn(use.Name, use.Member) {
			names = append(names, use.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// notTools are the members that the prelude's toolmesh object has by itself.
var notTools = map[string]bool{
	"discover": true, "describe": true, "meta": true, "sleep": true,
	"csv": true, "yaml": true, "xml": true, "html": true, "attach": true, "bytes": true, "text": true,
	"then": true, "toJSON": true, "toString": true, "valueOf": true, "constructor": true, "hasOwnProperty": true,
}

// isOwn is false for what a format lacks, such as toolmesh.csv.read: it may be meant for a tool of a backend "csv".
func isOwn(name, member string) bool {
	isFormat := formats.Functions[name+".parse"] != nil || formats.Functions[name+".text"] != nil
	return notTools[name] && (!isFormat || member == "" || formats.Functions[name+"."+member] != nil)
}

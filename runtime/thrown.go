package runtime

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sandmesh/sandmesh/runtime/internal/preflight"
)

const (
	tooDeep     = "the script nests too deeply: look for endless recursion, or use a loop"
	maxReport   = 128 << 10
	maxMessage  = 4_000
	maxWarnings = 10
	maxWarning  = 400
)

// thrown is the prelude's report of an exception. Name is empty for a value that is not an Error.
type thrown struct{ Name, Message, Stack, Tool, Code string }

func readThrown(report []byte) thrown {
	var t thrown
	if len(report) > maxReport || json.Unmarshal(report, &t) != nil {
		return thrown{Message: "a thrown value that cannot be read"}
	}
	t.Name, t.Message = guestText([]byte(t.Name), maxName), guestText([]byte(t.Message), maxMessage)
	t.Tool, t.Code = guestText([]byte(t.Tool), maxName), guestText([]byte(t.Code), maxName)
	return t
}

func (t thrown) String() string {
	if t.Name == "" {
		return "uncaught: " + t.Message
	}
	return t.Name + ": " + t.Message
}

func (t thrown) isStackOverflow() bool {
	return t.Name != "Error" && (t.Message == "Maximum call stack size exceeded" || t.Message == "stack overflow")
}

func (r *run) syntaxError(report []byte) *Error {
	t := readThrown(report)
	if t.isStackOverflow() {
		return Errorf(StackOverflow, "the script's text nests too deeply: simplify it")
	}
	return r.locate(Errorf(SyntaxError, "%s", t.Message), t.Stack)
}

func (r *run) uncaught(report []byte) *Error {
	t := readThrown(report)
	err := Errorf(ScriptError, "%s", t)
	switch name, isUndefined := strings.CutSuffix(t.Message, " is not defined"); {
	case t.Code != "":
		err = &Error{Code: ToolFailure, Message: t.Message, Tool: t.Tool, ToolCode: t.Code}
	case t.isStackOverflow():
		err = Errorf(StackOverflow, tooDeep)
	case t.Name == "TypeError" && mixesBigInt.MatchString(t.Message):
		err.Message += ": an integer beyond 2^53 is a BigInt; write Number(value), or BigInt(other) to stay exact"
	case isUndefined && preflight.Instead(name) != "":
		err.Message += ": " + preflight.Instead(name)
	case isUndefined && strings.Contains(name, "_"):
		err.Message += "; if it is a tool, write toolmesh." + name
	}
	return r.locate(err, t.Stack)
}

var mixesBigInt = regexp.MustCompile(`^(?:cannot convert BigInt to|Cannot mix BigInt|BigInt operands|bigint argument)`)

var scriptFrame = regexp.MustCompile(`[ (]` + scriptFile + `:(\d+):(\d+)`)

// locate gives err the place of the innermost frame that belongs to the script.
func (r *run) locate(err *Error, stack string) *Error {
	frame := scriptFrame.FindStringSubmatch(stack)
	if frame == nil {
		return err
	}
	line, lineErr := strconv.ParseInt(frame[1], 10, 32)
	column, columnErr := strconv.ParseInt(frame[2], 10, 32)
	if lineErr != nil || columnErr != nil {
		return err
	}
	return err.at(r.program.Origin.Submitted, r.startOfCall(err.Tool, r.offset(int(line), int(column))))
}

// offset turns the engine's position into a place in the submitted text.
func (r *run) offset(line, column int) int {
	if line == 1 {
		column = max(1, column-len(bodyPrefix))
	}
	return r.program.Offset(line, column)
}

// startOfCall moves an offset from a call's last argument, which is where the engine places the call, to the tool's
// name.
func (r *run) startOfCall(tool string, offset int) int {
	for _, use := range slices.Backward(r.program.Uses) {
		if use.Name == tool && use.Offset != preflight.Nowhere && use.Offset < offset {
			between := r.program.Origin.Submitted[use.Offset:offset]
			if strings.Count(between, "(") > strings.Count(between, ")") {
				return use.Offset
			}
			break
		}
	}
	return offset
}

func (r *run) warnUnhandled(report []byte) {
	if t := readThrown(report); t.Code != "" {
		r.warn("a call failed and nothing awaited it (" + t.Code + "): " + t.Message)
	} else {
		r.warn("a promise failed and nothing awaited it: " + t.String())
	}
}

func (r *run) warn(warning string) {
	warning = guestText([]byte(warning), maxWarning)
	if len(r.outcome.Warnings) < maxWarnings && !slices.Contains(r.outcome.Warnings, warning) {
		r.outcome.Warnings = append(r.outcome.Warnings, warning)
	}
}

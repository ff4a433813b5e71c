package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/web"
)

const maxErrorBytes = 16 << 10

// errRejected makes the SDK fail one message and keep the connection. The SDK does not export its
// value, but compares JSON-RPC errors by their code.
var errRejected = &jsonrpc.Error{Code: -32005, Message: "rejected by transport"}

type listingError struct {
	text       string
	turnedAway bool
	scopes     []string
}

func (s *server) listingError(cause error) *listingError {
	failure := &listingError{text: s.describe(cause), turnedAway: s.turnedAway(cause)}
	if status, ok := errors.AsType[*statusError](cause); ok && status.code == http.StatusForbidden {
		failure.scopes = status.scopes
	}
	return failure
}

// DemandedScopes implements [backend.ScopeDemand].
func (e *listingError) DemandedScopes() []string { return e.scopes }

func (e *listingError) Error() string { return e.text }
func (e *listingError) Is(target error) bool {
	return e.turnedAway && target == backend.ErrTurnedAway
}

func (s *server) turnedAway(err error) bool {
	if s.spec.Transport == backend.Stdio {
		return publicSummary(err) != notStarted
	}
	if known, ok := errors.AsType[*backend.Error](err); ok {
		return known.Code == backend.CodeAuthRequired || known.Code == backend.CodeUnauthorized
	}
	status, ok := errors.AsType[*statusError](err)
	return ok && status.refusesAccount()
}

// unsentError is the failure of a request that provably did not run.
type unsentError struct{ cause error }

func (e *unsentError) Error() string { return e.cause.Error() }
func (e *unsentError) Unwrap() error { return e.cause }

// wireError is a failure that a link found. The layers above wrap it in words of no use to a reader.
type wireError struct{ cause error }

func (e *wireError) Error() string        { return e.cause.Error() }
func (e *wireError) Unwrap() error        { return e.cause }
func (e *wireError) Is(target error) bool { return errors.Is(errRejected, target) }

// privateError is a failure whose text shows the operator's machine or network. Callers get only summary.
type privateError struct {
	summary string
	cause   error
}

func (e *privateError) Error() string { return e.cause.Error() }

type tooLargeError struct {
	size, limit int64
	// failed says that the answer is an error. Of an endless one, that is not known.
	failed, endless bool
}

func (e *tooLargeError) Error() string {
	size := strconv.FormatInt(e.size, 10)
	if e.endless {
		size = "more than " + size
	}
	if e.failed {
		return fmt.Sprintf("the tool failed, with an error of %s bytes that is too large to read", size)
	}
	return fmt.Sprintf("the tool ran, but its answer is %s bytes and the limit is %d; "+
		"ask for less at a time, or raise the backend's max_result", size, e.limit)
}

// serverError returns the JSON-RPC error that the server sent, if that is what err is.
func serverError(err error) *jsonrpc.Error {
	if _, ours := errors.AsType[*wireError](err); ours || errors.Is(err, sdk.ErrConnectionClosed) {
		return nil
	}
	rpc, _ := errors.AsType[*jsonrpc.Error](err)
	return rpc
}

// answered says that err is the server's own word on a request.
func answered(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.conclusive()
	}
	_, tooLarge := errors.AsType[*tooLargeError](err)
	return tooLarge || errors.Is(err, errBadList) || serverError(err) != nil
}

// describe words an error for people: bounded, and without secrets or the URL.
func (s *server) describe(err error) string {
	text := web.Cause(err).Error()
	if known, ok := errors.AsType[*backend.Error](err); ok {
		text = strings.TrimSuffix(known.Message+": "+known.Detail, ": ")
	} else if wire, ok := errors.AsType[*wireError](err); ok {
		text = wire.Error()
	} else if ended, ok := errors.AsType[*childError](err); ok {
		text = ended.Error()
	}
	return plaintext.Clip(s.secrets.Message(text), maxErrorBytes)
}

// laterRoundError is the failure of a call that the server had begun and asked to be continued.
type laterRoundError struct{ cause error }

func (e *laterRoundError) Error() string { return e.cause.Error() }

func (s *server) callError(ctx context.Context, err error) *backend.Error {
	if later, ok := errors.AsType[*laterRoundError](err); ok {
		if unsent, ok := errors.AsType[*unsentError](later.cause); ok {
			return s.callError(ctx, unsent.cause).Mark(backend.Unknown)
		}
		return s.callError(ctx, later.cause).Mark(backend.Unknown)
	}
	_, unsent := errors.AsType[*unsentError](err)
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		err = ctx.Err() // The caller may have given its context a cause of its own.
	}
	if known, ok := errors.AsType[*backend.Error](err); ok {
		failure := s.secrets.Failure(known)
		failure.Message = plaintext.Clip(failure.Message, maxErrorBytes)
		return failure
	}
	failure := &backend.Error{
		Code: backend.CodeUnavailable, Message: s.describe(err), Unanswered: !unsent && !answered(err),
	}
	status, isStatus := errors.AsType[*statusError](err)
	large, tooLarge := errors.AsType[*tooLargeError](err)
	switch rpc := serverError(err); {
	case isStatus:
		failure.HTTPStatus, failure.RetryAfter = status.code, status.retryAfter.Seconds()
		failure.Code, failure.Scopes = status.errorCode(unsent), status.scopes
	case tooLarge && large.failed:
		failure.Code, failure.Unanswered = backend.CodeToolFailed, true
	case tooLarge:
		failure.Code, failure.Unanswered, failure.Done = backend.CodeResponseTooLarge, large.endless, !large.endless
	case rpc != nil && !unsent:
		s.applyServerError(failure, rpc)
	case errors.Is(err, context.DeadlineExceeded):
		failure.Code = backend.CodeTimeout
		failure.Message = "the server did not answer in time; ask for less, or raise call_timeout"
		if unsent {
			failure.Message = "the server could not be reached in time; see its state with sandmesh check"
		}
	case errors.Is(err, context.Canceled):
		failure.Message = "the call was cancelled"
	}
	if summary := publicSummary(err); summary != "" && failure.Message == s.describe(err) {
		failure.Message, failure.Detail = summary, failure.Message
	}
	if unsent {
		failure.Message = "the call was not carried out: " + failure.Message
	}
	return failure
}

// publicSummary returns what stands in for an error that only admins may read, or "".
func publicSummary(err error) string {
	if private, ok := errors.AsType[*privateError](err); ok {
		return private.summary
	}
	if status, ok := errors.AsType[*statusError](err); ok && status.code/100 == 3 {
		return "the server answered with a redirect that cannot be followed"
	}
	return ""
}

func (s *server) applyServerError(failure *backend.Error, rpc *jsonrpc.Error) {
	failure.Code, failure.ProviderCode = backend.CodeToolFailed, strconv.FormatInt(rpc.Code, 10)
	failure.Unanswered = backend.OutcomeOfReport(rpc.Code, rpc.Message) == backend.Unknown
	text := rpc.Message
	if !isNull(rpc.Data) {
		text += " " + string(rpc.Data)
		failure.Details = rpc.Data
	}
	switch rpc.Code {
	case jsonrpc.CodeInvalidParams, jsonrpc.CodeInvalidRequest:
		failure.Code = backend.CodeInvalidInput
	case jsonrpc.CodeMethodNotFound:
		failure.Code = backend.CodeNotFound
	case jsonrpc.CodeInternalError:
		failure.Code = backend.CodeInternal
	case sdk.CodeURLElicitationRequired:
		text = "the tool asked for input on a web page: give the user its link, and then call again. " + text
	case sdk.CodeMissingRequiredClientCapabilities:
		text = needsInput(text, errNoDialog)
	}
	failure.Message = plaintext.Clip(s.secrets.Message(text), maxErrorBytes)
}

// errorCode maps a status to a ToolError code. For a call that was never made it describes the server.
func (e *statusError) errorCode(unsent bool) string {
	switch {
	case e.code == http.StatusUnauthorized:
		return backend.CodeUnauthorized
	case e.code == http.StatusForbidden:
		return backend.CodeForbidden
	case e.code == http.StatusTooManyRequests:
		return backend.CodeRateLimited
	case unsent:
		return backend.CodeUnavailable
	case e.code == http.StatusInternalServerError:
		return backend.CodeInternal
	case e.code == http.StatusBadRequest, e.code == http.StatusUnprocessableEntity,
		e.code == http.StatusRequestEntityTooLarge:
		return backend.CodeInvalidInput
	default:
		return backend.CodeUnavailable
	}
}

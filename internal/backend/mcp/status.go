package mcp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/web"
)

const maxDetail = 500

var (
	sessionComplaint = regexp.MustCompile(`(?i)(invalid|unknown|no valid|missing) session|` +
		`session( id)? (not found|expired)|not initialized|no transport found`)
	// transportCodes are the JSON-RPC codes with which servers turn a request away before any tool sees it.
	transportCodes = []int64{-32000, -32001, jsonrpc.CodeInvalidRequest}
)

// statusError is an HTTP status other than success.
type statusError struct {
	code       int
	retryAfter time.Duration
	asksToWait bool
	detail     string
	// sessionLost says that the server no longer knows the session, and so ran nothing.
	sessionLost bool
	// ownAccount says that the request had the entry's credential, if any.
	ownAccount bool
	// scopes are those that the server asks for as it refuses the account.
	scopes []string
}

func (e *statusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the server answered HTTP %d %s", e.code, http.StatusText(e.code)))
	if e.detail != "" {
		text += " (" + e.detail + ")"
	}
	switch {
	case e.sessionLost:
		return text + "; it no longer knows the session"
	case e.refusesAccount() && e.ownAccount:
		return text + "; check the backend's credential in api_key_env or headers"
	case e.code == http.StatusNotFound, e.code == http.StatusMethodNotAllowed:
		return text + "; check url and transport"
	case e.code/100 == 3:
		return text + "; put the new address in url"
	case e.retryAfter > 0:
		return fmt.Sprintf("%s; try again in %s", text, e.retryAfter.Round(time.Second))
	}
	return text
}

func (e *statusError) refusesAccount() bool {
	return e.code == http.StatusUnauthorized || e.code == http.StatusForbidden
}

// conclusive is false where the tool may have run all the same: a proxy gave up, or the server fell over.
func (e *statusError) conclusive() bool {
	return backend.OutcomeOfStatus(e.code, e.asksToWait) == backend.Refused
}

func (e *statusError) transient() bool {
	return e.code == http.StatusTooManyRequests || e.code == http.StatusConflict ||
		(e.code >= http.StatusInternalServerError && e.code != http.StatusNotImplemented)
}

// refusal reads a response that is not a success.
func (l *httpLink) refusal(req *http.Request, resp *http.Response, ex *exchange) (*http.Response, error) {
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxHead)) // The status says enough without it.
	env, _ := parseEnvelope(body)
	rpc := env.rpcError()

	status := &statusError{
		code: resp.StatusCode, ownAccount: l.ownAccount, retryAfter: web.RetryAfter(resp.Header.Get("Retry-After")),
	}
	status.asksToWait = resp.Header.Get("Retry-After") != ""
	if status.refusesAccount() {
		status.scopes = demandedScopes(resp)
	}
	detail := string(body)
	if rpc != nil {
		detail = rpc.Message
	} else if strings.Contains(resp.Header.Get("Content-Type"), "html") {
		detail = ""
	}
	if target, err := req.URL.Parse(resp.Header.Get("Location")); err == nil && resp.StatusCode/100 == 3 {
		detail = "to " + web.Origin(target)
	}
	status.detail = plaintext.Clip(plaintext.OneLine(l.tap.output.secrets.Message(detail)), maxDetail)

	if req.Method == http.MethodPost && (l.legacy || req.Header.Get("Mcp-Session-Id") != "") {
		byTransport := rpc == nil || !env.id().IsValid() || slices.Contains(transportCodes, rpc.Code)
		// The specification asks for 404; servers built from the TypeScript examples say 400.
		status.sessionLost = byTransport &&
			(status.code == http.StatusNotFound ||
				(status.code == http.StatusBadRequest && sessionComplaint.Match(body)))
	}
	if status.sessionLost {
		ex.undeliver()
		return nil, status
	}
	// Since 2026-07-28, ordinary JSON-RPC errors come with these two statuses.
	if (status.code == http.StatusBadRequest || status.code == http.StatusNotFound) && rpc != nil && !l.legacy {
		if msg, _ := l.tap.admit(&frame{data: body}); msg != nil {
			resp.StatusCode = http.StatusOK
			return withMessage(resp, msg)
		}
	}
	return nil, status
}

// demandedScopes reads the Bearer challenge (RFC 6750). Servers do not always name the error in that of a 403.
func demandedScopes(resp *http.Response) []string {
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("WWW-Authenticate")) // There are then none.
	for _, c := range challenges {
		fault := c.Params["error"]
		if c.Scheme == "bearer" &&
			(fault == "" || fault == "insufficient_scope" || resp.StatusCode == http.StatusUnauthorized) {
			return strings.Fields(c.Params["scope"])
		}
	}
	return nil
}

// suggestsLegacySSE says whether a failed handshake looks like a POST to a legacy server's stream.
func suggestsLegacySSE(err error) bool {
	if status, ok := errors.AsType[*statusError](err); ok {
		return status.code == http.StatusBadRequest || status.code == http.StatusNotFound ||
			status.code == http.StatusMethodNotAllowed
	}
	_, unreachable := errors.AsType[*wireError](err)
	return err != nil && (!unreachable || errors.Is(err, errNotMCP)) && serverError(err) == nil
}

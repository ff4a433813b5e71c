package connector

import (
	"net/http"
	"regexp"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext/markup"
)

// reasonBytes leaves room for a link to sign in.
const reasonBytes = 1200

// refusals tells a source's refusals by status or, since an MCP server has nothing else, by their words.
var refusals = []struct {
	code   string
	status int
	words  *regexp.Regexp
}{
	{
		backend.CodeRateLimited, http.StatusTooManyRequests,
		regexp.MustCompile(`(?i)(?:http|status|code|error)\W{1,3}429\b|rate.?limit|too many requests`),
	},
	{
		backend.CodeUnauthorized, http.StatusUnauthorized,
		regexp.MustCompile(`(?i)(?:http|status|code|error)\W{1,3}401\b|\bunauthori[sz]ed\b`),
	},
	{
		backend.CodeForbidden, http.StatusForbidden,
		regexp.MustCompile(`(?i)(?:http|status|code|error)\W{1,3}403\b|` +
			`\bforbidden\b|(?:access|permission) denied|\bEACCES\b`),
	},
	{
		backend.CodeNotFound, http.StatusNotFound,
		regexp.MustCompile(`(?i)(?:http|status|code|error)\W{1,3}404\b|\bnot found\b|\bENOENT\b`),
	},
}

func codeOf(failure *backend.Error) string {
	if failure.Code == backend.CodeAuthRequired || failure.Code == backend.CodeRateLimited {
		return failure.Code
	}
	for _, refusal := range refusals {
		if failure.HTTPStatus == refusal.status ||
			failure.Code == backend.CodeToolFailed && failure.HTTPStatus == 0 &&
				refusal.words.MatchString(failure.Message) {
			return refusal.code
		}
	}
	return failure.Code
}

// Fail makes a result of a denial, a rate limit or an unknown id. Any other failure stays one.
func (r Request) Fail(failure *backend.Error) (backend.Result, *backend.Error) {
	// A backend quotes the error page that it got.
	cause := markup.Label(failure.Message).Line(reasonBytes)
	reason := ""
	if cause != "" {
		reason = "(" + cause + ")"
	}
	worded := *failure
	// Where the request names nothing that could be missing, a source's "not found" means that the source is broken.
	namesNothing := r.tool == "search" || r.tool == "list" && r.Parent == ""
	fromSource := failure.Code != backend.CodeNotFound || failure.HTTPStatus != 0
	switch code := codeOf(failure); {
	case code == backend.CodeNotFound && namesNothing && fromSource:
		worded.Code, worded.Message = backend.CodeToolFailed, cause
	case code == backend.CodeForbidden || code == backend.CodeUnauthorized:
		return r.Refuse(code, r.sentence("denied"), reason), nil
	case code == backend.CodeAuthRequired:
		return r.Refuse(code, cause), nil
	case code == backend.CodeRateLimited:
		return r.refuse(code, failure.RetryAfter, r.sentence("rate_limited"), reason), nil
	case code == backend.CodeNotFound && r.tool == "get":
		return r.Refuse(code, r.sentence("not_found"), reason), nil
	case code == backend.CodeNotFound && r.tool == "search":
		return r.Refuse(code, r.sentence("no_hits"), reason), nil
	case code == backend.CodeNotFound:
		return r.Refuse(code, r.sentence("empty_list"), reason), nil
	case code == backend.CodeTimeout:
		worded.Message = r.sentence("timeout")
	default:
		worded.Code, worded.Message = code, cause
	}
	return backend.Result{}, &worded
}

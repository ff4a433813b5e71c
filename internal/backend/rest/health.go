package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

type healthReport struct {
	OK            bool   `json:"ok"`
	HTTPStatus    int    `json:"http_status,omitempty"`
	ErrorCode     string `json:"error_code,omitempty"`
	LatencyMS     int64  `json:"latency_ms"`
	CheckedAt     string `json:"checked_at"`
	AuthExpiresAt string `json:"auth_expires_at,omitempty"`
	Error         string `json:"error,omitempty"`
}

// checkHealth makes one attempt, and reports a failure as its result.
func (s *service) checkHealth(ctx context.Context, check *api.Health, class index.Access) backend.Result {
	ctx, cancel := ledger.WithTimeout(ctx, check.Timeout)
	defer cancel()
	began := time.Now()
	got, failure := s.probe(ctx, check.Request, class)
	report := healthReport{LatencyMS: time.Since(began).Milliseconds(), CheckedAt: began.UTC().Format(time.RFC3339)}
	if failure == nil {
		body := gjson.Parse(asString(got.body))
		report.HTTPStatus, report.AuthExpiresAt = got.status, s.secrets.Quote(asTime(check.ExpiresPath.Get(body)))
		switch {
		case got.status != check.ExpectStatus && !got.succeeded():
			failure = s.refusal(ctx, check.Request, got)
		case got.status != check.ExpectStatus && check.ExpectStatus != 0:
			failure = &backend.Error{
				Code: "unexpected_status", Message: fmt.Sprintf("got HTTP %d, want %d", got.status, check.ExpectStatus),
			}
		case check.ExpectPath != nil && !check.ExpectPath.Get(body).Exists():
			failure = &backend.Error{
				Code: protocolError, Message: "the answer has nothing at " + check.ExpectPath.String(),
			}
		}
	}
	if report.OK = failure == nil; !report.OK {
		report.ErrorCode, report.Error = failure.Code, s.secrets.Failure(failure).Message
		report.HTTPStatus = cmp.Or(report.HTTPStatus, failure.HTTPStatus)
		if slices.Contains([]string{dnsError, tlsError, connectionRefused, protocolError}, failure.ProviderCode) {
			report.ErrorCode = failure.ProviderCode
		}
	}
	return backend.Result{Value: jsontext.Marshal(report)}
}

func (s *service) probe(ctx context.Context, op *api.Operation, class index.Access) (*answer, *backend.Error) {
	args, failure := bind(op.Params, json.RawMessage("{}"), false)
	if failure != nil {
		return nil, failure
	}
	req, failure := newRequest(op, class, args, nil)
	if failure != nil {
		return nil, failure
	}
	return s.authorised(ctx, op, req)
}

// asTime spells a Unix time, in seconds or milliseconds, as RFC 3339. Text stays as it is.
func asTime(value gjson.Result) string {
	const firstMillis = 1e12
	switch {
	case value.Type != gjson.Number:
		return value.Str
	case value.Num >= firstMillis:
		return time.UnixMilli(value.Int()).UTC().Format(time.RFC3339)
	}
	return time.Unix(value.Int(), 0).UTC().Format(time.RFC3339)
}

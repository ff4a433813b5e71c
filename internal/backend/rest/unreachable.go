package rest

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/web"
)

// The kinds of failure to get an answer, as a ToolError's provider code and a health check's error code.
const (
	dnsError          = "dns_error"
	tlsError          = "tls_error"
	connectionRefused = "connection_refused"
	protocolError     = "protocol_error"
)

func interruption(ctx context.Context) *backend.Error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return backend.Errorf(backend.CodeTimeout, "no answer came in time; ask for less, or raise call_timeout")
	}
	return backend.Errorf(backend.CodeUnavailable, "the call was cancelled")
}

func (s *service) unreachable(ctx context.Context, address *url.URL, err error) *backend.Error {
	if ctx.Err() != nil {
		return interruption(ctx)
	}
	err = web.Cause(err)
	_, isDNS := errors.AsType[*net.DNSError](err)
	_, isCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	operation, _ := errors.AsType[*net.OpError](err)
	var kind, advice string
	switch {
	case errors.Is(err, web.ErrPrivate):
		return &backend.Error{
			Code: backend.CodeForbidden, Detail: "the address is " + address.Host,
			Message: "the request leads to a private, loopback or link-local address; " +
				"the operator can allow that with allow_private_url and allowed_hosts",
		}
	case isDNS:
		kind, advice = dnsError, "; check the backend's url"
	case isCertificate:
		kind, advice = tlsError, "; trust its certificate with SSL_CERT_FILE, or set tls_skip_verify"
	case strings.Contains(err.Error(), "tls: "):
		kind = tlsError
	case operation != nil && operation.Op == "dial":
		kind, advice = connectionRefused, "; check that the API runs at the backend's url"
	}
	return &backend.Error{
		Code: backend.CodeUnavailable, ProviderCode: cmp.Or(kind, protocolError),
		Message: "the API could not be reached or gave no answer",
		Detail:  fmt.Sprintf("the request to %s failed: %s%s", address.Host, s.secrets.Quote(err.Error()), advice),
	}
}

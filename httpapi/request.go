package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/gateway"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

const bodyTimeout = 30 * time.Second

// pathParam returns a part of the path, unescaped.
func pathParam(r *http.Request, key string) string {
	value := chi.URLParam(r, key)
	// The router matches on the escaped path only where that holds something like %2F.
	if plain, err := url.PathUnescape(value); err == nil && r.URL.RawPath != "" {
		return plain
	}
	return value
}

// readBody has a deadline of its own, since one on the whole server would also end long runs and streams.
// The body's memory is reserved in the request's account, for which it waits as long again.
func readBody(w http.ResponseWriter, r *http.Request, limit int64, timeout time.Duration) ([]byte, error) {
	connection := http.NewResponseController(w)
	waiting, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	source := &timedBody{http.MaxBytesReader(w, r.Body, limit), func() {
		_ = connection.SetReadDeadline(time.Now().Add(timeout))
	}}
	body, err := ledger.ReadAll(waiting, ledger.Request, source, r.ContentLength, limit+1)
	if err == nil {
		_ = connection.SetReadDeadline(time.Time{})
	}
	return body, err
}

// timedBody starts its clock at the first read.
type timedBody struct {
	io.Reader
	start func()
}

func (b *timedBody) Read(p []byte) (int, error) {
	if b.start != nil {
		b.start()
		b.start = nil
	}
	return b.Reader.Read(p)
}

// decodeBody ignores Content-Type, so that a plain curl -d works.
func (a *api) decodeBody(w http.ResponseWriter, r *http.Request, target any) error {
	limit := a.Gateway.LimitsOf(callerOf(r)).Request
	tooLarge := func() error {
		return access.Refuse(access.TooLarge, "the request body is larger than the limit of %d bytes: send less, or raise limits.request", limit)
	}
	if r.ContentLength > limit {
		return tooLarge()
	}
	body, err := readBody(w, r, limit, bodyTimeout)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return tooLarge()
	}
	if ledger.IsRefusal(err) {
		return a.Gateway.RefuseMemory(err)
	}
	if err != nil {
		return access.Refuse(access.BadRequest, "the request body did not arrive whole: send it again")
	}
	done, err := a.Gateway.BeginDecoding(r.Context(), body, gateway.DecodedCopies*int64(len(body)))
	if err != nil {
		return err
	}
	defer done()
	return gateway.Decode(body, target)
}

func decodeQuery(r *http.Request, target any) error {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return access.Refuse(access.BadRequest, "the query string is malformed: %v", err)
	}
	if len(values) == 0 {
		return nil
	}
	fields := map[string]string{}
	for name, all := range values {
		if len(all) > 1 {
			return access.Refuse(access.BadRequest, "the parameter %.80q is given %d times: give it once", name, len(all))
		}
		if !utf8.ValidString(all[0]) {
			return access.Refuse(access.BadRequest,
				"the parameter %.80q is not valid UTF-8: percent-encode it as UTF-8", name)
		}
		fields[name] = all[0]
	}
	return gateway.Decode(jsontext.Marshal(fields), target)
}

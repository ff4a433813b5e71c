// Package conceal hides the secrets of one connection to a backend, which grow as it gets tokens.
package conceal

import (
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config"
	"github.com/sandmesh/sandmesh/internal/redact"
)

const (
	tokensPerRole, maxRoles = 8, 128
	maxQuote                = 1024
)

// Secrets are credentials and the tokens that were got with them. They are safe for concurrent use.
type Secrets struct {
	address  string
	redactor atomic.Pointer[redact.Redactor]

	mu          sync.Mutex
	credentials []string
	tokens      map[string][]string
}

// New starts with an entry's own secrets.
func New(spec config.Backend) *Secrets {
	s := &Secrets{address: spec.URL, tokens: map[string][]string{}}
	s.AddCredentials(spec.Secrets...)
	return s
}

// AddCredentials hides values for good.
func (s *Secrets) AddCredentials(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credentials = slices.Compact(slices.Sorted(slices.Values(append(s.credentials, values...))))
	s.rebuild()
}

// AddToken remembers the last few values of each role, so that one that changes often cannot push out another.
func (s *Secrets) AddToken(role, value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tokens[role] == nil && len(s.tokens) >= maxRoles {
		role = ""
	}
	if known := s.tokens[role]; !slices.Contains(known, value) {
		s.tokens[role] = append(known[max(0, len(known)+1-tokensPerRole):], value)
		s.rebuild()
	}
}

func (s *Secrets) rebuild() {
	const shortestEncoded = 6
	all := slices.Concat(append(slices.Collect(maps.Values(s.tokens)), s.credentials)...)
	for _, value := range all {
		if len(value) >= shortestEncoded {
			for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding, base64.RawURLEncoding} {
				all = append(all, encoding.EncodeToString([]byte(value)))
			}
		}
	}
	s.redactor.Store(redact.New(all, s.address))
}

// Redactor hides the secrets that are known now.
func (s *Secrets) Redactor() *redact.Redactor { return s.redactor.Load() }

// Message hides every secret in an error, a warning or a log line.
func (s *Secrets) Message(text string) string { return s.Redactor().Message(text) }

// Quote makes text from outside fit for a message.
func (s *Secrets) Quote(text string) string { return redact.Clip(s.Message(text), maxQuote) }

// Failure returns a masked copy.
func (s *Secrets) Failure(failure *backend.Error) *backend.Error {
	masked := *failure
	masked.Message, masked.Detail, masked.ProviderCode = s.Message(failure.Message), s.Message(failure.Detail), s.Quote(failure.ProviderCode)
	return &masked
}

// Outcome returns a masked copy of what a backend's Call returned.
func (s *Secrets) Outcome(result backend.Result, err error) (backend.Result, *backend.Error) {
	if err != nil {
		failure, ok := errors.AsType[*backend.Error](err)
		if !ok {
			failure = &backend.Error{Code: backend.CodeInternal, Message: err.Error(), Unanswered: true}
		}
		return backend.Result{}, s.Failure(failure)
	}
	hide := s.Redactor()
	result.Value, result.Next, result.Warnings = hide.JSON(result.Value), hide.JSON(result.Next), s.messages(result.Warnings)
	result.Attachments = slices.Clone(result.Attachments)
	for i := range result.Attachments {
		a := &result.Attachments[i]
		a.MIMEType, a.URI, a.Data = hide.Text(a.MIMEType), hide.Text(a.URI), hide.Bytes(a.Data)
	}
	return result, nil
}

// Listing returns a masked copy.
func (s *Secrets) Listing(listing backend.Listing) backend.Listing {
	if listing.Err != nil {
		listing.Err = errors.New(s.Message(listing.Err.Error()))
	}
	hide := s.Redactor()
	listing.Warnings, listing.Tools = s.messages(listing.Warnings), slices.Clone(listing.Tools)
	for i := range listing.Tools {
		tool := &listing.Tools[i]
		tool.Description, tool.Notes = hide.Text(tool.Description), hide.Text(tool.Notes)
		tool.InputSchema, tool.OutputSchema = hide.JSON(tool.InputSchema), hide.JSON(tool.OutputSchema)
	}
	return listing
}

func (s *Secrets) messages(messages []string) (hidden []string) {
	for _, message := range messages {
		hidden = append(hidden, s.Message(message))
	}
	return hidden
}

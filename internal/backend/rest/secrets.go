package rest

import (
	"encoding/base64"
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
	maxMessage              = 1024
)

// secrets is all that one backend must not show: its credentials, and the tokens that it got with them.
type secrets struct {
	address  string
	redactor atomic.Pointer[redact.Redactor]

	mu          sync.Mutex
	credentials []string
	tokens      map[string][]string
}

func newSecrets(spec config.Backend) *secrets {
	s := &secrets{address: spec.URL, tokens: map[string][]string{}}
	s.addCredentials(spec.Secrets...)
	return s
}

func (s *secrets) addCredentials(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credentials = slices.Compact(slices.Sorted(slices.Values(append(s.credentials, values...))))
	s.rebuild()
}

// addToken remembers the last few values of each role, so that one that changes often cannot push out another.
func (s *secrets) addToken(role, value string) {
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

func (s *secrets) rebuild() {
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

func (s *secrets) hide() *redact.Redactor { return s.redactor.Load() }

// quote makes text from outside fit for a message.
func (s *secrets) quote(text string) string { return redact.Clip(s.hide().Message(text), maxMessage) }

func (s *secrets) failure(failure *backend.Error) *backend.Error {
	masked := *failure
	masked.Message, masked.ProviderCode = s.hide().Message(failure.Message), s.quote(failure.ProviderCode)
	masked.Detail = s.hide().Message(failure.Detail)
	return &masked
}

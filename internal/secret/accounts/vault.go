package accounts

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/secret/signin"
	"github.com/sandmesh/sandmesh/internal/store"
)

// The kinds of secret in the store. Only the first two do not expire.
const (
	kindCredential = "credential"
	kindProvider   = "provider"
	kindAttempt    = "sign_in"
	kindClient     = "client"
	kindScopes     = "scopes"
	kindConsent    = "consent"
)

// lockTimeout outlasts a holder's request for a token.
const lockTimeout = 40 * time.Second

var errUnreadable = errors.New("it was sealed with a key that is not in SANDMESH_SEAL_KEYS, or is damaged")

// record is all that is kept of one account.
type record struct {
	// ID changes when a person changes the record, and not when a token is renewed.
	ID    string
	Since time.Time
	Given Input
	// Host is the backend's when Given was. Its name alone could come to stand for another service.
	Host  string
	Grant *signin.Grant
	// Target is the hash of what Grant may be sent to.
	Target string
	// Refused is when the backend began to refuse the account, or zero.
	Refused time.Time `json:",omitzero"`
}

func sealContext(key store.SecretKey) []string {
	return []string{"account", key.Kind, key.User, key.Backend}
}

func (s *Service) open(secret store.Secret, into any) error {
	plain, err := s.opts.Keys.Open(secret.Sealed, sealContext(secret.SecretKey)...)
	if err != nil || json.Unmarshal(plain, into) != nil {
		return errUnreadable
	}
	return nil
}

func (s *Service) read(ctx context.Context, key store.SecretKey, into any) error {
	secret, err := s.opts.Store.Secret(ctx, key)
	if err != nil {
		return err
	}
	return s.open(secret, into)
}

func (s *Service) write(ctx context.Context, key store.SecretKey, value any, expires time.Time) error {
	sealed := s.opts.Keys.Seal(jsontext.Marshal(value), sealContext(key)...)
	return s.opts.Store.PutSecret(ctx, store.Secret{SecretKey: key, Sealed: sealed, Expires: expires})
}

// lock is held for every change to a record, so that a renewal cannot bring back one that was replaced.
func (s *Service) lock(ctx context.Context, key store.SecretKey) (unlock func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	return s.opts.Store.Lock(ctx, string(jsontext.Marshal(sealContext(key))))
}

func (s *Service) locked(ctx context.Context, key store.SecretKey, change func() error) error {
	unlock, err := s.lock(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	return change()
}

func storeFailure(err error) *backend.Error {
	return &backend.Error{Code: backend.CodeStoreUnavailable, Message: "the store of credentials cannot be used now; try again later", Detail: err.Error()}
}

// Stored describes one stored account.
type Stored struct {
	Backend string    `json:"backend"`
	User    string    `json:"user"`
	Kind    string    `json:"kind"`
	Updated time.Time `json:"updated_at"`
	// Key is current, old or unknown: the one that it is sealed with.
	Key string `json:"key"`
}

// List returns every user's accounts, the oldest first.
func (s *Service) List(ctx context.Context) ([]Stored, error) {
	secrets, err := s.opts.Store.BackendSecrets(ctx, "")
	all := []Stored{}
	for _, secret := range secrets {
		if secret.Kind != kindCredential {
			continue
		}
		var r record
		stored := Stored{Backend: secret.Backend, User: secret.User, Kind: KindSecret, Updated: secret.Updated, Key: "current"}
		switch {
		case s.open(secret, &r) != nil:
			stored.Kind, stored.Key = "unknown", "unknown"
		case !s.opts.Keys.IsCurrent(secret.Sealed):
			stored.Key = "old"
		}
		if r.Grant != nil && r.Given.empty() {
			stored.Kind = KindOAuth
		}
		if !r.Since.IsZero() {
			stored.Updated = r.Since
		}
		all = append(all, stored)
	}
	return all, err
}

// Rotate seals every account under the newest key. It leaves those that it cannot open, and names them in its error.
func (s *Service) Rotate(ctx context.Context) (resealed int, _ error) {
	secrets, err := s.opts.Store.BackendSecrets(ctx, "")
	if err != nil {
		return 0, err
	}
	var faults []error
	for _, secret := range secrets {
		if secret.Kind != kindCredential || s.opts.Keys.IsCurrent(secret.Sealed) {
			continue
		}
		err := s.locked(ctx, secret.SecretKey, func() error {
			var value json.RawMessage
			if err := s.read(ctx, secret.SecretKey, &value); err != nil {
				return err
			}
			return s.write(ctx, secret.SecretKey, value, time.Time{})
		})
		switch {
		case err == nil:
			resealed++
		case errors.Is(err, errUnreadable):
			faults = append(faults, fmt.Errorf("the credential of user %q for %q is left as it is: %w", secret.User, secret.Backend, err))
		case !errors.Is(err, store.ErrNotFound):
			return resealed, err
		}
	}
	s.record(ctx, "", "credentials_rotate", fmt.Sprint("sealed anew: ", resealed))
	return resealed, errors.Join(faults...)
}

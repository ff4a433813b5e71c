package accounts

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/store"
)

// How an account is connected.
const (
	KindSecret = "secret"
	KindOAuth  = "oauth"
)

// Status is what a user may know of an account.
type Status struct {
	Backend   string `json:"backend"`
	Kind      string `json:"kind"`
	Connected bool   `json:"connected"`
	// Fields name the values that [Service.Set] takes.
	Fields  []string  `json:"fields,omitempty"`
	Updated time.Time `json:"updated_at,omitzero"`
	// Header is set where nothing is stored, and each request must bring the secret in it.
	Header string `json:"header,omitempty"`
	// Problem says why what is stored does not work. Refused is set if that is the backend's own word.
	Problem string    `json:"problem,omitempty"`
	Refused time.Time `json:"refused_at,omitzero"`
}

func takesNoAccount(name string) *backend.Error {
	return backend.Errorf(backend.CodeNotFound, "there is no backend %.200q that you can connect an account to", name)
}

// Status fails with not_found for a shared backend that shows no sign of wanting a sign-in.
func (s *Service) Status(ctx context.Context, ref Ref) (Status, *backend.Error) {
	u := s.find(ref.Backend)
	if u == nil || u.spec.Account.Exchange != nil ||
		!u.spec.Account.PerUser && !u.wantsSignIn() && !u.listing.signedIn() && !u.spec.Account.OAuth.Wanted {
		return Status{}, takesNoAccount(ref.Backend)
	}
	if account := &u.spec.Account; account.PerUser && !account.Stored {
		return Status{Backend: ref.Backend, Kind: KindSecret, Header: account.RequestHeaders[0]}, nil
	}
	c, failure := u.stored(ctx, ref.User)
	if failure != nil && failure.Code != backend.CodeAuthRequired {
		return Status{}, failure
	}
	if u.spec.Account.PerUser {
		u.learnKind(ctx)
	}
	status := Status{Backend: ref.Backend, Kind: u.kind(), Connected: failure == nil, Updated: c.record.Since.UTC()}
	if failure != nil && failure.Message != noAccount {
		status.Problem = failure.Message
	} else if refused := c.record.Refused; !refused.IsZero() {
		status.Connected, status.Refused = false, refused.UTC()
		status.Problem = "the backend refused this credential"
		if u.spec.Program().Command != "" {
			// A program that ends does not say whether the credential was the cause.
			status.Problem = "the server did not start with this credential"
		}
	}
	if c.grant != nil && c.values == nil {
		status.Kind = KindOAuth
	}
	n, _ := u.needs()
	status.Fields = fieldNames(n.fields)
	return status, nil
}

// Fields returns the names of the values that [Service.Set] takes, or why it takes none.
func (s *Service) Fields(name string) ([]string, *backend.Error) {
	n, failure := s.settable(name)
	return fieldNames(n.fields), failure
}

func (s *Service) settable(name string) (needs, *backend.Error) {
	switch u := s.find(name); {
	case u == nil || !u.spec.Account.PerUser:
		return needs{}, backend.Errorf(backend.CodeInvalidInput, `the backend %.200q is not "per_user", so its secret belongs in the configuration`, name)
	case u.spec.Account.Exchange != nil:
		return needs{}, backend.Errorf(backend.CodeInvalidInput,
			"this backend takes no credential: it knows you by your sign-in to Sandmesh")
	case !u.spec.Account.Stored:
		return needs{}, backend.Errorf(backend.CodeInvalidInput, "this backend's credentials are not stored; send yours in the header %s", u.spec.Account.RequestHeaders[0])
	default:
		return u.needs()
	}
}

// Set replaces a user's credential or sign-in.
func (s *Service) Set(ctx context.Context, ref Ref, given Input) *backend.Error {
	n, failure := s.settable(ref.Backend)
	if failure != nil {
		return failure
	}
	values, err := given.resolve(n.fields)
	if err != nil {
		return backend.Errorf(backend.CodeInvalidInput, "%v", err)
	}
	for _, field := range n.fields {
		if value := unwrap(field, values[field.Name]); value != "" {
			values[field.Name] = value
		}
	}
	given = Input{Values: values}
	if len(n.fields) == 1 {
		given = Input{Secret: values[n.fields[0].Name]} // It outlives a change of the field's name.
	}
	return s.replace(ctx, ref, record{Given: given, Host: n.host}, "credential_set")
}

func (s *Service) replace(ctx context.Context, ref Ref, r record, action string) *backend.Error {
	r.ID, r.Since = rand.Text(), time.Now()
	if err := s.locked(ctx, ref.key(), func() error { return s.write(ctx, ref.key(), r, time.Time{}) }); err != nil {
		return storeFailure(err)
	}
	s.changed(ctx, ref, action)
	return nil
}

// Delete forgets an account, also one of a backend that is no longer configured.
func (s *Service) Delete(ctx context.Context, ref Ref) (existed bool, _ *backend.Error) {
	err := s.locked(ctx, ref.key(), func() error { return s.opts.Store.DeleteSecret(ctx, ref.key()) })
	switch {
	case errors.Is(err, store.ErrNotFound):
		return false, nil
	case err != nil:
		return false, storeFailure(err)
	}
	s.changed(ctx, ref, "credential_delete")
	return true, nil
}

package store

import "context"

const selectSecrets = "SELECT user_name, backend, kind, sealed, updated, expires FROM secrets WHERE expires > {now} "

func (s *Secret) fields() []any {
	return []any{&s.User, &s.Backend, &s.Kind, &s.Sealed, &s.Updated, &s.Expires}
}

func (k SecretKey) id() []byte { return digest(k.User, k.Backend, k.Kind) }

func (d *database) PutSecret(ctx context.Context, secret Secret) error {
	return d.write(ctx, func(s session) error {
		return s.exec(`INSERT INTO secrets (id, owner, user_name, backend, kind, sealed, updated, expires) VALUES (?, ?, ?, ?, ?, ?, {now}, ?)
			ON CONFLICT (id) DO UPDATE SET sealed = excluded.sealed, expires = excluded.expires,
				updated = CASE WHEN excluded.updated > secrets.updated THEN excluded.updated ELSE secrets.updated + 1 END`,
			secret.id(), owner(secret.User), secret.User, secret.Backend, secret.Kind, secret.Sealed, secret.Expires)
	})
}

func (d *database) Secret(ctx context.Context, key SecretKey) (secret Secret, err error) {
	err = d.read(ctx, func(s session) error { return s.one(secret.fields(), selectSecrets+"AND id = ?", key.id()) })
	return secret, err
}

func (d *database) DeleteSecret(ctx context.Context, key SecretKey) error {
	return d.write(ctx, func(s session) error {
		return s.change(ErrNotFound, "DELETE FROM secrets WHERE id = ? AND expires > {now}", key.id())
	})
}

func (d *database) UserSecrets(ctx context.Context, user string) ([]Secret, error) {
	return d.listSecrets(ctx, "AND owner = ? AND user_name = ?", owner(user), user)
}

func (d *database) BackendSecrets(ctx context.Context, backend string) ([]Secret, error) {
	if backend == "" {
		return d.listSecrets(ctx, "")
	}
	return d.listSecrets(ctx, "AND backend = ?", backend)
}

func (d *database) listSecrets(ctx context.Context, condition string, args ...any) (secrets []Secret, err error) {
	err = d.read(ctx, func(s session) error {
		secrets, err = list(s, (*Secret).fields, selectSecrets+condition+" ORDER BY updated, id", args...)
		return err
	})
	return secrets, err
}

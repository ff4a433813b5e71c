package accounts

import (
	"testing"

	"github.com/sandmesh/sandmesh/internal/backend"
)

func TestUnwrap(t *testing.T) {
	bearer := backend.Field{Name: "Authorization", In: backend.InHeader, Prefix: "Bearer "}
	for _, c := range []struct {
		field        backend.Field
		pasted, want string
	}{
		{bearer, `"Authorization: bearer  x"`, "x"},
		{bearer, "Bearer\u00a0'x'", "x"},
		{bearer, "Basic eDp5", "Basic eDp5"},
		{bearer, "Bearerx", "Bearerx"},
		{bearer, "Bearer Bearer x", "x"},
		{bearer, "Bearer: x", "x"},
		{bearer, `'Authorization': 'Bearer x'`, "x"},
		{bearer, "\u200bx\u200e", "x"},
		{bearer, `"x'`, `"x'`},
		{bearer, "user:x", "user:x"},
		{backend.Field{Name: "X-Api-Key", In: backend.InHeader}, "x-api-key: x", "x"},
		{backend.Field{Name: "X-Pw", In: backend.InHeader}, `"x"`, `"x"`},
		{backend.Field{Name: "DESK_PW", In: backend.InEnv}, `'x'`, `'x'`},
		{backend.Field{Name: "DB_SECRET", In: backend.InEnv}, "bearer ofnews", "bearer ofnews"},
		{backend.Field{Name: "KEYSTORE_PASSPHRASE", In: backend.InEnv}, `"x"`, `"x"`},
		{backend.Field{Name: "kennwort", In: backend.InCredential}, `"x"`, `"x"`},
		{backend.Field{Name: "Authorization", In: backend.InHeader}, "Bearer x", "Bearer x"},
		{backend.Field{Name: "X-Api-Key", In: backend.InHeader}, "Bearer x", "x"},
		{backend.Field{Name: "GITHUB_TOKEN", In: backend.InEnv}, "“Bearer x”", "x"},
		{backend.Field{Name: "AUTH_HEADER", In: backend.InEnv}, "Bearer x", "Bearer x"},
		{backend.Field{Name: "PGPASSWORD", In: backend.InEnv}, `"x"`, `"x"`},
		{backend.Field{Name: "account", In: backend.InCredential}, `{"a": "b"}`, `{"a": "b"}`},
	} {
		if got := unwrap(c.field, c.pasted); got != c.want {
			t.Errorf("%s: %q gives %q, want %q", c.field.Name, c.pasted, got, c.want)
		}
	}
}

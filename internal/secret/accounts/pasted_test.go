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

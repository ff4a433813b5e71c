package gateway_test

import (
	"strings"
	"testing"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/gateway"
)

func TestTypesPastTheirLimitAreRefused(t *testing.T) {
	f := start(t)
	parts, err := gateway.TypesWithin(f.Gateway, t.Context(), access.Local(), 1<<20)
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, strings.Join(parts, ""), "function m_write(")
	_, err = gateway.TypesWithin(f.Gateway, t.Context(), access.Local(), 100)
	wantRefusal(t, err, access.TooLarge)
}

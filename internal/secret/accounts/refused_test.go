package accounts_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/secret/accounts"
	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
)

func (r *replica) status(user string) string {
	status, _ := r.Status(r.t.Context(), accounts.Ref{Backend: "m", User: user})
	text, _ := json.Marshal(status)
	return string(text)
}

func TestEveryReplicaKnowsThatASecretWasRefused(t *testing.T) {
	for _, code := range []int{http.StatusUnauthorized, http.StatusForbidden} {
		server := mockmcp.HTTP(t, mockmcp.Options{Tools: []string{mockmcp.Tool("echo")}})
		var refusing atomic.Bool
		server.Intercept(func(w http.ResponseWriter, r *http.Request, _ string) bool {
			refused := refusing.Load() && r.Header.Get("Authorization") != ""
			if refused {
				w.WriteHeader(code)
			}
			return refused
		})
		d := deploy(t, object{"url": server.Spec.URL, "per_user": true}, nil)
		one, other := d.start(), d.start()
		call := func() string { return one.call(t.Context(), access.Caller{User: "ann"}, "echo", "{}") }
		one.set("ann", accounts.Input{Secret: "the-secret-of-ann"})

		refusing.Store(true)
		want(t, call(), http.StatusText(code))
		mockmcp.Eventually(t, "the refusal to be known", func() bool {
			return strings.Contains(other.status("ann"), "refused_at")
		})
		want(t, other.status("ann"), `"connected":false`, "refused this credential")
		want(t, other.status("bob"), "!refused", "!problem")

		refusing.Store(false)
		want(t, call(), "!"+http.StatusText(code))
		want(t, other.status("ann"), `"connected":true`, "!refused")
	}
}

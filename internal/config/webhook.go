package config

import (
	"encoding/base64"
	"strings"

	"github.com/sandmesh/sandmesh/internal/config/variables"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/web"
)

// Webhook is where waiting calls are announced.
type Webhook struct {
	// URL may hold a secret.
	URL string
	// Keys all sign each message, so that one can be replaced without a gap.
	Keys [][]byte
}

var webhookKeys = []string{"url", "secret_env"}

func (r *File) webhook(n *document.Node) (hook Webhook) {
	if !r.section(n, webhookKeys) {
		return hook
	}
	hook.URL = r.requiredSetting(n, "url")
	r.holdParts(`"webhook"`, "", hook.URL)
	if hook.URL != "" && web.ParseURL(hook.URL) == nil {
		r.Fault(n.Get("url"), `the webhook's "url" must be an address such as https://hooks.example.com/sandmesh`)
	}
	const advice = "make one with: echo whsec_$(openssl rand -base64 32)"
	name := r.Text(n.Get("secret_env"))
	if !variables.IsName(name) || strings.HasPrefix(name, "whsec_") {
		r.Fault(n, `"webhook" needs "secret_env", the name of a variable such as HOOK_SECRET, and not the secret`)
		return hook
	}
	secrets := strings.Fields(r.Variable(name))
	if len(secrets) == 0 {
		r.Fault(n, `the variable that "secret_env" names has no value; %s`, advice)
	}
	for _, secret := range secrets {
		encoded := strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "=")
		r.hold("the variable "+name, secret)
		r.hold("the variable "+name, encoded)
		const leastKey = 24
		key, err := base64.RawStdEncoding.DecodeString(encoded)
		if err != nil || len(key) < leastKey {
			r.Fault(n, `the variable that "secret_env" names must hold whsec_ and at least %d bytes in Base64; %s`,
				leastKey, advice)
		}
		hook.Keys = append(hook.Keys, key)
	}
	return hook
}

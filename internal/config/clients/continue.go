package clients

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/document"
)

var continueReference = regexp.MustCompile(`\$\{\{\s*(?:secrets|inputs)\.([^}\s]+)\s*\}\}`)

func (d *draft) fromContinue() {
	if d.entry.Get("uses") != nil {
		d.skip("a block that Continue fetches")
		return
	}
	for _, option := range d.Members(d.take("requestOptions")) {
		switch option.Key {
		case "headers":
			d.put("headers", option)
		case "proxy":
			d.refuseSet(option, "requests would bypass the proxy")
		case "clientCertificate", "caBundlePath":
			d.refuseSet(option, "other certificates would be used")
		default:
			d.warn(`%s under "requestOptions" is not a key that Sandmesh reads, and is ignored`, decode.Label(option))
		}
	}
	if key := d.take("apiKey"); d.Text(key) != "" {
		d.putIn("headers", "Authorization", document.NewString("Bearer "+key.Text()))
	}
	d.convertTexts(expanded, references(continueReference, func(groups []string) string {
		return d.reference("", document.NewString(groups[1]).As("secrets", d.line)).Text()
	}))
	d.putTimeout("start_timeout", d.take("connectionTimeout"), time.Millisecond)
	d.drop("serverName", "faviconUrl", "sourceFile", "sourceSlug")
}

// Settings returns the file's root without the client's own keys that Sandmesh would take for its settings.
// Those are Continue's rules, which are instructions for its model.
func (r *Reader) Settings() *document.Node {
	rules := r.Root.Get("rules")
	if r.Format != Continue || rules == nil || rules.Is(document.Object) {
		return r.Root
	}
	// A rule with any of our keys stays, so that a slip in it is reported.
	ours := slices.DeleteFunc(slices.Clone(rules.Items()), func(rule *document.Node) bool {
		return cmp.Or(rule.Get("tools"), rule.Get("if"), rule.Get("then")) == nil
	})
	if len(ours) == 0 {
		return r.Root.Without("rules")
	}
	return r.Root.Without("rules").Append(document.NewArray(ours...).As("rules", rules.Line))
}

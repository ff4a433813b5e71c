package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/document"
)

var (
	patternKeys = []string{"allow", "deny", "approve", "approver"}
	classKeys   = []string{"access", "deny_access", "approve_access"}
	roleKeys    = slices.Concat(patternKeys, classKeys,
		[]string{"separate_approver", "auditor", "admin", "limits", "rate"})
	// roleLimitKeys leaves out what all callers share.
	roleLimitKeys = slices.DeleteFunc(slices.Clone(limitKeys), func(key string) bool { return key == "total_memory" })

	// foreignWildcard finds the syntax of regular expressions and shells, which patterns take literally.
	foreignWildcard = regexp.MustCompile(`\.[*+]|[?\[\]{}|^$,]|^!`)
)

func (r *File) roles(n *document.Node) map[string]access.Role {
	if n == nil {
		return nil
	}
	if n.Absent() {
		r.Fault(n, `"roles" has no value; define roles below it, or remove it to give every caller every tool`)
	}
	roles := map[string]access.Role{}
	for _, role := range r.Members(n) {
		roles[role.Key] = r.role(role)
	}
	return roles
}

func (r *File) role(n *document.Node) access.Role {
	r.CheckKeys(n, roleKeys)
	role := access.Role{
		Allow: r.rolePatterns(n.Get("allow")), Deny: r.rolePatterns(n.Get("deny")),
		Approve:    r.rolePatterns(n.Get("approve")),
		DenyAccess: r.Texts(n.Get("deny_access")), ApproveAccess: r.Texts(n.Get("approve_access")),
		SeparateApprover: r.Bool(n.Get("separate_approver"), false),
		Auditor:          r.Bool(n.Get("auditor"), false),
		Admin:            r.Bool(n.Get("admin"), false),
		Rate:             r.Rate(n.Get("rate")),
	}
	if access := n.Get("access"); access != nil {
		// A list whose last item was removed must not turn into no restriction.
		role.Access = append([]string{}, r.Texts(access)...)
		switch {
		case len(role.Allow) == 0:
			r.Warn(access, `role %s: "access" only narrows "allow", so it gives no tools; add allow: ["*"]`,
				decode.Label(n))
		case len(role.Access) == 0:
			r.Warn(access, `role %s: "access" is empty, so it gives no tools; remove the key to allow every class`,
				decode.Label(n))
		}
	}
	if approver := n.Get("approver"); !approver.Is(document.String) {
		role.Approver = r.rolePatterns(approver)
	} else if r.Bool(approver, false) {
		role.Approver = []string{"*"}
	}
	r.CheckKeys(n.Get("limits"), roleLimitKeys)
	r.readLimits(n.Get("limits"), &role.Limits)
	return role
}

func (r *File) rolePatterns(n *document.Node) (patterns []string) {
	for _, item := range r.Items(n) {
		pattern := strings.TrimSpace(item.Text())
		backend, tool, _ := strings.Cut(pattern, "/")
		switch {
		case pattern == "*":
		case backend == "" || tool == "":
			r.Fault(item, `an item of %s must be "*" or "<backend>/<tool>", not a name in scripts: `+
				`write "github/*" for github_*`, decode.Label(item))
		case foreignWildcard.MatchString(pattern):
			r.Warn(item, `an item of %s looks like a regular expression or a list, but only * is special: `+
				`write "github/list_*", one pattern to an item`, decode.Label(item))
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

// checkRoleBackends runs when all backends are known.
func (r *File) checkRoleBackends(root *document.Node, config *Config) {
	names := []string{backend.Saved}
	for _, backend := range config.Backends {
		names = append(names, backend.Name)
	}
	var classes []string
	for _, role := range r.Members(root.Get("roles")) {
		for _, item := range listed(role, patternKeys) {
			pattern := strings.TrimSpace(item.Text())
			matches := func(name string) bool { return access.MatchesBackend(pattern, name) }
			if strings.Contains(pattern, "/") && !slices.ContainsFunc(names, matches) {
				backend, _, _ := strings.Cut(pattern, "/")
				advice := ""
				if near, _ := decode.Nearest(backend, names); near != "" {
					advice = "; the nearest is " + decode.Quote(near)
				}
				r.Warn(item, "role %s: no backend matches %s, so that pattern has no effect%s", decode.Label(role),
					decode.Quote(backend), advice)
			}
		}
		for _, item := range listed(role, classKeys) {
			if classes == nil && !slices.Contains(accessClasses, item.Text()) {
				classes = r.knownClasses(config.Backends)
			}
			if classes != nil && !slices.Contains(classes, item.Text()) {
				r.Fault(item, "role %s: no tool can have the access class %s; use %s", decode.Label(role),
					decode.Quote(item.Text()), strings.Join(classes, ", "))
			}
		}
	}
}

// listed returns the single values in a mapping's lists under these keys.
func listed(n *document.Node, keys []string) (items []*document.Node) {
	for _, key := range keys {
		if list := n.Get(key); list.Is(document.Array) {
			items = append(items, list.Children()...)
		}
	}
	return slices.DeleteFunc(items, func(item *document.Node) bool { return item.Kind != document.String })
}

// knownClasses adds the classes that backends make up to the usual ones.
func (r *File) knownClasses(specs []backend.Spec) []string {
	classes := slices.Clone(accessClasses)
	for _, spec := range specs {
		for _, kind := range r.kinds {
			if kind.Name != spec.Transport || kind.AccessClasses == nil {
				continue
			}
			for _, class := range kind.AccessClasses(spec) {
				if !slices.Contains(classes, class) {
					classes = append(classes, class)
				}
			}
		}
	}
	return classes
}

package access

import (
	"cmp"
	"slices"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access/rules"
)

// Rights are what one caller may do under one configuration.
type Rights struct {
	// Auditor may see everybody's runs; Admin, backends' errors and the metrics.
	Auditor, Admin bool

	// only, unless nil, has the patterns that a request has narrowed its rights to.
	only []string

	roles []Role
	names []string
	rules []*rules.Rule
	// unrestricted says that there are no roles to go by.
	unrestricted, local, visitor bool
}

// Rights returns a caller's. A role that is not defined gives none, and neither does the zero caller have any.
func (p Policy) Rights(who Caller) Rights {
	// A request can outlast a reload, and must not join its old key to the new roles.
	if who.Current != nil {
		who = who.Current()
	}
	if who.IsNobody() {
		return Rights{}
	}
	if origin, ok := who.Site(); ok {
		return p.visitorRights(origin)
	}
	r := Rights{rules: p.Rules, unrestricted: p.Roles == nil, local: who.IsLocal()}
	names := who.Roles
	if r.local {
		names, r.Auditor, r.Admin = []string{DefaultRole}, true, true
	}
	for _, name := range names {
		if role, ok := p.Roles[name]; ok {
			r.roles, r.names = append(r.roles, role), append(r.names, name)
			r.Auditor, r.Admin = r.Auditor || role.Auditor, r.Admin || role.Admin
		}
	}
	return r
}

// visitorRole can narrow what sites publish, and lower its limits. It cannot add a tool.
const visitorRole = "public"

func (p Policy) visitorRights(origin string) Rights {
	set := p.Roles[visitorRole]
	// Nobody can be asked on a visitor's behalf.
	role := Role{
		Access: []string{string(index.Read)}, Limits: set.Limits, Rate: set.Rate,
		Deny: slices.Concat(set.Deny, set.Approve), DenyAccess: slices.Concat(set.DenyAccess, set.ApproveAccess),
	}
	for _, site := range p.Sites {
		if site.Origin == origin {
			role.Allow = append(role.Allow, site.Tools...)
		}
	}
	return Rights{roles: []Role{role}, rules: p.Rules, visitor: true}
}

// Roles returns the names of the caller's roles that are defined, sorted.
func (r Rights) Roles() []string { return slices.Sorted(slices.Values(r.names)) }

// Unrestricted says that [Rights.Allows] is true for every tool.
func (r Rights) Unrestricted() bool { return r.unrestricted && r.only == nil }

// Allows says that no role denies the tool, and that some role allows it in each of its classes.
func (r Rights) Allows(tool *index.Tool) bool {
	if r.only != nil && !anyMatches(r.only, tool.Backend, tool.Tool) {
		return false
	}
	return r.allowsAs(tool, classOf(tool)) && (!isUndeclared(tool) || r.allowsAs(tool, string(index.Dangerous)))
}

func (r Rights) allowsAs(tool *index.Tool, class string) bool {
	allowed := r.unrestricted
	for i := range r.roles {
		role := &r.roles[i]
		if slices.Contains(role.DenyAccess, class) || anyMatches(role.Deny, tool.Backend, tool.Tool) {
			return false
		}
		fits := role.Access == nil || slices.Contains(role.Access, class)
		allowed = allowed || fits && anyMatches(role.Allow, tool.Backend, tool.Tool)
	}
	return allowed
}

// AllowsInside is [Rights.Allows] for the calls of a script tool. To publish one on a site is to let it read what it
// needs.
func (r Rights) AllowsInside(tool *index.Tool) bool {
	if r.visitor {
		role := r.roles[0]
		role.Allow = []string{"*"}
		r.roles = []Role{role}
	}
	return r.Allows(tool)
}

// AllowsOwn is [Rights.Allows] for a script that the caller has saved. It needs no pattern to allow it, since each of
// its calls does.
func (r Rights) AllowsOwn(tool *index.Tool) bool {
	r.roles, r.only = slices.Clone(r.roles), nil
	for i := range r.roles {
		r.roles[i].Allow = []string{"*"}
	}
	return r.Allows(tool)
}

// MaySee says that the caller could have tools in a backend, whose list may not be known yet.
func (r Rights) MaySee(backend string) bool {
	allowed := r.unrestricted
	for _, role := range r.roles {
		for _, pattern := range role.Deny {
			if backends, tools := split(pattern, backend); tools == "*" && glob(backends, backend) {
				return false
			}
		}
		for _, pattern := range role.Allow {
			allowed = allowed || MatchesBackend(pattern, backend)
		}
	}
	requested := func(pattern string) bool { return MatchesBackend(pattern, backend) }
	return allowed && (r.only == nil || slices.ContainsFunc(r.only, requested))
}

// MayWrite says that [Rights.Allows] could be true for a tool that does more than read.
func (r Rights) MayWrite() bool {
	isNotRead := func(class string) bool { return class != string(index.Read) }
	return r.unrestricted || slices.ContainsFunc(r.roles, func(role Role) bool {
		return len(role.Allow) > 0 && (role.Access == nil || slices.ContainsFunc(role.Access, isNotRead))
	})
}

// Holds says that a call of the tool needs approval, and whether from somebody other than the caller.
func (r Rights) Holds(tool *index.Tool) (held, separate bool) {
	for _, role := range r.roles {
		held = held || anyMatches(role.Approve, tool.Backend, tool.Tool) ||
			slices.Contains(role.ApproveAccess, classOf(tool)) ||
			isUndeclared(tool) && slices.Contains(role.ApproveAccess, string(index.Dangerous))
	}
	return held, held && r.NeedsSeparateApprover()
}

// NeedsSeparateApprover says that the caller may not decide on their own calls.
func (r Rights) NeedsSeparateApprover() bool {
	return slices.ContainsFunc(r.roles, func(role Role) bool { return role.SeparateApprover })
}

// HoldsScript is [Rights.Holds] for an operator's script. Its class is that of its calls, which are held themselves.
func (r Rights) HoldsScript(tool *index.Tool) (held, separate bool) {
	r.roles = slices.Clone(r.roles)
	for i := range r.roles {
		r.roles[i].ApproveAccess = nil
	}
	return r.Holds(tool)
}

// MayPause says that [Rights.Holds] could be true for some tool.
func (r Rights) MayPause() bool {
	return slices.ContainsFunc(r.roles, func(role Role) bool { return len(role.Approve)+len(role.ApproveAccess) > 0 })
}

// Approver says that [Rights.MayDecide] could be true for some tool.
func (r Rights) Approver() bool {
	return r.local || slices.ContainsFunc(r.roles, func(role Role) bool { return len(role.Approver) > 0 })
}

// MayDecide says that the caller is an approver for a tool, given in its backend's own spelling.
func (r Rights) MayDecide(backend, tool string) bool {
	return r.local || slices.ContainsFunc(r.roles, func(role Role) bool {
		return anyMatches(role.Approver, backend, tool)
	})
}

// Limits returns the lowest of the server's and each role's.
func (r Rights) Limits(server Limits) Limits {
	for _, role := range r.roles {
		server = Lowest(server, role.Limits)
	}
	return server
}

// Rate returns the slowest of the roles' rates, or the zero rate if none has one.
func (r Rights) Rate() (slowest Rate) {
	perSecond := func(rate Rate) float64 { return float64(rate.Requests) / rate.Per.Seconds() }
	for _, role := range r.roles {
		if role.Rate.Requests > 0 && (slowest.Requests == 0 || perSecond(role.Rate) < perSecond(slowest)) {
			slowest = role.Rate
		}
	}
	return slowest
}

func classOf(tool *index.Tool) string { return string(cmp.Or(tool.Access, index.Write)) }

// isUndeclared holds for a tool that states no class. It counts as both a write and dangerous.
func isUndeclared(tool *index.Tool) bool { return tool.Access == "" || tool.AccessAssumed }

// Narrow leaves only the tools that also match one of a request's patterns. Nil leaves all, and an empty list none.
func (r Rights) Narrow(patterns []string) Rights {
	r.only = patterns
	return r
}

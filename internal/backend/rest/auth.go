package rest

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/secret/detect"
)

// grant is what a request carries to prove who sends it.
type grant struct {
	items []grantItem
	// jar holds a session's cookies.
	jar http.CookieJar
	// until is zero for a grant that does not expire.
	until time.Time
}

type grantItem struct {
	in          api.Place
	name, value string
}

func headerGrant(name, value string) *grant {
	return &grant{items: []grantItem{{api.InHeader, name, value}}}
}

// login is one scheme with this backend's credentials.
type login struct {
	// unset lists the variables that it lacks, and cannot be used without.
	unset []string
	// One of the rest is set, unless something is unset.
	fixed    *grant
	renewing *renewer
	// kept says that the account's stored tokens are used.
	kept bool
}

// exchanged is the login of every request to an API that takes tokens of an exchange.
var exchanged = &login{kept: true}

// credentialReader reads one scheme's credentials, and keeps what is wrong with them.
type credentialReader struct {
	*service
	unset []string
	err   error
}

// optional returns a credential without marking it as secret.
func (r *credentialReader) optional(name string) string { return r.read(r.settings.Credentials, name) }

// ofClient returns the id or secret of an OAuth client that acts for a person, and so is no account itself.
func (r *credentialReader) ofClient(name string, isNeeded bool) string {
	value := cmp.Or(r.optional(name), r.read(r.application, name))
	if value == "" && isNeeded {
		return r.needed(name)
	}
	return value
}

func (r *credentialReader) read(from api.Credentials, name string) string {
	if name == "" {
		return ""
	}
	value, variable, withheld := from.Lookup(name)
	if withheld && r.err == nil {
		r.err = fmt.Errorf(`its file asks for %s, which is not under this backend's name; if it may have it, add "credentials: [%s]"`, variable, name)
	}
	// A secret from a file often ends in a line break.
	return strings.TrimSpace(value)
}

func (r *credentialReader) needed(name string) string {
	value := r.optional(name)
	if _, variable, _ := r.settings.Credentials.Lookup(name); value == "" && name != "" {
		r.unset = append(r.unset, variable)
	}
	return value
}

var (
	// identityName matches the credentials that say who calls, which is ordinary data in results.
	identityName = regexp.MustCompile(`(?i)(^|_)(user(_?name)?|e?mail|login|client_id)$`)
	// fillers are the passwords that APIs prescribe where the user name is the key.
	fillers = []string{"x", "token", "api_token", "x-oauth-basic", "session"}
)

// secret returns value, and hides it from now on unless its name shows it to be no secret.
func (r *credentialReader) secret(name, value string) string {
	if value != "" && !identityName.MatchString(name) && !slices.Contains(fillers, strings.ToLower(value)) {
		r.secrets.AddCredentials(value)
	}
	return value
}

// prepareAuth readies an operation's schemes, and refuses credentials that would go astray.
func (s *service) prepareAuth(op *api.Operation) error {
	for _, scheme := range slices.Concat(op.Security...) {
		if s.logins[scheme] != nil {
			continue
		}
		if s.spec.Account.Exchange != nil && strings.EqualFold(headerOf(scheme), "Authorization") {
			s.logins[scheme] = exchanged
			continue
		}
		r, l := &credentialReader{service: s}, &login{}
		var err error
		switch {
		case scheme.Key != nil:
			l.fixed, err = r.key(scheme.Key)
		case scheme.Basic != nil:
			l.fixed = r.basic(scheme.Basic)
		case scheme.OAuth.Kept() && (r.tokens != nil || scheme.OAuth.RefreshToken == ""):
			l.kept, err = true, r.kept(scheme.OAuth)
		case scheme.OAuth != nil:
			l.renewing, err = r.oauth(scheme.OAuth)
		default:
			l.renewing, err = r.session(scheme.Session)
		}
		if r.err != nil {
			return r.err
		}
		if l.unset = r.unset; err != nil && len(l.unset) == 0 {
			return err
		}
		s.logins[scheme] = l
	}
	if len(s.loginsOf(op)) == 0 {
		return nil
	}
	return s.checkTrust(fmt.Sprintf("the tool %q", op.Tool.Tool), op.Base)
}

func (r *credentialReader) key(scheme *api.Key) (*grant, error) {
	value := r.needed(scheme.Credential)
	// People copy a token together with the word before it.
	if word := detect.AuthScheme.FindString(value); strings.EqualFold(word, scheme.Prefix) {
		value = value[len(word):]
	}
	r.secrets.AddCredentials(value)
	if !httpguts.ValidHeaderFieldValue(value) {
		return nil, fmt.Errorf("the credential %s holds a line break or control character; put it on one line", scheme.Credential)
	}
	if scheme.In == api.InCookie && r.spec.Account.PerUser && strings.Contains(value, ";") {
		return nil, fmt.Errorf(`the credential %s goes into one cookie, so it cannot hold ";"`, scheme.Credential)
	}
	return &grant{items: []grantItem{{scheme.In, scheme.Name, scheme.Prefix + value}}}, nil
}

func (r *credentialReader) basic(scheme *api.Basic) *grant {
	user, password := r.secret(scheme.Username, r.needed(scheme.Username)), r.optional(scheme.Password)
	if prescribed := r.operatorValue(scheme.Password); password == "" && slices.Contains(fillers, strings.ToLower(prescribed)) {
		password = prescribed // It is no secret, so users need not know it.
	}
	if user == "" {
		r.needed(scheme.Password)
		return nil
	}
	// Without a real password, the user name is the key whatever it is called.
	if password == "" || slices.Contains(fillers, strings.ToLower(password)) {
		r.secrets.AddCredentials(user)
	}
	if _, variable, _ := r.settings.Credentials.Lookup(scheme.Password); password == "" && scheme.Password != "" {
		r.remarks = append(r.remarks, variable+" is not set, so the password is empty")
	}
	pair := user + ":" + r.secret("", password)
	r.secrets.AddCredentials(pair)
	return headerGrant("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(pair)))
}

// loginsOf returns those that an operation's requests are made with.
func (s *service) loginsOf(op *api.Operation) []*login {
	logins := s.firstAlternative(op)
	if s.spec.Account.Exchange != nil && !slices.Contains(logins, exchanged) {
		return append(logins, exchanged)
	}
	return logins
}

// firstAlternative returns the first of an operation's that lacks no credential.
func (s *service) firstAlternative(op *api.Operation) []*login {
	for _, alternative := range op.Security {
		var logins []*login
		for _, scheme := range alternative {
			if l := s.logins[scheme]; l != nil && len(l.unset) == 0 {
				logins = append(logins, l)
			}
		}
		if len(logins) > 0 && len(logins) == len(alternative) {
			return logins
		}
	}
	return nil
}

// lacking says which credentials an operation goes without, or returns "".
func (s *service) lacking(op *api.Operation) string {
	if len(s.loginsOf(op)) > 0 {
		return ""
	}
	var alternatives []string
	for _, alternative := range op.Security {
		var unset []string
		for _, scheme := range alternative {
			if l := s.logins[scheme]; l != nil && !s.spec.HasHeader(headerOf(scheme)) {
				unset = append(unset, l.unset...)
			}
		}
		if len(unset) == 0 && len(alternative) > 0 {
			return ""
		}
		if len(unset) > 0 {
			alternatives = append(alternatives, strings.Join(unset, " and "))
		}
	}
	return strings.Join(alternatives, ", or ")
}

// headerOf returns the header that can stand in for a scheme.
func headerOf(scheme *api.Scheme) string {
	if scheme.Key != nil {
		return scheme.Key.Name
	}
	return "Authorization"
}

func (s *service) unsetCredentials() (warnings []string) {
	if s.spec.Account.PerUser {
		return nil
	}
	for _, op := range s.operations {
		if lacking := s.lacking(op); lacking != "" {
			if warning := "requests go out without credentials; set " + lacking; !slices.Contains(warnings, warning) {
				warnings = append(warnings, warning)
			}
		}
	}
	return warnings
}

// authorised sends a request with its credentials. After a 401 it renews them, if it can, and sends it once more.
func (s *service) authorised(ctx context.Context, op *api.Operation, req *request) (*answer, *backend.Error) {
	logins := s.loginsOf(op)
	grants := make([]*grant, len(logins))
	for again := false; ; again = true {
		renewable := false
		for i, l := range logins {
			var failure *backend.Error
			switch {
			case l.kept:
				grants[i], failure = s.keptGrant(ctx, grants[i])
			case l.renewing != nil:
				grants[i], failure = l.renewing.get(ctx, grants[i])
			default:
				grants[i] = l.fixed
			}
			if failure != nil {
				return nil, failure
			}
			renewable = renewable || l.fixed == nil
		}
		got, failure := s.send(ctx, req, grants)
		if failure != nil || got.status != http.StatusUnauthorized || !renewable || again {
			return got, failure
		}
	}
}

package dadl

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/backend/rest/jsonpath"
	"github.com/sandmesh/sandmesh/internal/document"
)

const defaultRenewEarly = 30 * time.Second

// auth returns nil where nothing is to be sent.
func (l *loader) auth(f field) *api.Scheme {
	if f.Absent() || f.Text() == "none" || !l.is(f, document.Object) || l.required(f, "type") == "" {
		return nil
	}
	faults := len(l.faults)
	switch kind := l.choice(f.at("type"), "bearer", "apikey", "api_key", "basic", "oauth2", "session", "none"); {
	case kind == "none", len(l.faults) > faults:
		return nil
	case kind == "basic":
		l.block(f, "type", "username_credential", "password_credential")
		l.required(f, "username_credential")
		basic := &api.Basic{
			Username: l.credential(f.at("username_credential")), Password: l.credential(f.at("password_credential")),
		}
		if basic.Username == "" {
			return nil
		}
		return &api.Scheme{Basic: basic}
	case kind == "oauth2":
		return &api.Scheme{OAuth: l.oauth(f)}
	case kind == "session":
		return &api.Scheme{Session: l.session(f)}
	default:
		return l.key(f, kind == "bearer")
	}
}

var credentialName = regexp.MustCompile(`^\w[\w./-]{0,127}$`)

// credential returns a credential's name, or "" for none.
func (l *loader) credential(f field) string {
	name := strings.TrimSpace(l.text(f))
	if name == "" || name == "none" {
		return ""
	}
	if !credentialName.MatchString(name) {
		l.fault(f, "%q takes the name of a credential, not its value: "+
			"crm_token is read from the variable CREDENTIAL_CRM_TOKEN", f.key)
	}
	return name
}

func (l *loader) neededCredential(f field, key string) string {
	name := l.credential(f.at(key))
	if name == "" {
		l.fault(f, "%q needs a credential's name under %q", f.key, key)
	}
	return name
}

func (l *loader) key(f field, isBearer bool) *api.Scheme {
	l.block(f, "type", "credential", "inject_into", "header_name", "prefix", "query_param")
	l.required(f, "credential")
	key := &api.Key{
		Credential: l.credential(f.at("credential")), In: api.Place(l.choice(f.at("inject_into"), "header", "query")),
	}
	name, prefix := "X-API-Key", ""
	if isBearer {
		name, prefix = "Authorization", "Bearer "
	}
	switch {
	case key.Credential == "":
		return nil
	case key.In == api.InQuery:
		key.Name = l.required(f, "query_param")
	default:
		key.Name, key.Prefix = l.headerName(f.at("header_name"), cmp.Or(l.text(f.at("header_name")), name)), prefix
		if written := f.at("prefix"); !written.Absent() {
			key.Prefix = l.headerValue(written)
		}
		// A file that writes prefix: "" for the Authorization header relies on ToolMesh's default.
		if key.Prefix == "" && key.Name == "Authorization" {
			key.Prefix = prefix
		}
	}
	return &api.Scheme{Key: key}
}

func (l *loader) oauth(f field) *api.OAuth {
	l.block(f, "type", "flow", "token_url", "scopes", "token_auth", "refresh_before_expiry", "token_cache_key",
		"client_id_credential", "client_secret_credential", "refresh_token_credential", "rotates_refresh_token",
		"service_account_credential", "subject", "authorize_url", "authorization_params", "redirect_uri")
	l.noteInert(f.at("token_cache_key"))
	oauth := &api.OAuth{
		Scopes:     l.texts(f.at("scopes")),
		ClientAuth: l.choice(f.at("token_auth"), "post", "basic"),
		RenewEarly: l.duration(f.at("refresh_before_expiry"), defaultRenewEarly),
		Rotates:    l.boolean(f.at("rotates_refresh_token"), false),
	}
	switch l.choice(f.at("flow"), "client_credentials", "refresh_token", "jwt_bearer", "authorization_code") {
	case "authorization_code":
		oauth.ClientID = l.neededCredential(f, "client_id_credential")
		oauth.ClientSecret = l.credential(f.at("client_secret_credential"))
		oauth.RefreshToken = l.credential(f.at("refresh_token_credential"))
		oauth.AuthorizeURL = l.address(f, "authorize_url")
		oauth.RedirectURI, oauth.AuthorizeParams = l.text(f.at("redirect_uri")), map[string]string{}
		for _, param := range l.members(f.at("authorization_params")) {
			oauth.AuthorizeParams[param.key] = l.text(param)
		}
	case "jwt_bearer":
		oauth.ServiceAccount = l.neededCredential(f, "service_account_credential")
		oauth.Subject = l.text(f.at("subject"))
		if f.at("token_url").Absent() {
			return oauth
		}
	case "refresh_token":
		oauth.ClientID = l.neededCredential(f, "client_id_credential")
		oauth.RefreshToken = l.neededCredential(f, "refresh_token_credential")
		oauth.ClientSecret = l.credential(f.at("client_secret_credential"))
	default:
		oauth.ClientID = l.neededCredential(f, "client_id_credential")
		oauth.ClientSecret = l.neededCredential(f, "client_secret_credential")
	}
	oauth.TokenURL = l.address(f, "token_url")
	return oauth
}

// address reads a fixed address, or a path below the base.
func (l *loader) address(f field, key string) *url.URL {
	text := l.required(f, key)
	if !isAbsolute(text) {
		base := *l.base
		base.User, base.RawQuery = nil, ""
		text = strings.TrimRight(base.String(), "/") + "/" + strings.TrimPrefix(text, "/")
	}
	address, err := api.ParseBase(text)
	if err != nil {
		l.fault(f.at(key), "%q cannot be used, since %v", key, err)
	}
	return address
}

func isAbsolute(path string) bool {
	return strings.HasPrefix(strings.ToLower(path), "http://") || strings.HasPrefix(strings.ToLower(path), "https://")
}

func (l *loader) session(f field) *api.Session {
	l.block(f, "type", "login", "inject", "refresh")
	login, refresh := f.at("login"), f.at("refresh")
	l.block(login, "method", "path", "body", "extract", "optional")
	l.block(refresh, "trigger", "action")
	l.choice(refresh.at("trigger"), "status_code_401")
	l.choice(refresh.at("action"), "re_login")

	session := &api.Session{
		Method: l.choice(login.at("method"), "POST", "GET", "PUT", "PATCH"), URL: l.address(login, "path"),
		Headers:  l.headers,
		Optional: l.texts(login.at("optional")), Extract: map[string]*jsonpath.Path{}, Inject: map[string]string{},
	}
	if body := login.at("body"); l.is(body, document.Object) {
		session.Body = l.loginBody(body)
	}
	for _, value := range l.members(login.at("extract")) {
		l.required(login.at("extract"), value.key)
		session.Extract[value.key] = l.path(value)
	}
	for _, header := range l.items(f.at("inject")) {
		l.block(header, "header", "value")
		value := l.headerValue(header.at("value"))
		for _, slot := range api.Slot.FindAllStringSubmatch(value, -1) {
			if session.Extract[slot[1]] == nil {
				l.fault(header, `%s is not among the names under "extract"`, slot[0])
			}
		}
		session.Inject[l.headerName(header, l.required(header, "header"))] = value
	}
	return session
}

// loginBody rewrites "password_credential: x" as "password: credential:x".
func (l *loader) loginBody(f field) *document.Node {
	if !f.Is(document.Object) {
		return f.Node
	}
	body := document.NewObject()
	for _, member := range l.members(f) {
		if key, named := strings.CutSuffix(member.key, "_credential"); named && member.Is(document.String) &&
			!strings.HasPrefix(member.Text(), api.CredentialMark) {
			body.Set(key, document.NewString(api.CredentialMark+l.credential(member)))
		} else {
			body.Set(member.key, l.loginBody(member))
		}
	}
	return body
}

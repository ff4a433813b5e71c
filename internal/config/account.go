package config

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// Account says whose credential a backend is called with. All but OAuth is zero unless PerUser is set.
type Account struct {
	PerUser bool
	// Fields take a user's values. For a REST API they may be left to its description.
	Fields []Field
	// Guessed says that the entry did not name Fields.
	Guessed bool
	// Withheld names the headers or variables that users' connections do not get.
	Withheld []string
	// Keep names the operator's secrets that they do get.
	Keep []string
	// RequestHeaders are the canonical names under which a request can bring the secret.
	RequestHeaders []string
	Stored         bool

	MaxConnections, MaxPerUser int
	Idle                       time.Duration
	// ListWithFirstUser lets a user's credential read the tool list that all users see.
	ListWithFirstUser bool
	// OperatorHasCredential says that the entry itself gives one of Fields a value.
	OperatorHasCredential bool

	OAuth OAuth
}

// Field is a place for one of a user's values.
type Field struct {
	Name string
	In   FieldPlace
	// Prefix goes before the value in a header.
	Prefix   string
	Optional bool
}

// FieldPlace is also the key under per_user that names such fields.
type FieldPlace string

// The places.
const (
	InHeader     FieldPlace = "header"
	InEnv        FieldPlace = "env"
	InCredential FieldPlace = "credential"
)

// CredentialHeaderPrefix starts the name of the header in which a request brings a secret for a backend.
const CredentialHeaderPrefix = "Sandmesh-Credential-"

const (
	defaultIdle        = 10 * time.Minute
	defaultProcesses   = 32
	defaultConnections = 256
	defaultPerUser     = 4
)

var (
	accountKeys = []string{"per_user", "user_credentials", "oauth"}
	perUserKeys = []string{
		"header", "prefix", "env", "credential", "keep", "sources", "request_header",
		"max_connections", "max_per_user", "idle", "list_with_first_user",
	}
	fieldPlaces = map[Transport][]FieldPlace{Stdio: {InEnv}, HTTP: {InHeader}, SSE: {InHeader}, REST: {InCredential, InHeader}}

	notInHeaderName = regexp.MustCompile(`[^\w.[:^ascii:]-]`)
	secretFileName  = regexp.MustCompile(`(?i)[_-](file|path|dir)$`)
)

// readAccount runs after the transport's own keys have been read.
func (e *entry) readAccount() {
	e.readOAuth()
	if n := e.node.get("user_credentials"); !n.blank() && n.text != "false" {
		e.refuse(n, `"user_credentials" is ToolMesh's key; write "per_user: true" in its place, and have users store their credentials again`)
	}
	n := e.node.get("per_user")
	if n.absent() || n.kind != mapNode && !e.boolean(n, false) {
		return
	}
	if fieldPlaces[e.backend.Transport] == nil {
		e.refuse(n, `"per_user" applies to the transports stdio, http, sse and rest; remove it to give all users the same view`)
		return
	}
	if n.kind == mapNode {
		e.checkKeys(n, perUserKeys)
	}
	a := &e.backend.Account
	a.PerUser, a.Keep = true, e.names(n.get("keep"))
	e.readSources(n)
	e.readConnectionBounds(n)
	e.readFields(n)
	e.withholdSecrets(n)
}

// names reads one name or a list of them.
func (e *entry) names(n *node) []string {
	if n != nil && n.kind == scalarNode {
		return []string{n.text}
	}
	return e.texts(n)
}

func (e *entry) readSources(n *node) {
	a, sources := &e.backend.Account, []string{"header", "store"}
	if given := n.get("sources"); !given.absent() {
		chosen := e.names(given)
		if len(chosen) == 0 || slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(sources, name) }) {
			e.fault(given, `"sources" takes header, store or both`)
		}
		sources = chosen
	}
	a.Stored = slices.Contains(sources, "store")
	if !slices.Contains(sources, "header") {
		return
	}
	a.RequestHeaders = []string{http.CanonicalHeaderKey(CredentialHeaderPrefix + url.PathEscape(notInHeaderName.ReplaceAllString(e.backend.Name, "-")))}
	if extra := n.get("request_header"); !extra.absent() {
		name := http.CanonicalHeaderKey(e.text(extra))
		if !httpguts.ValidHeaderFieldName(name) || slices.Contains([]string{"Authorization", "Proxy-Authorization", "Cookie"}, name) {
			e.fault(extra, `"request_header" takes a header's name, and not one that carries the caller's own sign-in to Sandmesh`)
		}
		a.RequestHeaders = append(a.RequestHeaders, name)
	}
}

func (e *entry) readConnectionBounds(n *node) {
	a := &e.backend.Account
	a.Idle, a.MaxConnections = defaultIdle, defaultConnections
	if e.backend.Transport == Stdio {
		a.MaxConnections = defaultProcesses
	}
	e.duration(n.get("idle"), &a.Idle)
	e.count(n.get("max_connections"), &a.MaxConnections)
	a.MaxPerUser = min(defaultPerUser, max(1, a.MaxConnections/2))
	e.count(n.get("max_per_user"), &a.MaxPerUser)
	a.ListWithFirstUser = e.boolean(n.get("list_with_first_user"), false)
}

func (e *entry) readFields(n *node) {
	b, a := &e.backend, &e.backend.Account
	for _, in := range []FieldPlace{InCredential, InHeader, InEnv} {
		given := n.get(string(in))
		if !given.absent() && !slices.Contains(fieldPlaces[b.Transport], in) {
			e.fault(given, "%q under \"per_user\" does not apply to transport %s; use %q", in, b.Transport, fieldPlaces[b.Transport][0])
		}
		for _, name := range e.names(given) {
			valid := map[FieldPlace]func(string) bool{InHeader: httpguts.ValidHeaderFieldName, InEnv: variableName.MatchString, InCredential: credentialName.MatchString}[in]
			if !valid(name) || len(doubtfulSpans(name)) > 0 {
				e.fault(given, `%q under "per_user" takes the name of the place where a user's secret goes, not a value`, in)
			}
			a.Fields = append(a.Fields, Field{Name: name, In: in})
		}
	}
	if a.Guessed = a.Fields == nil; a.Guessed {
		e.guessFields(n)
	}
	for i := range a.Fields {
		field := &a.Fields[i]
		if field.In == InHeader {
			field.Name = http.CanonicalHeaderKey(field.Name)
			field.Prefix = e.headerPrefix(field.Name, n.get("prefix"))
		}
		a.OperatorHasCredential = a.OperatorHasCredential || b.setting(field.Name) != ""
	}
}

// guessFields puts a user's secret where the operator's goes, whether or not that is set.
func (e *entry) guessFields(at *node) {
	b, a := &e.backend, &e.backend.Account
	in, lines := InHeader, e.members(e.node.get("headers"))
	var names []string
	if b.Transport == Stdio {
		in, lines = InEnv, e.members(e.node.get("env"))
		for _, n := range e.members(e.node.get("credential_env")) {
			names = append(names, n.key)
		}
		for _, name := range e.texts(e.node.get("credentials")) {
			names = append(names, credentialVariable(name))
		}
		names = append(names, slices.DeleteFunc(slices.Collect(maps.Keys(b.Env)), func(name string) bool { return !IsSecretName(name) })...)
	} else if !e.node.get("api_key_env").blank() {
		names = append(names, "Authorization")
	}
	for _, n := range lines {
		if _, isRename := e.renames[n.key]; !isRename && IsSecretName(n.key) && !slices.Contains([]string{"true", "false"}, n.text) {
			names = append(names, n.key)
		}
	}
	// A user who could name a key file could name the operator's.
	names = slices.DeleteFunc(names, func(name string) bool { return a.keeps(name) || looksLikePath(b.setting(name)) })
	isAuthorization := func(name string) bool { return strings.EqualFold(name, "Authorization") }
	switch {
	case in == InEnv && len(names) == 0:
		e.refuse(at, `"per_user" needs the variable that takes a user's secret; write "per_user: {env: NAME}"`)
	case in == InHeader && (len(names) == 0 && b.Transport != REST || slices.ContainsFunc(names, isAuthorization)):
		names = []string{"Authorization"}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		a.Fields = append(a.Fields, Field{Name: name, In: in})
	}
}

// headerPrefix keeps the scheme that the entry writes before the operator's own secret.
func (e *entry) headerPrefix(name string, given *node) string {
	if !given.absent() {
		return strings.TrimLeft(strings.TrimSpace(e.text(given))+" ", " ")
	}
	for _, n := range e.members(e.node.get("headers")) {
		if scheme := strings.TrimSpace(authScheme.FindString(cmp.Or(e.backend.setting(name), n.text))); strings.EqualFold(n.key, name) && scheme != "" {
			return scheme + " "
		}
	}
	if name == "Authorization" {
		return "Bearer "
	}
	return ""
}

// withholdSecrets fails closed: whatever could be the operator's account stays out of users' connections.
func (e *entry) withholdSecrets(at *node) {
	b, a := &e.backend, &e.backend.Account
	holdsSecret := func(value string) bool {
		return slices.ContainsFunc(b.Secrets, func(secret string) bool { return strings.Contains(value, secret) })
	}
	settings := b.Headers
	if b.Transport == Stdio {
		settings = b.Env
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		value := settings[name]
		_, isBoolean := booleans[strings.ToLower(value)]
		suspect := holdsSecret(value) || !isBoolean && IsSecretName(secretFileName.ReplaceAllString(name, "")) ||
			!looksLikePath(value) && len(doubtfulSpans(value)) > 0
		switch isField := slices.ContainsFunc(a.Fields, func(f Field) bool { return strings.EqualFold(f.Name, name) }); {
		case isField:
			a.Withheld = append(a.Withheld, name)
		case suspect && !a.keeps(name):
			a.Withheld = append(a.Withheld, name)
			e.warnf(at, `%s may hold the operator's secret, so users' connections do not get it; if they should, add "per_user: {keep: [%s]}"`, name, name)
		}
	}
	const inseparable = `%q holds a secret, which every user's connection would get; move it, or add "per_user: {keep: [%s]}" if it is no account`
	if holdsSecret(withoutUserInfo(b.URL)) && !a.keeps("url") {
		e.refuse(at, inseparable, "url", "url")
	}
	if slices.ContainsFunc(append([]string{b.Command}, b.Args...), holdsSecret) && !a.keeps("args") {
		e.refuse(at, inseparable, "args", "args")
	}
}

func (a *Account) keeps(name string) bool {
	return slices.ContainsFunc(a.Keep, func(kept string) bool { return strings.EqualFold(kept, name) })
}

func withoutUserInfo(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil {
		return address
	}
	parsed.User = nil
	return parsed.String()
}

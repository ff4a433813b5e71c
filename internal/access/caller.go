// Package access says who is asking, what their roles let them do and spend, and how a request is refused.
// Beneath it, auth checks keys and tokens, and trust guards the files that all of this rests on.
package access

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Caller is the identity that a discovery, a run and each of its tool calls carry.
// The zero value is nobody, who has no rights.
type Caller struct {
	local bool
	// User is empty for the local person.
	User string
	// Email and Name are empty where the identity has none.
	Email, Name string
	Roles       []string
	// Key is the hash of the API key that the caller came with, and zero for any other caller.
	Key [32]byte
	// Grant, if set, names the sign-in that the caller's token came from. It is no secret.
	Grant string
	// Credentials are the upstream secrets that came with this request, by their header's canonical name.
	// They are never stored.
	Credentials map[string]string
	// Peer is the address that a request without authentication came from. It is empty for stdio and commands.
	Peer string
	// Source goes into the records of what the caller does.
	Source Source
	// Current, if set, returns who the request's token stands for now. After a reload that may be nobody.
	Current func() Caller
	// ProviderToken, if set, returns an access token that the identity provider issued for this user.
	ProviderToken func(context.Context) (string, error)
}

// visitorPrefix starts the user name under which a web site's visitors call its published tools.
// The site's origin follows. No key or token can have such a name.
const visitorPrefix = "public:"

// Visitor is any visitor of the site at origin.
func Visitor(origin string) Caller { return Caller{User: visitorPrefix + origin} }

// Local is the person at the machine, who needs no authentication.
func Local() Caller { return Caller{local: true} }

// IsLocal says that this is the person at the machine.
func (c Caller) IsLocal() bool { return c.local }

// IsNobody says that the caller is neither the local person nor a user.
func (c Caller) IsNobody() bool { return !c.local && c.User == "" }

// Is says that this is the user under whose name something was stored.
func (c Caller) Is(user string) bool { return c.User == user && !c.IsNobody() }

// Site returns the origin whose visitor this is.
func (c Caller) Site() (origin string, isVisitor bool) {
	return strings.CutPrefix(c.User, visitorPrefix)
}

type contextKey struct{}

// WithCaller attaches an authenticated caller to a request's context.
func WithCaller(ctx context.Context, who Caller) context.Context {
	return context.WithValue(ctx, contextKey{}, who)
}

// CallerIn returns the caller that [WithCaller] attached. Without one the request is anonymous, not local.
func CallerIn(ctx context.Context) (Caller, bool) {
	who, ok := ctx.Value(contextKey{}).(Caller)
	return who, ok
}

const maxUserName = 255

// CheckUserName says why a key or a token cannot stand for a user of this name.
func CheckUserName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return errors.New("is empty")
	case len(name) > maxUserName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("must be one line of at most %d bytes", maxUserName)
	case name != strings.TrimSpace(name):
		// Pinned into a header, it would read as another user's.
		return errors.New("must not start or end with a space")
	case strings.HasPrefix(name, visitorPrefix):
		return fmt.Errorf("must not start with %q, which marks a web site's visitors", visitorPrefix)
	}
	return nil
}

package backend

import (
	"context"
	"encoding/json"
)

// Question is what a server wants to know from the person whose call it works on. It has a Schema or a URL.
type Question struct {
	// Server is the backend's name.
	Server, Message string
	// Schema describes a form, and URL is a page to visit.
	Schema json.RawMessage
	URL    string
}

// Answer goes to the server that asked, and nowhere else.
type Answer struct {
	// Action is accept, decline or cancel.
	Action  string
	Content map[string]any
}

// Person is the user at a client that can show dialogs. The zero value is nobody.
type Person struct {
	// Forms and Links say which questions the client can show.
	Forms, Links bool
	// Ask is safe for concurrent use. Its error says why there is no answer.
	Ask func(context.Context, Question) (Answer, error)
}

type personKey struct{}

// WithPerson returns a context whose calls may ask that person.
func WithPerson(ctx context.Context, person Person) context.Context {
	return context.WithValue(ctx, personKey{}, person)
}

// PersonIn returns the person behind a call.
func PersonIn(ctx context.Context) Person {
	person, _ := ctx.Value(personKey{}).(Person)
	return person
}

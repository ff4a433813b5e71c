package audit

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/store"
)

// maxOriginal bounds the input and the patterns that are kept with a run.
const maxOriginal = 64 << 10

// Original is a run's script as it was sent, with what went with it. Nothing in it is masked, so it is for the run's
// owner alone. Its JSON is a body for POST /execute.
type Original struct {
	Code  string          `json:"code"`
	Input json.RawMessage `json:"input,omitempty"`
	// Tools, unless nil, has the patterns that the request narrowed its rights to.
	Tools []string `json:"tools,omitzero"`
}

// NoOriginalError says why a run that is in the trail cannot be run again.
type NoOriginalError string

func (e NoOriginalError) Error() string { return string(e) }

const (
	errNoScript NoOriginalError = "the trail has no script for it, as for any tool that was called directly"
	errNotKept  NoOriginalError = "only its masked script was kept, without its input"
	errTooLarge NoOriginalError = "its input was larger than 64 KiB, and so was not kept"
	errUnopened NoOriginalError = "its script was sealed with a key that this server does not have"
)

// These are stored in place of a sealed original. The first spares most runs a second seal.
var (
	markAsShown  = []byte{0}
	markTooLarge = []byte{1}
)

// detached returns the original in a form that may wait in the buffer, and its size there.
func (o *Original) detached() (_ *Original, size int, tooLarge bool) {
	size = len(o.Input)
	for _, pattern := range o.Tools {
		size += len(pattern) + len(`"",`)
	}
	if size > maxOriginal {
		return nil, 0, true
	}
	return &Original{Input: bytes.Clone(o.Input), Tools: o.Tools}, size, false
}

// storedOriginal leaves the script out where the trail shows it unchanged.
func (l *Log) storedOriginal(e *entry, shown string) []byte {
	r := e.run
	switch {
	case r.Script == "":
		return nil
	case e.originalTooLarge:
		return markTooLarge
	case r.Original == nil:
		return nil
	}
	original := *r.Original
	if shown != r.Script {
		original.Code = r.Script
	} else if len(original.Input) == 0 && original.Tools == nil {
		return markAsShown
	}
	return l.seal(jsontext.Marshal(original), runContext(r.ID, r.User, "original"))
}

// Original returns what one of the user's runs was given. The error is [store.ErrNotFound] for anybody else's, and a
// [NoOriginalError] unless all of it is known.
func (l *Log) Original(ctx context.Context, id, user string) (original Original, _ error) {
	row, _, err := l.read(ctx, store.RunQuery{ID: id, User: &user, Original: true})
	switch {
	case err != nil:
		return original, err
	case len(row.Script) == 0:
		return original, errNoScript
	case len(row.Original) == 0:
		return original, errNotKept
	case bytes.Equal(row.Original, markTooLarge):
		return original, errTooLarge
	case !bytes.Equal(row.Original, markAsShown):
		text, err := l.keys.Open(row.Original, runContext(id, user, "original")...)
		if err != nil || json.Unmarshal(text, &original) != nil {
			return Original{}, errUnopened
		}
	}
	if original.Code == "" {
		script, err := l.keys.Open(row.Script, runContext(id, user, "script")...)
		if err != nil {
			return Original{}, errUnopened
		}
		original.Code = string(script)
	}
	return original, nil
}

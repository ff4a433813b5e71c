package definitions

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

// ErrStale says that what is held is no longer what was shown.
var ErrStale = errors.New("what is held has changed since it was shown, so nothing was accepted; review it again")

// Review is what waits for a person at one backend.
type Review struct {
	Backend string `json:"backend"`
	// ID stands for exactly these changes.
	ID      string   `json:"id"`
	Changes []Change `json:"changes"`
}

// Change is one held definition. Its texts have no character that could steer a terminal or hide from a reader.
type Change struct {
	// Tool is empty for the server's instructions.
	Tool    string `json:"tool"`
	Summary string `json:"summary"`
	// Diff is a unified diff, and is empty if only the class differs.
	Diff string `json:"diff,omitempty"`
}

// Held returns a review for each of these backends that has held changes.
func (s *Service) Held(ctx context.Context, backends []string) ([]Review, error) {
	reviews := []Review{}
	for _, name := range backends {
		var current stored
		if err := s.load(ctx, name, &current); err != nil {
			return nil, fmt.Errorf("cannot read the definitions of %s: %w", name, err)
		}
		held, id := current.record.held()
		review := Review{Backend: name, ID: id}
		for _, key := range slices.Sorted(maps.Keys(held)) {
			review.Changes = append(review.Changes, held[key].change(key))
		}
		if len(held) > 0 {
			reviews = append(reviews, review)
		}
	}
	return reviews, nil
}

// Accept puts the changes of the review with that id to use in all processes, or gives [ErrStale].
func (s *Service) Accept(ctx context.Context, backend, id, user string) error {
	var notes []note
	err := s.update(ctx, backend, &stored{}, func(r record) (record, error) {
		held, current := r.held()
		if len(held) == 0 || current != id {
			return nil, ErrStale
		}
		next := maps.Clone(r)
		notes = nil
		for key, e := range held {
			if e.canBeShown() {
				next[key] = entry{Accepted: e.Held}
				notes = append(notes, note{actionAccepted, key, e.summary()})
			}
		}
		return next, nil
	})
	if err != nil {
		return err
	}
	for _, event := range events(backend, user, notes) {
		event.Source = access.SourceIn(ctx)
		s.opts.Audit.Event(event)
	}
	return nil
}

func (r record) held() (held record, id string) {
	held = maps.Clone(r)
	maps.DeleteFunc(held, func(_ string, e entry) bool { return !e.Held.exists() })
	return held, digest(jsontext.Marshal(held))
}

func (e entry) canBeShown() bool { return e.Held.Text.Known || e.Accepted.readsAs(e.Held) }

func (e entry) summary() string {
	if !e.Accepted.exists() {
		return "new, " + string(className(e.Held.Class))
	}
	return e.Accepted.differences(e.Held)
}

func (e entry) change(key string) Change {
	change := Change{Tool: plaintext.RevealLine(key), Summary: e.summary()}
	if key == instructionsKey {
		if change.Summary = "changed"; !e.Accepted.exists() {
			change.Summary = "new"
		}
	}
	switch {
	case !e.canBeShown():
		change.Summary += fmt.Sprintf("; it stays held, because the backend's definitions exceed %d MiB",
			maxTextBytes>>20)
	case !e.Accepted.readsAs(e.Held):
		if e.Accepted.exists() && !e.Accepted.Text.Known {
			change.Summary += "; the earlier text is not known"
		}
		lines := diff.Diff("accepted", e.Accepted.Text.render(), "held", e.Held.Text.render())
		if change.Diff = strings.TrimPrefix(string(lines), "diff accepted held\n"); change.Diff == "" {
			change.Summary += "; only spacing differs"
		}
	}
	return change
}

// render indents all that the server wrote, so that none of it can pass for a heading.
func (t text) render() []byte {
	var out bytes.Buffer
	for _, part := range [][2]string{
		{"description", t.Description}, {"input schema", indentJSON(t.Input)}, {"output schema", indentJSON(t.Output)},
	} {
		if part[1] != "" {
			fmt.Fprintf(&out, "%s:\n  %s\n", part[0], strings.ReplaceAll(plaintext.Reveal(part[1]), "\n", "\n  "))
		}
	}
	return out.Bytes()
}

// indentJSON gives each member a line. It leaves a text whole that is nested so deeply that it would grow many times.
func indentJSON(text string) string {
	const maxDepth = 24
	var lines bytes.Buffer
	if json.Indent(&lines, []byte(text), "", "") != nil {
		return text
	}
	var out strings.Builder
	depth := 0
	for line := range strings.Lines(lines.String()) {
		if line[0] == '}' || line[0] == ']' {
			depth--
		}
		if depth > maxDepth {
			return text
		}
		out.WriteString(strings.Repeat("  ", depth) + line)
		if strings.HasSuffix(line, "{\n") || strings.HasSuffix(line, "[\n") {
			depth++
		}
	}
	return out.String()
}

package jq

import (
	"context"
	"errors"
	"testing"

	"github.com/tidwall/gjson"
)

func run(ctx context.Context, text string) (string, error) {
	filter, err := Compile(text)
	if err != nil {
		return "", err
	}
	return filter.Run(ctx, gjson.Parse(`{"z":{"y":1.10,"b":"<é>"},"id":12345678901234567890,"a":[]}`), 1000)
}

func TestRun(t *testing.T) {
	t.Setenv("SOME_SECRET", "x")
	for text, want := range map[string]string{
		"walk(.)":                  `{"z":{"y":1.10,"b":"<é>"},"id":12345678901234567890,"a":[]}`,
		`{id, "n": (.id + 1), a}`:  `{"id":12345678901234567890,"n":12345678901234567891,"a":[]}`,
		"del(.z) + {y2: 1, x2: 2}": `{"id":12345678901234567890,"a":[],"y2":1,"x2":2}`,
		".z[]":                     `["<é>",1.10]`,
		".a[]":                     "null",
		"[env, $ENV]":              "[{},{}]",
	} {
		if got, err := run(t.Context(), text); got != want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestFailures(t *testing.T) {
	for text, want := range map[string]error{".id, error(.z)": errFailed, "repeat(1)": errTooLarge} {
		if got, err := run(t.Context(), text); got != "" || !errors.Is(err, want) {
			t.Errorf("%s: got %q, %v; want %v", text, got, err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := run(ctx, "last(repeat(1))"); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v from an endless filter", err)
	}
	for _, text := range []string{"input", `import "a" as a; .`} {
		if _, err := Compile(text); err == nil {
			t.Errorf("%s was accepted", text)
		}
	}
}

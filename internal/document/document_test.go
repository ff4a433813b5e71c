package document

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sandmesh/sandmesh/internal/access/trust"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"z: 12345678901234567890\non: yes\n200: 1.10\nd: 2026-01-02\nzip: 007\nq: '5'\nt: True\nn: ~\nh: 0x1F\nf: .5": `{"z":12345678901234567890,"on":"yes","200":1.10,"d":"2026-01-02","zip":"007","q":"5","t":true,"n":null,"h":31,"f":0.5}`,
		"a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}\nc: {<<: [*a], x: 4}":                                                  `{"a":{"x":1,"y":2},"b":{"y":3,"x":1},"c":{"x":4,"y":2}}`,
		"// note\n{\"b\": \"\\/\\ud83d\\ude00\", \"a\": [1e3,],}":                                                     `{"b":"/😀","a":[1e3]}`,
		"```yaml\na: 1\n```":     "1: this line is a Markdown code fence",
		"a:\n\u00a0\u00a0b: 1":   "2: this line holds a no-break",
		"{\n\"a\":\u00a01}":      "2: this line holds a no-break",
		"{\n\"a\": 1\n\"b\": 2}": "3: invalid JSON",
		"a: 1\nb:\n\t- c":        "3: invalid YAML",
		"a: &a [*a]":             "1: this alias stands inside its own anchor",
	} {
		root, err := Parse(text)
		if got := string(root.JSON()); got != want && (err == nil || !strings.HasPrefix(err.Error(), want)) {
			t.Errorf("%q: got %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestAliasesAreBounded(t *testing.T) {
	text := "a0: &a0 x\n"
	for i := range 30 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}
	if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), "aliases expand") {
		t.Errorf("got %v", err)
	}
}

func TestLinksCannotLeaveTheFolder(t *testing.T) {
	outside, dir := filepath.Join(t.TempDir(), "private.yaml"), t.TempDir()
	if err := os.WriteFile(outside, []byte("a: 1"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(outside, filepath.Join(dir, "link.yaml")); err != nil {
		t.Skip(err)
	}
	files := NewFiles(trust.Files{}, filepath.Join(dir, "main.yaml"))
	for _, name := range []string{"link.yaml", outside} {
		if root, err := files.Relative(name); err == nil {
			t.Errorf("%s was read: %s", name, root.JSON())
		}
	}
	if files.Changed() {
		t.Error("a file that was refused counts as changed")
	}
}

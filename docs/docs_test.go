package docs

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	code       = regexp.MustCompile("(?s)```.*?```")
	link       = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInSlugs = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return code.ReplaceAllString(string(text), "")
}

func anchors(page string) (slugs []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := notInSlugs.ReplaceAllString(strings.ToLower(match[1]), "")
		slugs = append(slugs, strings.ReplaceAll(words, " ", "-"))
	}
	return slugs
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("*.md")
	readme := prose(t, "../README.md")
	for _, page := range pages {
		if !strings.Contains(readme, "(docs/"+page+")") {
			t.Errorf("the README does not link %s", page)
		}
	}
	others, _ := filepath.Glob("../*.md")
	for _, page := range append(pages, others...) {
		for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			_, err := os.Stat(target)
			if err != nil || (match[2] != "" && !slices.Contains(anchors(prose(t, target)), match[2])) {
				t.Errorf("%s: %s leads nowhere", page, match[0])
			}
		}
	}
}

// programText joins the program's sources, and the parts of each string that is written over several lines.
func programText(t *testing.T) string {
	t.Helper()
	var all strings.Builder
	root := os.DirFS("..")
	for _, folder := range []string{"cmd", "httpapi", "internal", "qjs-wasm", "runtime"} {
		err := fs.WalkDir(root, folder, func(path string, _ fs.DirEntry, err error) error {
			isSource := filepath.Ext(path) == ".go" || filepath.Ext(path) == ".js"
			if err != nil || !isSource || strings.HasSuffix(path, "_test.go") || strings.Contains(path, "testdata") {
				return err
			}
			text, err := fs.ReadFile(root, path)
			all.Write(text)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return regexp.MustCompile("[\"`] ?\\+\\s+[\"`]").ReplaceAllString(all.String(), "")
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	quotes := regexp.MustCompile(`(?m)^\*\*[^*"]*"([^"]+)"`).FindAllStringSubmatch(prose(t, "troubleshooting.md"), -1)
	if len(quotes) == 0 {
		t.Fatal("the page quotes no message")
	}
	program := programText(t)
	for _, quote := range quotes {
		if !strings.Contains(program, quote[1]) {
			t.Errorf("no message says %q", quote[1])
		}
	}
}

package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	aBrowser = "one browser or screen, with its open pages and sign-ins"

	selectable = `project|database|db|directory|dir|folder|tenant|subscription|account|profile|organization|org|` +
		`repository|repo|workspace|context|namespace|cluster|device|document|presentation|workbook|tab|page|window`
)

// stateSigns are in the order of their weight. A sign holds if each of its patterns matches another tool.
var stateSigns = []struct {
	shared string
	// names are matched against the words of a tool's name, with spaces between them.
	names, descriptions []*regexp.Regexp
}{
	{shared: aBrowser, names: patterns(`\b(click|tap)\b`, `\b(navigate|goto|screenshot|snapshot|hover|fill|type)\b`)},
	{shared: "one sign-in", names: patterns(`^(\w+ )?(login|log in|sign ?in)( with \w+)?$`)},
	{shared: "one connection", names: patterns(`^(\w+ )?connect( to)?( database| db| remote)?$`)},
	{shared: "one selection, which any of them can change", names: patterns(
		`^(\w+ )?(cd|(switch( to)?|select|use|set (current|active|working)) (` + selectable + `)|change directory)$`)},
	{shared: "one memory", names: patterns(`\b(remember|(add|save|store|create) (memory|memories|observations))$`)},
	{shared: "one shell or debugger", names: patterns(
		`\b(send (keys|input)|interact with process|(set|add) breakpoint)$`)},
	{shared: "whatever is open in it", descriptions: patterns(openThing, openThing)},
}

const openThing = `(?i)\b(current|active|currently (active|open|selected)) ` +
	`(browser|tab|window|document|workbook|presentation|scene|notebook)\b`

// browserProgram tells from a command alone, for a backend whose tools are not known.
var browserProgram = regexp.MustCompile(`(?i)playwright|puppeteer|selenium|chrome-devtools`)

func patterns(sources ...string) (compiled []*regexp.Regexp) {
	for _, source := range sources {
		compiled = append(compiled, regexp.MustCompile(source))
	}
	return compiled
}

// SharedState warns of the MCP servers that seem to remember something from call to call, and that all users reach
// through one process or session.
func SharedState(catalog *index.Index, backends []backend.Spec) (warnings []string) {
	tools := map[string][]*index.Tool{}
	for t := range catalog.Tools() {
		tools[t.Backend] = append(tools[t.Backend], t)
	}
	for _, spec := range backends {
		place, unit := "header", "session"
		switch {
		case spec.Account.PerUser || spec.Refused != "":
			continue
		case spec.Transport == backend.Stdio:
			place, unit = "env", "process"
		case spec.Transport != backend.HTTP && spec.Transport != backend.SSE:
			continue
		}
		shared, evidence := stateOf(tools[spec.Name])
		if len(tools[spec.Name]) == 0 && slices.ContainsFunc(spec.Program().Words(), browserProgram.MatchString) {
			shared, evidence = aBrowser, "its command"
		}
		if shared != "" {
			warnings = append(warnings,
				fmt.Sprintf(`backend %q: all users reach it through one %s, and so seem to share %s `+
					`(judged by %s). Give each user a %[2]s of their own with "per_user: {%[5]s: NAME}", `+
					`and mind that what it keeps in files stays shared; or let the roles allow it to one user only`,
					spec.Name, unit, shared, evidence, place))
		}
	}
	return warnings
}

func stateOf(tools []*index.Tool) (shared, evidence string) {
	names, descriptions := make([]string, len(tools)), make([]string, len(tools))
	for i, t := range tools {
		names[i] = strings.Join(words(plaintext.Head(t.Tool, 200)), " ")
		descriptions[i] = plaintext.Head(t.Description, 400)
	}
	for _, sign := range stateSigns {
		wanted, texts := sign.names, names
		if wanted == nil {
			wanted, texts = sign.descriptions, descriptions
		}
		var found []string
		for _, pattern := range wanted {
			for i, text := range texts {
				if !slices.Contains(found, tools[i].Name) && pattern.MatchString(text) {
					found = append(found, tools[i].Name)
					break
				}
			}
		}
		if len(found) == len(wanted) {
			return sign.shared, strings.Join(found, " and ")
		}
	}
	return "", ""
}

package config_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/sandmesh/sandmesh/internal/backend/connector"
	"github.com/sandmesh/sandmesh/internal/backend/folder"
)

func TestConnectorEntry(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "get.ts"), "\ufeffreturn 1\r\n")
	cfg := mustLoad(t, write(t, filepath.Join(dir, "s.yaml"), `
backends:
  - {name: wiki, path: ., connector: {description: Pages, get: {title: Lesen}}}
connectors:
  - name: tickets
    description: Tickets
    timeout: 2s
    filters: {team: A team, open: {type: boolean}, kind: {enum: [bug, task]}}
    messages: {no_hits: "{query}: nichts in {scope}"}
    search: return "${input.query}"
    get: {file: get.ts, title: T, description: D, parameters: {id: I}}
  - {name: later, disabled: true, description: x, get: x}
`))
	equal(t, names(cfg), []string{"wiki", "tickets"})
	equal(t, cfg.Backends[0].Settings.(folder.Settings).Settings, connector.Settings{Description: "Pages", Get: connector.ToolSettings{Title: "Lesen"}})
	equal(t, cfg.Backends[1].Transport, "connector")
	equal(t, cfg.Backends[1].Settings.(connector.Settings), connector.Settings{
		Description: "Tickets", Timeout: 2 * time.Second, Messages: map[string]string{"no_hits": "{query}: nichts in {scope}"},
		Filters: []connector.Filter{{Name: "team", Type: "string", Description: "A team"}, {Name: "open", Type: "boolean"}, {Name: "kind", Type: "string", Values: []string{"bug", "task"}}},
		Search:  connector.ToolSettings{Script: `return "${input.query}"`},
		Get:     connector.ToolSettings{Script: "return 1\n", File: "get.ts", Title: "T", Description: "D", Parameters: map[string]string{"id": "I"}},
	})
}

func TestConnectorFaults(t *testing.T) {
	const valid = "name: c, description: d, "
	for keys, want := range map[string]string{
		"name: manual, description: d, get: x":           `the name "manual" is taken`,
		"name: c, get: x":                                `needs a value for "description"`,
		valid:                                            `needs a script under "search"`,
		valid + "serch: x":                               `the nearest valid key is "search"`,
		valid + "get: ":                                  `"get" has no script`,
		valid + "get: {title: T}":                        `"get" has no script`,
		valid + "get: {file: none.js}":                   `cannot read the script of "get"`,
		valid + "get: {file: a, script: b}":              `has both`,
		valid + "get: {script: x, parameters: {ids: x}}": `the nearest valid key is "id"`,
		valid + "get: x, filters: [a]":                   `want a mapping`,
		valid + "get: x, filters: {limit: x}":            `is none of query`,
		valid + "get: x, filters: {a: {type: date}}":     `must be one of string`,
		valid + "get: x, messages: {no_hits: Nothing}":   `must name {query} and {scope}`,
		valid + "get: x, messages: {denied: '{user}'}":   `can use only {scope}`,
	} {
		_, err := loadFile(write(t, filepath.Join(t.TempDir(), "s.yaml"), "connectors:\n- {"+keys+"}"))
		contains(t, fmt.Sprint(err), "s.yaml:2: ", want)
	}
}

func TestANameIsTakenInAnyUnicodeForm(t *testing.T) {
	text := "backends: [{name: caf\u00e9, command: x}]\nconnectors: [{name: cafe\u0301, description: d, get: x}]"
	_, err := loadFile(write(t, filepath.Join(t.TempDir(), "config"), text))
	contains(t, fmt.Sprint(err), "is taken")
}

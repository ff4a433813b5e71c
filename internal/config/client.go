package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	serverListKeys = []string{"mcpServers", "servers"}
	// serverListPaths lead to a client's servers. All but the first are VS Code's: mcp.json,
	// settings.json, a .code-workspace file and devcontainer.json.
	serverListPaths = [][]string{
		{"mcpServers"}, {"servers"}, {"mcp", "servers"}, {"mcp.servers"},
		{"settings", "mcp", "servers"}, {"customizations", "vscode", "mcp", "servers"},
	}

	// clientSpellings maps the keys of a client's entry to ours.
	clientSpellings = map[string]string{
		"type": "transport", "transportType": "transport",
		"serverUrl": "url", "httpUrl": "url",
		"envFile":      "env_file",
		"includeTools": "include_tools", "tools": "include_tools",
	}
	// clientOnlyKeys concern the client's own interface, or are bookkeeping.
	clientOnlyKeys = []string{
		"name", "description", "title", "icon", "gallery", "version", "dev", "source", "id", "watchPaths",
		"autoApprove", "alwaysAllow", "alwaysLoad", "trust", "timeout", "comment", "_comment", "$comment", "//",
	}
	// clientRestrictions limit a server in a way that Sandmesh does not.
	clientRestrictions = map[string]string{
		"sandboxEnabled": "the server would run outside the client's sandbox",
		"disabledTools":  `those tools would be callable; list the others under "include_tools"`,
		"excludeTools":   `those tools would be callable; list the others under "include_tools"`,
	}
	clientSignInKeys = []string{"auth", "headersHelper"}
)

func isClientFile(root *node) bool {
	return root.get("backends") == nil && (len(serverLists(root)) > 0 || root.get("projects") != nil)
}

// serverLists returns the mappings that hold servers, apart from those of Claude Code's projects.
func serverLists(root *node) []*node {
	var lists []*node
	for _, path := range serverListPaths {
		if list := root.at(path); list != nil {
			lists = append(lists, list)
		}
	}
	return lists
}

// workspace returns the folder that a client's file speaks of. A personal file, which serves every
// project, speaks of the folder in which the client started Sandmesh.
func workspace(path string) (dir string, personal bool, err error) {
	dir = filepath.Dir(path)
	home, _ := os.UserHomeDir()
	editorFolder := slices.Contains([]string{".vscode", ".cursor", ".devcontainer", ".gemini", ".roo"}, filepath.Base(dir))
	if editorFolder {
		dir = filepath.Dir(dir)
	}
	personal = editorFolder && dir == home || filepath.Base(path) == ".claude.json" ||
		filepath.Base(dir) == "User" || strings.Contains(filepath.ToSlash(dir), "/User/profiles/")
	if personal {
		if dir, err = os.Getwd(); err != nil {
			return "", false, fmt.Errorf("cannot find the working folder, which %s needs: %w", path, err)
		}
	}
	return dir, personal, nil
}

// clientEntries returns a client's servers, rewritten as entries of Sandmesh's own format.
func (r *reader) clientEntries(root *node) []*node {
	r.checkClientDuplicates(root)
	for _, inputs := range []*node{root.get("inputs"), root.get("mcp").get("inputs")} {
		if inputs == nil {
			continue
		}
		for _, input := range inputs.children {
			if id, fallback := input.get("id"), input.get("default"); id != nil && fallback != nil {
				put(&r.inputDefaults, id.text, fallback.text)
			}
		}
	}
	project := r.currentProject(root.get("projects"))
	var servers []*node
	for _, list := range serverLists(root) {
		servers = append(servers, r.members(list)...)
	}
	for _, server := range r.members(project.get("mcpServers")) {
		servers = append(slices.DeleteFunc(servers, func(n *node) bool { return n.key == server.key }), server)
	}
	off := slices.Concat(r.texts(project.get("disabledMcpServers")), r.texts(root.get("mcp").get("excluded")))
	allowed := r.texts(root.get("mcp").get("allowed"))

	var entries []*node
	for _, server := range servers {
		// JSON has no comments, so people write "_comment": "...".
		if server.kind == scalarNode && slices.Contains(clientOnlyKeys, server.key) || !r.is(server, mapNode) {
			continue
		}
		disabled := slices.Contains(off, server.key) || allowed != nil && !slices.Contains(allowed, server.key)
		entries = append(entries, r.translate(server, disabled))
	}
	return entries
}

// checkClientDuplicates passes over the client's own settings, whose faults are not ours to report.
func (r *reader) checkClientDuplicates(root *node) {
	ours := slices.Concat(serverListKeys, settingKeys, []string{"mcp", "mcp.servers", "projects"})
	r.members(&node{kind: mapNode, children: slices.DeleteFunc(slices.Clone(root.children), func(n *node) bool {
		return !slices.Contains(ours, n.key)
	})})
	r.members(root.get("mcp"))
}

// currentProject picks the project of Claude Code that holds the working folder. The servers of
// other projects were never meant to be seen from here.
func (r *reader) currentProject(projects *node) *node {
	var current *node
	dir, _ := os.Getwd()
	members := r.members(projects)
	for ; current == nil; dir = filepath.Dir(dir) {
		if i := slices.IndexFunc(members, func(n *node) bool { return sameFile(n.key, dir) }); i >= 0 {
			current = members[i]
		}
		if dir == filepath.Dir(dir) {
			break
		}
	}
	for _, project := range members {
		if project != current && !project.get("mcpServers").blank() {
			r.warn(project, "the servers of project %s are skipped; run Sandmesh in that folder to use them", project.key)
		}
	}
	return current
}

func (r *reader) translate(server *node, disabled bool) *node {
	entry := &node{kind: mapNode, line: server.line}
	entry.children = []*node{{kind: scalarNode, key: "name", line: server.line, text: server.key}}
	ours := entryKeys()
	for _, n := range r.members(server) {
		key, renamed := clientSpellings[n.key]
		if !renamed {
			key = n.key
		}
		switch {
		case n.key == "disabled":
			disabled = r.boolean(n, false) || disabled
		case n.key == "enabled":
			disabled = !r.boolean(n, true) || disabled
		case slices.Contains(clientOnlyKeys, n.key), n.absent():
		case n.key == "tools" && slices.Contains(r.texts(n), "*"):
		case key == "transport" && entry.get(key) != nil:
		case isOAuthBlock(n):
			block := r.translateOAuth(server.key, n)
			entry.children = append(entry.children, block)
			if secret := block.get("client_secret"); secret != nil && reference.FindString(secret.text) != secret.text {
				entry.clientKeys = append(entry.clientKeys, secret) // Import would write it out.
			}
		case slices.Contains(ours, key):
			entry.children = append(entry.children, n.as(key, n.line))
		case clientRestrictions[key] != "" || slices.Contains(clientSignInKeys, key):
			if !n.blank() && n.text != "false" {
				entry.clientKeys = append(entry.clientKeys, n)
			}
		default:
			known := slices.Concat(ours, slices.Sorted(maps.Keys(clientSpellings)), slices.Sorted(maps.Keys(clientRestrictions)))
			// Clients gain keys all the time, so only a near miss is taken for a slip.
			if _, distance := nearest(key, known); distance <= 1 {
				r.unknownKey(n, known)
			} else {
				r.warn(n, "backend %q: %s is not a key that Sandmesh reads, and is ignored", server.key, quoteKey(key))
			}
		}
	}
	if disabled {
		entry.children = append(entry.children, &node{kind: scalarNode, key: "disabled", line: server.line, text: "true"})
	}
	return entry
}

// readClientKeys deals with what a client does for a server and Sandmesh does not.
func (e *entry) readClientKeys() {
	for _, n := range e.node.clientKeys {
		if consequence, ok := clientRestrictions[n.key]; ok {
			e.refuse(n, "%q is unsupported by this version, and without it %s", n.key, consequence)
		} else if slices.Contains(clientSignInKeys, n.key) {
			e.warnf(n, `%q is unsupported by this version; sign in with sandmesh login, or give a token under "headers"`, n.key)
		}
	}
}

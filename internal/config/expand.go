package config

import (
	"cmp"
	"strings"

	"github.com/sandmesh/sandmesh/internal/config/clients"
	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/config/variables"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/secret/detect"
)

// noValue has places for a key and for what [Entry.expand] found missing.
const noValue = "%s has no value: %s; set it, or give a default as in ${NAME:-default}"

// expand replaces references. missing says what stands in the way, if one has no value.
func (e *Entry) expand(text string, inArgs bool) (expanded, missing string) {
	expanded = variables.Pattern.ReplaceAllStringFunc(text, func(written string) string {
		if written == variables.Escape {
			return "${"
		}
		ref := variables.Parse(written)
		value, problem := e.lookup(ref)
		switch {
		case value != "":
			return value
		case ref.HasDefault:
			value, problem = e.expand(ref.Default, inArgs)
		case inArgs && ref.Scope == "" && e.Env[ref.Name] != "":
			// A shell or mcp-remote expands this itself, from the entry's env.
			return written
		}
		missing = cmp.Or(missing, problem)
		return value
	})
	return expanded, missing
}

func (e *Entry) lookup(ref variables.Reference) (value, problem string) {
	name := ref.Name
	switch ref.Scope {
	case "":
		if value, ok := e.Predefined(name); ok {
			return value, ""
		}
	case "env":
	case "input":
		name = detect.CredentialVariable(name)
	default:
		return "", ref.String() + " has a value only inside VS Code"
	}
	value = e.Variable(name)
	if strings.HasPrefix(name, detect.CredentialPrefix) {
		e.noteCredential(name, value)
	} else if detect.IsSecretName(name) {
		e.NoteSecrets(name, value)
	}
	if ref.Scope == "input" {
		if value == "" && e.FromClient {
			value = clients.InputDefault(e.Root, ref.Name)
		}
		return value, name + ", which stands for " + ref.String() + ", is not set"
	}
	return value, name + " is not set"
}

// Needed expands a value that cannot be left out. An unset variable refuses the backend, since
// "${ROOT}/" must not become "/".
func (e *Entry) Needed(n *document.Node) string {
	written := e.Text(n)
	if written == "" {
		return ""
	}
	value, missing := e.expand(written, n.Key == "args")
	if missing == "" && value == "" && (n.Key == "command" || n.Key == "url" || n.Key == "path") {
		missing = "its variable is empty"
	}
	if missing != "" {
		e.Refuse(n, noValue, decode.Label(n), missing)
		return ""
	}
	return value
}

// Optional expands a header or a child's variable. An unset variable leaves it out, with a warning.
func (e *Entry) Optional(n *document.Node) (string, bool) {
	if !e.Is(n, document.String) {
		return "", false
	}
	value, missing := e.expand(n.Text(), false)
	if missing != "" {
		e.Warn(n, "%s, so %s is left out", missing, decode.Label(n))
	}
	return value, missing == ""
}

// setting expands a value outside any backend. An unset variable is a fault, and ok is then false.
func (r *File) setting(n *document.Node) (value string, ok bool) {
	if !r.Is(n, document.String) {
		return "", n.Absent()
	}
	value, missing := (&Entry{File: r}).expand(n.Text(), false)
	if missing != "" {
		r.Fault(n, noValue, decode.Label(n), missing)
		return "", false
	}
	return strings.TrimSpace(value), true
}

// section checks a mapping's keys, and says whether it is there to be read. One without a value is, so that what it
// needs is reported as missing.
func (r *File) section(n *document.Node, keys []string) bool {
	r.CheckKeys(n, keys)
	return n.Is(document.Null) || n.Is(document.Object)
}

// requiredSetting returns "" only after a fault.
func (r *File) requiredSetting(section *document.Node, key string) string {
	value, ok := r.setting(section.Get(key))
	if ok && value == "" {
		r.Fault(section, "%s needs a value for %q", decode.Label(section), key)
	}
	return value
}

package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/config/decode"
	"github.com/sandmesh/sandmesh/internal/config/secretcmd"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/secret/detect"
)

const defaultSecretsRefresh, defaultSecretsTimeout = 5 * time.Minute, 30 * time.Second

// RunSecrets gives the variables of a secrets_command, as [secretcmd.Source.Read] does.
type RunSecrets func(secretcmd.Command) (map[string]string, error)

// readSecretsCommand adds the command's variables to those of secrets_file, over which they win.
func (r *File) readSecretsCommand() secretcmd.Command {
	n := r.Root.Get("secrets_command")
	command := secretcmd.Command{Dir: r.Base, Refresh: defaultSecretsRefresh, Timeout: defaultSecretsTimeout}
	r.Duration(r.Root.Get("secrets_refresh"), &command.Refresh)
	r.Duration(r.Root.Get("secrets_timeout"), &command.Timeout)
	if n == nil {
		return command
	}
	if len(n.Items()) == 0 {
		r.Fault(n, `"secrets_command" must be a list of the program and its arguments, as in [sops, -d, secrets.env]`)
		return command
	}
	previous := ""
	for _, item := range r.Items(n) {
		word, _ := r.setting(item)
		r.holdParts(`"secrets_command"`, detect.FlagName(previous, word), word)
		command.Words, previous = append(command.Words, word), word
	}
	// What was read only in part is not run.
	if r.runSecrets == nil || r.Err() != nil {
		return command
	}
	values, err := r.runSecrets(command)
	switch {
	case values == nil:
		r.Fault(n, `"secrets_command" failed: %v`, err)
	case err != nil:
		r.Warn(n, `"secrets_command" failed, so its last values stay in use: %v`, err)
	}
	r.useSecrets(n, values)
	return command
}

func (r *File) useSecrets(at *document.Node, values map[string]string) {
	r.holdFile(values)
	for name, value := range values {
		if value != "" {
			decode.Put(&r.FromFile, name, value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if value := values[name]; (strings.HasPrefix(value, "{") || strings.HasPrefix(value, "[")) &&
			gjson.Valid(value) {
			r.holdMembers(name, gjson.Parse(value))
		}
	}
	if values["SANDMESH_SEAL_KEYS"] != "" {
		r.Warn(at, `SANDMESH_SEAL_KEYS from "secrets_command" is ignored, since the keys are needed before it runs; `+
			`put them into the environment`)
	}
}

// holdMembers finds the secrets inside a JSON value, which a backend may echo one by one.
func (v *inventory) holdMembers(name string, value gjson.Result) {
	if !value.IsObject() && !value.IsArray() {
		v.holdFile(map[string]string{name: value.String()})
		return
	}
	for key, member := range value.ForEach {
		v.holdMembers(cmp.Or(key.Str, name), member)
	}
}

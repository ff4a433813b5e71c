package run

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/catalog"
	"github.com/sandmesh/sandmesh/internal/catalog/observed"
	"github.com/sandmesh/sandmesh/internal/gateway/journal"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/internal/store"
	"github.com/sandmesh/sandmesh/runtime"
)

const (
	maxSavedDescription = 2_000
	// maxSavedUses and maxSavedSchema bound what every search of the caller's has to read.
	maxSavedUses, maxSavedSchema = 100, 8 << 10
)

var savedName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_]{0,57}$`)

// checkSave refuses a script that could not be saved, before it has done anything.
func (rr *Runner) checkSave(ctx context.Context, who access.Caller, request Request) error {
	save, name := request.Save, catalog.SavedName(request.Save.Name)
	switch input := gjson.ParseBytes(request.Input); {
	case save == journal.Save{}:
		return nil
	case !savedName.MatchString(name):
		return access.Refuse(access.BadRequest,
			"save.name is %.80q, want 1 to 58 ASCII letters, digits and underscores, such as open_bugs", save.Name)
	case strings.TrimSpace(save.Description) == "" || len(save.Description) > maxSavedDescription:
		return access.Refuse(access.BadRequest, "save.description must say what the script does, in at most %d bytes: "+
			"discovery finds it by those words", maxSavedDescription)
	case input.Type != gjson.Null && !input.IsObject():
		return access.Refuse(access.BadRequest,
			"input must be an object for a script that is saved, since it becomes the tool's arguments")
	}
	view := rr.opts.Views.Await(ctx, who, func(*catalog.View) bool { return true })
	defer view.Release()
	tool, exists := view.Listed(catalog.SavedPrefix + name)
	switch {
	case !view.MaySave():
		return access.Refuse(access.Conflict, "no script can be saved, since a backend has the name %q: "+
			"the operator can rename it", catalog.SavedBackend)
	case exists && !view.IsSaved(tool):
		return access.Refuse(access.Conflict, "the name %s cannot be used: choose another", tool.Name)
	case !maySave(view.Rights, name):
		return errMayNotSave
	case exists && !view.Allows(tool):
		return access.Refuse(access.Conflict, "you have a saved script of this name with the class %s, which your "+
			"roles do not let you use: choose another name, or first remove it with toolmesh.saved.delete(%q)",
			tool.Access, name)
	case exists:
		return nil
	}
	return rr.opts.Keep.CheckRoom(view.SavedCount())
}

var errMayNotSave = access.Refuse(access.Forbidden, "your roles do not let you use a saved script of this name")

func maySave(rights access.Rights, name string) bool {
	return rights.AllowsOwn(&index.Tool{Backend: catalog.SavedBackend, Tool: name, Access: index.Read})
}

// saveScript makes a tool of the script of a run that has succeeded.
func (r *run) saveScript(answer *Answer, result json.RawMessage) {
	code := r.request.Code
	script := catalog.SavedScript{
		Name: catalog.SavedName(r.request.Save.Name), Description: strings.TrimSpace(r.request.Save.Description),
		Revision: hex.EncodeToString([]byte(seal.Digest([]byte(code)))), Access: index.Read,
		InputSchema: inputSchema(code, r.request.Input),
	}
	if schema := observed.SchemaOf(result); len(schema) <= maxSavedSchema && len(schema) > len("{}") {
		script.OutputSchema = schema
	}
	err := r.classify(&script)
	// The run may have outlasted its key or its roles.
	if !maySave(r.runner.opts.Views.Rights(r.who), script.Name) {
		err = errMayNotSave
	}
	if err == nil {
		err = r.storePatiently(func() error { return r.runner.opts.Keep.SaveScript(r.traced, r.who, script, code) })
	}
	if err != nil {
		answer.Warnings = append(answer.Warnings,
			fmt.Sprintf("the run succeeded, but its script was not saved: %v", err))
		return
	}
	answer.Saved = catalog.SavedPrefix + script.Name
}

// classify goes by the tools that the text names, on any branch, and by those that the run called.
func (r *run) classify(script *catalog.SavedScript) error {
	use := func(name string, class index.Access) {
		if catalog.Outranks(class, script.Access) {
			script.Access = class
		}
		if len(script.Uses) < maxSavedUses && !slices.Contains(script.Uses, name) {
			script.Uses = append(script.Uses, name)
		}
	}
	prepared, err := r.runner.scripts.prepare(r.traced, r.who.User, r.request.Code)
	if err != nil {
		return err
	}
	for _, name := range prepared.ToolNames() {
		if tool, ok := r.view.Lookup(name); ok {
			use(tool.Name, tool.Access)
		} else if _, unready := r.view.UnreadyOwner(name); unready {
			use(name, index.Read) // Its class counts once its backend lists it.
		}
	}
	for _, c := range r.calls.all() {
		if c.Access != "" {
			use(c.Name, index.Access(c.Access))
		}
	}
	return nil
}

// Scripts lists the caller's saved scripts.
func (rr *Runner) Scripts(ctx context.Context, who access.Caller) ([]catalog.SavedScript, error) {
	if err := rr.throttle(who); err != nil {
		return nil, err
	}
	return rr.opts.Keep.Scripts(ctx, who)
}

// Script returns one of them with its code, which stays reserved in the context's lease.
func (rr *Runner) Script(ctx context.Context, who access.Caller, name string) (catalog.SavedScript, string, error) {
	if err := rr.throttle(who); err != nil {
		return catalog.SavedScript{}, "", err
	}
	return rr.opts.Keep.Script(ctx, who, catalog.SavedName(name))
}

// DeleteScript removes one of the caller's saved scripts, given its tool's name.
func (rr *Runner) DeleteScript(ctx context.Context, who access.Caller, tool string) error {
	if err := rr.throttle(who); err != nil {
		return err
	}
	if !strings.HasPrefix(tool, catalog.SavedPrefix) {
		return access.Refuse(access.NotFound, "only a saved script can be deleted, and its name starts with %s",
			catalog.SavedPrefix).WithCode(string(runtime.UnknownTool))
	}
	return rr.opts.Keep.DeleteScript(ctx, who, catalog.SavedName(tool), store.Step{})
}

package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

const (
	maxPages = 10_000
	// maxIdlePages is how many pages in a row may bring no new tool.
	maxIdlePages    = 100
	maxWarnings     = 20
	maxInstructions = 4_000
	noTools         = "the server offers no tools"
)

var (
	errBadList      = errors.New("the server's tool list cannot be used")
	errListTooLarge = fmt.Errorf("%w: it is larger than %d MiB", errBadList, maxListBytes>>20)
)

type toolList struct {
	tools    []index.Tool
	warnings []string
	taskOnly map[string]bool
}

// toolKinds names the tools that are not called in the usual way.
type toolKinds struct {
	added    map[string]*addedTool
	taskOnly map[string]bool
}

// listTools gives the server's tools and those that stand for its resources and prompts, each with its instructions.
func (c *connection) listTools(ctx context.Context) (toolList, error) {
	list, err := c.readToolPages(ctx)
	if err != nil {
		return list, err
	}
	declared := c.session.InitializeResult()
	added := list.addTools(declared.Capabilities)
	if len(added) > 0 {
		list.warnings = slices.DeleteFunc(list.warnings, func(warning string) bool { return warning == noTools })
	}
	c.listed.Store(&toolKinds{added, list.taskOnly})
	// A secret that is cut in two would not be found later.
	if text := strings.TrimSpace(c.tap.output.secrets.Message(declared.Instructions)); text != "" {
		notes := index.InstructionsLead + plaintext.ClipAtWord(text, maxInstructions)
		for i := range list.tools {
			list.tools[i].Notes = notes
		}
	}
	return list, nil
}

// readToolPages cuts a list that does not end short, with a warning.
func (c *connection) readToolPages(ctx context.Context) (toolList, error) {
	var (
		list            toolList
		names, cursors  = map[string]bool{}, map[string]bool{}
		cursor          string
		size, idlePages int
	)
	for pages := 1; ; pages++ {
		r := c.request(ctx, methodListTools, nil, func(ctx context.Context) error {
			_, err := c.session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
			return err
		})
		raw, err := r.result, r.err
		if rpc := serverError(err); rpc != nil && rpc.Code == jsonrpc.CodeMethodNotFound && cursor == "" {
			return toolList{warnings: []string{noTools}}, nil
		}
		// Some servers still end their list with an empty cursor, and then refuse it or start again.
		if cursor == emptyCursor && serverError(err) != nil && serverError(err).Code == jsonrpc.CodeInvalidParams {
			return list, nil
		}
		if err != nil {
			return toolList{}, err
		}
		if size += len(raw); size > maxListBytes {
			return toolList{}, errListTooLarge
		}
		var page struct {
			Tools      []json.RawMessage `json:"tools"`
			NextCursor *string           `json:"nextCursor"`
		}
		if err := json.Unmarshal(raw, &page); err != nil {
			return toolList{}, fmt.Errorf("%w: it needs an array in tools, and a string or nothing in nextCursor",
				errBadList)
		}

		next := c.nextCursor(page.NextCursor)
		isNew := func(entry json.RawMessage) bool { return !names[gjson.GetBytes(entry, "name").Str] }
		if cursor == emptyCursor && (len(page.Tools) > 0 || next == emptyCursor) &&
			!slices.ContainsFunc(page.Tools, isNew) {
			return list, nil
		}
		before := len(names)
		for _, entry := range page.Tools {
			list.add(entry, names)
		}
		if idlePages++; len(names) > before {
			idlePages = 0
		}
		switch cursor = next; {
		case cursor == "":
			return list, nil
		case cursors[cursor] && cursor != emptyCursor:
			list.warnings = append(list.warnings, "the tool list may be incomplete: the server repeated a page cursor")
			return list, nil
		case pages == maxPages || idlePages == maxIdlePages:
			list.warnings = append(list.warnings,
				fmt.Sprintf("the tool list may be incomplete: it had not ended after %d pages", pages))
			return list, nil
		}
		cursors[cursor] = true
	}
}

// emptyCursor stands for the cursor "", which the SDK would leave out. [sendEmptyCursor] puts that in its place.
const emptyCursor = "\x00"

// nextCursor returns "" at the end of a list. Since 2026-07-28 an empty cursor is one like any other.
func (c *connection) nextCursor(given *string) string {
	switch {
	case given == nil:
		return ""
	case *given == "" && c.isStateless():
		return emptyCursor
	}
	return *given
}

// emptyCursorKey holds the method of another list than that of tools, whose request is to have the cursor "".
type emptyCursorKey struct{}

// explicitCursor fits every list.
type explicitCursor struct {
	*sdk.ListToolsParams
	Cursor string `json:"cursor"`
}

func sendEmptyCursor(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
		params, ok := req.GetParams().(*sdk.ListToolsParams)
		if ok && params != nil && params.Cursor == emptyCursor || ctx.Value(emptyCursorKey{}) == method {
			session, _ := req.GetSession().(*sdk.ClientSession)
			explicit := &explicitCursor{ListToolsParams: &sdk.ListToolsParams{Meta: req.GetParams().GetMeta()}}
			req = &sdk.ClientRequest[*explicitCursor]{Session: session, Params: explicit}
		}
		return next(ctx, method, req)
	}
}

func (l *toolList) add(entry json.RawMessage, names map[string]bool) {
	var described struct {
		Name, Title, Description  string
		InputSchema, OutputSchema json.RawMessage
		Annotations               struct {
			Title                         string
			ReadOnlyHint, DestructiveHint *bool
		}
		Execution struct{ TaskSupport string }
		Meta      struct{ UI struct{ Visibility []string } } `json:"_meta"`
	}
	// A field of the wrong type stays empty, and the rest is still read.
	_ = json.Unmarshal(entry, &described)
	switch {
	case described.Name == "":
		l.warn("a tool without a name was left out")
		return
	case names[described.Name]:
		l.warn(fmt.Sprintf("the tool %q is listed more than once; the first is used", described.Name))
		return
	}
	names[described.Name] = true
	if audience := described.Meta.UI.Visibility; audience != nil && !slices.Contains(audience, "model") {
		return // It is for the server's own user interface.
	}
	if described.Execution.TaskSupport == "required" {
		if l.taskOnly == nil {
			l.taskOnly = map[string]bool{}
		}
		l.taskOnly[described.Name] = true
	}

	tool := index.Tool{
		Tool:        described.Name,
		Description: cmp.Or(described.Description, described.Title, described.Annotations.Title),
	}
	switch readOnly, destructive := described.Annotations.ReadOnlyHint, described.Annotations.DestructiveHint; {
	case readOnly != nil && *readOnly:
		tool.Access = index.Read
	case destructive != nil && *destructive:
		tool.Access = index.Dangerous
	case destructive != nil: // Left out, it defaults to true, so the class stays undeclared.
		tool.Access = index.Write
	}
	if !isNull(described.InputSchema) {
		tool.InputSchema = described.InputSchema
	}
	if !isNull(described.OutputSchema) {
		tool.OutputSchema = described.OutputSchema
		tool.TextMember = textMember([]byte(gjson.GetBytes(tool.OutputSchema, "properties").Raw))
	}
	l.tools = append(l.tools, tool)
}

func (l *toolList) warn(text string) {
	if len(l.warnings) < maxWarnings && !slices.Contains(l.warnings, text) {
		l.warnings = append(l.warnings, text)
	}
}

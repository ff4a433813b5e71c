package main

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/sandmesh/sandmesh/internal/testing/mockmcp"
)

const createTicket = `{"name": "create_ticket", "description": "Opens a ticket. <b>bold</b>", "inputSchema": {
	"type": "object", "required": ["title"],
	"properties": {
		"assignee": {"$ref": "#/$defs/person"},
		"content-type": {"type": "string"},
		"labels": {"type": "array", "items": {"enum": ["bug", "idea"]}},
		"queue": {"enum": [9007199254740993, "a\u202eb"]},
		"state": {"type": "string", "enum": ["open", "on hold"], "description": "Where it starts."},
		"title": {"type": "string"},
		"watchers": {"type": "array", "items": {"$ref": "#/$defs/person"}}
	},
	"$defs": {"person": {"type": "object", "required": ["name"], "properties": {
		"manager": {"anyOf": [{"$ref": "#/$defs/person"}, {"type": "null"}]}, "name": {"type": "string"},
		"notify": {"type": "boolean"}
	}}}
}}`

func TestEditorInABrowser(t *testing.T) {
	t.Parallel()
	many := make([]string, 10_000)
	for i := range many {
		many[i] = fmt.Sprintf(`{"name": "item_%04d", "inputSchema": {"type": "object"}}`, i)
	}
	desk := mockmcp.HTTP(t, mockmcp.Options{Tools: []string{encode(json.RawMessage(createTicket))}}).Spec
	s := serve(t, configFile(t, object{
		"backends": []object{
			entry(desk, "name", "desk"), entry(desk, "name", "desk_private"),
			entry(mockmcp.HTTP(t, mockmcp.Options{Tools: many}).Spec, "name", "bulk"),
		},
		"auth":  object{"keys": []object{keyEntry("ann", "staff")}},
		"roles": object{"staff": object{"allow": []string{"desk/*", "bulk/*"}}},
	}), "SANDMESH_DATA_DIR="+t.TempDir())
	save := `{"code": "1", "save": {"name": "weekly", "description": "The weekly report."}}`
	wantContains(t, s.request("POST /execute", save, withKeyOf("ann")...).Raw, `"status":"ok"`)
	inBrowser(t, "editor.mjs", object{"url": s.url, "key": keyOf("ann")})
}

package lint

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access"
	"github.com/sandmesh/sandmesh/internal/backend"
)

func catalogOf(t testing.TB, tools ...index.Tool) *index.Index {
	t.Helper()
	catalog, err := index.Build(tools, index.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return catalog
}

// described takes the tool as <backend>/<tool>.
func described(name, description string) index.Tool {
	backend, tool, _ := strings.Cut(name, "/")
	return index.Tool{Backend: backend, Tool: tool, Description: description, Access: index.Read}
}

func wantFindings(t *testing.T, want string, backends []backend.Spec, tools ...index.Tool) {
	t.Helper()
	var lines []string
	for _, finding := range Tools(catalogOf(t, tools...), backends) {
		lines = append(lines, fmt.Sprintf("%s: %s", finding.Rule, finding.Message))
		if finding.Advice == "" || finding.Tool == "" {
			t.Errorf("%+v lacks its tool or its advice", finding)
		}
	}
	if got := strings.Join(lines, "\n"); len(lines) > 1 || !strings.HasPrefix(got, want) || want == "" && got != "" {
		t.Errorf("%s %q %s: got %q, want %q", tools[0].Tool, tools[0].Description, tools[0].InputSchema, got, want)
	}
}

func TestDescriptions(t *testing.T) {
	for _, c := range [][3]string{
		{"ping", "", "no_description"},
		{"ping", " \n-", "no_description"},
		{"ping", "TODO", "no_description: has only the placeholder"},
		{"ping", "No description available.", "no_description"},
		{"ping", "GET /v1/ping", "no_description: has only its route"},
		{"get_user", "Get user.", "vague_description: the description \"Get user.\" only repeats the name"},
		{"get_user_by_id", "get_user_by_id", "vague_description"},
		{"go", "Does stuff", "vague_description"},
		{"go", "A useful helper tool that processes various things.", "vague_description"},
		{"go", "Weather", "vague_description"},
		{"delete_rack", "Delete a rack", ""},
		{"add", "Todo items are added to the inbox", ""},
		{"wetter", "Liefert das Wetter für einen Ort", ""},
		{"date", "获取当前日期", ""},
	} {
		wantFindings(t, c[2], nil, described("b/"+c[0], c[1]))
	}
}

func TestAccessClass(t *testing.T) {
	tool := described("b/send", "Send a letter")
	tool.Access = ""
	wantFindings(t, "no_access_class", nil, tool)
	tool.Access = index.Write
	wantFindings(t, "", nil, tool)
}

func TestParameters(t *testing.T) {
	const bare = "undescribed_parameters: does not describe "
	for _, c := range [][3]string{
		{"", `{"properties": {"to": {}, "body": {"type": "string", "description": " "}, "cc": true}}`, bare + "body, cc, to"},
		{"", `{"properties": {"mode": {"title": "Mode"}}}`, bare + "mode"},
		{"", `{"allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"properties": {"x": {"$ref": "#/$defs/x"}}}, "x": {"$ref": "#/$defs/x"}}}`, bare + "x"},
		{" to a friend, by stamps", `{"properties": {"to": {}, "stamp": {}}}`, bare + "stamp, to"},
		{". Args:\n to (str): who gets it\n `cc` gets a copy; set reply_to too", `{"properties": {"to": {}, "cc": {}, "reply_to": {}}}`, ""},
		{"", `{"properties": {"a": {"enum": [1]}, "b": {"anyOf": [{"format": "date"}]}, "c": {"items": {"description": "d"}}, "d": {"title": "Postage"}}}`, ""},
		{"", `{"properties": {"limit": {}, "perPage": {}, "user_id": {}, "dry_run": {"type": "boolean"}}}`, ""},
		{"", `{"properties": [1], "allOf": 2, "$ref": "#"}`, ""},
		{"", `[`, ""},
	} {
		tool := described("b/send", "Send a letter"+c[0])
		tool.InputSchema = []byte(c[1])
		wantFindings(t, c[2], nil, tool)
	}
}

func TestLists(t *testing.T) {
	const unbounded = "unbounded_list"
	for _, c := range []struct{ name, description, parameter, output, want string }{
		{"list_users", "Show the team's members", "team", "", unbounded},
		{"usersSearch", "Look for members", "max_age", "", unbounded},
		{"get_all_users", "Show the team's members", "team", "", unbounded},
		{"users", "Returns a list of members", "team", "", unbounded},
		{"members", "Show who is in a team", "team", `{"type": "array"}`, unbounded},
		{"list_users", "Show the team's members", "pageSize", "", ""},
		{"list_users", "Show the team's members", "max_users", "", ""},
		{"list_users", "Show up to 20 members", "team", "", ""},
		{"list_users", "Show the team's members", "team", `{"properties": {"users": {"maxItems": 9}}}`, ""},
		{"create_list", "Start a mailing list", "team", "", ""},
		{"get_list", "Show one mailing list", "team", "", ""},
	} {
		tool := described("b/"+c.name, c.description)
		tool.InputSchema, tool.OutputSchema = fmt.Appendf(nil, `{"properties": {%q: {"description": "d"}}}`, c.parameter), []byte(c.output)
		wantFindings(t, c.want, nil, tool)
	}
}

func TestNearDuplicates(t *testing.T) {
	const long = "Send a letter to a customer's postal address"
	for _, c := range [][5]string{
		{"b/one", "Get a user by id", "b/two", "Fetches the user by their ID.", "near_duplicate: is described like b_one"},
		{"b/getUser", "Read a profile", "b/fetch-user", "Show an account", "near_duplicate: has the parameters and nearly the name of b_fetch_user"},
		{"b/one", long, "b/two", long + " quickly", "near_duplicate: is described almost like b_one"},
		{"b/one", long + " quickly", "b/two", long, "near_duplicate: is described almost like b_one"},
		{"a/send", long, "b/send", long, "near_duplicate: has the name and description of a_send"},
		{"a/send", long, "hinted/send", long, ""},
		{"b/send", long, "b/send_abroad", long + " abroad", ""},
		{"b/enable", "Enable: " + long, "b/disable", "Disable: " + long, ""},
		{"b/one", "Convert Celsius to Fahrenheit", "b/two", "Convert Fahrenheit to Celsius", ""},
		{"a/tag", "Create a tag", "b/tag", "Create a tag", ""},
	} {
		wantFindings(t, c[4], []backend.Spec{{Name: "hinted", Hint: "For staging"}}, described(c[0], c[1]), described(c[2], c[3]))
	}
}

func TestRoles(t *testing.T) {
	catalog := catalogOf(t, described("git/delete_repo", ""), described("git/merge", ""))
	got := strings.Join(Roles(map[string]access.Role{"editor": {
		Allow:    []string{"*", "git/*", "down/anything"},
		Deny:     []string{"git/delete_rep", "git/delete_*", "saved/*"},
		Approve:  []string{"git/push_*"},
		Approver: []string{"git/Merge"},
	}}, catalog, []string{"down"}), "\n")
	const want = `role "editor": "git/delete_rep" under deny matches no tool, so it denies nothing; did you mean "git/delete_repo"?
role "editor": "git/push_*" under approve matches no tool, so it holds nothing; write <backend>/<tool> in the backend's own spelling
role "editor": "git/Merge" under approver matches no tool, so it covers nothing; did you mean "git/merge"?`
	if got != want {
		t.Errorf("got\n%s", got)
	}
}

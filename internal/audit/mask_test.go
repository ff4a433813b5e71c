package audit

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sandmesh/sandmesh/internal/secret/redact"
)

// checkMasks takes cases in which «...» marks what must be masked.
func checkMasks(t *testing.T, mask func(string) string, cases ...string) {
	t.Helper()
	for _, marked := range cases {
		input, want := strings.NewReplacer("«", "", "»", "").Replace(marked), regexp.MustCompile(`«[^»]*»`).ReplaceAllString(marked, redact.Mask)
		if got := mask(input); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func maskJSON(text string) string { return string(maskArguments([]byte(text))) }

func TestMaskText(t *testing.T) {
	checkMasks(t, maskText,
		`no tool is called crm_list; see https://example.com/docs?page=2`,
		`GET https://example.com/x?api_key=«abc123»&page=2`,
		`postgres://app:«hunter2»@example.com/db`,
		`Authorization: Bearer «abc» was refused`,
		`sent Bearer «abcdefgh1234»`,
		`{"password": "«two words»", "name": "kept"}`,
		`{\"clientSecret\":\"«two words»\",\"n\":1}`,
		`it's --password='«a b»' -v`,
		`it's "token": "«a b»"`,
		`«ghp_abcdefghij0123», «AKIAABCDEFGHIJKLMNOP» and «eyJhbGciOiJI.eyJzdWIi.c2ln»`,
		`https://example.com/hooks/«a1B2c3D4e5F6g7H8i9»`,
		`password="«never closed»`,
		`max_tokens=100 token_url=https://example.com`,
	)
}

func TestMaskScript(t *testing.T) {
	checkMasks(t, maskScript,
		`const token = await tools.login({ password: args.password, key: row.id })`,
		`const apiKey = "«a \" b»", other = 'kept'`,
		"f({ 'X-Api-Key': `«a\nb»`, secret: '«c»' })",
		`headers["authorization"] = "«Basic YTpi»"`,
		`if (password === "«hunter2»" || token !== '«abc»') return`,
		`const password: string = "«hunter2»"`,
		"const password =\n  '«hunter2»'",
		`get("/x?token=«abc»&n=1"); get("/x?token=" + next + "&n=1")`,
		"get(`/x?token=${next}`)",
		`f('{"password":"«a b»"}'); f("{\"password\":\"«a b»\"}")`,
		"// it's password: «hunter2»\nlet token = next",
		`f("«sk-abcdefghijklmnop1234»")`,
		`rows.map(key => "kept")`,
	)
}

func TestOrdinaryKeysStayReadable(t *testing.T) {
	checkMasks(t, maskScript,
		`const key = "title", sortKey = 'created_at', groupKey = "customerName"; if (key === "id") return`,
		`get({ issue_key: "PROJ-123", objectKey: "reports/2026/q1.csv", key: "größe", cacheKey: "user:42" })`,
		"const key = `${row.id}:${row.day}`, headers = { authorization: `Bearer ${token}` }",
		`const label = found ? key : "no match"; if (typeof token !== "string") f({ auth: "none" })`,
		`mail({ signature: "Best regards, Ann" }); return ok ? "pass" : "fail"`,
		"f({ key: '@type' }, { key: 'lengths' }, { monthKey: '2026-01', parentIssueKey: 'A-1', key: `row-${i + 1}` })",
		`get({ key: "sales/reports/north/summary.csv" })`,
		// What may be a secret is still masked, under these names too.
		`f({ key: "«hunter2»", cacheKey: "«9f86d081884c7d659a2f»", signature: "«dGhpcyBpcyBpdA==»" })`,
		`f({ key: "«correct horse battery staple»" }, { key: "«my-secret»" }, { key: "«xkqjwhdzpl»" })`,
		`f({ key: "«4111-1111-1111-1111»" }, { key: "«aBcDeFgHiJkL»" }, { key: "«AB12-CD34-EF56»" })`,
		`const apiKey = "«title»", password = "«title»", STRIPE_KEY = "«title»", signingKey = "«title»", pw = "«1»"`,
		`get("/maps?key=«title»")`,
		`const FB_PAGE_TOKEN = "«EAAGm0PX4ZCp»", CURSOR_TOKEN = "«key_9f86d0»", gitSyncToken = "«9f86d081»"`,
		`f({ secretStorageKey: "«letmein»", encryption_file_key: "«letmein»" })`,
		`f({ key: "«correct/horse/battery/staple»" })`,
		`const sent = given ? token : "«hunter2»", all = more ? { "token": "«hunter2»" } : {}`,
		"const token = `«${user}:hunter2»`, secret = `«${'hunter2'}»`",
	)
	checkMasks(t, maskJSON,
		`{"key":"title","value":"kept","keys":["id","name"],"issueKey":"PROJ-7","page_token":"«EAAG»"}`,
		`{"key":"Authorization","value":"«x»"}`,
		`{"key":"«s3cr3t»","api_key":"«title»"}`,
	)
	equal(t, maskJSON(`{"keys":["id","a1b2c3d4"],"key":{"d":"x"}}`), `{"keys":"[redacted]","key":"[redacted]"}`)
}

func TestMaskArguments(t *testing.T) {
	checkMasks(t, maskJSON,
		``,
		`{"z":12345678901234567890,"a":[1.50,null,"<é>"],"max_tokens":5,"auth":true}`,
		`{"user":{"pass\u0077ord":"«x»"},"list":[{"accessToken":"«x»"}]}`,
		`{"headers":[{"name":"Authorization","value":"«x»"},{"name":"Accept","value":"kept"}]}`,
		`{"note":"use «ghp_abcdefghij0123»","«ghp_abcdefghij0123»":1}`,
		`{"body":"{\"password\":\"«x»\"}"}`,
	)
	for input, want := range map[string]string{
		"\n{ \"credentials\": {\"a\": 1},\n \"pw\": 1234 }": `{"credentials":"[redacted]","pw":"[redacted]"}`,
		`{"password":"cut of`:                               `"{\"password\":\"[redacted]"`,
		"\"\xff\"":                                          "\"\uFFFD\"",
	} {
		if got := maskJSON(input); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	deep := strings.Repeat("[", 5000) + `{"password":"planted"}` + strings.Repeat("]", 5000)
	long := `{"password":"planted","text":"` + strings.Repeat("x", 4*maxArguments) + `"}`
	for _, input := range []string{deep, long} {
		if got := maskJSON(input); !json.Valid([]byte(got)) || len(got) > 2*maxArguments || strings.Contains(got, "planted") {
			t.Errorf("got %d bytes: %.100s", len(got), got)
		}
	}
}

func TestAnyArgumentsGiveOneLineOfJSON(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"token", "=", ":", `"`, `'`, "`", `\`, " ", "\n", "Bearer ", "://", "@", "${", "é", "\xff", "{", "}", "1"}), 1, 30)
	for seed := range 2000 {
		text := strings.Join(pieces.Example(seed), "")
		for _, input := range []string{text, string(must(json.Marshal(map[string]string{text: maskScript(text), "x": text})))} {
			if got := maskJSON(input); !json.Valid([]byte(got)) || strings.Contains(got, "\n") {
				t.Fatalf("%q gave %q", input, got)
			}
		}
	}
}

func BenchmarkMaskScript(b *testing.B) {
	for name, piece := range map[string]string{
		"ordinary": "const rows = await tools.crm_list_contacts({ limit: 10 });\n", "names": "pw=", "schemes": "pw=token ", "addresses": "http://a/b",
	} {
		script := strings.Repeat(piece, 64<<10/len(piece))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				maskScript(script)
			}
		})
	}
}

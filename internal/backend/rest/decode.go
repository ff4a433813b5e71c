package rest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"mime"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/plaintext"
)

var (
	binaryMedia = regexp.MustCompile(`^(image|audio|video|font)/|^application/(pdf|zip|gzip|x-tar)$`)
	textMedia   = regexp.MustCompile(`^text/|(json|jsonl|csv|yaml|[/+]xml)$`)
	plainMedia  = regexp.MustCompile(`^text/`)
	jsonMedia   = regexp.MustCompile(`json$|jsonl$`)
	pageMedia   = regexp.MustCompile(`^text/html$`)
)

func (a *answer) isLabelled(media *regexp.Regexp) bool {
	return media.MatchString(api.MediaType(a.header.Get("Content-Type")))
}

// label returns the charset in an answer's Content-Type. ASCII is part of every default, so it says nothing.
func (a *answer) label() string {
	_, params, _ := mime.ParseMediaType(a.header.Get("Content-Type"))
	if strings.TrimPrefix(strings.ToLower(params["charset"]), "us-") == "ascii" {
		return ""
	}
	return params["charset"]
}

// charset returns the WHATWG name of the encoding that an answer declares, or "".
func (a *answer) charset() string {
	if declared, err := htmlindex.Get(a.label()); err == nil {
		name, _ := htmlindex.Name(declared) // Each of the index's encodings has one.
		return name
	}
	if a.isLabelled(pageMedia) && !utf8.Valid(a.body) {
		return plaintext.PageEncoding(a.body)
	}
	return plaintext.XMLEncoding(a.body)
}

// decoder reads by a byte-order mark, else the declared charset, else the entry's encoding, else as UTF-8.
// It passes invalid UTF-8 on, and puts U+FFFD for what is invalid in any other encoding.
func (s *service) decoder(got *answer) (_ transform.Transformer, name string) {
	// The entry's encoding would make text of any bytes.
	if name = got.charset(); name == "" && got.isLabelled(textMedia) {
		name = s.settings.Encoding
	}
	// By RFC 8259 JSON is UTF-8, and a charset has no effect on it. UTF-16 can pass for UTF-8.
	isStandardJSON := got.isLabelled(jsonMedia) && utf8.Valid(got.body) && bytes.IndexByte(got.body, 0) < 0
	if name == "" || name == "utf-8" || isStandardJSON {
		return unicode.BOMOverride(transform.Nop), "utf-8"
	}
	encoding, _ := htmlindex.Get(name) // The name comes from that index.
	return unicode.BOMOverride(encoding.NewDecoder()), name
}

// decodeText returns a body as UTF-8, which is the body itself where that needs no decoding. If some bytes are not
// valid, fault says why. A copy stays reserved.
func (s *service) decodeText(ctx context.Context, got *answer) (text, fault string, _ *backend.Error) {
	decoder, name := s.decoder(got)
	decoded, replaced := bytes.TrimPrefix(got.body, []byte("\ufeff")), false
	isWide := bytes.HasPrefix(got.body, []byte("\xff\xfe")) || bytes.HasPrefix(got.body, []byte("\xfe\xff"))
	if isWide || name != "utf-8" && len(decoded) == len(got.body) {
		var err error
		source := transform.NewReader(bytes.NewReader(got.body), decoder)
		if decoded, err = ledger.ReadAll(ctx, ledger.Call, source, 0, math.MaxInt64); ledger.IsRefusal(err) {
			return "", "", waitFailure(ctx, err)
		}
		// A body that decoding left as it was may hold U+FFFD itself.
		replaced = err != nil || bytes.ContainsRune(decoded, utf8.RuneError) && !bytes.HasSuffix(got.body, decoded)
	}
	if replaced || !utf8.Valid(decoded) {
		fault = encodingFault(got, name)
	}
	return asString(decoded), fault, nil
}

func encodingFault(got *answer, name string) string {
	if got.charset() != "" {
		return fmt.Sprintf(`its text is not valid %s, which the API declares and the backend's "encoding" `+
			"cannot overrule; the API must correct its charset", name)
	}
	declares := "no charset"
	if got.label() != "" {
		declares = "a charset that browsers do not know"
	}
	return fmt.Sprintf(`its text is not valid %s and declares %s; `+
		`the operator can set the backend's "encoding", such as windows-1252`, name, declares)
}

// textValue returns the value of a text, which it may share memory with.
// isJSON says that it is valid and meant as JSON.
func textValue(text string, isJSON bool) json.RawMessage {
	if isJSON {
		return asBytes(strings.TrimSpace(text))
	}
	if value, isJSON := backend.ParseText(text); isJSON {
		return value
	}
	return quote(text)
}

// quotedSize is at least the length of valid UTF-8 as a JSON string.
func quotedSize(text string) int {
	size := len(text) + len(`""`) + 3*(strings.Count(text, "\u2028")+strings.Count(text, "\u2029"))
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
			size += len(`\n`) - 1
		case c < ' ':
			size += len(`\u0000`) - 1
		}
	}
	return size
}

// quote goes piece by piece, since the encoder would hold several copies of the whole.
func quote(text string) json.RawMessage {
	out := append(make([]byte, 0, quotedSize(text)), '"')
	for text != "" {
		piece := cmp.Or(plaintext.Head(text, 8<<10), text)
		quoted := jsontext.Marshal(piece)
		out, text = append(out, quoted[1:len(quoted)-1]...), text[len(piece):]
	}
	return append(out, '"')
}

// unreadable is the failure of a request that succeeded.
func unreadable(got *answer, why string) *backend.Error {
	return &backend.Error{Code: backend.CodeInvalidResponse, HTTPStatus: got.status, Done: true,
		Message: fmt.Sprintf("the request was carried out (HTTP %d), but its answer cannot be read: %s",
			got.status, why)}
}

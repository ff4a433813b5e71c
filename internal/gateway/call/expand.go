package call

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
)

// expand replaces an attachment's id with its content in base64, where it is an argument or ends a data: URL, except
// where the tool takes a file. It returns the size of the outcome, and the function that makes it.
func (a *Attachments) expand(args, schema json.RawMessage, limit int64) (int, func() json.RawMessage, error) {
	places := anyID.FindAllIndex(args, -1)
	if places == nil {
		return 0, func() json.RawMessage { return args }, nil
	}
	takesFile := map[int]bool{}
	properties := gjson.GetBytes(schema, "properties").Map()
	gjson.ParseBytes(args).ForEach(func(key, value gjson.Result) bool {
		if properties[key.Str].Get("format").Str == backend.FileFormat {
			// It yields the items of a list, or else the value itself.
			for _, source := range value.ForEach {
				takesFile[source.Index] = true
			}
		}
		return true
	})
	type insertion struct {
		start, end int
		data       []byte
	}
	var insertions []insertion
	size := len(args)
	wantsBase64 := sync.OnceValue(func() bool { return mentionsBytes.Match(schema) })
	for _, place := range places {
		start, end := place[0], place[1]
		// After a backslash the quote is part of a longer string.
		isWhole := bytes.HasSuffix(args[:start], []byte(`"`)) && !bytes.HasSuffix(args[:start], []byte(`\"`)) &&
			bytes.HasPrefix(args[end:], []byte(`"`))
		if !isWhole && !bytes.HasSuffix(args[:start], []byte(";base64,")) {
			continue
		}
		attachment, ok := a.get(args[start:end])
		switch {
		case !ok:
			return 0, nil, fmt.Errorf("%q is not from this run: attachments last for one run, so fetch it again",
				args[start:end])
		case isWhole && takesFile[start-1]:
			continue
		// Only a script's files have names. A tool that takes text would store the base64 as it is.
		case isWhole && attachment.Name != "" && isText(attachment.MIMEType) && !wantsBase64():
			return 0, nil, fmt.Errorf(`the tool's schema asks for neither a file nor base64, so pass the text of %q `+
				`in place of its id; if it does want base64, pass toolmesh.bytes(id).toString("base64")`,
				attachment.Name)
		}
		if size += base64.StdEncoding.EncodedLen(len(attachment.Data)); int64(size) > limit {
			return 0, nil, fmt.Errorf("with their attachments the arguments pass %d bytes: send fewer at once", limit)
		}
		insertions = append(insertions, insertion{start, end, attachment.Data})
	}
	return size, func() json.RawMessage {
		expanded, done := make([]byte, 0, size), 0
		for _, next := range insertions {
			expanded = base64.StdEncoding.AppendEncode(append(expanded, args[done:next.start]...), next.data)
			done = next.end
		}
		return append(expanded, args[done:]...)
	}, nil
}

var mentionsBytes = regexp.MustCompile(`(?i)base.?64|b64|binary|blob|"byte"`)

func isText(mimeType string) bool {
	return strings.HasPrefix(mimeType, "text/") || strings.Contains(mimeType, "json") ||
		strings.Contains(mimeType, "yaml") || strings.HasSuffix(mimeType, "/xml")
}

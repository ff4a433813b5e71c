package textfile

import (
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

var declaredCharset = regexp.MustCompile(`(?i)<(?:meta[^>]*charset|\?xml[^>]*encoding)\s*=\s*["']?([\w:.-]+)`)

// DecodeHTML is [Decode] for a page, which may also name its encoding. That name counts only if the bytes are
// no form of Unicode, since editors that convert a page leave it as it was.
func DecodeHTML(data []byte) (string, error) {
	match := declaredCharset.FindSubmatch(data[:min(len(data), 4096)])
	if width, _ := wideEncoding(data); match == nil || width > 0 || utf8.Valid(data) {
		return Decode(data)
	}
	// A name that could be read as ASCII is not that of UTF-16.
	if encoding, err := htmlindex.Get(string(match[1])); err == nil && encoding != unicode.UTF8 {
		if name, _ := htmlindex.Name(encoding); name != "utf-16le" && name != "utf-16be" && name != "replacement" {
			if converted, err := encoding.NewDecoder().Bytes(data); err == nil {
				data = converted
			}
		}
	}
	return Decode(data)
}

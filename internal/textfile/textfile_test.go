package textfile

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func TestEncodings(t *testing.T) {
	encodings := []encoding.Encoding{
		unicode.UTF8, unicode.UTF8BOM,
		unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
		unicode.UTF16(unicode.BigEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
		utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM),
		utf32.UTF32(utf32.BigEndian, utf32.UseBOM), utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
	}
	for _, want := range []string{"", "1", "1+1", "name: café\nhint: 日本語 😀 \ufffd\n", "Привет, мир\n", "# 设置\n\n打开文件夹，然后保存。\n"} {
		for _, enc := range encodings {
			for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
				data, err := enc.NewEncoder().Bytes([]byte(strings.ReplaceAll(want, "\n", lineEnd)))
				if err != nil {
					t.Fatal(err)
				}
				if got, err := Decode(data); got != want || err != nil {
					t.Errorf("%v, %q: got %q, %v; want %q", enc, lineEnd, got, err, want)
				}
			}
		}
	}
}

func TestLegacyForms(t *testing.T) {
	for data, want := range map[string]string{
		"Gr\xf6\xdfe \x93caf\xe9\x94 \x80":                              "Größe “café” €",
		"\x84MEN\xdc\x93 \xab\xa0voil\xe0\xa0\xbb \x95\x95\x95\x95\x95": "„MENÜ“ «\u00a0voilà\u00a0» •••••",
		"\ufeff\ufeffa":    "a",
		"a\r\r\nb\r\n\x1a": "a\nb\n",
	} {
		if got, err := Decode([]byte(data)); got != want || err != nil {
			t.Errorf("%q: got %q, %v; want %q", data, got, err, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for data, want := range map[string]string{
		"ok\n\xcf\xf0\xe8\xe2\xe5\xf2":       "line 2 is not valid UTF-8",
		"café\nna\xefve":                     "line 2 is not valid UTF-8",
		"\xff\xfea\x00b":                     "UTF-16 but is cut short",
		"\xff\xfe\x3d\xd8a\x00":              "UTF-16 but is cut short",
		"\xff\xfea\x00\x3d\xd8":              "UTF-16 but is cut short",
		"some text\x00\x00\x00\x00 and more": "NUL bytes",
	} {
		if got, err := Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want an error with %q", data, got, err, want)
		}
	}
}

func TestDecodeHTML(t *testing.T) {
	for data, want := range map[string]string{
		"<meta charset=windows-1251>\xcf\xf0\xe8\xe2\xe5\xf2":                "Привет",
		"<META content='text/html; charset=ISO-8859-15'>\xa4":                "€",
		"<meta charset=iso-8859-1>Grüße":                                     "Grüße",
		"<meta charset=\"utf-8\">\x84Gr\xfc\xdfe\x93, \x84s\xfc\xdf\x93\x85": "„Grüße“, „süß“…",
		"<meta charset=utf-16>\xab\xa0caf\xe9\xa0\xbb":                       "«\u00a0café\u00a0»",
	} {
		if got, err := DecodeHTML([]byte(data)); err != nil || !strings.HasSuffix(got, ">"+want) {
			t.Errorf("%q: got %q, %v; want %q", data, got, err, want)
		}
	}
}

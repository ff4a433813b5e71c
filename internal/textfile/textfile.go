// Package textfile reads text in the forms that editors and shells save it in.
package textfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

var lineEnds = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n")

// Decode returns data as UTF-8 with LF line ends and no byte-order mark. It reads UTF-8, UTF-16 and
// UTF-32, with or without a mark, and Western text in Windows-1252. Anything else is an error, since
// a guess would change the text silently.
func Decode(data []byte) (string, error) {
	text, err := toUTF8(data)
	if err != nil {
		return "", err
	}
	text = strings.TrimLeft(text, "\ufeff")
	// DOS tools end a file with Ctrl-Z.
	text = strings.TrimSuffix(text, "\x1a")
	if strings.ContainsRune(text, 0) {
		return "", errors.New("it holds NUL bytes, so it is binary or damaged; save it as UTF-8 text")
	}
	return lineEnds.Replace(text), nil
}

func toUTF8(data []byte) (string, error) {
	if width, order := wideEncoding(data); width > 0 {
		return decodeWide(data, width, order)
	}
	if utf8.Valid(data) {
		return string(data), nil
	}
	if !looksWestern(data) {
		return "", fmt.Errorf("line %d is not valid UTF-8 and the encoding is unclear; save the file as UTF-8", firstInvalidLine(data))
	}
	return charmap.Windows1252.NewDecoder().String(string(data))
}

// wideEncoding returns the bytes per code unit of UTF-16 or UTF-32 text, or 0 for other data.
func wideEncoding(data []byte) (int, binary.ByteOrder) {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")):
		return 4, binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\x00\x00\xfe\xff")):
		return 4, binary.BigEndian
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return 2, binary.LittleEndian
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return 2, binary.BigEndian
	}
	// Without a mark, the zero bytes of ASCII characters give the layout away.
	sample := data[:min(len(data), 4096)]
	var zeros [4]int
	for i, b := range sample {
		if b == 0 {
			zeros[i%4]++
		}
	}
	quads, even, odd := len(sample)/4, zeros[0]+zeros[2], zeros[1]+zeros[3]
	whole := quads > 0 && len(data)%4 == 0
	switch {
	case whole && zeros[3] == quads && zeros[2] > quads/2 && zeros[0] <= quads/2:
		return 4, binary.LittleEndian
	case whole && zeros[0] == quads && zeros[1] > quads/2 && zeros[3] <= quads/2:
		return 4, binary.BigEndian
	case len(data)%2 == 0 && odd > len(sample)/16 && odd > 4*even:
		return 2, binary.LittleEndian
	case len(data)%2 == 0 && even > len(sample)/16 && even > 4*odd:
		return 2, binary.BigEndian
	}
	return 0, nil
}

// decodeWide fails on damage, where the decoders of x/text would put U+FFFD.
func decodeWide(data []byte, width int, order binary.ByteOrder) (string, error) {
	damaged := fmt.Errorf("it looks like UTF-%d but is cut short or damaged; save it again as UTF-8", 8*width)
	if len(data)%width != 0 {
		return "", damaged
	}
	text := make([]byte, 0, len(data)/width)
	for ; len(data) > 0; data = data[width:] {
		r := rune(order.Uint16(data))
		if width == 4 {
			r = rune(order.Uint32(data))
		} else if utf16.IsSurrogate(r) && len(data) >= 4 {
			data = data[2:]
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return "", damaged
			}
		}
		if !utf8.ValidRune(r) {
			return "", damaged
		}
		text = utf8.AppendRune(text, r)
	}
	return string(text), nil
}

// westernMarks are the quotes, dashes and spaces of Windows-1252.
const westernMarks = "\x84\x85\x91\x92\x93\x94\x96\x97\xa0\xab\xbb"

func isWesternMark(b byte) bool { return strings.IndexByte(westernMarks, b) >= 0 }

// looksWestern tells Windows-1252, where accented letters stand among ASCII ones, from damaged UTF-8
// and from the code pages of other scripts, where whole words are outside ASCII.
func looksWestern(data []byte) bool {
	const longestRun = 3
	run := 0
	for i, b := range data {
		if b < utf8.RuneSelf {
			run = 0
			continue
		}
		// A line of bullets is no word.
		if !isWesternMark(b) && (run < 2 || b != data[i-1]) {
			run++
		}
		_, size := utf8.DecodeRune(data[i:])
		if run > longestRun || size > 1 && !endsQuotedWord(data[i:i+size]) || charmap.Windows1252.DecodeByte(b) == utf8.RuneError {
			return false
		}
	}
	return true
}

// endsQuotedWord holds for the endings of „groß“, „MENÜ“ and « voilà », which happen to be valid UTF-8.
func endsQuotedWord(sequence []byte) bool {
	return strings.IndexByte("\xc9\xd6\xdc\xdf\xe0\xe8\xe9", sequence[0]) >= 0 && isWesternMark(sequence[1]) && isWesternMark(sequence[len(sequence)-1])
}

func firstInvalidLine(data []byte) int {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if !utf8.Valid(line) {
			break
		}
	}
	return number
}

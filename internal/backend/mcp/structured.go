package mcp

import (
	"bytes"
	"encoding/json"
	"hash/maphash"
	"regexp"
	"slices"

	"github.com/sandmesh/sandmesh/internal/document/jsontext"
)

// withText returns structuredContent together with the text of those parts that do not repeat it.
// An object keeps its members, and gains one.
func (a *answer) withText(parts []part) json.RawMessage {
	news := a.newTexts(parts)
	if len(news) == 0 || a.err != nil {
		return a.structured
	}
	before := [][]byte{[]byte(`{"value":`), a.structured, []byte(`,"text":`)}
	if a.structured[0] == '{' {
		members := bytes.TrimSpace(a.structured[1 : len(a.structured)-1])
		before = [][]byte{[]byte("{"), members, []byte(`,"` + textMember(a.structured) + `":`)}
		if len(members) == 0 {
			before = [][]byte{[]byte(`{"text":`)}
		}
	}
	return a.join(slices.Concat(before, lines(news), [][]byte{[]byte("}")})...)
}

// newTexts returns, as JSON strings, what the parts say and structuredContent does not.
func (a *answer) newTexts(parts []part) (news [][]byte) {
	type doubt struct {
		quoted         []byte
		asText, asJSON uint64
	}
	var doubts []doubt
	prints := fingerprints{budget: &a.budget, found: map[uint64]bool{}}
	for _, p := range parts {
		if p.text == nil || a.isStructured(p.text) {
			continue
		}
		// A copy as a Go string, and one in a buffer that grows, with each quote escaped.
		const copiesToQuote = 5
		if !isString(p.text) && a.take(copiesToQuote*len(p.text)) {
			p.text = jsontext.Marshal(string(p.text))
		}
		text := a.unquote(p.text)
		if len(bytes.TrimSpace(text)) == 0 || a.isStructured(text) {
			continue
		}
		d := doubt{quoted: p.text, asText: hashText(text)}
		d.asJSON = d.asText
		if value, isJSON := jsontext.Compact(text); isJSON && a.isStructured(value) {
			continue
		} else if isJSON {
			d.asJSON = prints.add(jsontext.Scan(value), keptDepth+1)
		}
		doubts, prints.found[d.asText], prints.found[d.asJSON] = append(doubts, d), false, false
	}
	if len(doubts) > 0 && a.err == nil {
		prints.add(jsontext.Scan(a.structured), 0)
	}
	for _, d := range doubts {
		if !prints.found[d.asText] && !prints.found[d.asJSON] {
			news = append(news, d.quoted)
		}
	}
	return news
}

var firstKey = regexp.MustCompile(`^\{"\w{1,32}": ?`)

// isStructured sees the usual repeats at once: value is structuredContent, or its only member, byte for byte.
func (a *answer) isStructured(value []byte) bool {
	if around := len(a.structured) - len(value); around > 0 && around < 64 {
		key := firstKey.Find(a.structured[:around])
		member := a.structured[len(key) : len(a.structured)-1]
		return key != nil && bytes.Equal(member, value)
	}
	return bytes.Equal(a.structured, value)
}

// textMember returns the first of text, _text, __text and so on that an object does not have.
func textMember(object []byte) string {
	taken := map[int]bool{}
	jsontext.Scan(object).Each(func(key []byte) {
		if bytes.IndexByte(key, '\\') >= 0 {
			key = jsontext.AppendUnquoted(nil, key)
		}
		if string(bytes.TrimLeft(key, "_")) == "text" {
			taken[len(key)] = true
		}
	})
	name := "text"
	for taken[len(name)] {
		name = "_" + name
	}
	return name
}

// fingerprints are looked for in a value, its members and their members, which is where servers put what their text
// says. They leave out what serialisers differ in: spacing, the order of keys, null members and trailing zeros.
type fingerprints struct {
	*budget
	// found has an entry for each that is looked for.
	found    map[uint64]bool
	unquoted []byte
}

const keptDepth, comparedDepth = 2, 32

var textSeed, valueSeed = maphash.MakeSeed(), maphash.MakeSeed()

func hashText(text []byte) uint64 { return maphash.Bytes(textSeed, text) }

// add returns the next value's fingerprint, and notes it unless the value lies below keptDepth.
func (f *fingerprints) add(s *jsontext.Scanner, depth int) (sum uint64) {
	switch first := s.Peek(); {
	case first == '"':
		quoted := s.Value()
		sum = f.hashQuoted(quoted[1 : len(quoted)-1])
	case first != '{' && first != '[':
		scalar := s.Value()
		if bytes.IndexByte(scalar, '.') >= 0 && !bytes.ContainsAny(scalar, "eE") {
			scalar = bytes.TrimSuffix(bytes.TrimRight(scalar, "0"), []byte("."))
		}
		sum = maphash.Bytes(valueSeed, scalar)
	case depth > comparedDepth:
		sum = maphash.Bytes(valueSeed, s.Value())
	default:
		sum = maphash.Comparable(valueSeed, first)
		var place uint64
		s.Each(func(key []byte) {
			if place++; key != nil {
				if place = f.hashQuoted(key); s.Peek() == 'n' {
					return
				}
			}
			sum += maphash.Comparable(valueSeed, [2]uint64{place, f.add(s, depth+1)})
		})
	}
	if depth <= keptDepth {
		if _, wanted := f.found[sum]; wanted {
			f.found[sum] = true
		}
	}
	return sum
}

func (f *fingerprints) hashQuoted(inner []byte) uint64 {
	if bytes.IndexByte(inner, '\\') < 0 {
		return hashText(inner)
	}
	if cap(f.unquoted) < len(inner) {
		size := max(len(inner), 2*cap(f.unquoted))
		if !f.take(size) {
			return 0
		}
		f.unquoted = make([]byte, 0, size)
	}
	return hashText(jsontext.AppendUnquoted(f.unquoted, inner))
}

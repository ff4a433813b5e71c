package connector

import (
	"context"
	"encoding/json"

	"github.com/sandmesh/sandmesh/internal/ledger"
)

// argumentCopies is how many times the size of its arguments a call needs to read them and hand them on.
const argumentCopies = 6

// Admit reserves the memory for cleaning a text and answering from it, and then takes a turn on a processor.
// done gives both back.
func Admit(ctx context.Context, text string) (done func(), err error) { return admit(ctx, text, 0) }

// marks may start a line, a block or a tag, in text or in JSON.
var marks = [256]bool{
	'\n': true, '\r': true, '\f': true, '\v': true, '\\': true,
	'<': true, '>': true, '-': true, '*': true, '+': true, '#': true, '.': true, ')': true,
}

func admit[T string | json.RawMessage](ctx context.Context, text T, moreMemory int) (done func(), err error) {
	// Prose takes under five times its size. Each block and tag has a record too, up to package markup's bounds.
	// Cleaning is slower than a plain pass by far.
	const copies, perMark, mostRecords, slowness = 7, 150, 64 << 20, 8
	records := 0
	for i := 0; i < len(text) && records < mostRecords; i++ {
		if marks[text[i]] {
			records += perMark
		}
	}
	lease, memory := ledger.From(ctx), int64(copies*len(text)+records+moreMemory)
	if err := lease.Grow(ctx, ledger.Call, memory); err != nil {
		return nil, err
	}
	leave, err := ledger.Compute(ctx, slowness*len(text))
	if err != nil {
		lease.Shrink(ledger.Call, memory)
		return nil, err
	}
	return func() {
		leave()
		lease.Shrink(ledger.Call, memory)
	}, nil
}

// memberMemory is what it takes to index the members of the longest list or object in valid JSON.
func memberMemory(value []byte) int {
	const perMember = 400
	counts, longest, inString := []int{0}, 0, false
	for i := 0; i < len(value); i++ {
		switch c, last := value[i], len(counts)-1; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			counts = append(counts, 0)
		case c == ']' || c == '}':
			counts = counts[:last]
		case c == ',':
			counts[last]++
			longest = max(longest, counts[last])
		}
	}
	return perMember * longest
}

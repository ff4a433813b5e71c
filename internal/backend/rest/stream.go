package rest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"time"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// collect makes the body a JSON array of a stream's server-sent events or lines, until a bound is reached.
func (s *service) collect(ctx context.Context, a *answer, stream io.ReadCloser, settings *api.Response) error {
	duration, listening := settings.StreamFor, context.Background()
	// What has come so far is worth more than a timeout.
	if deadline, ok := ctx.Deadline(); ok && (duration == 0 || duration > time.Until(deadline)*9/10) {
		duration = time.Until(deadline) * 9 / 10
	}
	if duration > 0 {
		var cancel context.CancelFunc
		listening, cancel = ledger.WithTimeout(context.WithoutCancel(ctx), duration)
		defer cancel()
		defer context.AfterFunc(listening, func() { _ = stream.Close() })()
	}

	before, source := reserved(ctx), &turnTaker{ctx: ctx, source: stream, done: func() {}}
	defer func() { source.done() }()
	decoder, encoding := s.decoder(a)
	decoded := transform.NewReader(bufio.NewReaderSize(source, 32<<10), decoder)
	// Leaves room for the array's own marks.
	bounded := &io.LimitedReader{R: decoded, N: s.spec.MaxResult / 2}
	isSSE := api.MediaType(a.header.Get("Content-Type")) == "text/event-stream"
	events := eventList{isSSE: isSSE, isJSON: a.isLabelled(jsonMedia)}
	var whole buffer
	for lines := bufio.NewReader(bounded); int64(len(events.list)) <= s.spec.MaxResult; {
		line, err := whole.addLine(ctx, lines)
		if a.cut = err != nil && !ledger.IsRefusal(err) && (listening.Err() != nil || bounded.N == 0); a.cut {
			break
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if !utf8.Valid(line) || encoding != "utf-8" && bytes.ContainsRune(line, utf8.RuneError) {
			return unreadable(a, encodingFault(a, encoding))
		}
		if err := events.addLine(ctx, bytes.TrimRight(line, "\r\n"), err != nil); err != nil {
			return err
		}
		if a.cut = err == nil && settings.MaxItems > 0 && events.count == settings.MaxItems; a.cut || err != nil {
			break
		}
	}
	if a.body = whole; a.isPage() {
		return nil
	}
	switch {
	case events.count > 1 && jsontext.Valid(whole):
		a.cut = false // The lines were those of one ordinary answer.
	case events.count == 0:
		a.body = []byte("[]")
	default:
		events.list[len(events.list)-1] = ']'
		a.body = events.list
	}
	releaseTo(ctx, before+cap(a.body))
	a.header.Set("Content-Type", "application/json")
	return nil
}

// addLine returns the line too.
func (b *buffer) addLine(ctx context.Context, lines *bufio.Reader) ([]byte, error) {
	for start := len(*b); ; {
		piece, err := lines.ReadSlice('\n')
		if err := b.add(ctx, piece); err != nil {
			return nil, err
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return (*b)[start:], err
		}
	}
}

type eventList struct {
	isSSE, isJSON bool
	// list is the start of a JSON array, with a comma after each item. data has a line break after each line.
	list, data buffer
	count      int
}

func (e *eventList) addLine(ctx context.Context, line []byte, isLast bool) (err error) {
	if field, isData := bytes.CutPrefix(line, []byte("data:")); e.isSSE && isData {
		err = e.data.add(ctx, bytes.TrimPrefix(field, []byte(" ")), []byte("\n"))
	} else if !e.isSSE && len(line) > 0 {
		err = e.data.add(ctx, line, []byte("\n"))
	}
	if err != nil || len(e.data) == 0 || e.isSSE && len(line) > 0 && !isLast {
		return err
	}
	// The exchange's own memory covers a short event.
	text, scratch := e.data[:len(e.data)-1], 0
	if len(text) > 4<<10 {
		scratch = len(text) + quotedSize(asString(text))
	}
	if err := ledger.From(ctx).Grow(ctx, ledger.Call, int64(scratch)); err != nil {
		return err
	}
	defer release(ctx, scratch)
	var start []byte
	if e.count++; e.count == 1 {
		start = []byte("[")
	}
	e.data = e.data[:0]
	return e.list.add(ctx, start, textValue(asString(text), e.isJSON && jsontext.Valid(text)), []byte(","))
}

// turnTaker has a turn on a processor for the work between two reads, once much has come.
type turnTaker struct {
	ctx    context.Context
	source io.Reader
	read   int
	done   func()
}

func (t *turnTaker) Read(into []byte) (int, error) {
	t.done()
	n, err := t.source.Read(into)
	t.read += n
	done, refusal := ledger.Compute(t.ctx, t.read)
	if refusal != nil {
		return 0, refusal
	}
	t.done = done
	return n, err
}

package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend/mcp/spool"
	"github.com/sandmesh/sandmesh/internal/concurrent"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

const (
	// An answer may hold its value twice, once of them escaped or in base64, inside an envelope.
	wireFactor = 3
	wireSlack  = 1 << 20
	// maxListBytes bounds a tool list, all pages together.
	maxListBytes = 64 << 20
)

// tap sees every message from one connection before the SDK does.
type tap struct {
	maxResult int64
	output    *outputLog
	// stale holds a token when the tool list should be read again.
	stale chan struct{}
	calls invocations

	mu      sync.Mutex
	pending map[jsonrpc.ID]*exchange
}

func newTap(maxResult int64, output *outputLog) *tap {
	return &tap{
		maxResult: maxResult, output: output, stale: make(chan struct{}, 1), pending: map[jsonrpc.ID]*exchange{},
	}
}

func (t *tap) remember(id jsonrpc.ID, ex *exchange) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pending[id] = ex
}

func (t *tap) forget(id jsonrpc.ID) *exchange {
	t.mu.Lock()
	defer t.mu.Unlock()
	ex := t.pending[id]
	delete(t.pending, id)
	return ex
}

// newFrame is given the exchange that a stream answers, or nil for a stream that calls share.
func (t *tap) newFrame(owner *exchange) *frame {
	return &frame{limit: t.frameLimit, owner: owner, newSpool: func(head []byte) *spool.Buffer {
		if owner != nil {
			return spool.Own(owner.ctx)
		}
		return spool.Shared(t.payer(head))
	}}
}

// payer is the lease of the call that a message answers. While its ID is yet to come, it is one of the user who
// has most calls waiting.
func (t *tap) payer(head []byte) (payer *ledger.Lease) {
	id := envelope{ID: []byte(gjson.GetBytes(head, "id").Raw)}.id()
	t.mu.Lock()
	defer t.mu.Unlock()
	if ex := t.pending[id]; ex != nil {
		return ledger.From(ex.ctx)
	}
	calls := map[string]int{}
	for _, ex := range t.pending {
		if lease := ledger.From(ex.ctx); lease != nil {
			if calls[lease.User()]++; payer == nil || calls[lease.User()] > calls[payer.User()] {
				payer = lease
			}
		}
	}
	return payer
}

// frameLimit is the size of the largest message that is worth keeping at the moment.
func (t *tap) frameLimit() int64 {
	limit := int64(wireSlack)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, ex := range t.pending {
		if limit = wireFactor*min(t.maxResult, 1<<60) + wireSlack; ex.method == methodListTools {
			return max(limit, maxListBytes)
		}
	}
	return limit
}

// envelope is a JSON-RPC message with nothing decoded that could be odd. It points into the message.
type envelope struct {
	Method            string
	ID, Result, Error json.RawMessage
}

func parseEnvelope(data []byte) (env envelope, ok bool) {
	s := jsontext.Scan(data)
	s.Each(func(key []byte) {
		switch value := s.Value(); {
		case isKey(key, "jsonrpc"):
			ok = string(value) == `"2.0"`
		case isKey(key, "id"):
			env.ID = value
		case isKey(key, "method"):
			_ = json.Unmarshal(value, &env.Method) // One of the wrong type stays empty.
		case isKey(key, "result"):
			env.Result = value
		case isKey(key, "error"):
			env.Error = value
		}
	})
	if !s.Done() {
		return envelope{}, false
	}
	return env, ok
}

// isKey ignores case, as encoding/json does.
func isKey(key []byte, name string) bool {
	return len(key) == len(name) && strings.EqualFold(string(key), name)
}

// id reads the ID of one of our requests, which is always an integer.
func (env envelope) id() jsonrpc.ID {
	id, _ := jsonrpc.MakeID(json.Number(bytes.Trim(env.ID, `"`)))
	return id
}

// rpcError returns the message's error, however it is shaped, or nil.
func (env envelope) rpcError() *jsonrpc.Error {
	if isNull(env.Error) {
		return nil
	}
	var rpc jsonrpc.Error
	_ = json.Unmarshal(env.Error, &rpc) // Fields of the wrong type stay empty.
	rpc.Message = cmp.Or(rpc.Message, string(env.Error))
	return &rpc
}

// admit takes one frame and returns the message that the SDK should get in its place, if any.
// isMessage is false for a frame that is not JSON-RPC.
func (t *tap) admit(f *frame) (forSDK jsonrpc.Message, isMessage bool) {
	env, ok := parseEnvelope(f.bytes())
	if !ok {
		return nil, false
	}
	if f.spooled != nil && t.isReadAtOnce(env, f.size) {
		if data, err := f.spooled.Load(context.Background(), 0); err == nil {
			return t.admit(&frame{data: data[f.outline.start:], owner: f.owner})
		}
		f.oversize = true
	}
	switch env.Method {
	case "":
		return t.admitResponse(env, f)
	case "notifications/tools/list_changed", "notifications/subscriptions/acknowledged":
		// The second, because a change may have come before the subscription did.
		concurrent.Signal(t.stale)
		return nil, true
	case "notifications/progress":
		t.calls.noteProgress(gjson.GetBytes(f.bytes(), "params.progressToken").Str)
		return nil, true
	}
	if isNull(env.ID) && env.Method != "notifications/cancelled" {
		return nil, true // No other notification is of use to us.
	}
	msg, err := jsonrpc.DecodeMessage(f.bytes())
	if request, ok := msg.(*jsonrpc.Request); ok && request.Method == methodElicit {
		msg = t.attribute(request, f)
	}
	return msg, err == nil
}

// isReadAtOnce holds for the large messages that are no caller's: a tool list, and whatever else is of modest size.
func (t *tap) isReadAtOnce(env envelope, size int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if ex := t.pending[env.id()]; ex != nil && env.Method == "" {
		return ex.method == methodListTools
	}
	return size <= wireSlack
}

func (t *tap) admitResponse(env envelope, f *frame) (jsonrpc.Message, bool) {
	id := env.id()
	if !id.IsValid() {
		return nil, false
	}
	response := &jsonrpc.Response{ID: id, Result: env.Result}
	if rpc := env.rpcError(); rpc != nil {
		response.Result, response.Error = nil, rpc
	}
	ex := t.forget(id)
	switch {
	case ex == nil:
	case f.oversize:
		ex.answer(reply{err: t.tooLarge(f, ex)})
		response.Result, response.Error = placeholderResult(ex.method, nil), nil
	case f.spooled != nil:
		ex.answer(reply{spooled: f.spooled, outline: f.outline, failed: response.Error != nil || f.outline.isError})
		f.spooled, response.Result, response.Error = nil, placeholderResult(ex.method, nil), nil
	case response.Error != nil:
		ex.answer(reply{err: response.Error})
	default:
		ex.answer(reply{result: env.Result})
		response.Result = placeholderResult(ex.method, env.Result)
	}
	if ex != nil && ex.method != methodCallTool && ex.method != methodListTools {
		response.Result, response.Error = nil, errTaken
	}
	return response, true
}

// abandon fails the exchange that an endless frame answers: ex if that is known, else the one it names.
func (t *tap) abandon(f *frame, ex *exchange) {
	if env, ok := parseEnvelope(f.bytes()); ok && ex == nil {
		ex = t.forget(env.id())
	}
	if ex != nil {
		err := t.tooLarge(f, ex)
		ex.answer(reply{err: err})
		ex.fail(err)
	}
}

func (t *tap) tooLarge(f *frame, ex *exchange) error {
	if ex.method == methodListTools {
		return errListTooLarge
	}
	env, _ := parseEnvelope(f.bytes())
	failed := !isNull(env.Error) || f.oversize && f.outline.isError
	return &tooLargeError{size: f.size, limit: t.maxResult, failed: failed, endless: f.endless()}
}

// errTaken is what the SDK gets for an answer that it would otherwise cache for all users.
var errTaken = &jsonrpc.Error{Code: 1, Message: "the answer has been taken"}

// placeholderResult is the result that the SDK decodes. It has no ttlMs, so the SDK never answers from its cache.
// Of a tool list it keeps the schemas from which the SDK derives Mcp-Param headers.
func placeholderResult(method string, result json.RawMessage) json.RawMessage {
	if method == methodCallTool {
		return json.RawMessage(`{"content":[]}`)
	}
	var page struct {
		Tools []struct {
			Name        string          `json:"name"`
			InputSchema json.RawMessage `json:"inputSchema"`
		} `json:"tools"`
		NextCursor string `json:"nextCursor,omitempty"`
	}
	if bytes.Contains(result, []byte(`"x-mcp-header"`)) {
		_ = json.Unmarshal(result, &page) // An odd tool is left empty.
	}
	encoded, _ := json.Marshal(page) // It was decoded from valid JSON.
	return encoded
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/document/arguments"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
)

// Clients of the revisions with sessions do not begin a new one when theirs is unknown. So a session's id holds all
// that we need to know of its client, and any replica takes the session up again at any time:
//
//	random . revision . how the client can ask its user . digest of the rest and the user
//
// An id grants nothing, since each request is authenticated, and so it needs no key.
var sessionID = regexp.MustCompile(`^([A-Z2-7]{26}\.([0-9-]{0,10})\.(f?u?))\.([\w-]+)$`)

const sessionHeader = "Mcp-Session-Id"

var revisionName = regexp.MustCompile(`^[0-9-]{10}$`)

func newSessionID(user string, initialize []byte) string {
	revision, modes := gjson.GetBytes(initialize, "params.protocolVersion").Str, ""
	if !revisionName.MatchString(revision) {
		revision = ""
	}
	offered := gjson.GetBytes(initialize, "params.capabilities.elicitation")
	if offered.IsObject() && (offered.Get("form").IsObject() || !offered.Get("url").IsObject()) {
		modes = "f"
	}
	if offered.Get("url").IsObject() {
		modes += "u"
	}
	facts := rand.Text()[:26] + "." + revision + "." + modes
	return facts + "." + ownerMark(facts, user)
}

func ownerMark(facts, user string) string {
	return fmt.Sprintf("%.10x", seal.Digest([]byte(facts), []byte(user)))
}

// initializeOf repeats what the client said when it got the id.
func initializeOf(id string) string {
	parts := sessionID.FindStringSubmatch(id)
	elicitation := map[string]string{"": "null", "f": `{"form":{}}`, "u": `{"url":{}}`, "fu": `{"form":{},"url":{}}`}
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":"again","method":"initialize","params":{"protocolVersion":%q,`+
		`"capabilities":{"elicitation":%s},"clientInfo":{"name":"","version":""}}}`, parts[2], elicitation[parts[3]])
}

// sessionKey holds the [session] in the context of a request that may initialize it.
type sessionKey struct{}

// withSessions stands between the ids that clients have and those of the SDK's handler, which live in memory.
func (s *Server) withSessions(sdk http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, id, body := callerIn(r.Context()), r.Header.Get(sessionHeader), bodyIn(r.Context())
		isNew := id == ""
		switch parts := sessionID.FindStringSubmatch(id); {
		case isNew && r.Method != http.MethodPost:
			sdk.ServeHTTP(w, r)
			return
		case isNew:
			id = newSessionID(who.User, body)
		case parts == nil || s.sessions.hasEnded(id):
			http.Error(w, "session not found", http.StatusNotFound)
			return
		case parts[4] != ownerMark(parts[1], who.User):
			http.Error(w, "the session is another user's", http.StatusForbidden)
			return
		case r.Method == http.MethodDelete:
			s.sessions.end(who.User, id)
			w.WriteHeader(http.StatusNoContent)
			return
		}
		// Streams reconnect by themselves, and would displace each other without end.
		current := s.sessions.enter(who, id, r.Method == http.MethodPost)
		if current == nil {
			w.Header().Set("Allow", "POST, DELETE")
			http.Error(w, "you have too many streams open", http.StatusMethodNotAllowed)
			return
		}
		defer s.sessions.leave(current)
		r = r.Clone(context.WithValue(r.Context(), sessionKey{}, current))
		out := &sessionWriter{ResponseWriter: w, session: current, isStream: r.Method == http.MethodGet}
		var err error
		if isNew {
			err = s.open(r.Context(), current, arguments.DecodedSize(body), func() { sdk.ServeHTTP(out, r) })
		} else if err = s.open(r.Context(), current, 0, func() { current.initializeAgain(sdk, r) }); err == nil {
			current.serve(sdk, out, r)
		}
		if err != nil {
			refuseMessage(w, s.gateway.RefuseMemory(err))
		}
	})
}

// open calls initialize unless the session is live, and keeps its memory until it ends.
func (s *Server) open(ctx context.Context, current *session, extra int64, initialize func()) error {
	current.opening.Lock()
	defer current.opening.Unlock()
	if current.live.Load() != nil {
		return nil
	}
	release, err := ledger.From(ctx).Keep(ledger.Connection, sessionSize+extra)
	if err != nil {
		return err
	}
	initialize()
	live := current.live.Load()
	if live == nil {
		release()
		return nil
	}
	go func() {
		_ = live.Wait()
		s.sessions.forget(current)
		release()
	}()
	return nil
}

func (s *session) initializeAgain(sdk http.Handler, r *http.Request) {
	// If the request ended halfway, a session could begin that nobody knows of.
	again := r.Clone(context.WithoutCancel(r.Context()))
	again.Method, again.Body = http.MethodPost, io.NopCloser(strings.NewReader(initializeOf(s.id)))
	again.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"*/*"}}
	sdk.ServeHTTP(discardWriter{}, again)
	s.missedChanges.Store(true)
}

func (s *session) serve(sdk http.Handler, w http.ResponseWriter, r *http.Request) {
	live := s.live.Load()
	if live == nil {
		http.Error(w, "the session could not be taken up: try again", http.StatusServiceUnavailable)
		return
	}
	body, isOurs := s.untag(bodyIn(r.Context()))
	if !isOurs {
		http.Error(w, "the question is not open here: its request has ended, or is at another replica",
			http.StatusConflict)
		return
	}
	r.Header.Set(sessionHeader, live.ID())
	r.Body = io.NopCloser(bytes.NewReader(body))
	sdk.ServeHTTP(w, r)
}

// untag gives a client's reply the id that the SDK expects. The SDK counts from 1 in each process, so without tags
// the answer to one question could be taken for the answer to another, such as an approval.
func (s *session) untag(body []byte) (_ []byte, isOurs bool) {
	isReply := func(message gjson.Result) bool { return message.IsObject() && message.Get("method").Str == "" }
	if gjson.GetBytes(body, "method").Str != "" {
		return body, true
	}
	message := gjson.ParseBytes(body)
	if !isReply(message) {
		// No revision has both batches and questions.
		return body, !message.IsArray() || !slices.ContainsFunc(message.Array(), isReply)
	}
	id := gjson.GetBytes(body, "id")
	if !id.Exists() {
		return body, true // The SDK says what is wrong with it.
	}
	number, isOurs := strings.CutPrefix(id.Str, s.tag)
	return slices.Concat(body[:id.Index], []byte(number), body[id.Index+len(id.Raw):]), isOurs
}

// ownRequestID finds the id in an event that makes or withdraws a request of ours.
var ownRequestID = regexp.MustCompile(`^event: message\ndata: \{"jsonrpc":"2.0",` +
	`(?:"id":(\d+),"method"|"method":"notifications/cancelled".*"requestId":(\d+))`)

const toolsChanged = "event: message\ndata: " + `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}` + "\n\n"

// sessionWriter puts the client's ids in the place of the SDK's, which writes each event in one piece.
type sessionWriter struct {
	http.ResponseWriter
	session  *session
	isStream bool
}

func (w *sessionWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *sessionWriter) WriteHeader(status int) {
	w.nameSession()
	w.isStream = w.isStream && status == http.StatusOK
	w.ResponseWriter.WriteHeader(status)
}

func (w *sessionWriter) nameSession() {
	if id := w.Header().Get(sessionHeader); id != "" && id != w.session.id {
		w.Header().Set(sessionHeader, w.session.id)
	}
}

func (w *sessionWriter) Write(event []byte) (int, error) {
	w.nameSession()
	size := len(event)
	if at := ownRequestID.FindSubmatchIndex(event); at != nil {
		start, end := max(at[2], at[4]), max(at[3], at[5])
		event = fmt.Appendf(nil, `%s"%s%s"%s`, event[:start], w.session.tag, event[start:end], event[end:])
	}
	if w.isStream && w.session.missedChanges.Swap(false) {
		event = slices.Concat(event, []byte(toolsChanged))
	}
	n, err := w.ResponseWriter.Write(event)
	return min(n, size), err
}

// discardWriter takes an answer that is for no client.
type discardWriter struct{}

func (discardWriter) Header() http.Header         { return http.Header{} }
func (discardWriter) WriteHeader(int)             {}
func (discardWriter) Write(p []byte) (int, error) { return len(p), nil }

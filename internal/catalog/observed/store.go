// Package observed learns the shapes of tool results, so that a tool without an output schema still
// gets a return type. It keeps field names and types, never values, and keeps callers apart.
package observed

import (
	"container/list"
	"encoding/json"
	"sync"
)

// What is held is weighed in bytes, roughly as the heap sees it.
const (
	maxUserBytes  = 2 << 20
	maxTotalBytes = 64 << 20
	entryBytes    = 400
)

// Store holds one shape for each caller and tool, and forgets the least recently used when a caller's
// share or the whole is full. It is safe for concurrent use.
type Store struct {
	userLimit, totalLimit int

	mu    sync.Mutex
	users map[string]*user
	all   pool
}

// pool is a set of entries, most recently used first, with their total weight.
type pool struct {
	order list.List
	bytes int
}

type user struct {
	pool
	tools map[string]*entry
}

type entry struct {
	// These are guarded by Store.mu.
	user, tool    string
	inUser, inAll *list.Element
	bytes         int
	schema        json.RawMessage

	// mu is held while a result is read, so that callers of other tools do not wait.
	mu    sync.Mutex
	shape shape
}

// New returns an empty store.
func New() *Store {
	return &Store{userLimit: maxUserBytes, totalLimit: maxTotalBytes, users: map[string]*user{}}
}

// Observe merges the shape of one result into what is known. It reads a bounded sample of the
// result, which should be JSON, and keeps no reference to it.
func (s *Store) Observe(user, tool string, result json.RawMessage) {
	e := s.touch(user, tool)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.shape.learn(result) {
		schema := e.shape.schema()
		s.publish(e, schema, entryBytes+e.shape.nodes*nodeBytes+2*len(schema))
	}
}

// Schema returns what is known of a tool's results as a JSON Schema, or nil. The bytes are shared,
// and must not be changed.
func (s *Store) Schema(user, tool string) json.RawMessage {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.users[user]; u != nil && u.tools[tool] != nil {
		return u.tools[tool].schema
	}
	return nil
}

// touch finds or adds an entry, and marks it as the most recently used.
func (s *Store) touch(name, tool string) *entry {
	s.mu.Lock()
	defer s.mu.Unlock()
	u := s.users[name]
	if u == nil {
		u = &user{tools: map[string]*entry{}}
		s.users[name] = u
	}
	if e := u.tools[tool]; e != nil {
		u.order.MoveToFront(e.inUser)
		s.all.order.MoveToFront(e.inAll)
		return e
	}
	e := &entry{user: name, tool: tool}
	e.inUser, e.inAll = u.order.PushFront(e), s.all.order.PushFront(e)
	u.tools[tool] = e
	s.resize(u, e, entryBytes)
	return e
}

func (s *Store) publish(e *entry, schema json.RawMessage, bytes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.users[e.user]; u != nil && u.tools[e.tool] == e { // else it was evicted meanwhile
		e.schema = schema
		s.resize(u, e, bytes)
	}
}

func (s *Store) resize(u *user, e *entry, bytes int) {
	bytes += len(e.user) + len(e.tool)
	u.bytes += bytes - e.bytes
	s.all.bytes += bytes - e.bytes
	e.bytes = bytes
	for u.bytes > s.userLimit {
		s.evict(u.order.Back().Value.(*entry))
	}
	for s.all.bytes > s.totalLimit {
		s.evict(s.all.order.Back().Value.(*entry))
	}
}

func (s *Store) evict(e *entry) {
	u := s.users[e.user]
	u.order.Remove(e.inUser)
	s.all.order.Remove(e.inAll)
	u.bytes -= e.bytes
	s.all.bytes -= e.bytes
	delete(u.tools, e.tool)
	if len(u.tools) == 0 {
		delete(s.users, e.user)
	}
}

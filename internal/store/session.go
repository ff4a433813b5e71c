package store

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// session runs one operation's statements, and converts texts and times on their way in and out.
type session struct {
	ctx  context.Context
	conn interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
	}
	dialect dialect
}

// count runs a statement and returns the number of rows that it changed.
func (s session) count(query string, args ...any) (int64, error) {
	result, err := s.conn.ExecContext(s.ctx, s.dialect.rewrite(query), encode(args)...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s session) exec(query string, args ...any) error {
	_, err := s.count(query, args...)
	return err
}

// change is exec for a statement that must change a row. It gives otherwise if it does not.
func (s session) change(otherwise error, query string, args ...any) error {
	changed, err := s.count(query, args...)
	if err == nil && changed == 0 {
		return otherwise
	}
	return err
}

// one reads a single row into fields, or gives [ErrNotFound].
func (s session) one(fields []any, query string, args ...any) error {
	found, err := list(s, func(*struct{}) []any { return fields }, query, args...)
	if err == nil && len(found) == 0 {
		return ErrNotFound
	}
	return err
}

// list reads each row into the fields of a new T.
func list[T any](s session, fields func(*T) []any, query string, args ...any) (items []T, err error) {
	rows, err := s.conn.QueryContext(s.ctx, s.dialect.rewrite(query), encode(args)...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	for rows.Next() {
		var item T
		if err := scan(rows, fields(&item)); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, rows.Err()
}

// only is the fields of a row that has one column.
func only[T any](value *T) []any { return []any{value} }

// listIn is [list] for a query whose last parameter is {list}, which stands for values. Without any it finds nothing.
func listIn[T, V any](s session, fields func(*T) []any, query string, values []V, args ...any) (items []T, _ error) {
	// SQLite's driver takes quadratic time to bind parameters.
	const perStatement = 128
	for part := range slices.Chunk(values, perStatement) {
		all := slices.Clone(args)
		for _, value := range part {
			all = append(all, value)
		}
		marks := "(?" + strings.Repeat(",?", len(part)-1) + ")"
		found, err := list(s, fields, strings.Replace(query, "{list}", marks, 1), all...)
		if err != nil {
			return nil, err
		}
		items = append(items, found...)
	}
	return items, nil
}

// execIn is [listIn] for a statement that returns no rows.
func execIn(s session, query string, values []string) error {
	_, err := listIn(s, only[any], query, values)
	return err
}

// never is how the zero time is stored, so that what has no expiry compares as not expired.
const never = math.MaxInt64

func encode(args []any) []any {
	encoded := make([]any, len(args))
	for i, arg := range args {
		encoded[i] = arg
		switch value := arg.(type) {
		case string:
			// Putting a string into an interface allocates.
			if escaped := escape(value); len(escaped) != len(value) {
				encoded[i] = escaped
			}
		case []byte:
			if len(value) == 0 {
				encoded[i] = nil
			}
		case RunState:
			encoded[i] = string(value)
		case Decision:
			encoded[i] = string(value)
		case time.Duration:
			encoded[i] = value.Microseconds()
		case time.Time:
			if encoded[i] = value.UnixMicro(); value.IsZero() {
				encoded[i] = int64(never)
			}
		}
	}
	return encoded
}

func scan(rows *sql.Rows, fields []any) error {
	targets := make([]any, len(fields))
	for i, field := range fields {
		if _, isTime := field.(*time.Time); isTime {
			field = new(int64)
		}
		targets[i] = field
	}
	if err := rows.Scan(targets...); err != nil {
		return err
	}
	for i, field := range fields {
		switch field := field.(type) {
		case *string:
			*field = unescape(*field)
		case *time.Time:
			if micros := *targets[i].(*int64); micros != never {
				*field = time.UnixMicro(micros).UTC()
			}
		}
	}
	return nil
}

const escapeMark = string(utf8.RuneError)

// escape spells the bytes that PostgreSQL refuses in text, NUL and invalid UTF-8, as a mark and two hex
// digits. It is reversible: replacing them would make two users one.
func escape(text string) string {
	if !strings.ContainsRune(text, utf8.RuneError) && strings.IndexByte(text, 0) < 0 {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r == utf8.RuneError {
			size = 1
			out = hex.AppendEncode(append(out, escapeMark...), []byte{text[0]})
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(out)
}

func unescape(text string) string {
	if !strings.Contains(text, escapeMark) {
		return text
	}
	parts := strings.Split(text, escapeMark)
	for i, part := range parts[1:] {
		if raw, err := hex.DecodeString(part[:min(2, len(part))]); err == nil {
			parts[i+1] = string(raw) + part[2*len(raw):]
		}
	}
	return strings.Join(parts, "")
}

// digest is a key of fixed size for texts of any length.
func digest(parts ...string) []byte {
	var data []byte
	for _, part := range parts {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(data)
	return sum[:]
}

// owner stands for a user in indexes. It may collide, so queries compare the name too.
func owner(user string) int64 { return int64(binary.BigEndian.Uint64(digest(user)) >> 1) }

// insert adds rows to a table, given with its columns, many in each statement.
func (s session) insert(table string, rows [][]any, onConflict string) error {
	const perStatement = 16
	query := func(rows [][]any) string {
		row := ",(?" + strings.Repeat(",?", len(rows[0])-1) + ")"
		return "INSERT INTO " + table + " VALUES " + strings.Repeat(row, len(rows))[1:] + " " + onConflict
	}
	if len(rows) >= perStatement {
		full, done, err := s.dialect.prepare(s, query(rows[:perStatement]))
		if err != nil {
			return err
		}
		defer done()
		args := make([]any, 0, perStatement*len(rows[0]))
		for ; len(rows) >= perStatement; rows = rows[perStatement:] {
			args = args[:0]
			for _, row := range rows[:perStatement] {
				args = append(args, row...)
			}
			if err := full(args); err != nil {
				return err
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return s.exec(query(rows), slices.Concat(rows...)...)
}

package folder

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/connector"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/plaintext/markup"
)

// visit is one call's view of the folder.
type visit struct {
	*folder
	request connector.Request
	src     *source
	found   *scan
	// forIndex says that documents are read once, in passing.
	forIndex bool
}

// fatalError returns the error that ends a call, where err is that of reading one file.
func fatalError(ctx context.Context, err error) error {
	if ledger.IsRefusal(err) {
		return err
	}
	return ctx.Err()
}

func (v visit) item(doc document, text markup.Text) connector.Item {
	return connector.Item{
		ID: doc.id, Title: doc.title, Author: doc.author, Path: markup.Text(doc.id), URL: v.link(doc.path),
		Updated: doc.modified, Text: text,
	}
}

// link uses the name as it is on disk, which is what a web server for the folder needs. A pattern is left to the
// contract.
func (f *folder) link(path string) string {
	base, err := url.Parse(f.spec.URL)
	if f.spec.URL == "" || err != nil || strings.Contains(f.spec.URL, "{id}") {
		return ""
	}
	return base.JoinPath((&url.URL{Path: "/" + path}).EscapedPath()).String()
}

// withSoftDeadline ends early enough to answer from what there is.
func withSoftDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, time.Until(deadline)*3/4)
}

// readHit goes by the file's name alone if its text would have to be extracted, and the soft deadline comes first.
func (v visit) readHit(ctx, soft context.Context, f file, use func(document)) error {
	if !isExtracted(f.id) {
		return v.read(ctx, f, use)
	}
	err := soft.Err()
	if err == nil {
		err = v.read(soft, f, use)
	}
	if err != nil && soft.Err() != nil {
		use(document{file: f, title: titleByName(f)})
		err = nil
	}
	return err
}

func (v visit) rank(ctx context.Context) (ranking, error) {
	soft, cancel := withSoftDeadline(ctx)
	defer cancel()
	words := queryWords(v.request.Query)
	slot, err := v.indexing.Take(ctx)
	if err != nil {
		return ranking{}, err
	}
	defer slot.Release()
	v.index.plan(v.found)
	v.index.work(soft, v.readForIndex(context.Background()))
	if len(v.index.toExtract) > 0 {
		slot.Release()
		v.indexExtracted(soft)
		if err := slot.Yield(ctx); err != nil {
			return ranking{}, err
		}
	}
	var near []nearness
	if passages := v.index.passages(); passages.vectors != nil && len(words) > 0 {
		// The model may wait for memory or for the network.
		slot.Release()
		near = passages.near(soft, v.request.Query)
		if err := slot.Yield(ctx); err != nil {
			return ranking{}, err
		}
	}
	// Each word takes a pass over the vocabulary, after which another user may have the index.
	terms, err := v.index.terms(words, func() error { return cmp.Or(ctx.Err(), slot.Yield(ctx)) })
	if err != nil {
		return ranking{}, err
	}
	return v.index.rank(ctx, terms, near)
}

func (v visit) search(ctx context.Context) (backend.Result, error) {
	ranked, err := v.rank(ctx)
	if err != nil {
		return backend.Result{}, err
	}
	maps.Copy(ranked.skipped, v.found.skipped)
	hits := v.request.Hits()
	soft, cancel := withSoftDeadline(ctx)
	defer cancel()
	for _, f := range ranked.files {
		if hits.Full() {
			break
		}
		err := v.readHit(ctx, soft, f, func(doc document) { hits.Add(v.item(doc, ranked.excerpt(doc))) })
		if err := fatalError(ctx, err); err != nil {
			return backend.Result{}, err
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			ranked.skipped[f.id] = err
		}
	}
	notes := v.gaps(ranked.skipped)
	if ranked.unread > 0 {
		notes = append(notes, v.request.Indexing(ranked.unread))
	}
	if ranked.full {
		notes = append(notes, "The folder has too many different words, so some cannot be found; "+
			"the operator can split it into several backends.")
	}
	return hits.Result("", notes...), nil
}

func (v visit) get(ctx context.Context) (backend.Result, error) {
	// Only ids that a scan produced are opened, so no spelling of a path can reach anything else.
	id := strings.TrimPrefix(v.request.ID, "./")
	place, ok := v.found.find(id)
	if !ok {
		id = norm.NFC.String(id)
		place, ok = v.found.find(id)
	}
	var section backend.Result
	err := v.found.whySkipped(id)
	if ok {
		err = v.read(ctx, v.found.files[place], func(doc document) {
			section = v.request.Section(v.item(doc, doc.text))
		})
	} else if err == nil {
		err = fs.ErrNotExist
	}
	code := backend.CodeNotFound
	switch {
	case err == nil:
		return section, nil
	case fatalError(ctx, err) != nil:
		return backend.Result{}, fatalError(ctx, err)
	case errors.Is(err, fs.ErrPermission):
		code = backend.CodeForbidden
	case !errors.Is(err, fs.ErrNotExist):
		return v.request.Refuse(backend.CodeUnavailable,
			fmt.Sprintf("%.200q cannot be served: %v.", id, withoutPath(err))), nil
	case v.found.cutAt != "":
		missing := fmt.Sprintf("%.200q is not among the files that are served.", id)
		return v.request.Refuse(code, missing, v.found.cutNote()), nil
	}
	refusal, _ := v.request.Fail(&backend.Error{Code: code})
	return refusal, nil
}

// listStart reads a cursor, which is the next id and so stays right when files come and go between pages.
func listStart(prefix, cursor string) (string, bool) {
	if cursor == "" {
		return prefix, true
	}
	decoded, err := base64.RawURLEncoding.DecodeString(cursor)
	id := string(decoded)
	return id, err == nil && strings.HasPrefix(id, prefix) && isDocument(id)
}

func (v visit) list(ctx context.Context) (backend.Result, error) {
	prefix := strings.Trim(strings.TrimPrefix(norm.NFC.String(v.request.Parent), "./"), "/") + "/"
	if prefix == "/" || prefix == "./" {
		prefix = ""
	}
	first, ok := listStart(prefix, v.request.Cursor)
	if !ok {
		return v.request.StaleCursor(), nil
	}
	skipped := maps.Clone(v.found.skipped)
	maps.DeleteFunc(skipped, func(id string, _ error) bool {
		return !strings.HasPrefix(id+"/", prefix) && !strings.HasPrefix(prefix, id+"/")
	})
	hits, next := v.request.Hits(), ""
	soft, cancel := withSoftDeadline(ctx)
	defer cancel()
	start, _ := v.found.find(first)
	isEmpty := v.request.Cursor == ""
	for _, f := range v.found.files[start:] {
		if err := ctx.Err(); err != nil {
			return backend.Result{}, err
		}
		if !strings.HasPrefix(f.id, prefix) {
			break
		}
		if !hits.Full() {
			taken := true
			err := v.readHit(ctx, soft, f, func(doc document) { taken = hits.Add(v.item(doc, doc.body)) })
			if err := fatalError(ctx, err); err != nil {
				return backend.Result{}, err
			}
			if isEmpty = isEmpty && err != nil; err != nil && !errors.Is(err, fs.ErrNotExist) {
				skipped[f.id] = err
			}
			if taken {
				continue
			}
		}
		next = base64.RawURLEncoding.EncodeToString([]byte(f.id))
		break
	}
	if isEmpty {
		return hits.Result(next, v.allGaps(skipped, prefix)...), nil
	}
	return hits.Result(next, v.gaps(skipped)...), nil
}

package folder

import (
	"context"
	"errors"

	"github.com/sandmesh/sandmesh/internal/backend/connector"
	"github.com/sandmesh/sandmesh/internal/backend/folder/extract"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/secret/redact"
)

// read lends a document to use, within the call's memory and its turn on a processor.
func (v visit) read(ctx context.Context, f file, use func(document)) error {
	lease := ledger.From(ctx)
	before := lease.Size(ledger.Call)
	keep := func(bytes int) { lease.Shrink(ledger.Call, lease.Size(ledger.Call)-before-int64(bytes)) }
	defer keep(0)
	data, info, err := v.src.read(f, v.bounds.sizeOf(f.id), func(size int) error {
		return lease.Grow(ctx, ledger.Call, int64(size))
	})
	if err != nil {
		return err
	}
	masks := v.secrets.Redactor()
	key := versionOf(f, data, masks)
	made, isKept := v.cache.get(key)
	isWorthKeeping := isExtracted(f.id) || !v.forIndex && len(data) >= largeMarkup && hasMarkup(f.id)
	source := extract.Document{Text: string(made.text)}
	if !isKept {
		source, made.err = v.text(ctx, f, data, masks)
		if _, lasts := errors.AsType[extract.Unreadable](made.err); lasts {
			v.cache.add(key, made)
		}
	}
	if made.err != nil {
		return made.err
	}
	keep(len(source.Text))
	done, err := connector.Admit(ctx, source.Text)
	if err != nil {
		return err
	}
	defer done()
	if !isKept {
		if made.document = parseDocument(ctx, f, source); ctx.Err() != nil {
			return ctx.Err()
		}
		if isWorthKeeping {
			v.cache.add(key, made)
		}
	}
	made.file, made.modified = f, info.ModTime()
	use(made.document)
	return nil
}

func hasMarkup(name string) bool { return formatOf(name) == htmlFile || formatOf(name) == markdownFile }

// text masks secrets at once. Later, an excerpt or a section could end in the middle of one, and a search confirm a
// part of one. What it reserves stays so.
func (v visit) text(
	ctx context.Context, f file, data []byte, masks *redact.Redactor,
) (doc extract.Document, err error) {
	size := len(data)
	switch formatOf(f.id) {
	case pdfFile:
		doc, err = v.extractor.PDF(ctx, data)
		size = len(doc.Text)
	case wordFile:
		doc, err = v.extractor.Word(ctx, data)
		size = len(doc.Text)
	}
	if err != nil {
		return doc, err
	}
	// The text in UTF-8, and that with masks.
	const copies = 4
	if err := ledger.From(ctx).Grow(ctx, ledger.Call, int64(copies*size)); err != nil {
		return doc, err
	}
	done, err := ledger.Compute(ctx, size)
	if err != nil {
		return doc, err
	}
	defer done()
	if !isExtracted(f.id) {
		doc.Text, err = decode(f.id, data, v.settings.Encoding)
	}
	return extract.Document{
		Title: masks.Text(doc.Title), Author: masks.Text(doc.Author), Text: masks.Text(doc.Text),
	}, err
}

// readForIndex works for all callers, and so on no caller's account.
func (v visit) readForIndex(ctx context.Context) func(file) (document, error) {
	ctx, v.forIndex = ledger.With(ctx, nil), true
	return func(f file) (doc document, err error) {
		err = v.read(ctx, f, func(read document) { doc = read })
		return doc, err
	}
}

// extracting lets one file at a time be extracted for an index, in all folders together, since no lease pays for it.
var extracting = ledger.NewShares(1, 0)

func (f *folder) withIndex(ctx context.Context, use func(*searchIndex)) {
	if slot, err := f.indexing.Take(ctx); err == nil {
		defer slot.Release()
		use(&f.index)
	}
}

// indexExtracted indexes the files that a worker has to read, until there are none or ctx ends. That can take seconds
// for one, so the index is not held meanwhile.
func (v visit) indexExtracted(ctx context.Context) {
	var left int
	v.withIndex(ctx, func(x *searchIndex) { left = len(x.toExtract) })
	for ; left > 0 && ctx.Err() == nil; left-- {
		turn, err := extracting.Take(ctx)
		if err != nil {
			return
		}
		var next entry
		v.withIndex(ctx, func(x *searchIndex) {
			if left = min(left, len(x.toExtract)); left > 0 {
				next = *x.toExtract[0]
			}
		})
		if next.id != "" {
			if words := next.load(v.readForIndex(ctx)); ctx.Err() == nil {
				v.withIndex(ctx, func(x *searchIndex) { left = min(left, 1+x.putExtracted(&next, words)) })
			}
		}
		turn.Release()
	}
}

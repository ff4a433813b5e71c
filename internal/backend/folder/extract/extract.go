// Package extract reads the text of PDF and Word files. Such a file can ask for any amount of memory and time, so it
// is read in a worker. Importing this package installs an init function that takes such a process over.
package extract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/plaintext"
	"github.com/sandmesh/sandmesh/internal/worker"
)

const (
	budget     = 60 * time.Second
	mostMemory = 512 << 20
	// mostText bounds a document's text, in bytes.
	mostText = 8 << 20
)

// Document is what a file says. Its text is Markdown that has not been cleaned.
type Document struct{ Title, Author, Text string }

// Unreadable says why a file has no text to serve. It holds for as long as the file stays the same.
type Unreadable string

func (u Unreadable) Error() string { return string(u) }

var errTooLong = fmt.Errorf("its text is larger than %d bytes; split it", mostText)

var (
	pdfReader  = &worker.Program{Name: "pdf", Budget: budget, Output: ledger.Call, Do: encoded(readPDF)}
	wordReader = &worker.Program{Name: "docx", Budget: budget, Output: ledger.Call, Do: encoded(readWord)}
)

func init() {
	pdfReader.TakeOver()
	wordReader.TakeOver()
}

// encoded gives a line for the title, one for the author, and then the text.
func encoded(read func(header string, data []byte) (Document, error)) func(_, _ []byte) ([]byte, error) {
	return func(header, data []byte) ([]byte, error) {
		doc, err := read(string(header), data)
		if err != nil {
			return nil, err
		}
		output := plaintext.OneLine(doc.Title) + "\n" + plaintext.OneLine(doc.Author) + "\n" + doc.Text
		if len(output) > mostText {
			return nil, errTooLong
		}
		return []byte(output), nil
	}
}

// Extractor reads files. The zero value is ready, and safe for concurrent use. Its methods leave the document's size
// reserved in the context's lease, and their caller must have no turn on a processor.
type Extractor struct {
	prepared atomic.Bool

	mu sync.Mutex
	// scratch stands in for the user's cache folder, where there is none.
	scratch string
}

// Close ends idle workers, and removes temporary files.
func (x *Extractor) Close() {
	pdfReader.StopIdle()
	wordReader.StopIdle()
	x.mu.Lock()
	defer x.mu.Unlock()
	_ = os.RemoveAll(x.scratch)
	x.scratch = ""
}

// compiledDir is where PDFium's machine code is kept, beside the JavaScript engine's. Compiling it takes seconds.
func (x *Extractor) compiledDir() string {
	if cache, err := os.UserCacheDir(); err == nil {
		if dir := filepath.Join(cache, "sandmesh", "compiled"); os.MkdirAll(dir, 0o700) == nil {
			return dir
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.scratch == "" {
		x.scratch, _ = os.MkdirTemp("", "sandmesh-pdf-") // Without one, each worker compiles.
	}
	return x.scratch
}

// compiling is held to compile PDFium, which is done for all callers and so on no caller's account.
var compiling = ledger.NewShares(1, 0)

// PreparePDF compiles PDFium, unless that has been done on this machine. Should it fail, [Extractor.PDF] says why.
func (x *Extractor) PreparePDF(ctx context.Context) {
	if x.prepared.Load() {
		return
	}
	slot, err := compiling.Take(ctx)
	defer slot.Release()
	if err == nil && !x.prepared.Load() {
		_, _ = pdfReader.Run(ledger.With(ctx, nil), []byte(x.compiledDir()), nil, mostMemory)
		x.prepared.Store(ctx.Err() == nil)
	}
}

// PDF gives each page under a heading with its number. Each file gets a new process, since PDFium never gives memory
// back, and one file's leftovers must not reach the next.
func (x *Extractor) PDF(ctx context.Context, data []byte) (Document, error) {
	// The standard's signature may follow other bytes.
	if !bytes.Contains(data[:min(len(data), 1024+len("%PDF"))], []byte("%PDF")) {
		return Document{}, Unreadable("it is not a PDF file, whatever its name says")
	}
	x.PreparePDF(ctx)
	// Only the last step is enough to compile it again, should its cache have been emptied.
	size := int64(len(data))
	return run(ctx, pdfReader, x.compiledDir(), data, 80<<20+2*size, 144<<20+2*size, mostMemory)
}

// Word reads a .docx file, with its headings, lists, tables, links and notes.
func (x *Extractor) Word(ctx context.Context, data []byte) (Document, error) {
	size := int64(len(data))
	return run(ctx, wordReader, "", data, 8<<20+size, 96<<20+size, mostMemory)
}

func run(ctx context.Context, reader *worker.Program, header string, data []byte, memory ...int64) (Document, error) {
	output, err := reader.Run(ctx, []byte(header), data, memory...)
	failure, failed := errors.AsType[worker.Failure](err)
	switch {
	case failed:
		return Document{}, Unreadable(failure)
	case errors.Is(err, worker.ErrMemory):
		return Document{}, Unreadable(fmt.Sprintf("reading it takes more than %d MiB of memory; split it",
			mostMemory>>20))
	case errors.Is(err, worker.ErrTime):
		return Document{}, Unreadable(fmt.Sprintf("reading it takes more than %.0f s; split it", budget.Seconds()))
	case errors.Is(err, worker.ErrPanic):
		return Document{}, Unreadable(errDamaged.Error())
	case err != nil:
		return Document{}, err
	}
	parts := strings.SplitN(string(output), "\n", 3)
	return Document{Title: parts[0], Author: parts[1], Text: parts[2]}, nil
}

var (
	errDamaged   = errors.New("it is damaged; open it and save it again")
	errEncrypted = errors.New("it is encrypted; save a copy without a password")
)

package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// bounds keep a folder chosen by mistake, such as a home folder, from using up time and memory.
type bounds struct {
	files, entries        int
	fileBytes, totalBytes int64
}

var defaultBounds = bounds{files: 50_000, entries: 200_000, fileBytes: 8 << 20, totalBytes: 256 << 20}

// Most of a PDF or Word file is pictures and fonts. So it may be larger, and less of it counts towards totalBytes.
const extractedLarger, extractedShare = 8, 32

// sizeOf is the bound for one file.
func (b bounds) sizeOf(name string) int64 {
	if isExtracted(name) {
		return extractedLarger * b.fileBytes
	}
	return b.fileBytes
}

func weightOf(name string, size int64) int64 {
	if isExtracted(name) {
		return size / extractedShare
	}
	return size
}

// file is a document as a scan saw it.
type file struct {
	// path is the place in the folder, with forward slashes. id is the same with composed accents.
	id, path string
	size     int64
	modified time.Time
}

type scan struct {
	// files is sorted by id.
	files []file
	// skipped says, by id, why a document or a folder is not served.
	skipped map[string]error
	// unfollowed holds the links to a document or a folder that are not served. Only the operator hears of them.
	unfollowed []string
	// others holds the files of a type that is not served.
	others []string
	// cutAt is the path at which a bound ended the scan.
	cutAt   string
	entries int
	ended   time.Time
	took    time.Duration
}

// lifetime is how long the scan may be used again: for a small folder not at all, else a second for each 10,000
// entries.
func (s *scan) lifetime() time.Duration {
	const small = 2000
	switch {
	case s.slow():
		return 10 * s.took
	case s.entries <= small:
		return 0
	}
	return time.Duration(s.entries) * time.Second / 10_000
}

// slow says that no call should wait for such a scan, as on a network share.
func (s *scan) slow() bool { return s.took > 3*time.Second }

func (s *scan) expired() bool { return time.Since(s.ended) >= s.lifetime() }

func (s *scan) find(id string) (int, bool) {
	return slices.BinarySearchFunc(s.files, id, func(f file, id string) int { return strings.Compare(f.id, id) })
}

func (s *source) scan(ctx context.Context, limit bounds) (*scan, error) {
	found := &scan{skipped: map[string]error{}}
	total, began := int64(0), time.Now()
	err := fs.WalkDir(s, ".", func(name string, entry fs.DirEntry, err error) error {
		found.entries++
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case name == ".":
			return err
		case err != nil:
			found.skipped[norm.NFC.String(name)] = err
			return fs.SkipDir
		case found.entries > limit.entries:
			found.cutAt = name
			return fs.SkipAll
		case entry.IsDir() && (hidden(entry.Name()) || entry.Name() == "node_modules"):
			return fs.SkipDir
		case entry.IsDir() || hidden(entry.Name()) || isOfficeLock(entry.Name()):
			return nil
		case !isDocument(name):
			if isLink(entry) && s.isFolder(name) {
				found.unfollowed = append(found.unfollowed, name)
			} else if entry.Type().IsRegular() {
				found.others = append(found.others, norm.NFC.String(name))
			}
			return nil
		}
		switch info, err := s.stat(name, entry); {
		case err != nil && isLink(entry):
			found.unfollowed = append(found.unfollowed, name)
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			found.skipped[norm.NFC.String(name)] = err
		case !info.Mode().IsRegular():
		case !utf8.ValidString(name):
			found.skipped[name] = errors.New("its name is not UTF-8")
		case info.Size() > limit.sizeOf(name):
			found.skipped[norm.NFC.String(name)] = tooLarge(limit.sizeOf(name))
		case len(found.files) == limit.files || total+weightOf(name, info.Size()) > limit.totalBytes:
			found.cutAt = name
			return fs.SkipAll
		default:
			total += weightOf(name, info.Size())
			found.files = append(found.files, file{name, name, info.Size(), info.ModTime()})
		}
		return nil
	})
	found.composeIDs()
	found.ended, found.took = time.Now(), time.Since(began)
	return found, err
}

// composeIDs gives names from macOS the form in which people and models write them, unless another file has that.
func (s *scan) composeIDs() {
	byID := func(a, b file) int { return strings.Compare(a.id, b.id) }
	slices.SortFunc(s.files, byID)
	composed := map[string]int{}
	for i, f := range s.files {
		if id := norm.NFC.String(f.id); id != f.id {
			if _, taken := s.find(id); !taken {
				composed[id] = i
			}
		}
	}
	for id, i := range composed {
		s.files[i].id = id
	}
	slices.SortFunc(s.files, byID)
}

func tooLarge(limit int64) error { return fmt.Errorf("it is larger than %d bytes", limit) }

func hidden(name string) bool { return strings.HasPrefix(name, ".") }

// isOfficeLock holds for the file that Word keeps beside an open document.
func isOfficeLock(name string) bool { return strings.HasPrefix(name, "~$") }

func isLink(entry fs.DirEntry) bool { return entry.Type()&fs.ModeSymlink != 0 }

// stat fails for a link to anything that is not served itself.
func (s *source) stat(name string, entry fs.DirEntry) (fs.FileInfo, error) {
	if !isLink(entry) {
		return entry.Info()
	}
	_, info, err := s.resolve(name)
	return info, err
}

func (s *source) isFolder(name string) bool {
	info, err := os.Stat(filepath.Join(s.dir, filepath.FromSlash(name)))
	return err == nil && info.IsDir()
}

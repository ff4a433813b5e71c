package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/backend/rest/api"
	"github.com/sandmesh/sandmesh/internal/ledger"
	"github.com/sandmesh/sandmesh/internal/web"
)

// largestHeld is the size up to which a file is downloaded before the request is sent, and only once.
const largestHeld = 16 << 20

// file is the content of a file argument.
type file struct {
	name, mimeType string
	content        content
}

// maxFiles bounds the downloads for one argument.
const maxFiles = 100

// gatherFiles fetches a call's file arguments, which together must fit in its body.
// A download may stay open until ctx ends.
func (s *service) gatherFiles(
	ctx context.Context, op *api.Operation, args arguments, call backend.Call,
) (map[string][]file, *backend.Error) {
	files, room := map[string][]file{}, maxBody(op)
	for _, p := range op.Params {
		value, given := args[p.Name]
		if !p.File || !given {
			continue
		}
		sources := []gjson.Result{value}
		if value.IsArray() && op.Body.Encoding == api.Multipart {
			if countItems(value, 0) > maxFiles {
				return nil, invalid("%q has more than %d files; send fewer at once", p.Name, maxFiles)
			}
			sources = value.Array()
		}
		for _, source := range sources {
			var found file
			var err error
			if strings.HasPrefix(source.Str, backend.AttachmentPrefix) {
				found, err = attached(call, source.Str)
			} else {
				found, err = s.download(ctx, source.Str, room)
			}
			switch room -= found.content.size(); {
			case ledger.IsRefusal(err):
				return nil, waitFailure(ctx, err)
			case ctx.Err() != nil:
				return nil, interruption(ctx)
			case err != nil:
				return nil, invalid("%q: %v", p.Name, err)
			case room < 0:
				return nil, invalid("%q: the file is too large; this tool takes at most %d bytes", p.Name, maxBody(op))
			}
			found.name = fileName(found, p.Wire)
			files[p.Name] = append(files[p.Name], found)
		}
	}
	return files, nil
}

func attached(call backend.Call, id string) (file, error) {
	if call.Attachment != nil {
		if found, ok := call.Attachment(id); ok {
			return file{cmp.Or(found.Name, found.URI), found.MIMEType, held(found.Data)}, nil
		}
	}
	return file{}, errors.New("this attachment is not from this run; attachments last for one run, so fetch it again")
}

// fileName makes sure of an extension, by which many APIs tell a file's type.
func fileName(f file, fallback string) string {
	name := cmp.Or(strings.Trim(path.Base(strings.ReplaceAll(f.name, `\`, "/")), "./"), fallback)
	media := api.MediaType(f.mimeType)
	extensions, _ := mime.ExtensionsByType(media)
	if path.Ext(name) != "" || len(extensions) == 0 || media == anyBytes {
		return name
	}
	for _, usual := range []string{"." + path.Base(media), ".txt"} {
		if slices.Contains(extensions, usual) {
			return name + usual
		}
	}
	return name + extensions[0]
}

// download holds a small file, and finds the length of any other, reading at most one byte more than limit.
func (s *service) download(ctx context.Context, address string, limit int64) (file, error) {
	lease := ledger.From(ctx)
	// One window is for the download, and one for what HTTP/2 buffers of the upload.
	if err := lease.Grow(ctx, ledger.Call, 2*web.StreamWindow); err != nil {
		return file{}, err
	}
	remote := &remoteFile{open: func(ctx context.Context) (*http.Response, error) { return s.openFile(ctx, address) }}
	resp, err := remote.open(ctx)
	if err != nil {
		return file{}, err
	}
	found := file{cmp.Or(dispositionName(resp.Header), resp.Request.URL.Path), resp.Header.Get("Content-Type"), nil}
	if remote.size = resp.ContentLength; remote.size > min(largestHeld, limit) {
		remote.opened.Store(resp)
		found.content = content{{remote: remote}}
		return found, nil
	}
	defer resp.Body.Close()
	body, before := io.LimitReader(&yielding{Reader: resp.Body}, limit+1), reserved(ctx)
	// Parts of a file of unknown length are never joined.
	for size := max(resp.ContentLength+1, 64<<10); found.content.size() <= largestHeld; size = 1 << 20 {
		data, err := ledger.ReadAll(ctx, ledger.Call, body, size, size)
		if found.content = append(found.content, part{data: data}); err != nil {
			return file{}, notFetched(err)
		}
		if int64(len(data)) < size {
			return found, nil
		}
	}
	// Many APIs refuse a body without a length, and some take it for empty.
	remote.size, found.content = found.content.size(), content{{remote: remote}}
	releaseTo(ctx, before)
	rest, err := io.Copy(io.Discard, body)
	if remote.size += rest; err != nil {
		return file{}, notFetched(err)
	}
	return found, nil
}

func notFetched(cause error) error {
	return fmt.Errorf("the file could not be fetched: %w", web.Cause(cause))
}

// openFile sends none of the backend's headers.
func (s *service) openFile(ctx context.Context, address string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || !web.IsHTTP(req.URL) {
		return nil, errors.New("want an attachment's id, or a URL that starts with http:// or https://")
	}
	req.Header.Set("User-Agent", web.UserAgent)
	if err := s.mayDownload(req, nil); err != nil {
		return nil, err
	}
	resp, err := (&http.Client{Transport: s.toFiles, CheckRedirect: s.mayDownload}).Do(req)
	if errors.Is(err, web.ErrPrivate) {
		return nil, errors.New("the URL leads to a private, loopback or link-local address; " +
			"use a public one, or have the operator set allow_private_file_url")
	}
	if err != nil {
		return nil, notFetched(err)
	}
	if resp.StatusCode != http.StatusOK {
		_ = resp.Body.Close()
		return nil, notFetched(errors.New("its server answered HTTP " + s.secrets.Quote(resp.Status)))
	}
	return resp, nil
}

func (s *service) mayDownload(req *http.Request, via []*http.Request) error {
	req.Header.Del("Referer")
	switch hosts := s.settings.FileURLHosts; {
	case len(via) > web.MaxRedirects:
		return errors.New("its server redirects too often")
	case len(via) > 0 && via[len(via)-1].URL.Scheme == "https" && req.URL.Scheme != "https":
		return errors.New("its server redirects from https to http")
	case hosts != nil && !web.Listed(hosts, req.URL):
		return errors.New("files may come only from the hosts under file_url_allowed_hosts: " +
			strings.Join(hosts, ", "))
	}
	return nil
}

func dispositionName(header http.Header) string {
	_, params, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	return params["filename"]
}

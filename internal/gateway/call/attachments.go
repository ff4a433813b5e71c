package call

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/sandmesh/sandmesh/internal/backend"
	"github.com/sandmesh/sandmesh/internal/document/jsontext"
	"github.com/sandmesh/sandmesh/internal/ledger"
)

// Attachment is binary content that a result refers to by its ID.
type Attachment struct {
	ID       string `json:"id"`
	Name     string `json:"name,omitempty"`
	MIMEType string `json:"mime_type"`
	URI      string `json:"uri,omitempty"`
	// Data must stay last, since httpapi streams it.
	Data []byte `json:"data"`
}

// Attachments keeps a run's binary content on the host. The script sees only ids.
type Attachments struct {
	mu   sync.Mutex
	byID map[string]Attachment
}

var anyID = regexp.MustCompile(backend.AttachmentPrefix + `[0-9a-f]{16}`)

// referenceSize is about the memory that a reference takes.
const referenceSize = 512

// reference is what a script sees of an attachment.
type reference struct {
	ID       string `json:"id"`
	MIMEType string `json:"mimeType"`
	Bytes    int    `json:"bytes"`
	URI      string `json:"uri,omitempty"`
}

// keep returns the result's value with a list of references added.
func (a *Attachments) keep(result backend.Result) json.RawMessage {
	value := result.Value
	if len(result.Attachments) == 0 {
		return value
	}
	// Each search for a copy is a pass over the value.
	const maxSearches = 64
	references := make([]reference, len(result.Attachments))
	for i, content := range result.Attachments {
		id := a.Add(content)
		references[i] = reference{id, content.MIMEType, len(content.Data), content.URI}
		// Servers often repeat the data in structuredContent.
		if i < maxSearches && len(content.Data) > 0 && len(value) > base64.StdEncoding.EncodedLen(len(content.Data)) {
			value = bytes.ReplaceAll(value, quotedBase64(content.Data), jsontext.Marshal(id))
		}
	}
	list := jsontext.Marshal(references)
	switch parsed := gjson.ParseBytes(value); {
	case parsed.Type == gjson.Null || (parsed.IsObject() && len(parsed.Map()) == 0):
		return fmt.Appendf(nil, `{"attachments":%s}`, list)
	case parsed.Type == gjson.String:
		return fmt.Appendf(nil, `{"text":%s,"attachments":%s}`, value, list)
	case parsed.IsObject() && !parsed.Get("attachments").Exists():
		return fmt.Appendf(nil, `%s,"attachments":%s}`, value[:bytes.LastIndexByte(value, '}')], list)
	}
	return fmt.Appendf(nil, `{"value":%s,"attachments":%s}`, value, list)
}

// Add keeps a file, and returns its id.
func (a *Attachments) Add(file backend.Attachment) string {
	id := attachmentID(file)
	a.put(id, file)
	return id
}

// Attach keeps a file that a guest has made, and holds its memory until the run ends. isNew is false for one that the
// run has already. It may wait for memory.
func (o *Origin) Attach(ctx context.Context, file backend.Attachment) (id string, isNew bool, err error) {
	id = attachmentID(file)
	if _, known := o.Attachments.Content(id); known {
		return id, false, nil
	}
	size := len(file.Data) + len(file.Name) + len(file.MIMEType) + referenceSize
	if err := o.Account.Hold(ctx, ledger.Data, size, "an attachment"); err != nil {
		return "", false, err
	}
	o.Attachments.put(id, file)
	return id, true, nil
}

// attachmentID follows from the file, so that a replay gives the script the same one. Files with the same content
// and different names are two.
func attachmentID(file backend.Attachment) string {
	hash := sha256.New()
	if file.Name != "" {
		fmt.Fprintf(hash, "%q %q ", file.Name, file.MIMEType)
	}
	hash.Write(file.Data)
	return fmt.Sprintf("%s%x", backend.AttachmentPrefix, hash.Sum(nil)[:8])
}

func (a *Attachments) put(id string, file backend.Attachment) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byID == nil {
		a.byID = map[string]Attachment{}
	}
	// An MCP client gets the name as part of the URI.
	a.byID[id] = Attachment{id, file.Name, file.MIMEType, cmp.Or(file.URI, file.Name), file.Data}
}

func (a *Attachments) get(id []byte) (Attachment, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	found, ok := a.byID[string(id)]
	return found, ok
}

func quotedBase64(data []byte) []byte {
	return append(base64.StdEncoding.AppendEncode([]byte{'"'}, data), '"')
}

// Content returns the attachment with that id.
func (a *Attachments) Content(id string) (backend.Attachment, bool) {
	found, ok := a.get([]byte(id))
	return backend.Attachment{Name: found.Name, MIMEType: found.MIMEType, URI: found.URI, Data: found.Data}, ok
}

// MentionedIn returns the attachments whose ids are in a result, as many as fit in limit bytes.
func (a *Attachments) MentionedIn(result json.RawMessage, limit int64) (found []Attachment, omitted int) {
	seen := map[string]bool{}
	for _, id := range anyID.FindAll(result, -1) {
		attachment, ok := a.get(id)
		if !ok || seen[attachment.ID] {
			continue
		}
		seen[attachment.ID] = true
		if limit -= int64(len(attachment.Data)); limit < 0 {
			omitted++
		} else {
			found = append(found, attachment)
		}
	}
	return found, omitted
}

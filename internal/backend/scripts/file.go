package scripts

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sandmesh/sandmesh/index"
	"github.com/sandmesh/sandmesh/internal/access/trust"
	"github.com/sandmesh/sandmesh/internal/document"
	"github.com/sandmesh/sandmesh/internal/secret/seal"
	"github.com/sandmesh/sandmesh/runtime"
)

// script is one file.
type script struct {
	tool     index.Tool
	code     string
	uses     []string
	warnings []string
}

var errBusy = errors.New("the machine is too busy to read it yet")

func (f *folder) read(ctx context.Context, file, name string) (s script, _ error) {
	path := filepath.Join(f.Path, file)
	// Opening a pipe would block.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return s, errors.New("it is not a plain file")
	}
	text, err := document.ReadText(f.files, path, trust.Text)
	if err != nil {
		return s, err
	}
	s.code = strings.TrimRight(text, " \t\n")
	if strings.HasPrefix(s.code, "#!") {
		s.code = s.code[len(firstLine(s.code)):]
	}
	switch size := int64(len(s.code)); {
	case size == 0:
		return s, errors.New("it is empty")
	case size > f.MaxSize:
		return s, fmt.Errorf("it has %d bytes and the limit is %d; shorten it, or raise limits.code", size, f.MaxSize)
	}
	prepared, fault := runtime.Prepare(ctx, s.code)
	if fault != nil && (fault.Code == runtime.Overloaded || fault.Code == runtime.Cancelled) {
		return s, errBusy
	}
	if fault != nil {
		return s, fault
	}
	h, err := readHeader(s.code)
	if err != nil {
		return s, err
	}
	if s.warnings = h.warnings; h.description == "" {
		s.warnings = append(s.warnings, "it has no description, so discovery finds it only by name; "+
			"start the file with a comment that says what it does")
	}
	s.uses = prepared.ToolNames()
	s.tool = index.Tool{
		Tool: name, Description: h.description, Access: h.access, InputSchema: h.inputSchema(s.code),
		OutputSchema: h.returns, Revision: hex.EncodeToString([]byte(seal.Digest([]byte(s.code)))),
	}
	return s, nil
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}

package seal

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode"
)

// Variable is the environment variable that lists the keys, the newest first.
const Variable = "SANDMESH_SEAL_KEYS"

const keyFile = "seal.key"

// Load returns the keys in [Variable], followed by those in the key file of dataDir, which may be empty.
// If there are none and generate is set, it creates that file.
func Load(dataDir string, generate bool) (*Keys, error) {
	keys := &Keys{}
	if secrets := split(os.Getenv(Variable)); len(secrets) > 0 {
		var err error
		if keys, err = New(secrets...); err != nil {
			return nil, fmt.Errorf("%s: %w", Variable, err)
		}
	}
	if dataDir != "" {
		saved, err := loadFile(filepath.Join(dataDir, keyFile), generate && len(keys.newestFirst) == 0)
		if err != nil {
			return nil, err
		}
		keys.newestFirst = append(keys.newestFirst, saved...)
	}
	if len(keys.newestFirst) == 0 {
		return nil, fmt.Errorf("%s is not set; with PostgreSQL, every replica needs the same key in it; %s",
			Variable, howToMake)
	}
	return keys, nil
}

// split also drops a byte order mark, which an editor may add to the key file.
func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '\uFEFF' || unicode.IsSpace(r) })
}

func loadFile(path string, generate bool) ([]key, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if !generate {
			return nil, nil
		}
		if err := createFile(path); err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, fmt.Errorf("cannot create a seal key: %w", err)
		}
		content, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the seal key: %w", err)
	}
	keys, err := New(split(string(content))...)
	if err != nil {
		return nil, fmt.Errorf("%s holds no usable key; restore it from a backup, or delete it and lose what it sealed",
			path)
	}
	return keys.newestFirst, nil
}

// createFile links a finished file into place, so that of several processes one wins and none reads half a key.
func createFile(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	secret := make([]byte, keySize)
	_, _ = rand.Read(secret) // it never fails
	draft := path + "." + rand.Text()
	defer func() { _ = os.Remove(draft) }()
	if err := writeNew(draft, secret); err != nil {
		return err
	}
	err := os.Link(draft, path)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		err = writeNew(path, secret) // the file system has no links
	}
	if folder, openErr := os.Open(dir); openErr == nil {
		_ = folder.Sync() // not every system can
		_ = folder.Close()
	}
	return err
}

func writeNew(path string, secret []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(hex.EncodeToString(secret) + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}

// Package seal encrypts what is stored, under keys that can be rotated.
//
// A sealed value is a format version (1 byte), a key id (8), a random salt (24) and the AES-256-GCM
// ciphertext. Each value has its own AES key, derived from the salt, so no key wears out with use.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	version    = 1
	keySize    = 32
	idSize     = 8
	saltStart  = 1 + idSize
	headerSize = saltStart + 24

	howToMake = "make one with: openssl rand -base64 32"
)

// The errors of [Keys.Open].
var (
	errKeyMissing = errors.New("the value was sealed with a key that is missing; add that key to " + Variable)
	errDamaged    = errors.New("the sealed value is damaged or belongs to another record")
)

// nonce can be fixed because each AES key seals one value.
var nonce [12]byte

// Keys seal with the newest key and open with any. They are safe for concurrent use.
type Keys struct{ newestFirst []key }

type key struct {
	id, material []byte
	secret       string
}

// New takes secrets, the newest first. Each is 32 bytes in hex or Base64, or any other text of at least 32 characters.
func New(secrets ...string) (*Keys, error) {
	if len(secrets) == 0 {
		return nil, errors.New("there is no key; " + howToMake)
	}
	keys := &Keys{}
	for i, secret := range secrets {
		if length := utf8.RuneCountInString(secret); length < keySize {
			return nil, fmt.Errorf("key %d has %d characters, want at least %d; %s", i+1, length, keySize, howToMake)
		}
		derived, err := hkdf.Key(sha256.New, decode(secret), nil, "sandmesh seal 1", idSize+keySize)
		if err != nil {
			return nil, err
		}
		keys.newestFirst = append(keys.newestFirst, key{
			id: derived[:idSize], material: derived[idSize:], secret: secret,
		})
	}
	return keys, nil
}

// Secrets returns the keys as they were written and as their bytes, so that they can be masked.
func (k *Keys) Secrets() (secrets []string) {
	for _, key := range k.newestFirst {
		secrets = append(secrets, key.secret, string(decode(key.secret)))
	}
	return secrets
}

// decode makes all spellings of the same 32 bytes one key.
func decode(secret string) []byte {
	for _, decoder := range []func(string) ([]byte, error){
		hex.DecodeString, base64.RawStdEncoding.DecodeString, base64.RawURLEncoding.DecodeString,
	} {
		if raw, err := decoder(strings.TrimSuffix(secret, "=")); err == nil && len(raw) == keySize {
			return raw
		}
	}
	return []byte(secret)
}

// Seal encrypts plain. The context names the record, so that the value opens in no other.
func (k *Keys) Seal(plain []byte, context ...string) []byte {
	newest := k.newestFirst[0]
	header := make([]byte, headerSize, headerSize+len(plain)+aes.BlockSize)
	header[0] = version
	copy(header[1:], newest.id)
	_, _ = rand.Read(header[saltStart:]) // it never fails
	return newest.cipher(header).Seal(header, nonce[:], plain, associated(context))
}

// Open decrypts what [Keys.Seal] made with the same context.
func (k *Keys) Open(sealed []byte, context ...string) ([]byte, error) {
	if len(sealed) < headerSize {
		return nil, errDamaged
	}
	if sealed[0] != version {
		return nil, fmt.Errorf("the sealed value has format %d, want %d; it is damaged or needs a newer Sandmesh",
			sealed[0], version)
	}
	for _, candidate := range k.newestFirst {
		if candidate.made(sealed) {
			plain, err := candidate.cipher(sealed[:headerSize]).Open(nil, nonce[:], sealed[headerSize:],
				associated(context))
			if err != nil {
				return nil, errDamaged
			}
			return plain, nil
		}
	}
	return nil, errKeyMissing
}

// IsCurrent says whether sealed names the newest key.
func (k *Keys) IsCurrent(sealed []byte) bool { return k.newestFirst[0].made(sealed) }

func (k key) made(sealed []byte) bool {
	return len(sealed) >= headerSize && sealed[0] == version && bytes.Equal(sealed[1:saltStart], k.id)
}

func (k key) cipher(header []byte) cipher.AEAD {
	mac := hmac.New(sha256.New, k.material)
	mac.Write(header)
	block, err := aes.NewCipher(mac.Sum(nil))
	if err != nil {
		panic(err) // the key's size is fixed
	}
	aead, err := cipher.NewGCM(block)
	if err != nil {
		panic(err)
	}
	return aead
}

// associated puts each part's length first, so that ("ab", "c") differs from ("a", "bc").
func associated(context []string) []byte {
	data := make([]byte, 0, 64)
	for _, part := range context {
		data = append(binary.AppendUvarint(data, uint64(len(part))), part...)
	}
	return data
}

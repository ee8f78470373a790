// Package credential holds what proves an identity to a server, or a server's to
// us: secrets, certificates and access tokens, all of which may be replaced
// while ctcast runs.
package credential

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/ctcast/ctcast/internal/smallfile"
)

const maxSecretBytes = 64 << 10

// Secret is a password or a token.
type Secret struct {
	Text string
	// File is where Text was read from, if anywhere.
	File string
}

// Current returns what the file holds now. Text stands in while the file is
// being replaced, and for a pipe, which can be read only once.
func (s Secret) Current() string {
	if info, err := os.Stat(s.File); err == nil && info.Mode().IsRegular() {
		if text, err := ReadSecret(s.File); err == nil {
			return text
		}
	}
	return s.Text
}

// ReadSecret returns a file's content without its byte order mark and one final
// line end. Its errors leave out the path, which may be the secret by mistake.
func ReadSecret(path string) (string, error) {
	text, err := readText(path, maxSecretBytes)
	if err != nil {
		return "", err
	}
	if line, ended := strings.CutSuffix(text, "\n"); ended {
		text = strings.TrimSuffix(line, "\r")
	}
	if text == "" {
		return "", errors.New("the file is empty; put the secret in it")
	}
	return text, nil
}

// SpaceHint continues the message for a refused password, if that has white
// space around it, as a blank line at the end of its file gives it.
func SpaceHint(password string) string {
	if password == strings.TrimSpace(password) {
		return ""
	}
	return "; the password begins or ends with a space or a line end, which counts as part of it"
}

func readText(path string, limit int64) (string, error) {
	data, err := smallfile.Read(path, limit)
	switch {
	case errors.Is(err, smallfile.ErrTooLarge):
		return "", fmt.Errorf("%w; check the path", err)
	case err != nil:
		return "", fmt.Errorf("cannot read the file (%w); give the path of one that this user may read", err)
	}
	if order, ok := utf16Order(data); ok {
		data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data)
		if err != nil || bytes.ContainsRune(data, utf8.RuneError) {
			return "", errors.New("the file is damaged UTF-16; save it as UTF-8")
		}
	}
	return strings.TrimPrefix(string(data), "\ufeff"), nil
}

// utf16Order knows UTF-16 by its mark, or by a zero in every character: a
// secret, unlike other text, may hold a few.
func utf16Order(data []byte) (unicode.Endianness, bool) {
	allZero := func(from int) bool {
		for i := from; i < len(data); i += 2 {
			if data[i] != 0 {
				return false
			}
		}
		return len(data) > 0 && len(data)%2 == 0
	}
	if bytes.HasPrefix(data, []byte{0xfe, 0xff}) || allZero(0) {
		return unicode.BigEndian, true
	}
	return unicode.LittleEndian, bytes.HasPrefix(data, []byte{0xff, 0xfe}) || allZero(1)
}

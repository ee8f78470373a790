// Package credential reads the secrets, certificates and access tokens with which ctcast
// and a server prove who they are. Any of them may be replaced while ctcast runs.
package credential

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ctcast/ctcast/internal/smallfile"
)

const maxSecretBytes = 64 << 10

// Secret is a password or a token.
type Secret struct {
	Text string
	// File is where Text was read from, if anywhere.
	File string
}

// Current returns what the file holds now. It returns Text instead while the file is
// being replaced, and if the file is a pipe, which can be read only once.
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

// PasswordHint continues the message for a refused password, if the way in which
// its file was saved may be the cause.
func PasswordHint(password string) string {
	switch {
	case strings.ContainsRune(password, 0):
		return "; the password has a NUL character, so save its file as UTF-8"
	case password != strings.TrimSpace(password):
		return "; the password begins or ends with a space or a line end, which counts as part of it"
	}
	return ""
}

// readText decodes a file that starts with a byte order mark. It leaves any other
// file's bytes as they are, because a key or a certificate may be binary.
func readText(path string, limit int64) (string, error) {
	data, err := smallfile.Read(path, limit)
	switch {
	case errors.Is(err, smallfile.ErrTooLarge):
		return "", fmt.Errorf("%w; check the path", err)
	case err != nil:
		return "", fmt.Errorf("cannot read the file (%w); give the path of one that this user may read", err)
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	// The decoder writes U+FFFD in place of what it cannot read.
	replaced := strings.Contains(text, "\ufffd") && !strings.Contains(string(data), "\ufffd")
	if err != nil || replaced {
		return "", errors.New("the file is damaged UTF-16; save it as UTF-8")
	}
	return text, nil
}

package pseudonym

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/offsets"
)

// MinKeyBytes is the shortest key. A shorter one could be guessed from a known value and its hash.
const MinKeyBytes = 16

// Secrets are what hashes are made with.
type Secrets struct {
	Key string
	// Salts has one salt on each line.
	Salts string
}

// SecretID tells secrets apart without revealing them.
func SecretID(secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("\x00ctcast key id"))
	return hex.EncodeToString(mac.Sum(nil)[:8])
}

func (s Secrets) salts() []string {
	return strings.Split(strings.ReplaceAll(s.Salts, "\r\n", "\n"), "\n")
}

// Salt returns the salt on a line, counted from 1, or "" if there is none.
func (s Secrets) Salt(line int) string {
	if salts := s.salts(); 1 <= line && line <= len(salts) {
		return salts[line-1]
	}
	return ""
}

// Of returns the secret that a mask was made with. One that needs none has "".
func (s Secrets) Of(mask offsets.Mask) (secret string, found bool) {
	if mask.SecretID == "" {
		return "", true
	}
	candidates := []string{s.Key}
	if mask.Method == offsets.SaltedHash {
		candidates = s.salts()
	}
	i := slices.IndexFunc(candidates, func(candidate string) bool { return SecretID(candidate) == mask.SecretID })
	if i < 0 {
		return "", false
	}
	return candidates[i], true
}

// Given reports whether there is any secret for a method.
func (s Secrets) Given(method offsets.Method) bool {
	if method == offsets.SaltedHash {
		return s.Salts != ""
	}
	return s.Key != ""
}

// SecretFlag names the flag that gives a hash its secret.
func SecretFlag(method offsets.Method) string {
	if method == offsets.SaltedHash {
		return "--hash-salt"
	}
	return "--hash-key"
}

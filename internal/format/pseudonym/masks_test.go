package pseudonym

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

func TestMasksGiveDebeziumsValues(t *testing.T) {
	secrets := Secrets{Salts: "other\r\npepper"}
	salted := func(version, length int) offsets.Mask {
		return offsets.Mask{Method: offsets.SaltedHash, Algorithm: "SHA-256", Version: version, Length: length, SecretID: SecretID("pepper")}
	}
	hashOf := func(input string) string {
		sum := sha256.Sum256([]byte("pepper" + input))
		return hex.EncodeToString(sum[:])
	}
	cut := func(length int) offsets.Mask { return offsets.Mask{Method: offsets.Truncation, Length: length} }
	long := strings.Repeat("a", 1<<16)
	for name, c := range map[string]struct {
		mask        offsets.Mask
		kind        source.Kind
		value, want string
	}{
		"stars":                    {offsets.Mask{Method: offsets.Stars, Length: 3}, source.Text, "secret", "***"},
		"version 2":                {salted(2, 64), source.Text, "é", hashOf("é")},
		"a hash in a short column": {salted(2, 10), source.Text, "a", hashOf("a")[:10]},
		"a GUID":                   {salted(2, 36), source.UUID, strings.Repeat("\xab", 16), hashOf("ABABABAB-ABAB-ABAB-ABAB-ABABABABABAB")[:36]},
		"version 1":                {salted(1, 64), source.Text, "é\x00😀", hashOf("\xac\xed\x00\x05\x74\x00\x0aé\xc0\x80\xed\xa0\xbd\xed\xb8\x80")},
		"version 1 of 64 KiB":      {salted(1, 64), source.Text, long, hashOf("\xac\xed\x00\x05\x7c\x00\x00\x00\x00\x00\x01\x00\x00" + long)},
		"characters, not bytes":    {cut(2), source.Text, "日本語", "日本"},
		"a pair counts twice":      {cut(3), source.Text, "a😀b", "a😀"},
		"half a pair is dropped":   {cut(2), source.Text, "a😀b", "a"},
		"nothing is kept":          {cut(0), source.Text, "a", ""},
		"bytes":                    {cut(2), source.Binary, "日本", "\xe6\x97"},
	} {
		masker := New(secrets, []source.Column{{Name: "c", Kind: c.kind}}, map[string]offsets.Mask{"c": c.mask})
		got := masker.Apply(source.Row{{State: source.Present, Bytes: []byte(c.value)}})[0].Bytes
		if string(got) != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if !MayHaveMade(c.mask, c.kind, got) || MayHaveMade(c.mask, c.kind, []byte(c.value)) {
			t.Errorf("%s: the masked value is not told from the clear one", name)
		}
		null := masker.Apply(source.Row{{}})[0].State == source.Null
		if null == (c.mask.Method == offsets.Stars) {
			t.Errorf("%s: NULL stays NULL: %t", name, null)
		}
	}
}

package credential

import (
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func FuzzASecretComesBackHoweverItWasSaved(f *testing.F) {
	for _, seed := range []string{" p;w\n", "пароль😀", "\xff\xfea", "a\x00", "\r\n"} {
		f.Add(seed)
	}
	path := file(f, "")
	f.Fuzz(func(t *testing.T, secret string) {
		if got, err := ReadSecret(replace(t, path, secret)); err == nil && got == "" {
			t.Fatalf("%q gives an empty secret", secret)
		}
		if secret == "" || len(secret) > maxSecretBytes/4 || !utf8.ValidString(secret) || strings.ContainsAny(secret, "\ufeff\ufffd") {
			return
		}
		saved := []string{secret + "\r\n", "\ufeff" + secret + "\r\n"}
		for _, order := range []binary.ByteOrder{binary.LittleEndian, binary.BigEndian} {
			wide, err := binary.Append(nil, order, utf16.Encode([]rune(saved[1])))
			if err != nil {
				t.Fatal(err)
			}
			saved = append(saved, string(wide))
		}
		for _, content := range saved {
			if got, err := ReadSecret(replace(t, path, content)); err != nil || got != secret {
				t.Errorf("%q gives %q, %v", content, got, err)
			}
		}
	})
}

func TestARefusedPasswordFromUTF16WithoutAMarkIsExplained(t *testing.T) {
	password, err := ReadSecret(file(t, "p\x00w\x00"))
	if hint := PasswordHint(password); err != nil || !strings.Contains(hint, "save its file as UTF-8") {
		t.Errorf("the hint is %q (%v)", hint, err)
	}
}

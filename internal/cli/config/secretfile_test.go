package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const awkwardSecret = " hunter2 #'\"\\$%@:;=é😀\r\n\x00\t "

func secretFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSecretFilesAreReadAsPeopleSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text + "\r\n")
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for content, want := range map[string]string{
		awkwardSecret:                     awkwardSecret,
		awkwardSecret + "\n":              awkwardSecret,
		"\ufeff" + awkwardSecret + "\r\n": awkwardSecret,
		"two\n\n":                         "two\n",
		"a\x00\xe9\xff":                   "a\x00\xe9\xff",
		utf16(unicode.LittleEndian, awkwardSecret): awkwardSecret,
		utf16(unicode.BigEndian, awkwardSecret):    awkwardSecret,
	} {
		equal(t, input{args: []string{"--source-password-file", secretFile(t, content)}}.mustLoad(t).Source.Password, want)
	}
}

func TestASecretAndItsFileOverrideEachOtherButMayNotMeet(t *testing.T) {
	path := secretFile(t, "from file")
	at := func(in *input, level int, key, value string) {
		switch level {
		case 0:
			in.args = append(in.args, "--"+key, value)
		case 1:
			in.environ = append(in.environ, envName(key)+"="+value)
		default:
			in.file += key + ": '" + value + "'\n"
		}
	}
	for textLevel := range 3 {
		for fileLevel := range 3 {
			var in input
			at(&in, textLevel, "source-password", "typed")
			switch {
			case textLevel < fileLevel:
				at(&in, fileLevel, "source-password-file", "absent")
				equal(t, in.mustLoad(t).Source.Password, "typed")
			case textLevel > fileLevel:
				at(&in, fileLevel, "source-password-file", path)
				equal(t, in.mustLoad(t).Source.Password, "from file")
			default:
				at(&in, fileLevel, "source-password-file", path)
				in.mustFail(t, "both source-password and source-password-file")
			}
		}
	}
}

func TestBadSecretFilesAreRefusedAndNotRepeated(t *testing.T) {
	for path, want := range map[string]string{
		"hunter2":                        "cannot read the file",
		t.TempDir():                      "cannot read the file",
		secretFile(t, "\ufeff\r\n"):      "the file is empty",
		secretFile(t, "\xff\xfehunter2"): "the file is damaged UTF-16",
		secretFile(t, strings.Repeat("hunter2", 10_000)): "the file is over the limit of 64 KiB",
	} {
		message := input{args: []string{"--source-password-file", path}}.mustFail(t, "--source-password-file: "+want)
		if strings.Contains(message, "hunter2") {
			t.Error(message)
		}
	}
}

func TestACommandReadsOnlyItsOwnSecretFiles(t *testing.T) {
	input{groups: []Group{Common, Tail}, file: "source-password-file: absent"}.mustLoad(t)
}

package credential

import (
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/pki"
)

func replace(t testing.TB, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func file(t testing.TB, content string) string {
	return replace(t, filepath.Join(t.TempDir(), "file"), content)
}

func TestAClientCertificateIsReplacedOnceBothFilesAre(t *testing.T) {
	authority := pki.NewAuthority()
	old, fresh := authority.Issue("old"), authority.Issue("fresh")
	files := TLS{Cert: file(t, old.Cert), Key: file(t, old.Key)}
	config, err := files.Config("--x")
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range [][3]string{{files.Cert, fresh.Cert, "old"}, {files.Key, fresh.Key, "fresh"}, {files.Key, "", "fresh"}} {
		replace(t, step[0], step[1])
		if pair, err := config.GetClientCertificate(nil); err != nil || pair.Leaf.Subject.CommonName != step[2] {
			t.Fatalf("got %v, want the %s certificate", err, step[2])
		}
	}
}

func TestCertificateFilesWorkOrNameTheirFault(t *testing.T) {
	authority := pki.NewAuthority()
	client := authority.Issue("client")
	der, _ := pem.Decode([]byte(authority.Cert))
	onWindows := func(text string) string { return file(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n")) }
	for files, want := range map[TLS]string{
		{CA: onWindows(authority.Cert), Cert: onWindows(client.Key + client.Cert)}: "",
		{CA: file(t, string(der.Bytes))}:                                           "",
		{CA: file(t, "\xfe\xed\xfe\xed")}:                                          "keytool",
		{CA: file(t, strings.Repeat(authority.Cert, 2000))}:                        "over the limit",
		{Cert: file(t, client.Key)}:                                                "no certificate",
		{Cert: file(t, client.Cert)}:                                               "needs its private key",
		{Cert: file(t, client.Cert), Key: file(t, authority.Key)}:                  "not a pair",
		{Cert: file(t, client.Cert), Key: client.Key}:                              "--x-key: cannot read",
		{Cert: file(t, client.Cert+"-----BEGIN ENCRYPTED PRIVATE KEY-----")}:       "passphrase",
	} {
		_, err := files.Config("--x")
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "BEGIN")) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

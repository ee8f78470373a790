package pgclient

import (
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func FuzzAPasswordStaysInItsPlaceOrIsRefusedUnseen(f *testing.F) {
	for _, seed := range []string{"plain", "p@ss", "1/x", "1?x", "1#x", "%zz", "a b"} {
		f.Add(seed)
	}
	// Keeps pgx from the user's password file and certificates.
	f.Setenv("HOME", f.TempDir())
	_, refusal := Open("postgres://", "", "")
	f.Fuzz(func(t *testing.T, password string) {
		spellings := []string{url.UserPassword("user", password).String()}
		// With a bare = it could become a parameter that names a file to read.
		if !strings.Contains(password, "=") {
			spellings = append(spellings, "user:"+password)
		}
		for _, login := range spellings {
			address := "postgres://" + login + "@127.0.0.1:1/shop?sslmode=disable"
			db, err := Open(address, "", "")
			if err != nil {
				if err.Error() != refusal.Error() {
					t.Errorf("the error depends on the URL: %v", err)
				}
				continue
			}
			if err := db.Close(); err != nil {
				t.Fatal(err)
			}
			config, err := pgx.ParseConfig(address)
			if err != nil {
				t.Fatal(err)
			}
			if config.Host != "127.0.0.1" || config.User != "user" || config.Database != "shop" {
				t.Errorf("%q gives user %q, host %q and database %q", address, config.User, config.Host, config.Database)
			}
		}
	})
}

func TestAnAtSignIsRefusedOnlyWhereItMayEndAPassword(t *testing.T) {
	for address, spills := range map[string]bool{
		"user:p@ss@host/db":                        true,
		"user:1/b=c@host/db":                       true,
		"user:1?b=c@host/db":                       true,
		"user:1/a?b=c@host:5432/db":                true,
		"user:pass@host/db?user=me@srv":            false,
		"host:5432/db?user=me@srv&sslrootcert=/ca": false,
		"host/db?sslrootcert=/a@b/ca":              false,
	} {
		if got := spillsPassword(address); got != spills {
			t.Errorf("%s is refused: %t", address, got)
		}
	}
}

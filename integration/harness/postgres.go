package harness

import (
	"testing"

	"github.com/ctcast/ctcast/integration/peer/postgres"
)

// Postgres returns an administrator's URL of a new, empty database on a real
// PostgreSQL server, which the tests share. Options are those of CREATE DATABASE.
func Postgres(t testing.TB, options ...string) string {
	t.Helper()
	if _, err := postgres.Programs(); err != nil {
		missing(t, "PostgreSQL", err.Error())
	}
	url, err := postgres.CreateDatabase(t.Context(), share(t, "PostgreSQL", postgres.Start), options...)
	if err != nil {
		t.Fatalf("create a PostgreSQL database: %v", err)
	}
	return url
}

package sqlserver

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestDatabasesThatALoginMayNoLongerSeeAreNotTakenForDropped(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sim, err := sqlsim.Start(sqlsim.Options{})
	must(err)
	admin, err := sql.Open("sqlserver", sim.URL(""))
	must(err)
	server, err := NewServer(Config{URL: "sqlserver://ann@" + sim.Addr() + "?encrypt=disable", Password: "Secret-1"})
	must(err)
	t.Cleanup(func() {
		server.Close()
		must(errors.Join(admin.Close(), sim.Close()))
	})
	listAfter := func(statement string) ([]ListedDatabase, error) {
		_, err := admin.ExecContext(t.Context(), statement)
		must(err)
		return server.Databases(t.Context())
	}
	if listed, err := listAfter("CREATE DATABASE tenant_1; CREATE LOGIN ann WITH PASSWORD = 'Secret-1'"); len(listed) != 1 {
		t.Fatalf("at first: %v, %v", listed, err)
	}
	if listed, err := listAfter("DENY VIEW ANY DATABASE TO ann"); err == nil || !strings.Contains(err.Error(), "has lost VIEW ANY DATABASE") {
		t.Errorf("without the right: %v, %v", listed, err)
	}
	if listed, err := listAfter("GRANT VIEW ANY DATABASE TO ann"); len(listed) != 1 {
		t.Errorf("with the right again: %v, %v", listed, err)
	}
}

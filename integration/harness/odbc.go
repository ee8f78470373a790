package harness

import (
	"net/url"
	"os/exec"
	"strings"
	"testing"
)

// ODBCDriver is the name under which PostgreSQL's driver is registered.
const ODBCDriver = "PostgreSQL Unicode"

// ThroughODBC respells a URL from Postgres with another scheme, and with the
// options by which unixODBC and PostgreSQL's driver reach the same database.
func ThroughODBC(t testing.TB, scheme, postgresURL string) string {
	t.Helper()
	if drivers, _ := exec.CommandContext(t.Context(), Program(t, "odbcinst"), "-q", "-d").Output(); !strings.Contains(string(drivers), ODBCDriver) {
		missing(t, "PostgreSQL's ODBC driver", "odbcinst does not list it")
	}
	address, err := url.Parse(postgresURL)
	if err != nil {
		t.Fatal(err)
	}
	address.Scheme, address.RawQuery = scheme, url.Values{"driver": {ODBCDriver}, "Server": {address.Hostname()}, "SSLmode": {"disable"}}.Encode()
	return address.String()
}

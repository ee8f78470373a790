package acceptance

import (
	_ "embed"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/internal/client/odbc"
)

//go:embed testdata/openedge.sql
var openEdgeSQL string

// The variables that put a real server in the stand-in's place.
const (
	openEdgeVariable       = "CTCAST_TEST_OPENEDGE"
	openEdgePolicyVariable = "CTCAST_TEST_OPENEDGE_POLICY"
)

// openEdge is PostgreSQL with OpenEdge's tables, or else a real server.
type openEdge struct {
	server
	schema string
	// url is ctcast's.
	url string
	// policyProgram is empty for the stand-in. It makes a policy, which SQL cannot.
	policyProgram string
}

func openOpenEdge(t testing.TB, env *harness.Env) fixture {
	if address := os.Getenv(openEdgeVariable); address != "" {
		return openRealOpenEdge(t, env, address)
	}
	return openOpenEdgeStandIn(t, env)
}

func openOpenEdgeStandIn(t testing.TB, env *harness.Env) fixture {
	return installOpenEdge(t, env, harness.Postgres(t))
}

// installOpenEdge makes the stand-in of an empty PostgreSQL database.
func installOpenEdge(t testing.TB, env *harness.Env, address string) fixture {
	postgres, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	// This driver has another word for the port than Progress's, and declares a
	// width for binary columns only if it is told to.
	o := &openEdge{schema: "PUB", url: harness.ThroughODBC(t, "openedge", address) + "&ByteaAsLongVarBinary=0&Port=" + postgres.Port()}
	o.server = connectPostgres(t, address)
	o.exec("%s", openEdgeSQL)
	env.Set("source", o.url)
	return o
}

// openRealOpenEdge gives the test a schema of its own.
func openRealOpenEdge(t testing.TB, env *harness.Env, address string) fixture {
	o := &openEdge{schema: env.Database, url: address, policyProgram: required(t, openEdgePolicyVariable, openEdgeVariable)}
	o.server = connectODBC(t, address, odbc.Vendor{Driver: "Progress OpenEdge Wire Protocol", Host: "HostName", Port: "PortNumber", Database: "Database"})
	env.Set("source", address)
	env.Set("tables", o.schema+".*")
	return o
}

func (o *openEdge) SQLName(table string) string { return `"` + o.schema + `"."` + table + `"` }
func (o *openEdge) Name(table string) string    { return o.schema + "." + table }
func (o *openEdge) Capture()                    {}
func (o *openEdge) OrdersCommits() bool         { return false }

// tracked names a table's rows of the tracking table.
func (o *openEdge) tracked(table string) string {
	number := o.number(fmt.Sprintf(`SELECT "_File-Number" FROM "PUB"."_File" WHERE "_Owner" = '%s' AND "_File-Name" = '%s'`, o.schema, table))
	return fmt.Sprintf(`"PUB"."_Cdc-Change-Tracking" WHERE "_Source-Table-Number" = %d`, number)
}

func (o *openEdge) Expire(table string) {
	o.exec("DELETE FROM %s", o.tracked(table))
	o.exec("DELETE FROM %s", o.SQLName("CDC_"+table))
}

func (o *openEdge) Retained(table string) int {
	o.t.Helper()
	tracked := o.number("SELECT COUNT(*) FROM " + o.tracked(table))
	if changes := o.number(`SELECT COUNT(DISTINCT "_Change-Sequence") FROM ` + o.SQLName("CDC_"+table)); changes != tracked {
		o.t.Errorf("the tracking table has %d changes of %s, and its change table %d", tracked, table, changes)
	}
	return tracked
}

// Create leaves the key's field optional, as most ABL schemas do.
func (o *openEdge) Create(table string, columns []column) {
	if o.policyProgram != "" {
		o.exec(`CREATE TABLE %s (%s)`, o.SQLName(table), definitions(columns))
		o.exec(`CREATE UNIQUE INDEX "%s_key" ON %s ("%s")`, table, o.SQLName(table), columns[0].name)
		return
	}
	respelt := strings.NewReplacer("VARBINARY(4)", "bytea", "TIMESTAMP WITH TIME ZONE", "zoned", " BIT", " boolean").Replace(definitions(columns))
	o.exec(`CREATE TABLE %s (%s, UNIQUE ("%[3]s")); SELECT describe('%[4]s'), add_index('%[4]s', '%[3]s')`,
		o.SQLName(table), respelt, columns[0].name, table)
}

func (o *openEdge) Enable(table string) {
	if o.policyProgram == "" {
		o.exec(`SELECT activate_policy('%s', 3)`, table)
	} else {
		enableBy(o.t, o.policyProgram, o.schema, table)
	}
}

func (o *openEdge) Samples() []sample {
	nines, widest := strings.Repeat("9", 38), "-"+strings.Repeat("9", 40)+".0123456789"
	return []sample{
		{"BIT", "'1'", "true"},
		{"INTEGER", "-2147483647", "-2147483647"},
		{"BIGINT", "-9223372036854775807", "-9223372036854775807"},
		{"NUMERIC(38,0)", nines, nines},
		{"NUMERIC(17,2)", "-0.01", "-0.01"},
		{"NUMERIC(50,10)", widest, widest},
		{"VARCHAR(40)", "'Ελλάς 日本語 😀'", "Ελλάς 日本語 😀"},
		{"VARCHAR(4)", "''", ""},
		{"VARBINARY(4)", o.either(`'\x002000ff'`, `x'002000ff'`), "0x002000ff"},
		{"DATE", "'0001-01-01'", "0001-01-01"},
		{"TIMESTAMP", "'9999-12-31 23:59:59.999'", "253402300799999"},
		{"TIMESTAMP WITH TIME ZONE", "'2031-03-04 01:02:03:456 - 08:00'", "2031-03-04T01:02:03.4560000-08:00"},
	}
}

func (o *openEdge) either(standIn, actual string) string {
	if o.policyProgram == "" {
		return standIn
	}
	return actual
}

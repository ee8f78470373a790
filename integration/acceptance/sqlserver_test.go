package acceptance

import (
	"database/sql"
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

func TestSQLServer(t *testing.T) {
	accept(t, func(_ testing.TB, env *harness.Env) fixture { return sqlServer{env} })
}

// sqlServer is the harness's own database.
type sqlServer struct{ env *harness.Env }

func (s sqlServer) DB() *sql.DB                 { return s.env.DB }
func (s sqlServer) SQLName(table string) string { return "dbo." + table }
func (s sqlServer) Name(table string) string    { return "dbo." + table }
func (s sqlServer) Enable(table string)         { s.env.EnableCDC(s.Name(table)) }
func (s sqlServer) Capture()                    { s.env.Capture() }
func (s sqlServer) Expire(table string)         { s.env.CleanUp("dbo_" + table) }
func (s sqlServer) OrdersCommits() bool         { return true }

func (s sqlServer) Create(table string, columns []column) {
	var definitions []string
	for _, c := range columns {
		if c.sqlType == text {
			c.sqlType = "N" + text
		}
		definitions = append(definitions, c.name+" "+c.sqlType)
	}
	definitions[0] += " PRIMARY KEY"
	s.env.Exec(fmt.Sprintf("CREATE TABLE %s (%s)", s.SQLName(table), strings.Join(definitions, ", ")))
}

func (s sqlServer) Retained(table string) int {
	return harness.Value[int](s.env, "SELECT COUNT(*) FROM cdc.dbo_"+table+"_CT")
}

func (s sqlServer) Samples() []sample {
	nines := strings.Repeat("9", 38)
	return []sample{
		{"bit", "1", "true"},
		{"bigint", "-9223372036854775807", "-9223372036854775807"},
		{"float", "1.7976931348623157e+308", "1.7976931348623157e+308"},
		{"decimal(38,0)", nines, nines},
		{"decimal(5,2)", "-0.01", "-0.01"},
		{"nvarchar(max)", "N'Ελλάς 日本語 😀'", "Ελλάς 日本語 😀"},
		{"varchar(4)", "''", ""},
		{"varbinary(4)", "0x002000ff", "0x002000ff"},
		{"uniqueidentifier", "'00112233-4455-6677-8899-AABBCCDDEEFF'", "00112233-4455-6677-8899-aabbccddeeff"},
		{"date", "'0001-01-01'", "0001-01-01"},
		{"datetime2(7)", "'9999-12-31 23:59:59.9999999'", "9999-12-31T23:59:59.9999999"},
		{"datetimeoffset(7)", "'2031-03-04 01:02:03.4567891 -08:00'", "2031-03-04T01:02:03.4567891-08:00"},
	}
}

package acceptance

import (
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestQlikOnSQLServerHoldsALoadThatLacksOneHiddenRow(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.Simulator(sqlsim.Options{}))
	env.Set("source-kind", "qlik")
	env.Set("qlik-settle", "0")
	env.Exec(`CREATE TABLE dbo.items (id int PRIMARY KEY); INSERT dbo.items SELECT value FROM GENERATE_SERIES(1, 200);
		CREATE TABLE dbo.items__ct (header__change_seq varchar(35) NOT NULL, header__change_oper varchar(1) NOT NULL, id int)`)
	env.Exec(`CREATE FUNCTION dbo.shown(@id int) RETURNS TABLE WITH SCHEMABINDING AS RETURN SELECT 1 AS ok WHERE @id > 1`)
	env.Exec(`CREATE SECURITY POLICY dbo.policy ADD FILTER PREDICATE dbo.shown(id) ON dbo.items`)
	if result := env.Run("run", "--until-caught-up"); result.Code != 3 || !strings.Contains(result.Stderr, "row-level security") {
		t.Fatalf("got %+v, want a hold that names row-level security", result)
	}
	env.Exec(`DROP SECURITY POLICY dbo.policy`)
	env.MustRun("run", "--until-caught-up")
	if rows := harness.Rebuild(env.Log(env.Topic("dbo.items"))); len(rows) != 200 {
		t.Errorf("the topic has %d rows, want 200", len(rows))
	}
}

package stream_test

import (
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

func TestAServerBefore2016IsCheckedLoadedAndStreamed(t *testing.T) {
	t.Parallel()
	env := harness.New(t, harness.Simulator(sqlsim.Options{TimeZone: "Tokyo Standard Time", Quirks: sqlsim.Quirks{Before2016: true}}))
	for statement, want := range map[string]int32{
		`SELECT GETDATE() AT TIME ZONE CURRENT_TIMEZONE_ID()`: 102,
		`SELECT is_masked FROM sys.columns`:                   207,
		`SELECT 1 FROM sys.security_predicates`:               208,
	} {
		if err := env.TryExec(statement); harness.ErrorNumber(err) != want {
			t.Errorf("%s: got %v, want error %d", statement, err, want)
		}
	}
	env.Exec(`CREATE TABLE dbo.users (id int PRIMARY KEY); INSERT dbo.users VALUES (1)`)
	env.EnableCDC("dbo.users")
	env.MustRun("check")
	env.CatchUp()
	before := time.Now().Add(-time.Second)
	env.Exec(`INSERT dbo.users VALUES (2)`)
	env.CatchUp()
	env.WantEvents("dbo.users", "r {id=1}", "c {id=2}")
	if at := time.UnixMilli(env.Events("dbo.users")[1].Source.Int("ts_ms")); at.Before(before) || at.After(time.Now()) {
		t.Errorf("a commit after %v has the time %v", before, at)
	}
}

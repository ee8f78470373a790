package security_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

const defaultMask = "MASKED WITH (FUNCTION = 'default()')"

// createCards creates dbo.cards with one row, and a login that may only select.
func createCards(r *rig.Rig, mask string) {
	r.T.Helper()
	r.Exec("CREATE TABLE dbo.cards (id int PRIMARY KEY, number varchar(9) " + mask + "); INSERT dbo.cards VALUES (1, '4000')")
	r.EnableCDC("dbo.cards")
	r.AsReader()
	r.Exec("GRANT VIEW DATABASE STATE TO reader")
}

// aroundFirstRead runs one statement just before the login first reads a table's
// numbers, and another before that session's next statement.
func aroundFirstRead(r *rig.Rig, table, before, after string) (happened func() bool) {
	var session atomic.Int64
	var done atomic.Bool
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		reads := strings.Contains(s.Text, table) && strings.Contains(s.Text, "[number]")
		switch {
		case s.Login != "reader":
		case reads && session.CompareAndSwap(0, int64(s.Session)):
			return r.TryExec(before)
		case session.Load() == int64(s.Session) && done.CompareAndSwap(false, true):
			return r.TryExec(after)
		}
		return nil
	})
	return done.Load
}

func TestMaskOnTheChangeTableAloneHoldsItsTable(t *testing.T) {
	r := rig.NewSimulated(t)
	createCards(r, "")
	r.CatchUp()
	r.Exec("ALTER TABLE cdc.dbo_cards_CT ALTER COLUMN number ADD " + defaultMask + "; INSERT dbo.cards VALUES (2, '4111')")
	r.RunUntilHeld("dbo.cards", `"number"`, "change table", "GRANT UNMASK")
	r.WantText(r.Run("check").Stdout, "masked for this login in change table")
	r.WantEvents("dbo.cards", "r {id=1 number=4000}")

	r.Exec("GRANT UNMASK TO reader")
	r.CatchUp()
	r.WantEvents("dbo.cards", "r {id=1 number=4000}", "c {id=2 number=4111}")
}

func TestUnmaskOnAColumnMustCoverBothTables(t *testing.T) {
	r := rig.NewSimulated(t)
	createCards(r, defaultMask)
	r.Exec("GRANT UNMASK ON dbo.cards (number) TO reader; GRANT UNMASK ON SCHEMA::cdc TO reader")
	r.WantNoWarning(r.CatchUp().Stderr)
	r.Exec("REVOKE UNMASK ON SCHEMA::cdc FROM reader; INSERT dbo.cards VALUES (2, NULL)")
	r.RunUntilHeld("dbo.cards", "change table")
	r.Exec("GRANT UNMASK ON cdc.dbo_cards_CT TO reader")
	r.CatchUp()
	r.WantMirror("dbo.cards")
}

func TestUnmaskOnTheDatabaseServesAServerThatHasNoOther(t *testing.T) {
	r := rig.New(t, harness.Simulator(sqlsim.Options{Quirks: sqlsim.Quirks{UnmaskOnlyOnDatabase: true}}))
	createCards(r, defaultMask)
	r.Exec("GRANT UNMASK TO reader")
	r.WantNoWarning(r.CatchUp().Stderr)
	r.WantMirror("dbo.cards")
}

// The catalog looks the same before and after the read, so only the read itself can tell.
func TestMaskThatAppliesToOneReadIsNeverPublished(t *testing.T) {
	const table, changeTable = "[dbo].[cards]", "cdc.[dbo_cards_CT]"
	for name, c := range map[string]struct {
		table      string
		addingMask bool
	}{
		"UNMASK revoked in a load":   {table, false},
		"UNMASK revoked in a stream": {changeTable, false},
		"mask added in a load":       {table, true},
		"mask added in a stream":     {changeTable, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewSimulated(t)
			before, after := "REVOKE UNMASK FROM reader", "GRANT UNMASK TO reader"
			if c.addingMask {
				createCards(r, "")
				alter := "ALTER TABLE " + c.table + " ALTER COLUMN number "
				before, after = alter+"ADD "+defaultMask, alter+"DROP MASKED"
			} else {
				createCards(r, defaultMask)
				r.Exec(after)
			}
			happened := aroundFirstRead(r, c.table, before, after)
			r.Stream()
			r.AwaitEvents("dbo.cards", 1)
			r.Exec("INSERT dbo.cards VALUES (2, '4111')")
			r.AwaitEvents("dbo.cards", 2)
			r.Await("the end of the mask", happened)
			r.WantEvents("dbo.cards", "r {id=1 number=4000}", "c {id=2 number=4111}")
		})
	}
}

func TestGuardMaskedColumnHoldsItsTableUntilUnmaskedOrLeftOut(t *testing.T) {
	r := rig.NewSimulated(t)
	for _, table := range []string{"dbo.staff", "dbo.narrow"} {
		r.Exec("CREATE TABLE " + table + ` (id int PRIMARY KEY, n int, pay int MASKED WITH (FUNCTION = 'default()') NOT NULL)
			CREATE UNIQUE INDEX x ON ` + table + " (pay); INSERT " + table + " VALUES (1, 0, 70)")
		r.EnableCDC(table)
	}
	r.AsReader()
	r.Configure("dbo.narrow", "{columns: [id, n]}")
	r.Stream()
	r.WantText(r.AwaitHold("dbo.staff"), `"pay"`, "GRANT UNMASK", "`exclude`")
	r.Exec("GRANT UNMASK TO reader")
	r.AwaitEvents("dbo.staff", 1)
	r.AwaitCaughtUp()

	r.Exec("REVOKE UNMASK FROM reader")
	r.WantText(r.AwaitHold("dbo.staff"), `"pay"`, "GRANT UNMASK")
	r.Exec("INSERT dbo.staff VALUES (2, 0, 80); INSERT dbo.narrow VALUES (2, 0, 80)")
	r.AwaitCaughtUp()
	r.WantEvents("dbo.staff", "r {id=1 n=0 pay=70}")
	r.WantEvents("dbo.narrow", "r {id=1 n=0}", "c {id=2 n=0}")
	audit := r.Run("audit", "dbo.staff")
	r.WantText(audit.Stdout+audit.Stderr, "GRANT UNMASK")

	r.Exec("GRANT UNMASK TO reader")
	r.AwaitEvents("dbo.staff", 2)
	r.WantMirror("dbo.staff")
}

package integration_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/sqlsim"
)

// securedItems creates dbo.items with 1,000 rows, and a login that may only select and has some more rights.
func (r *lifeRig) securedItems(grants ...string) {
	r.t.Helper()
	r.numbered("dbo.items", 1000)
	r.Exec("CREATE SCHEMA guard")
	r.Exec("CREATE ROLE exempt")
	r.asReader()
	r.Exec("GRANT VIEW DATABASE STATE TO reader")
	for _, grant := range grants {
		r.Exec(grant + " TO reader")
	}
	r.Capture()
}

// hideItems hides the first rows of dbo.items from all but dbo and the role exempt.
func (r *lifeRig) hideItems(rows int) {
	r.t.Helper()
	r.Exec(fmt.Sprintf(`CREATE FUNCTION guard.shown(@id int) RETURNS TABLE WITH SCHEMABINDING AS
		RETURN SELECT 1 AS ok WHERE @id > %d OR USER_NAME() = 'dbo' OR IS_MEMBER('exempt') = 1`, rows))
	r.Exec("CREATE SECURITY POLICY guard.items ADD FILTER PREDICATE guard.shown(id) ON dbo.items")
}

// rowSecurityFinding returns what `check` says of row-level security.
func (r *lifeRig) rowSecurityFinding() string {
	r.t.Helper()
	return regexp.MustCompile(`(?s)"level":\s*"\w+",\s*"check":\s*"row-security".*?\}`).FindString(r.Run("check", "--json").Stdout)
}

// insertBeforeCounts adds a row to dbo.items before each count of its rows, and returns the number of counts.
func (r *lifeRig) insertBeforeCounts() *atomic.Int64 {
	var counts atomic.Int64
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		if !readsRowsOf("dbo.items")(s) || !strings.Contains(s.Text, "COUNT_BIG") {
			return nil
		}
		return r.TryExec(fmt.Sprintf("INSERT dbo.items VALUES (%d, 0)", 5000+counts.Add(1)))
	})
	return &counts
}

func TestOneHiddenRowHoldsALoadUntilTheLoginIsExempt(t *testing.T) {
	for name, grants := range map[string][]string{
		"a visible policy":      {"GRANT VIEW DEFINITION"},
		"an invisible policy":   nil,
		"a policy under a DENY": {"GRANT VIEW DEFINITION", "DENY VIEW DEFINITION ON SCHEMA::guard"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHookedLifeRig(t)
			r.securedItems(grants...)
			r.hideItems(1)
			r.wantText("check", r.rowSecurityFinding(), "problem", "sees only some of its rows")
			r.runUntilHeld("dbo.items", "row-level security", "exempt the login")
			r.Start("check").WantExit(3)

			r.Exec("ALTER ROLE exempt ADD MEMBER reader")
			r.wantText("check", r.rowSecurityFinding(), "hides no rows")
			r.CatchUp()
			r.wantMirror("dbo.items")
			r.MustRun("audit")
		})
	}
}

func TestOneHiddenRowIsNeitherSweptNorAudited(t *testing.T) {
	r := newHookedLifeRig(t)
	r.securedItems("GRANT VIEW DEFINITION")
	r.CatchUp()
	r.hideItems(1)
	r.wantText("check", r.rowSecurityFinding(), "warning", "sees only some of its rows")
	audit := r.Run("audit")
	r.wantText("the audit", audit.Stdout+audit.Stderr, "row-level security")
	r.queue("snapshot", "dbo.items")
	r.runUntilHeld("dbo.items", "row-level security")
	r.wantMirror("dbo.items")

	r.Exec("ALTER SECURITY POLICY guard.items WITH (STATE = OFF)")
	r.CatchUp()
	r.wantMirror("dbo.items")
}

func TestWritesNeitherCoverAHiddenRowNorPassForOne(t *testing.T) {
	r := newHookedLifeRig(t)
	r.securedItems()
	counts := r.insertBeforeCounts()
	r.wantText("check", r.rowSecurityFinding(), "unavailable")
	r.wantNoWarning(r.CatchUp().Stderr)

	r.Exec("GRANT VIEW DEFINITION TO reader")
	before := counts.Load()
	r.wantText("check", r.rowSecurityFinding(), "hides no rows")
	if counts.Load() != before {
		t.Error("a table that is known to have no policy was counted")
	}

	r.hideItems(1)
	r.wantText("check", r.rowSecurityFinding(), "sees only some of its rows")
	r.Exec("ALTER ROLE exempt ADD MEMBER reader")
	r.wantText("check", r.rowSecurityFinding(), "hides no rows")
}

func TestStaleRowCountIsMendedByEitherRemedy(t *testing.T) {
	for _, remedy := range []string{"GRANT VIEW DEFINITION TO ", "DBCC UPDATEUSAGE (0, N'[dbo].[items]') WITH COUNT_ROWS"} {
		t.Run(strings.Fields(remedy)[0], func(t *testing.T) {
			r := newHookedLifeRig(t)
			r.securedItems()
			r.Exec("UPDATE STATISTICS dbo.items WITH ROWCOUNT = 1001")
			r.runUntilHeld("dbo.items", remedy)
			r.Exec(strings.Replace(remedy, " TO ", " TO reader", 1))
			r.CatchUp()
			r.wantMirror("dbo.items")
		})
	}
}

func TestStaleRowCountCannotVouchForAFilteredTable(t *testing.T) {
	r := newHookedLifeRig(t)
	r.securedItems("GRANT VIEW DEFINITION")
	r.hideItems(1)
	r.Exec("UPDATE STATISTICS dbo.items WITH ROWCOUNT = 10")
	r.wantText("check", r.rowSecurityFinding(), "too stale", "DBCC UPDATEUSAGE")
}

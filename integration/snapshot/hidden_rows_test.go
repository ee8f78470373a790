package snapshot_test

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

const (
	hideRow150 = "ALTER SECURITY POLICY dbo.tenants WITH (STATE = ON)"
	showRow150 = "ALTER SECURITY POLICY dbo.tenants WITH (STATE = OFF)"
)

// newPolicyRig has a table of 200 rows, and a policy that is off. Once on, it hides
// one row from ctcast's login, unless that is made a member of the role exempt.
func newPolicyRig(t *testing.T, key string) *rig.Rig {
	t.Helper()
	r := rig.NewSimulated(t)
	r.Set("chunk-rows", "50")
	r.Set("snapshot-workers", "1")
	r.Exec(`CREATE TABLE dbo.items (id int ` + key + `, n int); INSERT dbo.items SELECT value, 0 FROM GENERATE_SERIES(1, 200); CREATE ROLE exempt
GO
CREATE FUNCTION dbo.may_see (@id int) RETURNS TABLE WITH SCHEMABINDING AS
	RETURN SELECT 1 AS ok WHERE @id <> 150 OR USER_NAME() = 'dbo' OR IS_MEMBER('exempt') = 1
GO
CREATE SECURITY POLICY dbo.tenants ADD FILTER PREDICATE dbo.may_see(id) ON dbo.items WITH (STATE = OFF)`)
	r.EnableCDC("dbo.items")
	r.AsReader()
	r.Exec("GRANT VIEW DATABASE STATE TO reader; GRANT VIEW DEFINITION TO reader")
	r.Capture()
	return r
}

// aroundRead runs one script before the nth read of the table's rows, and another
// before the first statement after that which matches.
func aroundRead(r *rig.Rig, n int64, before string, matches func(sqlsim.Statement) bool, after string) {
	var reads atomic.Int64
	var between atomic.Bool
	r.Sim.Intercept(func(s sqlsim.Statement) error {
		switch isRead := rig.ReadsRowsOf("dbo.items")(s) && !strings.Contains(s.Text, "COUNT_BIG"); {
		case isRead && reads.Add(1) == n:
			defer between.Store(after != "")
			return r.TryExec(before)
		case matches(s) && between.CompareAndSwap(true, false):
			return r.TryExec(after)
		}
		return nil
	})
}

func TestHiddenRowHoldsALoadWhichStartsOverOnceTheLoginIsExempt(t *testing.T) {
	for name, c := range map[string]struct {
		key, grant string
		// atRead is the read before which the policy is turned on, or zero if it is on at the start.
		atRead int64
	}{
		"from the start":        {key: "PRIMARY KEY"},
		"in the middle":         {key: "PRIMARY KEY", atRead: 3},
		"unseen, in the middle": {key: "PRIMARY KEY", atRead: 3, grant: "REVOKE VIEW DEFINITION FROM reader"},
		"without a key":         {atRead: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPolicyRig(t, c.key)
			if c.grant != "" {
				r.Exec(c.grant)
			}
			if c.atRead == 0 {
				r.Exec(hideRow150)
			} else {
				aroundRead(r, c.atRead, hideRow150, rig.ReadsRowsOf("dbo.items"), "")
			}
			r.RunUntilHeld("dbo.items", "row-level security", "exempt the login")
			r.Exec("ALTER ROLE exempt ADD MEMBER reader")
			r.CatchUp()
			if c.key == "" {
				wantPasses(r, "dbo.items", 2)
			} else {
				r.WantMirror("dbo.items")
			}
		})
	}
}

func TestHiddenRowIsPublishedThoughThePolicyIsGoneBeforeTheLoadEnds(t *testing.T) {
	asksForPolicies := func(s sqlsim.Statement) bool { return strings.Contains(s.Text, "sys.security_predicates") }
	for name, c := range map[string]struct {
		key, also string
		atRead    int64
		until     func(sqlsim.Statement) bool
	}{
		"for one statement":          {key: "PRIMARY KEY", atRead: 3, until: asksForPolicies},
		"while an insert makes up":   {key: "PRIMARY KEY", atRead: 3, until: rig.ReadsRowsOf("dbo.items"), also: "; INSERT dbo.items VALUES (201, 0)"},
		"for a pass without any key": {atRead: 1, until: asksForPolicies},
	} {
		t.Run(name, func(t *testing.T) {
			r := newPolicyRig(t, c.key)
			aroundRead(r, c.atRead, hideRow150+c.also, c.until, showRow150)
			r.CatchUp()
			if c.key == "" {
				wantPasses(r, "dbo.items", 2)
			} else {
				r.WantMirror("dbo.items")
			}
		})
	}
}

func TestHiddenRowIsNeverDeletedByASweepOrARepair(t *testing.T) {
	t.Run("sweep", func(t *testing.T) {
		r := newPolicyRig(t, "PRIMARY KEY")
		r.CatchUp()
		r.LoseChanges("dbo.items", "DELETE dbo.items WHERE id = 1")
		r.Exec(hideRow150)
		r.Queue("snapshot", "dbo.items")
		r.RunUntilHeld("dbo.items", "row-level security")
		r.WantDeleted("dbo.items")
		r.Exec(showRow150)
		r.CatchUp()
		r.WantDeleted("dbo.items", "{id=1}")
		r.WantMirror("dbo.items")
	})
	for name, after := range map[string]string{"repair": "", "repair, for its first look-up": showRow150} {
		t.Run(name, func(t *testing.T) {
			r := newPolicyRig(t, "PRIMARY KEY")
			r.Stream()
			r.AwaitCaughtUp()
			aroundRead(r, 1, hideRow150, func(s sqlsim.Statement) bool { return strings.Contains(s.Text, "sys.security_predicates") }, after)
			askToRepairAll(r, "dbo.items")
			r.AwaitCaughtUp()
			r.WantDeleted("dbo.items")
			if after == "" {
				state := r.Offsets()
				r.WantText(state.Pipeline.Text("refused.reason")+state.Tables["dbo.items"].Text("hold.reason"), "row-level security")
			}
		})
	}
}

func TestLoadOfAnExemptLoginOrWithAStaleCountPublishesEachRowOnce(t *testing.T) {
	for name, script := range map[string]string{
		"exempt":      hideRow150 + "; ALTER ROLE exempt ADD MEMBER reader",
		"stale count": "UPDATE STATISTICS dbo.items WITH ROWCOUNT = 5000",
	} {
		t.Run(name, func(t *testing.T) {
			r := newPolicyRig(t, "PRIMARY KEY")
			r.Exec(script)
			r.WantNoWarning(r.CatchUp().Stderr)
			r.WantOps("dbo.items", "r=200")
		})
	}
}

func TestLoadOfANewTableBeginsOnceTheLoginIsGrantedIt(t *testing.T) {
	r := rig.NewSimulated(t)
	r.CreateWithRows("dbo.first", 1)
	r.Exec(`CREATE LOGIN narrow WITH PASSWORD = 'Narrow-Pass1'; CREATE USER narrow
		GRANT SELECT ON dbo.first TO narrow; GRANT SELECT ON SCHEMA::cdc TO narrow; GRANT VIEW DEFINITION TO narrow`)
	r.Stream("--source", r.SourceURLAs("narrow", "Narrow-Pass1"))
	r.CreateWithRows("dbo.later", 3)
	r.Await("the advice", func() bool { return strings.Contains(r.Run("status").Stdout, "GRANT SELECT") })
	r.Exec("GRANT SELECT ON dbo.later TO narrow")
	r.AwaitEvents("dbo.later", 3)
	r.AwaitTable("dbo.later", "the end of its hold", func(record harness.JSON) bool { return !record.Has("hold") })
	r.WantMirror("dbo.later")
}

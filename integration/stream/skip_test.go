package stream_test

import (
	"path/filepath"
	"testing"

	"github.com/ctcast/ctcast/integration/harness/rig"
)

func newSkippingRig(t *testing.T, settings string) *rig.Rig {
	r := rig.New(t)
	r.Set("partitions", "1")
	r.Create("dbo.items", "id int NOT NULL UNIQUE, n int")
	r.Exec("INSERT dbo.items VALUES (1, 0), (2, 0), (3, 0)")
	r.Configure("dbo.items", settings)
	r.CatchUp()
	return r
}

func TestAuditAllowsForSkippedOperationsAndReplayRefusesThem(t *testing.T) {
	for skipped, ops := range map[string]string{"create": "r=3 u=1 d=2", "update": "r=3 c=2 d=2", "delete": "r=3 c=2 u=1"} {
		t.Run(skipped, func(t *testing.T) {
			r := newSkippingRig(t, "{skip: ["+skipped+"]}")
			r.Exec("INSERT dbo.items VALUES (4, 0); UPDATE dbo.items SET n = 1 WHERE id = 1; DELETE dbo.items WHERE id = 2; UPDATE dbo.items SET id = 5 WHERE id = 3")
			r.CatchUp()
			r.WantOps("dbo.items", ops)
			audited := rig.Audit(t, r.Env, 3)["dbo.items"]
			audited.Want(t, "incomplete")
			r.WantText(audited.Reason, "`skip`", "the other keys are equal")
			target := "sqlite:" + filepath.Join(t.TempDir(), "copy.db")
			refused := r.Run("replay", "--to", target, "--until-end")
			if refused.Code == 0 {
				t.Error("a topic that lacks changes was replayed")
			}
			r.WantText(refused.Stderr, "`skip`", skipped)

			r.Configure("dbo.items", "{skip: []}")
			r.WantText(r.CatchUpWithHold("dbo.items"), "`skip`", "--accept-schema")
			r.Queue("snapshot", "dbo.items", "--accept-schema")
			r.CatchUp()
			r.WantMirror("dbo.items")
			r.MustRun("replay", "--to", target, "--until-end")
		})
	}
}

func TestSkippedDeletesExcuseOnlyExtraKeysAndAreNotSwept(t *testing.T) {
	r := newSkippingRig(t, "{skip: delete}")
	rig.SkipChanges(r.Env, "UPDATE dbo.items SET n = 1 WHERE id = 1; DELETE dbo.items WHERE id = 2", "dbo.items")
	r.CatchUp()
	rig.Audit(t, r.Env, 3)["dbo.items"].Want(t, "differs", "different id=1 [n]")
	r.Queue("snapshot", "dbo.items")
	r.CatchUp()
	r.WantOps("dbo.items", "r=5")
}

func TestOnlyUpdatesThatLeaveThePublishedRowAsItWasAreSkipped(t *testing.T) {
	r := rig.New(t)
	r.Create("dbo.items", "id int PRIMARY KEY, n int, seen int, note varchar(9), old text")
	r.Exec("INSERT dbo.items VALUES (1, 0, 0, 'abc', 'a')")
	r.Configure("dbo.items", "{skip: [unchanged], exclude: [seen], truncate: {note: 2}}")
	r.CatchUp()
	r.Exec("UPDATE dbo.items SET seen = 1; UPDATE dbo.items SET note = 'abd'; UPDATE dbo.items SET n = 0, seen = 2")
	r.CatchUp()
	r.WantOps("dbo.items", "r=1")
	r.Exec("UPDATE dbo.items SET n = NULL; UPDATE dbo.items SET note = 'b'; UPDATE dbo.items SET old = 'b'")
	r.CatchUp()
	r.WantOps("dbo.items", "r=1 u=3")
	rig.Audit(t, r.Env, 0)["dbo.items"].Want(t, "equal")
	r.MustRun("replay", "--to", "sqlite:"+filepath.Join(t.TempDir(), "copy.db"), "--until-end")
}

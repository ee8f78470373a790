package gap_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
)

// publishInSeveralCommits leaves markers among the events, and a request that must not be carried out again.
func publishInSeveralCommits(r rig.Topics) {
	r.T.Helper()
	r.CatchUp()
	r.Queue("offsets", "set", "*", "--to", "now")
	r.CatchUp()
	for range 2 {
		r.Exec("UPDATE dbo.items SET n = n + 1; UPDATE dbo.other SET n = n + 1")
		r.CatchUp()
	}
}

func TestCopiedTopicsGoOnExactlyOnceTheyAreAccepted(t *testing.T) {
	for name, cluster := range map[string][]kfake.Opt{"with ids": nil, "without ids": {kfake.MaxVersions(kversion.V2_7_0())}} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewTopics(t, harness.FakeKafka(cluster...))
			publishInSeveralCommits(r)
			wantResumed := r.WantReplayed()
			r.MoveToNewCluster(rig.Unchanged, cluster...)
			r.ChangeItems()
			r.RunUntilHeld("dbo.items", "looks like a copy", "`ctcast offsets accept-copy dbo.items`")
			headline, _, _ := strings.Cut(r.MustRun("offsets", "show").Stdout, "\n")
			if strings.Contains(headline, harness.Shown(r.Offsets().Pipeline.Text("watermark"))) {
				t.Errorf("offsets show gives a position that the held tables have not reached: %s", headline)
			}
			r.Queue("offsets", "accept-copy", "*")
			r.CatchUp()
			r.WantOps("dbo.items", "r=20 u=60")
			r.WantOps("dbo.other", "r=1 u=2")
			r.WantReplayed()
			wantResumed()
			r.WantText(r.MustRun("offsets", "accept-copy", "*").Stdout, "Nothing to do")
		})
	}
}

func TestCopiedTopicThatIsNotFaithfulIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func([]*kgo.Record) []*kgo.Record
		says  string
	}{
		"lacks its end":  {func(all []*kgo.Record) []*kgo.Record { return all[:len(all)-1] }, "may lack the last events"},
		"lacks an event": {func(all []*kgo.Record) []*kgo.Record { return slices.Delete(all, 2, 3) }, "were published to it"},
		"repeats events": {func(all []*kgo.Record) []*kgo.Record { return slices.Concat(all, all) }, "out of order at offset"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewTopics(t)
			publishInSeveralCommits(r)
			r.MoveToNewCluster(c.spoil)
			r.Start("offsets", "accept-copy", "*", "--wait", "1ms").WantExit(1, `"dbo.items" is not accepted`, c.says)
			r.WantHeldUnwritten("copy")
			r.MendBySnapshot()
		})
	}
}

func TestRequestsInARestoredTopicAreCarriedOutOnce(t *testing.T) {
	for name, cluster := range map[string]harness.Option{"with ids": harness.FakeKafka(), "without ids": rig.WithoutTopicIDs()} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewTopics(t, cluster)
			requests := r.Name + ".requests"
			r.CatchUp()
			r.Queue("offsets", "set", "dbo.items", "--to", "now")
			backup := r.Records(requests)
			r.Queue("snapshot", "dbo.other")
			r.CatchUp()

			r.RestoreTopic(requests, backup)
			r.ChangeItems()
			r.Queue("snapshot", "dbo.other")
			r.CatchUp()
			r.WantOps("dbo.items", "r=20 u=20")
			r.WantOps("dbo.other", "r=3")
		})
	}
}

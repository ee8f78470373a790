package applier

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader/topictest"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// shop has an order and its line in each of the commits 2, 3 and 4, a minute apart.
func (r *rig) shop(start time.Time) (orders, lines *topictest.Table) {
	orders, lines = r.Table("orders"), r.Table("lines")
	for commit := 2; commit <= 4; commit++ {
		for _, table := range []*topictest.Table{orders, lines} {
			table.Now = start.Add(time.Duration(commit) * time.Minute)
			table.Plan(byte(commit), source.Create, 2*commit)
		}
	}
	return orders, lines
}

func recently() time.Time { return time.Now().Add(-10 * time.Minute) }

func TestABatchEndsAtTheLowestTablesLastWholeCommit(t *testing.T) {
	r := newRig(t)
	_, lines := r.shop(recently())
	behind := topictest.At(2)
	lines.Position = &behind
	r.Publish(topictest.At(4))
	r.want("02: lines 4, orders 4")

	lines.Position = nil
	r.Publish(source.NewPosition([]byte{4}, []byte{1}))
	r.want("03: lines 6, orders 6")
	r.want()

	r.Publish(topictest.At(5))
	r.want("05: lines 8, orders 8")
}

func TestABacklogIsCutIntoSeveralBatches(t *testing.T) {
	r := newRig(t)
	r.shop(recently())
	r.Publish(topictest.At(4))
	r.options.BatchEvents = 2
	r.want("03: lines 4, lines 6, orders 4, orders 6", "04: lines 8, orders 8")
}

func TestNoCutIsClaimedWithinHistoryThatMayBeCompacted(t *testing.T) {
	r := newRig(t)
	r.shop(time.Now().Add(-2 * time.Hour))
	r.Publish(topictest.At(4))
	r.options.BatchEvents = 2
	r.want(": lines 4, orders 4", ": lines 6, orders 6", "04: lines 8, orders 8")
}

func TestNoCutIsClaimedBeforeTheFenceThatFollowsALoad(t *testing.T) {
	r := newRig(t)
	orders, _ := r.shop(recently())
	fence := offsets.Settled{Position: topictest.At(4), Time: time.Now()}
	orders.Settled = nil
	r.Publish(topictest.At(2))
	r.want(": lines 4, orders 4")
	orders.Settled = &fence
	r.Publish(topictest.At(3))
	r.want(": lines 6, orders 6")
	r.Publish(topictest.At(4))
	r.want("04: lines 8, orders 8")
}

func TestNoCutIsClaimedOfALoadWithoutAKeyUntilItIsExact(t *testing.T) {
	r := newRig(t)
	table := r.Keyless("t")
	table.Pass = &offsets.Pass{Generation: 1, Position: topictest.At(1), Whole: true}
	for commit, c := range []struct {
		overlapped, exact bool
		cut               string
	}{{}, {overlapped: true}, {exact: true, cut: "04"}} {
		table.Pass.Overlapped, table.Pass.Exact = c.overlapped, c.exact
		table.Write(byte(commit+2), source.Create, commit)
		r.Publish(topictest.At(byte(commit + 2)))
		_, err := r.replay()
		if errors.Is(err, ErrIncomplete) != c.overlapped || len(r.store.commits) != 1 || r.store.commits[0].cut != c.cut {
			t.Errorf("%+v: got %+v, %v", c, r.store.commits, err)
		}
	}
}

func TestNoCutIsClaimedWhileATableIsAheadOfIt(t *testing.T) {
	r := newRig(t)
	_, lines := r.shop(recently())
	behind := topictest.At(3)
	lines.Position = &behind
	r.Publish(topictest.At(4))
	r.options.Tables = []string{"dbo.orders"}
	r.want("04: orders 4, orders 6, orders 8")
	r.options.Tables = nil
	r.want(": lines 4, lines 6")
}

func TestAnEarlierGenerationComesFirstWhateverItsCommits(t *testing.T) {
	r := newRig(t)
	table := r.Table("t", "a")
	table.Write(9, source.Create, 0, "undone")
	table.Generation++
	table.Write(3, source.Update, 0, "restored")
	r.Publish(topictest.At(3))
	r.want("03: t 0 restored")
}

func TestRecordsThatTheStateDoesNotCoverAreRefused(t *testing.T) {
	r := newRig(t)
	table := r.Table("t", "a")
	table.Write(2, source.Create, 0, "a")
	table.Write(3, source.Update, 0, "b")
	r.Publish(topictest.At(2))
	r.wantRefusal("partition 0, offset 1:", "beyond the state's", "ctcast snapshot")
	table.Generation++
	table.Write(2, source.Update, 0, "c")
	table.Generation--
	r.Publish(topictest.At(9))
	r.wantRefusal("partition 0, offset 2:", "beyond the state's")
}

func TestPositionsThatGoBackOrRepeatAreRefusedUntilALoadReplacesThem(t *testing.T) {
	t.Parallel()
	for name, again := range map[string]int{"back": 0, "repeat": 1} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			table := r.Table("t", "a")
			records := slices.Concat(table.Records(2, source.Create, 0, "a"), table.Records(3, source.Update, 0, "b"))
			twice := *records[again]
			r.Produce(records...)
			r.Publish(topictest.At(3))
			r.want("03: t 0 b")
			r.Produce(&twice)
			r.wantRefusal("partition 0, offset 2:", "does not follow")

			// A repair raises the generation too, but replaces only some keys.
			table.Generation, table.Base = 2, &offsets.Base{Generation: 1}
			r.Publish(topictest.At(3))
			r.wantRefusal("does not follow")
			table.Base = &offsets.Base{Generation: 2, Offsets: []int64{3, 0}}
			table.Write(3, source.Read, 0, "b")
			table.Write(3, source.Read, 2, "c")
			table.Settled.Time = time.Now().Add(time.Minute)
			r.Publish(topictest.At(3))
			r.want("03: t 0 b, t 2 c")
		})
	}
}

func TestProgressWithoutEvidenceIsCheckedByItsPositionAndGainsEvidence(t *testing.T) {
	r := newRig(t)
	r.Table("t", "a").Write(2, source.Create, 0, "a")
	r.Publish(topictest.At(2))
	r.want("02: t 0 a")
	name := target.Name{Schema: "dbo", Table: "t"}
	stored := r.store.progress[name]
	old := stored
	old.Evidence, old.Position = "", "0000000101"
	r.store.progress[name] = old
	r.wantRefusal("not those that were read", "--rebuild")

	old.Position = stored.Position
	r.store.progress[name] = old
	r.want("02: ")
	if gained := r.store.progress[name].Evidence; gained != stored.Evidence || gained == "" {
		t.Errorf("gained %q, want %q", gained, stored.Evidence)
	}
	r.want()
}

func TestAHeldTableStopsTheOthersAndSaysSo(t *testing.T) {
	r := newRig(t)
	_, lines := r.shop(recently())
	behind := topictest.At(3)
	lines.Position, lines.Hold = &behind, &offsets.Hold{Reason: "too large"}
	r.Publish(topictest.At(4))
	got, err := r.replay()
	if !errors.Is(err, ErrIncomplete) || !strings.Contains(err.Error(), "dbo.lines") || len(got) != 1 || got[0][:2] != "03" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestATableThatWaitsToStartAgainRulesOutCutsAndAsOf(t *testing.T) {
	r := newRig(t)
	_, lines := r.shop(recently())
	r.Publish(topictest.At(2))
	r.want("02: lines 4, orders 4")
	lines.Unstarted, lines.TopicID = true, ""
	r.Publish(topictest.At(3))
	got, err := r.replay()
	if !errors.Is(err, ErrIncomplete) || !strings.Contains(err.Error(), "yet to start") || !slices.Equal(got, []string{": orders 6"}) {
		t.Errorf("got %q, %v", got, err)
	}

	lines.Hold = &offsets.Hold{Reason: "the registry refuses its schema"}
	r.Publish(topictest.At(4))
	got, err = r.replay()
	if !errors.Is(err, ErrIncomplete) || !strings.Contains(err.Error(), "dbo.lines") || !slices.Equal(got, []string{": orders 8"}) {
		t.Errorf("got %q, %v", got, err)
	}
	r.options.AsOfCommit, r.options.Rebuild = topictest.At(3), true
	r.wantRefusal(`does not publish table "dbo.lines"`)
}

func TestADeletedTopicStopsReplayOnlyWhileItsTableIsSelected(t *testing.T) {
	r := newRig(t)
	_, lines := r.shop(recently())
	r.Publish(topictest.At(2))
	if _, err := kadm.NewClient(r.Client).DeleteTopic(t.Context(), lines.Topic); err != nil {
		t.Fatal(err)
	}
	r.wantRefusal("dbo.lines", "was deleted")
	lines.Deselected = true
	r.Publish(topictest.At(2))
	r.want("02: orders 4")
}

func TestATransactionLargerThanMemoryIsOneCommitOfSeveralApplies(t *testing.T) {
	r := newRig(t)
	table := r.Table("t", "a")
	const size = 512 << 10
	rows := applyBytes/size + 5
	for id := range rows {
		table.Write(2, source.Create, id, strings.Repeat("x", size))
	}
	r.Publish(topictest.At(2))
	r.options.BatchEvents = 2
	if _, err := r.replay(); err != nil {
		t.Fatal(err)
	}
	if got := r.store.commits; len(got) != 1 || got[0].applies < 2 || len(got[0].changes) != rows || got[0].cut != "02" {
		t.Errorf("got %+v", got)
	}
}

func TestALostRaceOrReplyNeitherLosesNorRepeatsABatch(t *testing.T) {
	r := newRig(t)
	r.Table("t").Write(2, source.Create, 1)
	r.Publish(topictest.At(2))
	once := func(err error) func() error {
		return func() (first error) {
			first, err = err, nil
			return first
		}
	}
	r.store.beforeCommit, r.store.afterCommit = once(target.ErrConflict), once(target.ErrUnavailable)
	r.want("02: t 1")
}

func TestHistoryHasOneVersionForADeleteAndItsTombstone(t *testing.T) {
	r := newRig(t)
	table := r.Table("t", "a")
	table.Settled = nil
	table.Write(2, source.Delete, 0, "a")
	table.Write(3, source.Create, 0, "b")
	r.Produce(table.Records(4, source.Delete, 0, "b")[1])
	r.Publish(topictest.At(4))
	r.options.History, r.options.BatchEvents = true, 1
	r.want(": t supersede 0 a true true", ": t 0 b true true, t supersede 0 b false false")
}

func TestHistoryLeavesValuesThatOnlyTheTargetHasToTheTarget(t *testing.T) {
	r := newRig(t)
	table := r.Table("t", "a")
	table.Write(2, source.Update, 0, topictest.Unavailable)
	table.Write(3, source.Update, 0, topictest.Unavailable)
	r.Publish(topictest.At(3))
	r.options.History = true
	r.want("03: t supersede 0 unavailable true false, t supersede 0 unavailable true false")
}

func TestHistoryGivesANewRowNoValueOfADeletedOne(t *testing.T) {
	r := newRig(t)
	table := r.Table("t", "a")
	table.Write(2, source.Delete, 0, "old")
	table.Plan(3, source.Create, 0, topictest.Unavailable)
	r.options.History = true
	r.Publish(topictest.At(2))
	r.want("02: t supersede 0 old true true")
	r.Publish(topictest.At(3))
	r.want("03: t supersede 0 NULL true false")
}

func TestAPauseLongerThanTombstonesAreKeptIsRefusedUnlessNothingCame(t *testing.T) {
	r := newRig(t)
	table := r.Table("t")
	r.Publish(topictest.At(1))
	r.want("01: ")
	pause := func() {
		for name, progress := range r.store.progress {
			progress.Seen = progress.Seen.Add(-61 * time.Minute)
			r.store.progress[name] = progress
		}
	}
	pause()
	r.want("01: ")
	table.Write(2, source.Create, 1)
	r.Publish(topictest.At(2))
	r.want("02: t 1")

	pause()
	table.Write(3, source.Create, 3)
	r.Publish(topictest.At(3))
	r.wantRefusal(`table "dbo.t", partition 1, offset 1:`, "deletes may have vanished", "--rebuild")
	r.options.Rebuild = true
	r.want("03: t 1, t 3, t clear")
}

func TestOnlyALoadMendsATopicWhoseStartIsGone(t *testing.T) {
	r := newRig(t)
	orders, _ := r.shop(recently())
	r.Publish(topictest.At(4))
	var upTo kadm.Offsets
	upTo.AddOffset(orders.Topic, 0, 2, -1)
	if _, err := kadm.NewClient(r.Client).DeleteRecords(t.Context(), upTo); err != nil {
		t.Fatal(err)
	}
	deletes := []kadm.AlterConfig{{Name: "cleanup.policy", Value: new("compact,delete")}}
	if _, err := kadm.NewClient(r.Client).AlterTopicConfigs(t.Context(), deletes, orders.Topic); err != nil {
		t.Fatal(err)
	}
	r.options.Tables = []string{"orders"}
	r.wantRefusal(`table "dbo.orders", partition 0, offset 0:`, "starts at offset 2", "ctcast snapshot")
	r.options.AsOfCommit = topictest.At(4)
	r.wantRefusal("starts at offset 2")
	r.options.AsOfCommit, r.options.Rebuild = source.Position{}, true
	r.wantRefusal("starts at offset 2")
	orders.Base = &offsets.Base{Generation: 1, Offsets: []int64{1, 0}}
	r.Publish(topictest.At(4))
	r.wantRefusal("starts at offset 2")
	orders.Base.Offsets[0] = 2
	r.Publish(topictest.At(4))
	r.want("04: orders 8, orders clear")
}

func TestOffsetsOfAnotherTopicAreRefused(t *testing.T) {
	r := newRig(t)
	r.shop(recently())
	r.Publish(topictest.At(4))
	r.options.Naming.Table = "same"
	r.wantRefusal("would both be replayed into")
	r.options.Tables = []string{"orders"}
	r.want("04: same 4, same 6, same 8")
	r.options.Tables = []string{"lines"}
	r.wantRefusal("another table's", "--rebuild")
}

func TestAsOfRebuildsAtACommitOrTime(t *testing.T) {
	r := newRig(t)
	start := recently()
	r.shop(start)
	r.Publish(topictest.At(4))
	r.options.Tables, r.options.BatchEvents = []string{"orders"}, 1
	r.options.AsOfCommit = topictest.At(3)
	r.want("03: orders 4, orders 6, orders clear")
	r.options.AsOfCommit, r.options.AsOfTime, r.options.Rebuild = source.Position{}, start.Add(150*time.Second), true
	r.want("02: orders 4, orders clear")
	r.options.AsOfTime = time.Now()
	r.want("04: orders 4, orders 6, orders 8, orders clear")
}

func TestAsOfReplacesTablesThatAreInUseOnlyWithRebuild(t *testing.T) {
	r := newRig(t)
	r.shop(recently())
	r.Publish(topictest.At(4))
	r.options.Tables, r.options.AsOfCommit = []string{"orders"}, topictest.At(2)
	r.store.occupied = true
	r.wantRefusal(`"dbo.orders"`, "add --rebuild")
	r.store.occupied = false
	r.want("02: orders 4, orders clear")
	r.wantRefusal(`"dbo.orders"`, "add --rebuild")
	r.options.Rebuild = true
	r.want("02: orders 4, orders clear")
}

func TestAsOfRefusesWhatTheTopicsMayNotHold(t *testing.T) {
	t.Parallel()
	old, recent := time.Now().Add(-2*time.Hour), recently()
	for name, c := range map[string]struct {
		start   time.Time
		settled *offsets.Settled
		commit  source.Position
		time    time.Time
		want    string
	}{
		"commit past compaction": {old, &offsets.Settled{Position: topictest.At(1), Time: old}, topictest.At(3), time.Time{}, "compaction"},
		"time past compaction":   {old, &offsets.Settled{Position: topictest.At(1), Time: old}, source.Position{}, old.Add(time.Minute), "compaction"},
		"commit before the load": {recent, &offsets.Settled{Position: topictest.At(3), Time: recent}, topictest.At(2), time.Time{}, "last load"},
		"time before the load":   {recent, &offsets.Settled{Position: topictest.At(1), Time: recent}, source.Position{}, recent.Add(-time.Second), "last load"},
		"no fence yet":           {recent, nil, topictest.At(3), time.Time{}, "being loaded"},
		"not published yet":      {recent, &offsets.Settled{Position: topictest.At(1), Time: recent}, topictest.At(5), time.Time{}, "only up to position 04"},
		"LSN of another length":  {recent, nil, source.NewPosition(slices.Repeat([]byte{1}, 9), nil), time.Time{}, "hex digits"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			orders, _ := r.shop(c.start)
			orders.Settled = c.settled
			r.Publish(topictest.At(4))
			r.options.Tables, r.options.AsOfCommit, r.options.AsOfTime = []string{"orders"}, c.commit, c.time
			r.wantRefusal(c.want)
		})
	}
}

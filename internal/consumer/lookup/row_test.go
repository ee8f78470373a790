package lookup

import (
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// historyAcross writes a row's events to the given partitions in turn, as a writer with a
// changing number of partitions might. It returns the events' indexes as Row gives them.
func historyAcross(t *testing.T, value string, partitions ...int32) (indexes []int, notes string) {
	l := newLog(t)
	orders := l.stage.Table("orders", "note")
	for i, partition := range partitions {
		record := orders.Records(byte(i), source.Create, 1, value)[0]
		record.Partition = partition
		l.stage.Produce(record)
	}
	l.pipeline.State.Tables = []offsets.Table{orders.Table}
	key, err := l.pipeline.ParseKey(t.Context(), &l.pipeline.State.Tables[0], []string{"1"})
	if err != nil {
		t.Fatal(err)
	}
	found, err := l.pipeline.Row(t.Context(), key, func(hit Hit) error {
		m, err := l.pipeline.Decode(t.Context(), hit)
		if err == nil {
			at, _ := source.ParsePosition("0x" + m.Source.CommitLSN) // the stage has written it
			indexes = append(indexes, int(at.Commit()[0]))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return indexes, strings.Join(found, "\n")
}

func TestAHistoryInSeveralPartitionsIsOldestFirst(t *testing.T) {
	if got, notes := historyAcross(t, "x", 1, 0, 0, 1, 0); !slices.Equal(got, []int{0, 1, 2, 3, 4}) || notes != "" {
		t.Errorf("got the events %v and the notes %q", got, notes)
	}
}

func TestAHistoryThatIsTooLargeToOrderSaysSo(t *testing.T) {
	const size = 900 << 10
	partitions := slices.Repeat([]int32{0, 1}, mergeBytes/size)
	if got, notes := historyAcross(t, strings.Repeat("x", size), partitions...); len(got) != len(partitions) || !strings.Contains(notes, "not all in order") {
		t.Errorf("got the events %v and the notes %q", got, notes)
	}
}

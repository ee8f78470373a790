package lookup

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/consumer/topicreader/topictest"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// log writes records that have nothing but positions, and keeps what a search should find.
type log struct {
	stage    *topictest.Stage
	pipeline *Pipeline
	changes  map[int][]string
}

func newLog(t *testing.T) *log {
	t.Parallel()
	stage := topictest.New(t.Fatal)
	t.Cleanup(stage.Close)
	state := &offsets.State{Pipeline: offsets.Pipeline{Watermark: placeOf(1<<15, nil), Ends: map[string]offsets.Ends{}}}
	return &log{stage, &Pipeline{Name: topictest.Name, Client: stage.Client, Decoder: codec.NewDecoder(stage), State: state}, map[int][]string{}}
}

func twoBytes(n int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(n)) }

func placeOf(commit int, row []byte) source.Position {
	return source.NewPosition(twoBytes(commit), row)
}

func (l *log) record(table *offsets.Table, commit, row int, part schema.Part, value []byte) *kgo.Record {
	at := placeOf(commit, twoBytes(row))
	if part == schema.PartLoadedRow {
		at = at.EndOfCommit()
	}
	position := schema.AppendPosition(nil, table.Generation, &at, 2, part)
	if part == schema.PartChange {
		l.changes[commit] = append(l.changes[commit], string(position))
	}
	partition := int32(row / 3 % table.Partitions)
	table.Ends[partition] = offsets.End{Total: table.Ends[partition].Total + 1}
	return &kgo.Record{Topic: table.Topic, Partition: partition, Value: value, Headers: []kgo.RecordHeader{{Key: codec.PositionHeader, Value: position}}}
}

func (l *log) table(name string) *offsets.Table {
	table := &l.stage.Table(name).Table
	table.Ends = offsets.Ends{}
	return table
}

func (l *log) wantFound(t *testing.T, commit int) *Transaction {
	t.Helper()
	found, err := l.pipeline.Transaction(t.Context(), l.pipeline.State.Tables, placeOf(commit, nil))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	err = found.Read(t.Context(), func(hit Hit) error {
		got = append(got, string(codec.PositionOf(hit.Record)))
		return nil
	})
	want := slices.SortedFunc(slices.Values(l.changes[commit]), func(a, b string) int { return cmp.Or(cmp.Compare(a[8:], b[8:]), cmp.Compare(a, b)) })
	if err != nil || !slices.Equal(got, want) || found.Events != len(want) {
		t.Fatalf("commit %d: counted %d events and read %.5q (%d), want %.5q (%d); %v", commit, found.Events, got[:min(len(got), 9)], len(got), want[:min(len(want), 9)], len(want), err)
	}
	return found
}

func TestTransactionIsFoundAcrossLoadsRewindsAndStrayRecords(t *testing.T) {
	l, random := newLog(t), rand.New(rand.NewPCG(1, 2))
	const commits = 600
	for number := range 3 {
		table := l.table(fmt.Sprint("t", number))
		var records []*kgo.Record
		for _, first := range []int{1, 1 + random.IntN(commits), 1 + random.IntN(commits)} {
			table.Generation += uint32(1 + random.IntN(2))
			for commit := first; commit < commits; commit++ {
				rows, part := random.IntN(30), schema.PartChange
				switch {
				case commit == 300:
					rows = 10000
				case commit == 400:
					rows, part = 10000, schema.PartLoadedRow
				case commit%50 == 0:
					for range 1000 {
						records = append(records, &kgo.Record{Topic: table.Topic, Value: []byte("stray")})
					}
				}
				for row := range rows {
					records = append(records, l.record(table, commit, 3*row+number, part, []byte{1}))
				}
			}
		}
		l.stage.Produce(records...)
		l.pipeline.State.Tables = append(l.pipeline.State.Tables, *table)
	}
	for _, commit := range append(random.Perm(commits)[:4], 1, 299, 300, 301, 400, 401, commits-1, commits) {
		l.wantFound(t, commit)
	}
	if notes := strings.Join(l.wantFound(t, commits-1).Notes, "\n"); !strings.Contains(notes, "several generations") {
		t.Errorf("the notes do not explain the repeated events: %s", notes)
	}
}

func TestBisectionLeavesLittleToRead(t *testing.T) {
	l := newLog(t)
	table := l.table("orders")
	var records []*kgo.Record
	for commit := range 60000 {
		records = append(records, l.record(table, commit+1, 0, schema.PartChange, []byte{1}))
	}
	l.stage.Produce(records...)
	whole := stretch{low: mark{1, before}, high: mark{1, after}}
	whole.Topic, whole.To = table.Topic, int64(len(records))
	spans, err := l.pipeline.bisect(t.Context(), commitOf(placeOf(12345, nil)), []stretch{whole})
	if err != nil || len(spans) != 1 || spans[0].From > 12344 || spans[0].To <= 12344 || spans[0].To-spans[0].From > scanOffsets {
		t.Errorf("got %v, %v; want a short span around offset 12344", spans, err)
	}
}

func TestPartitionWithOtherWritersIsReadWhole(t *testing.T) {
	l := newLog(t)
	table := l.table("orders")
	var records []*kgo.Record
	for commit := 3 * scanOffsets; commit > 0; commit-- {
		records = append(records, l.record(table, 1+commit%5000, 0, schema.PartChange, []byte{1}))
	}
	l.stage.Produce(records...)
	table.Ends[0] = offsets.End{}
	l.pipeline.State.Tables = []offsets.Table{*table}
	l.wantFound(t, 100)
}

func TestTransactionBeyondTheReadAheadKeepsItsOrder(t *testing.T) {
	l := newLog(t)
	table, value := l.table("orders"), bytes.Repeat([]byte{1}, 500<<10)
	for row := range 3 * mergeBytes / 2 / len(value) {
		l.stage.Produce(l.record(table, 7, row, schema.PartChange, value))
	}
	l.pipeline.State.Tables = []offsets.Table{*table}
	l.wantFound(t, 7)
}

func TestSourceWithoutACommitOrderHasNoTransactions(t *testing.T) {
	pipeline := &Pipeline{State: &offsets.State{Pipeline: offsets.Pipeline{PerTable: true}}}
	if _, err := pipeline.Transaction(t.Context(), nil, placeOf(1, nil)); !errors.Is(err, ErrQuestion) {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestTransactionNamesTheTablesThatBeganAfterIt(t *testing.T) {
	l := newLog(t)
	for name, settled := range map[string]int{"earlier": 6, "later": 7, "reloaded": 9} {
		table := l.table(name)
		table.Settled.Position = placeOf(settled, nil)
		if name == "reloaded" {
			l.stage.Produce(l.record(table, 7, 0, schema.PartChange, []byte{1}))
		}
		l.pipeline.State.Tables = append(l.pipeline.State.Tables, *table)
	}
	if notes := l.wantFound(t, 7).Notes; len(notes) != 1 || !strings.HasSuffix(notes[0], "may lack its changes: dbo.later") {
		t.Errorf("got the notes %q", notes)
	}
}

func TestTransactionReportsARecordWithADamagedPosition(t *testing.T) {
	l := newLog(t)
	table := l.table("orders")
	damaged := l.record(table, 8, 0, schema.PartChange, []byte{1})
	damaged.Headers[0].Value = []byte("?")
	l.stage.Produce(l.record(table, 7, 0, schema.PartChange, []byte{1}), damaged)
	l.pipeline.State.Tables = []offsets.Table{*table}
	if notes := strings.Join(l.wantFound(t, 7).Notes, "\n"); !strings.Contains(notes, "passed over in orders") {
		t.Errorf("got the notes %q", notes)
	}
}

package stream

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// pagedLog serves each capture's changes in pages, which it spoils when they are released.
type pagedLog struct {
	changes  map[*source.Capture][]source.Change
	pageRows int
}

func endOfLog() source.Position { return source.NewPosition([]byte{0xFF, 0xFF}, nil) }

func (l pagedLog) ReadChanges(_ context.Context, from source.Cursor, _ source.Limit) (source.Page, error) {
	rest := l.changes[from.Capture]
	for len(rest) > 0 && !from.After.Before(rest[0].Position) {
		rest = rest[1:]
	}
	changes := slices.Clone(rest[:min(len(rest), l.pageRows)])
	page := source.Page{Changes: changes, Through: endOfLog(), Release: func() { clear(changes) }}
	if len(changes) < len(rest) {
		page.Through = changes[len(changes)-1].Position
	}
	return page, nil
}

// sameLSN gives neighbouring rows one LSN, as the delete and the insert of a moved key have.
type sameLSN struct{ onePage }

func (sameLSN) AppendChangeLSN(dst []byte, at source.Position) []byte {
	return fmt.Append(dst, binary.BigEndian.Uint16(at.Row())/2)
}

// awkwardLog has transactions of all sizes, changed keys, values that are too large, and
// one value that cannot be published.
func awkwardLog(random *rand.Rand, members []*tables.Table) pagedLog {
	const changes = 3000
	log := pagedLog{changes: map[*source.Capture][]source.Change{}, pageRows: 300 + random.IntN(1000)}
	commit, meanCommit, broken := uint16(1), []int{1, 20, 2000}[random.IntN(3)], random.IntN(changes)
	for i, change := range mixedChanges(changes).Changes {
		row := orderRow(i)
		switch {
		case i == broken:
			row[1].Bytes = []byte("no number")
		case random.IntN(200) == 0:
			row[2].Bytes = bytes.Repeat([]byte("long"), 1000)
		case random.IntN(50) == 0:
			row[0].Int = -1
		}
		if change.Op == source.Delete {
			change.Before = row
		} else {
			change.After = row
		}
		if random.IntN(30) == 0 {
			change = source.Change{Op: source.Unmatched}
		}
		if random.IntN(meanCommit) == 0 {
			commit++
		}
		change.Position = source.NewPosition(binary.BigEndian.AppendUint16(nil, commit), binary.BigEndian.AppendUint16(nil, uint16(i)))
		capture := &members[random.IntN(len(members))].Feed().Capture
		log.changes[capture] = append(log.changes[capture], change)
	}
	return log
}

func describeRecords(b *commit.Batch) (lines []string) {
	b.Drop(0, func(r *kgo.Record) bool {
		lines = append(lines, fmt.Sprintf("%s/%d %v %q %q %v %q", r.Topic, r.Partition, r.Timestamp, r.Key, r.Value, r.Value == nil, r.Headers))
		return false
	})
	return lines
}

// publishAll describes every batch of a random log, with its records, its end and its failures.
func publishAll(t *testing.T, seed uint64, format schema.Format, workers int) (lines []string) {
	random := rand.New(rand.NewPCG(seed, 0))
	members := ordersTables(t, format, 1+random.IntN(4))
	var cursors []*cursor
	for _, table := range members {
		table.Feed().MaxBytes = 3000
		cursors = append(cursors, &cursor{table: table, Cursor: source.Cursor{Capture: &table.Feed().Capture}})
	}
	opts := Options{
		Writer: event.NewWriter(event.Options{Format: format, OmitOversized: true, Workers: workers}, sameLSN{}, source.Database{}),
		Pace:   commit.NewPace(300+random.IntN(3000), 100_000+random.IntN(1_000_000)), Jobs: job.NewGroup(),
	}
	w := newTestWindow(t, opts, source.Window{End: endOfLog(), Reader: awkwardLog(random, members)}, cursors)
	defer opts.Jobs.Wait()
	defer w.merge.stop()
	for b := new(commit.Batch); w.at != endOfLog(); b.Reset() {
		end, err := w.fill(b, nil)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(append(lines, describeRecords(b)...), fmt.Sprint("end ", end, b.Bytes(), w.counter.countsAt(end)))
		for _, failure := range w.failures {
			lines = append(lines, fmt.Sprint(failure.Table.ID(), failure.At, failure.Counts, failure.Cause))
		}
		w.at, w.failures = end, nil
	}
	return lines
}

func wantSameLines(t *testing.T, what string, got, want []string) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("%s, line %d:\n got %s\nwant %s", what, i, got[i], want[i])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		t.Fatalf("%s: got %d lines, want %d", what, len(got), len(want))
	}
}

func TestWorkersChangeNoBatch(t *testing.T) {
	// Time stands still here, so that events carry the same.
	synctest.Test(t, func(t *testing.T) {
		for name, format := range everyFormat() {
			for seed := range uint64(8) {
				wantSameLines(t, fmt.Sprint(name, ", seed ", seed), publishAll(t, seed, format, 4), publishAll(t, seed, format, 1))
			}
		}
	})
}

func TestWorkersChangeNoChunkOfRows(t *testing.T) {
	const tooLarge = 700
	write := func(format schema.Format, opts event.Options) []string {
		orders, rows := ordersTable(t, format), orderRows(1000)
		orders.Feed().MaxBytes = 3000
		rows[tooLarge][2].Bytes = bytes.Repeat([]byte("long"), 1000)
		var b commit.Batch
		err := event.NewWriter(opts, onePage{}, source.Database{}).WriteRows(&b, orders, source.Read, rows)
		if allOrNone := opts.OmitOversized && b.Len() == len(rows) || err != nil && b.Len() == 0; !allOrNone {
			t.Errorf("got %d records and %v", b.Len(), err)
		}
		return append(describeRecords(&b), fmt.Sprint(err))
	}
	synctest.Test(t, func(t *testing.T) {
		for name, format := range everyFormat() {
			for _, omit := range []bool{false, true} {
				alone := event.Options{Format: format, OmitOversized: omit}
				shared := alone
				shared.Workers = 4
				wantSameLines(t, name, write(format, shared), write(format, alone))
			}
		}
	})
}

func TestRowsWithoutAKeyOrAnLSNStayInOnePartition(t *testing.T) {
	keyless := tables.Restore(tables.Options{}, source.Database{}, &offsets.State{Tables: []offsets.Table{{Topic: "keyless"}}}).Tables()[0]
	addFeed(t, keyless, schema.Format{})
	var b commit.Batch
	for range 20 {
		writer := event.NewWriter(event.Options{Workers: 4}, onePage{}, source.Database{})
		if err := writer.WriteRows(&b, keyless, source.Read, orderRows(600)); err != nil {
			t.Fatal(err)
		}
	}
	partitions := map[int32]int{}
	b.Drop(0, func(r *kgo.Record) bool {
		partitions[r.Partition]++
		return false
	})
	if len(partitions) != 1 {
		t.Errorf("the partitions got %v records", partitions)
	}
}

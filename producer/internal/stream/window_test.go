package stream

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"testing"

	"go.uber.org/goleak"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// onePage is a source whose window is a page of changes.
type onePage struct{ page source.Page }

func (onePage) AppendCommitLSN(dst []byte, at source.Position) []byte {
	return hex.AppendEncode(dst, at.Commit())
}

func (onePage) AppendChangeLSN(dst []byte, at source.Position) []byte {
	return hex.AppendEncode(dst, at.Row())
}

func (p onePage) ReadChanges(context.Context, source.Cursor, source.Limit) (source.Page, error) {
	return p.page, nil
}

func orderRow(i int) source.Row {
	return source.Row{
		{State: source.Present, Int: int64(i)},
		{State: source.Present, Bytes: []byte("12.50")},
		{State: source.Present, Bytes: []byte("12 Königstraße, Flat 7, Stuttgart")},
		{State: source.Present, Bytes: binary.BigEndian.AppendUint64([]byte("8 bytes:"), uint64(i)*0x9E3779B97F4A7C15)},
		{State: source.Present, Int: 1_900_000_000 + int64(i)},
	}
}

func orderRows(n int) (rows []source.Row) {
	for i := range n {
		rows = append(rows, orderRow(i))
	}
	return rows
}

func mixedChanges(n int) source.Page {
	page := source.Page{Through: source.NewPosition([]byte{0xFF}, nil)}
	for i := range n {
		row := orderRow(i)
		change := source.Change{Position: source.NewPosition([]byte{byte(1 + i/100)}, binary.BigEndian.AppendUint16(nil, uint16(i)))}
		switch i % 3 {
		case 0:
			change.Op, change.After = source.Create, row
		case 1:
			change.Op, change.Before, change.After, change.Changed = source.Update, row, row, []int{1}
		default:
			change.Op, change.Before = source.Delete, row
		}
		page.Changes = append(page.Changes, change)
	}
	return page
}

// ordersTables returns tables that have a feed.
func ordersTables(t testing.TB, format schema.Format, n int) []*tables.Table {
	var state offsets.State
	for i := range n {
		state.Tables = append(state.Tables, offsets.Table{Topic: fmt.Sprint("orders", i)})
	}
	all := tables.Restore(tables.Options{}, source.Database{}, &state).Tables()
	for _, orders := range all {
		addFeed(t, orders, format, source.Key{Columns: []string{"id"}})
	}
	return all
}

func ordersTable(t testing.TB, format schema.Format) *tables.Table {
	return ordersTables(t, format, 1)[0]
}

func addFeed(t testing.TB, orders *tables.Table, format schema.Format, keys ...source.Key) {
	capture := source.Capture{Keys: keys, Columns: []source.Column{
		{Name: "id", SQLType: "int", Kind: source.Int32},
		{Name: "price", SQLType: "decimal(9,2)", Kind: source.Decimal, Precision: 9, Scale: 2},
		{Name: "name", SQLType: "nvarchar(100)", Kind: source.Text},
		{Name: "reference", SQLType: "uniqueidentifier", Kind: source.UUID},
		{Name: "placed", SQLType: "datetime2(3)", Kind: source.DateTime, Scale: 3},
	}}
	draft, feeds := orders.Stream().Draft(), feed.NewFactory(feed.Options{Pipeline: "ctcast", TopicPrefix: "ctcast", Format: format}, source.Database{})
	f, err := feeds.New(&source.Table{}, &capture, orders.Settings(), &draft.Record)
	if err == nil {
		err = feeds.AddEncoder(f, &draft.Record)
	}
	if err != nil {
		t.Fatal(err)
	}
	f.Partitions, f.MaxBytes = 6, 1<<20
	f.KeyID, f.ValueID = 1, 2
	orders.Stream().Rehearse(draft, f)
}

func newTestWindow(t testing.TB, opts Options, found source.Window, cursors []*cursor) *window {
	w := &window{publisher: NewPublisher(opts), counter: newCounter(source.Position{}, nil)}
	w.merge = newMerge(t.Context(), opts.Jobs, nil, found, cursors, readAheadFor(opts.Pace.Full(), 0))
	return w
}

// filler returns a function that merges and encodes a page into one batch.
func filler(t testing.TB, format schema.Format, events, workers int) func() {
	src, orders := onePage{page: mixedChanges(events)}, ordersTable(t, format)
	opts := Options{
		Writer: event.NewWriter(event.Options{Format: format, Workers: workers}, src, source.Database{}),
		Pace:   commit.NewPace(100_000, 64<<20), Jobs: job.NewGroup(),
	}
	var b commit.Batch
	return func() {
		b.Reset()
		w := newTestWindow(t, opts, source.Window{End: src.page.Through, Reader: src}, []*cursor{{table: orders}})
		defer w.merge.stop()
		if _, err := w.fill(&b, nil); err != nil || b.Len() != events+events/3 {
			t.Fatalf("got %d records, %v, %v", b.Len(), err, w.failures)
		}
	}
}

// loader returns a function that encodes a chunk of rows into one batch.
func loader(t testing.TB, format schema.Format, events, workers int) func() {
	rows, orders := orderRows(events), ordersTable(t, format)
	writer := event.NewWriter(event.Options{Format: format, Workers: workers}, onePage{}, source.Database{})
	var b commit.Batch
	return func() {
		b.Reset()
		if err := writer.WriteRows(&b, orders, source.Read, rows); err != nil || b.Len() != events {
			t.Fatalf("got %d records, %v", b.Len(), err)
		}
	}
}

func everyFormat() map[string]schema.Format {
	return map[string]schema.Format{
		"avro": {}, "debezium-avro": {Encoding: schema.DebeziumAvro},
		"debezium-json": {Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{NoKeySchemas: true, NoValueSchemas: true}},
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestMergingAndEncodingAllocateAlmostNothingForEachEvent(t *testing.T) {
	const events, mostPerEvent = 12_000, 0.01
	for name, format := range everyFormat() {
		for _, workers := range []int{1, 2} {
			for what, write := range map[string]func(){"changes": filler(t, format, events, workers), "rows": loader(t, format, events, workers)} {
				if allocations := testing.AllocsPerRun(3, write); allocations > mostPerEvent*events {
					t.Errorf("%s, %d workers: %d %s took %.0f allocations", name, workers, events, what, allocations)
				}
			}
		}
	}
}

func BenchmarkMergeAndEncode3000Events(b *testing.B) {
	for name, format := range everyFormat() {
		b.Run(name, func(b *testing.B) {
			fill := filler(b, format, 3000, 1)
			for b.Loop() {
				fill()
			}
		})
	}
}

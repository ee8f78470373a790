package producer

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"testing"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// onePage is a source whose window is a page of changes.
type onePage struct {
	source.Source
	page source.Page
}

func (onePage) AppendCommitLSN(dst []byte, at source.Position) []byte {
	return hex.AppendEncode(dst, at.Commit())
}

func (onePage) AppendChangeLSN(dst []byte, at source.Position) []byte {
	return hex.AppendEncode(dst, at.Row())
}

func (p onePage) ReadChanges(context.Context, source.Cursor, source.Limit) (source.Page, error) {
	return p.page, nil
}

func mixedChanges(n int) source.Page {
	page := source.Page{Through: source.NewPosition([]byte{0xFF}, nil)}
	for i := range n {
		row := source.Row{
			{State: source.Present, Int: int64(i)},
			{State: source.Present, Bytes: []byte("12.50")},
			{State: source.Present, Bytes: []byte("12 Königstraße, Flat 7, Stuttgart")},
			{State: source.Present, Bytes: binary.BigEndian.AppendUint64([]byte("8 bytes:"), uint64(i)*0x9E3779B97F4A7C15)},
			{State: source.Present, Int: 1_900_000_000 + int64(i)},
		}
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

// filler returns a function that merges and encodes a page into one batch.
func filler(t testing.TB, format schema.Format, events int) func() {
	src := onePage{page: mixedChanges(events)}
	p := &pipeline{cfg: Config{Format: format, BatchBytes: 64 << 20}.withDefaults(), src: src}
	s := &session{pipeline: p, writer: newEventWriter(p)}
	orders := &table{origin: &source.Table{}, feed: &feed{topic: "orders", partitions: 6, maxBytes: 1 << 20, keyID: 1, valueID: 2}}
	orders.feed.key = []offsets.KeyColumn{{Column: "id"}}
	orders.feed.capture.Columns = []source.Column{
		{Name: "id", SQLType: "int", Kind: source.Int32},
		{Name: "price", SQLType: "decimal(9,2)", Kind: source.Decimal, Precision: 9, Scale: 2},
		{Name: "name", SQLType: "nvarchar(100)", Kind: source.Text},
		{Name: "reference", SQLType: "uniqueidentifier", Kind: source.UUID},
		{Name: "placed", SQLType: "datetime2(3)", Kind: source.DateTime, Scale: 3},
	}
	if err := p.newEncoder(orders, &orders.Table, orders.feed); err != nil {
		t.Fatal(err)
	}
	var b batch
	return func() {
		b.reset()
		window := source.Window{End: src.page.Through, Reader: src}
		l := lane{tally: newTally(source.Position{}, nil)}
		l.merge = newMerge(t.Context(), &s.background, window, []*cursor{{table: orders}}, readAheadFor(&p.cfg, 0))
		defer l.closeWindow()
		if _, err := s.fill(&b, &l); err != nil || len(b.records) != events+events/3 {
			t.Fatalf("got %d records, %v, %v", len(b.records), err, l.faults)
		}
	}
}

func everyFormat() map[string]schema.Format {
	return map[string]schema.Format{
		"avro": {}, "debezium-avro": {Encoding: schema.DebeziumAvro},
		"debezium-json": {Encoding: schema.DebeziumJSON, Debezium: schema.Debezium{NoKeySchemas: true, NoValueSchemas: true}},
	}
}

func TestMergingAndEncodingAllocateAlmostNothingForEachEvent(t *testing.T) {
	const events, mostPerEvent = 3000, 0.01
	for name, format := range everyFormat() {
		if allocations := testing.AllocsPerRun(5, filler(t, format, events)); allocations > mostPerEvent*events {
			t.Errorf("%s: %d events took %.0f allocations", name, events, allocations)
		}
	}
}

func BenchmarkMergeAndEncode3000Events(b *testing.B) {
	for name, format := range everyFormat() {
		b.Run(name, func(b *testing.B) {
			fill := filler(b, format, 3000)
			for b.Loop() {
				fill()
			}
		})
	}
}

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
	Source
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
		row := source.Row{{State: source.Present, Int: int64(i)}, {State: source.Present, Bytes: []byte("12.50")}, {State: source.Present, Bytes: []byte("größe")}}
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

func TestMergingAndEncodingAllocateAlmostNothingForEachEvent(t *testing.T) {
	const events, mostPerEvent = 3000, 0.01
	src := onePage{page: mixedChanges(events)}
	for name, format := range map[string]schema.Format{
		"avro": {}, "debezium-avro": {Encoding: schema.DebeziumAvro}, "debezium-json": {Encoding: schema.DebeziumJSON},
	} {
		p := &pipeline{cfg: Config{Format: format, BatchBytes: 64 << 20}.withDefaults(), src: src}
		s := &session{pipeline: p, writer: newEventWriter(p)}
		orders := &table{origin: &source.Table{}, feed: &feed{topic: "orders", partitions: 6, maxBytes: 1 << 20, keyID: 1, valueID: 2}}
		orders.feed.key = []offsets.KeyColumn{{Column: "id"}}
		orders.feed.capture.Columns = []source.Column{
			{Name: "id", SQLType: "int", Kind: source.Int32},
			{Name: "price", SQLType: "decimal(9,2)", Kind: source.Decimal, Precision: 9, Scale: 2},
			{Name: "name", SQLType: "nvarchar(20)", Kind: source.Text},
		}
		if err := p.newEncoder(orders, &orders.Table, orders.feed); err != nil {
			t.Fatal(err)
		}
		var b batch
		allocations := testing.AllocsPerRun(5, func() {
			b.reset()
			window := source.Window{End: src.page.Through, Reader: src}
			l := lane{tally: newTally(source.Position{}, nil)}
			l.merge = newMerge(t.Context(), &s.background, window, []*cursor{{table: orders}}, readAheadFor(&p.cfg, 0))
			defer l.closeWindow()
			if _, err := s.fill(&b, &l); err != nil || len(b.records) != events+events/3 {
				t.Fatalf("%s: got %d records, %v, %v", name, len(b.records), err, l.faults)
			}
		})
		if allocations > mostPerEvent*events {
			t.Errorf("%s: %d events took %.0f allocations", name, events, allocations)
		}
	}
}

package stream_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/harness/rig"
	"github.com/ctcast/ctcast/integration/sqlsim"
)

// wantImages is WantEvents for some columns, with the changed and unavailable lists.
func wantImages(r *rig.Rig, table string, columns []string, want ...string) {
	r.T.Helper()
	narrow := func(image harness.Row) harness.Row {
		if image == nil {
			return nil
		}
		narrowed := harness.Row{}
		for _, column := range columns {
			narrowed[column] = image[column]
		}
		return narrowed
	}
	var got []string
	for _, event := range r.Events(table) {
		event.Before, event.After = narrow(event.Before), narrow(event.After)
		text := event.String()
		if event.Op == "u" {
			text += fmt.Sprint(" changed ", event.Changed)
		}
		if len(event.Unavailable) > 0 {
			text += fmt.Sprint(" without ", event.Unavailable)
		}
		got = append(got, text)
	}
	r.WantLines("events of "+table, got, want...)
}

func TestStreamKeepsNullInAColumnWithADefault(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.stock", "id int PRIMARY KEY, qty int NULL DEFAULT 5")
	r.Exec("INSERT dbo.stock VALUES (1, NULL); INSERT dbo.stock (id) VALUES (2); UPDATE dbo.stock SET qty = NULL WHERE id = 2")
	r.CatchUp("--from", "earliest")
	wantImages(r, "dbo.stock", []string{"id", "qty"}, "c {id=1 qty=NULL}", "c {id=2 qty=5}", "u {id=2 qty=5} {id=2 qty=NULL} changed [qty]")
}

func TestStreamMarksADeletedRowsTextAndImageAsUnavailable(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.notes", "id int PRIMARY KEY, a text NOT NULL, b ntext NOT NULL, c image NOT NULL")
	r.Exec("INSERT dbo.notes VALUES (1, 'x', N'y', 0x7a); DELETE dbo.notes")
	r.CatchUp("--from", "earliest")
	wantImages(r, "dbo.notes", []string{"id", "a", "b", "c"},
		"c {a=x b=y c=0x7a id=1}", "d {a=NULL b=NULL c=NULL id=1} without [before.a before.b before.c]")
}

func TestStreamTellsUnchangedLargeValuesFromNull(t *testing.T) {
	r := rig.NewStreaming(t)
	columns := []string{"id int PRIMARY KEY"}
	for ordinal := 2; ordinal <= 20; ordinal++ {
		columns = append(columns, fmt.Sprintf("c%d int", ordinal))
	}
	columns[1], columns[16] = "c2 nvarchar(max)", "c17 nvarchar(max)"
	r.Create("dbo.wide", strings.Join(columns, ", "))
	r.Exec("INSERT dbo.wide (id) VALUES (1)")
	for _, assignment := range []string{"c9 = 1", "c2 = N'a'", "c17 = N'b'", "c8 = 1, c20 = 1", "c2 = NULL", "c17 = NULL"} {
		r.Exec("UPDATE dbo.wide SET " + assignment)
	}
	r.CatchUp("--from", "earliest")
	wantImages(r, "dbo.wide", []string{"c2", "c17"},
		"c {c17=NULL c2=NULL}",
		"u {c17=NULL c2=NULL} {c17=NULL c2=NULL} changed [c9]",
		"u {c17=NULL c2=NULL} {c17=NULL c2=a} changed [c2]",
		"u {c17=NULL c2=a} {c17=b c2=a} changed [c17]",
		"u {c17=b c2=a} {c17=b c2=a} changed [c8 c20]",
		"u {c17=b c2=a} {c17=b c2=NULL} changed [c2]",
		"u {c17=b c2=NULL} {c17=NULL c2=NULL} changed [c17]")
}

func TestStreamInventsNothingWhicheverWayTheServerRecordsChanges(t *testing.T) {
	t.Parallel()
	const row = "{doc=<a/> open=true}"
	for name, c := range map[string]struct {
		quirks sqlsim.Quirks
		want   []string
	}{
		"usual": {want: []string{"u " + row + " " + row + " changed []", "d " + row}},
		"unusual": {
			quirks: sqlsim.Quirks{
				LongMask: true, SkipNoOpUpdates: true, XMLBeforeImageOmitted: true, NullForNotNullBitInDeletes: true,
				NullStartLSNUntilScan: true, NoTimeZoneID: true, CommandIDFromZero: true,
			},
			want: []string{"d {doc=<a/> open=NULL} without [before.open]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.NewStreamingWithQuirks(t, c.quirks)
			r.CreateIDTables("dbo.first")
			r.Stream()
			// Eight columns fill a byte of the mask.
			r.Create("dbo.shops", "a int, id int PRIMARY KEY, doc xml, [open] bit NOT NULL, e int, f int, g int, h int")
			r.AwaitTable("dbo.shops", "its start", func(record harness.JSON) bool { return record.Int("generation") > 0 })
			r.Exec(`INSERT dbo.shops (id, doc, [open]) VALUES (1, '<a/>', 1);
				UPDATE dbo.shops SET a = 1, h = 1; UPDATE dbo.shops SET h = 1; DELETE dbo.shops`)
			r.AwaitCaughtUp()
			wantImages(r, "dbo.shops", []string{"doc", "open"}, append([]string{"c " + row, "u " + row + " " + row + " changed [a h]"}, c.want...)...)
		})
	}
}

func TestStreamHoldsATableWhoseOrderIsUnknown(t *testing.T) {
	r := rig.NewStreamingWithQuirks(t, sqlsim.Quirks{NullCommandID: true})
	r.CreateIDTables("dbo.orders")
	r.InsertIDs("dbo.orders", 1, 2)
	r.WantText(r.CatchUpWithHold("dbo.orders", "--from", "earliest"), "__$command_id", "new capture instance")
	r.WantEvents("dbo.orders")
}

func TestStreamLeavesOutComputedColumnsAndSaysSo(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.lines", "id int PRIMARY KEY, qty int NOT NULL, twice AS qty * 2 PERSISTED NOT NULL")
	r.Exec("INSERT dbo.lines (id, qty) VALUES (1, 3)")
	r.WantText(r.CatchUp("--snapshot", "initial").Stderr, "computed", "twice")
	r.Exec("UPDATE dbo.lines SET qty = 4")
	r.CatchUp()
	r.WantEvents("dbo.lines", "r {id=1 qty=3}", "u {id=1 qty=3} {id=1 qty=4}")
}

func TestStreamRefusesAComputedKeyBeforeItStarts(t *testing.T) {
	r := rig.NewStreaming(t)
	r.Create("dbo.lines", "qty int NOT NULL, twice AS qty * 2 PERSISTED NOT NULL, PRIMARY KEY (twice)")
	wantRefusal(r, badInput{code: 2, says: []string{"dbo.lines", "twice", "computed", "table-settings"}})
}

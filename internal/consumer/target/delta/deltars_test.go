package delta

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/peer/deltalake"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// extreme is a column's type and two of its values, as delta-rs must see them.
type extreme struct {
	column            source.Column
	low, high         source.Value
	deltaType         string
	lowText, highText string
}

func extremes() []extreme {
	const first, last = -62_135_596_800, 253_402_300_799
	column := func(name string, kind source.Kind, precision, scale int) source.Column {
		return source.Column{Name: name, SQLType: name, Kind: kind, Precision: precision, Scale: scale}
	}
	float := func(f float64) source.Value { return number(int64(math.Float64bits(f))) }
	moment := func(seconds int64, nanos int32, offset int16) source.Value {
		return source.Value{Int: seconds, Nanos: nanos, Offset: offset, State: source.Present}
	}
	decimal := func(precision, scale int) extreme {
		nines := strings.Repeat("9", precision-scale) + "." + strings.Repeat("9", scale)
		name := fmt.Sprintf("decimal(%d,%d)", precision, scale)
		return extreme{column(name, source.Decimal, precision, scale), text("-" + nines), text(nines), name, "-" + nines, nines}
	}
	variant := source.Value{Bytes: []byte(`nvarchar"ü"`), Int: 8, State: source.Present}
	return []extreme{
		{column("bit", source.Bool, 0, 0), number(0), number(1), "boolean", "0", "1"},
		{column("tinyint", source.Int32, 0, 0), number(0), number(255), "short", "0", "255"},
		{column("int", source.Int32, 0, 0), number(math.MinInt32), number(math.MaxInt32), "integer", "-2147483648", "2147483647"},
		{column("bigint", source.Int64, 0, 0), number(int64(math.MinInt64)), number(int64(math.MaxInt64)), "long", "-9223372036854775808", "9223372036854775807"},
		{column("real", source.Float32, 0, 0), float(-math.MaxFloat32), float(0.5), "float", "-3.4028234663852886e+38", "0.5"},
		{column("float", source.Float64, 0, 0), float(5e-324), float(math.MaxFloat64), "double", "5e-324", "1.7976931348623157e+308"},
		decimal(9, 2), decimal(18, 4), decimal(19, 4), decimal(38, 10),
		{textColumn("Größe (net)"), text(""), text("日本語\x00😀"), "string", "", "日本語\x00😀"},
		{textColumn("a.b"), text("<"), text(strings.Repeat("z", 5000)), "string", "<", strings.Repeat("z", 5000)},
		{column("ID", source.Binary, 0, 0), text(""), text("\xff\x00"), "binary", "0x", "0xff00"},
		{column("guid", source.UUID, 0, 0), text(strings.Repeat("\x00", 16)), text("0123456789:;<=>?"), "string",
			"00000000-0000-0000-0000-000000000000", "30313233-3435-3637-3839-3a3b3c3d3e3f"},
		{column("date", source.Date, 0, 0), number(-719162), number(2932896), "date", "0001-01-01", "9999-12-31"},
		{column("time", source.Time, 0, 7), number(0), moment(86399, 999_999_900, 0), "string", "00:00:00.0000000", "23:59:59.9999999"},
		{column("datetime", source.Millis, 0, 3), moment(-1, 3_000_000, 0), moment(last, 997_000_000, 0), "timestamp_ntz",
			"1969-12-31T23:59:59.003000", "9999-12-31T23:59:59.997000"},
		{column("datetime2_6", source.DateTime, 0, 6), moment(first, 0, 0), moment(last, 999_999_000, 0), "timestamp_ntz",
			"0001-01-01T00:00:00.000000", "9999-12-31T23:59:59.999999"},
		{column("datetime2_7", source.DateTime, 0, 7), moment(first, 100, 0), moment(last, 999_999_900, 0), "string",
			"0001-01-01T00:00:00.0000001", "9999-12-31T23:59:59.9999999"},
		{column("datetimeoffset", source.Zoned, 0, 7), moment(first, 0, -840), moment(last, 999_999_900, 345), "string",
			"0001-01-01T00:00:00.0000000-14:00", "9999-12-31T23:59:59.9999999+05:45"},
		{column("variant", source.Variant, 0, 0), source.Value{Bytes: []byte("int1"), Int: 3, State: source.Present}, variant, "string",
			`{"base_type":"int","text":"1"}`, `{"base_type":"nvarchar","text":"\"ü\""}`},
	}
}

func TestDeltaRsReadsEveryTypeExactlyAndWeReadItsRewrite(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	table := keyed(idColumn)
	rows := []source.Row{{number(0)}, {number(1)}, {number(2)}}
	want := []deltalake.Row{{"id": "0"}, {"id": "1"}, {"id": "2"}}
	types := map[string]string{"id": "integer"}
	for _, e := range extremes() {
		table.Columns = append(table.Columns, e.column)
		rows[0], rows[1], rows[2] = append(rows[0], e.low), append(rows[1], e.high), append(rows[2], null)
		want[0][e.column.Name], want[1][e.column.Name], types[e.column.Name] = e.lowText, e.highText, e.deltaType
	}
	r := newRig(t)
	r.write(keyed(idColumn), put(number(2)))
	r.write(table, put(rows[0]...), put(rows[1]...))
	check := func() {
		t.Helper()
		read := peer.Read(r.path())
		wantRows(t, shown(read.Rows), shown(want)...)
		wantRows(t, shown(peer.Query(r.path(), "SELECT * FROM t")), shown(want)...)
		if !maps.Equal(read.Types, types) {
			t.Errorf("types %v, want %v", read.Types, types)
		}
		var got []string
		must(t, r.Scan(t.Context(), table, func(row source.Row) error {
			got = append(got, fmt.Sprint(row))
			return nil
		}))
		wantRows(t, got, fmt.Sprint(rows[0]), fmt.Sprint(rows[1]), fmt.Sprint(rows[2]))
	}
	check()
	peer.Compact(r.path())
	check()
	r.write(table, put(rows[2]...))
	check()
}

func TestDeltaRsFindsRowsByFiltersWhateverTheKey(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	for _, e := range extremes() {
		e.column.Name, e.column.Nullable = "k", true
		table := keyed(e.column, idColumn)
		r := newRig(t)
		r.write(table, put(e.low, number(0)), put(e.high, number(1)))
		r.write(table, put(null, number(2)))
		r.write(table, put(e.high, number(3)))
		t.Log(e.column.SQLType)
		ids := func(rows []deltalake.Row) (found []string) {
			for _, row := range rows {
				found = append(found, row["id"])
			}
			return found
		}
		wantRows(t, ids(peer.Filter(r.path(), "id", ">", "0")), "2", "3")
		wantRows(t, ids(peer.Query(r.path(), "SELECT id FROM t WHERE id > 0")), "2", "3")
		wantRows(t, ids(peer.Query(r.path(), "SELECT id FROM t WHERE k IS NULL")), "2")
		if e.deltaType != "binary" {
			wantRows(t, ids(peer.Filter(r.path(), "k", "=", e.lowText)), "0")
			wantRows(t, ids(peer.Filter(r.path(), "k", ">", e.lowText)), "3")
		}
	}
}

func TestDeltaRsSeesNullKeysBesideOthersAndFiltersALog(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	for _, table := range []*target.Table{keyed(idColumn, textColumn("a")), {Name: users, Mode: target.Log, Columns: []source.Column{idColumn, textColumn("a")}}} {
		r := newRig(t)
		r.write(table, put(null, text("x")), put(number(1), text("y")))
		wantRows(t, shown(peer.Read(r.path()).Rows), "a=x", "a=y id=1")
		wantRows(t, shown(peer.Filter(r.path(), "a", "=", "y")), "a=y id=1")
		wantRows(t, shown(peer.Filter(r.path(), "id", "=", "1")), "a=y id=1")
	}
}

func TestWeAndDeltaRsCarryOnFromEachOthersCheckpoints(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	for _, other := range []source.Column{textColumn("at"), {Name: "at", Kind: source.Millis}} { // One for each protocol.
		table := keyed(idColumn, textColumn("a"), other)
		r := newRig(t)
		for i := range 11 {
			r.write(table, put(number(i%3), text(fmt.Sprint("v", i)), null))
		}
		removeAll(t, r.glob("_delta_log", "0000000000000000000?.json"))
		wantRows(t, shown(peer.Read(r.path()).Rows), "a=v9 id=0", "a=v10 id=1", "a=v8 id=2")
		wantRows(t, shown(peer.Filter(r.path(), "a", "=", "v8")), "a=v8 id=2")
		if offset := peer.Txn(r.path(), "ctcast/t1/0"); offset != 110 {
			t.Errorf("delta-rs sees the offset %d, want 110", offset)
		}

		progress := r.stored()
		peer.Compact(r.path())
		peer.Vacuum(r.path())
		peer.Checkpoint(r.path())
		removeAll(t, r.glob("_delta_log", "0000000000000000001[01].*"))
		if got := r.reopened().stored(); !reflect.DeepEqual(got, progress) {
			t.Errorf("progress %+v, want %+v", got, progress)
		}
		for i := range 11 {
			r.write(table, drop(number(0), null, null), put(number(1), withheld, null), put(number(3), text(fmt.Sprint("w", i)), null))
		}
		wantRows(t, shown(peer.Read(r.path()).Rows), "a=v10 id=1", "a=v8 id=2", "a=w10 id=3")
	}
}

func TestACompactionDuringABatchLosesAndDoublesNothing(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	table := keyed(idColumn, textColumn("a"))
	r := newRig(t)
	disturbed := func(change target.Change, vacuum bool) error {
		return r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
			if peer.Compact(r.path()); vacuum {
				peer.Vacuum(r.path())
			}
			return tx.Apply(ctx, table, []target.Change{change})
		})
	}
	r.write(table, put(number(1), text("old")))
	r.write(table, put(number(2), text("old")))
	must(t, disturbed(put(number(3), text("old")), false))
	wantError(t, disturbed(put(number(1), text("new")), false), target.ErrConflict, "another engine")
	r.write(table, put(number(4), text("old")))
	wantError(t, disturbed(put(number(1), text("new")), true), target.ErrConflict, "vacuumed")
	r.write(table, put(number(1), text("new")))
	wantRows(t, shown(peer.Read(r.path()).Rows), "a=new id=1", "a=old id=2", "a=old id=3", "a=old id=4")
}

func TestATableThatTheUserMadeKeepsItsDefinition(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	table := keyed(idColumn, textColumn("a"))
	r := newRig(t)
	peer.Create(r.path(), `SELECT CAST(1 AS SMALLINT) AS "ID", 'old' AS a, column1 AS note FROM (VALUES ('mine'), (NULL)) LIMIT 1`)
	r.write(table, put(number(1), text("new")), put(number(2), text("added")))
	wantRows(t, shown(peer.Filter(r.path(), "a", ">", "")), "ID=1 a=new note=mine", "ID=2 a=added")
	for _, change := range []target.Change{put(number(70000), text("wide")), put(number(3), null)} {
		if _, refused := errors.AsType[*target.ValueError](r.try(table, change)); !refused {
			t.Errorf("%s was not refused", show(change.Row))
		}
	}
	must(t, r.attempt(func(ctx context.Context, tx target.Tx, _ target.Progress) error {
		return errors.Join(tx.Clear(ctx, users), tx.Apply(ctx, table, nil))
	}))
	if read := peer.Read(r.path()); len(read.Rows) != 0 || read.Types["ID"] != "short" || read.Types["note"] != "string" {
		t.Errorf("after a rebuild: %+v", read)
	}
}

func TestFeaturesThatAreOffOrUnusedAreAccepted(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	r, table := newRig(t), keyed(idColumn, source.Column{Name: "at", Kind: source.Millis})
	r.write(keyed(idColumn), put(number(1)))
	// That takes the table to writer version 4 for good.
	peer.SetProperty(r.path(), "delta.enableChangeDataFeed", "true")
	peer.SetProperty(r.path(), "delta.enableChangeDataFeed", "false")
	r.write(table, put(number(2), null))
	if features := r.tables["dbo/users"].log.Protocol.WriterFeatures; !slices.Contains(features, "changeDataFeed") {
		t.Errorf("the upgrade of the protocol left only %q", features)
	}
	peer.AddFeature(r.path(), "DeletionVectors")
	r.write(table, drop(number(1), null))
	wantRows(t, shown(peer.Query(r.path(), "SELECT * FROM t")), "id=2")
}

func TestFeaturesThatWeLackAreRefusedEvenWhenEnabledLater(t *testing.T) {
	t.Parallel()
	peer := deltalake.Start(t)
	for cause, enable := range map[string]func(path string){
		"delta.enableChangeDataFeed": func(path string) { peer.SetProperty(path, "delta.enableChangeDataFeed", "true") },
		"delta.appendOnly":           func(path string) { peer.SetProperty(path, "delta.appendOnly", "true") },
		"RetentionDuration": func(path string) {
			peer.SetProperty(path, "delta.setTransactionRetentionDuration", "interval 1 days")
		},
		"partition columns": func(path string) {
			removeAll(t, []string{path})
			peer.Create(path, "SELECT 1 AS id, 2 AS day", "day")
		},
		"nested": func(path string) {
			removeAll(t, []string{path})
			peer.Create(path, "SELECT 1 AS id, [2] AS list")
		},
	} {
		r := newRig(t)
		r.write(keyed(idColumn), put(number(1)))
		enable(r.path())
		entries := len(r.glob("_delta_log", "*.json"))
		wantError(t, r.try(keyed(idColumn), put(number(2))), target.ErrShape, cause)
		if len(r.glob("_delta_log", "*.json")) != entries {
			t.Errorf("%s: the log grew", cause)
		}
	}
}

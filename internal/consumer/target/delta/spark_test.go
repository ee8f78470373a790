package delta

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ctcast/ctcast/integration/peer/deltalake"
	"github.com/ctcast/ctcast/integration/peer/spark"
	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// sparkRows runs a query, in which %s stands for the table users.
func (r *rig) sparkRows(peer spark.Peer, query string) []string {
	r.t.Helper()
	var rows []deltalake.Row
	for _, row := range peer.SQL(strings.ReplaceAll(query, "%s", spark.Table(r.path()))) {
		rows = append(rows, deltalake.Row(row))
	}
	return shown(rows)
}

func inCalendar(peer spark.Peer, direction, mode string) spark.Peer {
	return peer.With("spark.sql.parquet.datetimeRebaseModeIn"+direction, mode).With("spark.sql.parquet.int96RebaseModeIn"+direction, mode)
}

func TestSparkReadsOldDatesInEveryCalendarModeAndWeReadItsLegacyFiles(t *testing.T) {
	t.Parallel()
	peer, r := spark.Start(t), newRig(t)
	// Only a history has a column of the type timestamp.
	table := keyed(source.Column{Name: "day", Kind: source.Date}, source.Column{Name: "at", Kind: source.DateTime, Scale: 6},
		source.Column{Name: target.ValidFrom, Kind: source.Millis}, source.Column{Name: target.ValidTo, Kind: source.Millis}, source.Column{Name: target.Current, Kind: source.Bool})
	table.Mode = target.History
	var ours, sparks []string
	var changes []target.Change
	for _, day := range []string{"0001-01-01", "0100-02-28", "0100-03-01", "1000-03-01", "1582-10-04", "1582-10-15", "1753-01-01", "1899-12-31", "9999-12-31"} {
		midnight, err := time.Parse(time.DateOnly, day)
		must(t, err)
		at := number(midnight.Unix() + 3723)
		change := put(number(midnight.Unix()/86400), at, at, null, number(1))
		changes, ours = append(changes, change), append(ours, show(change.Row))
		sparks = append(sparks, fmt.Sprintf("at=%[1]s 01:02:03 ctcast_current=true ctcast_valid_from=%[1]s 01:02:03 day=%[1]s", day))
	}
	r.write(table, changes[:4]...)
	r.write(table, changes[4:]...)
	for _, mode := range []string{"EXCEPTION", "LEGACY", "CORRECTED"} {
		wantRows(t, r.sparkRows(inCalendar(peer, "Read", mode), "SELECT * FROM %s"), sparks...)
	}
	legacy := inCalendar(inCalendar(peer, "Read", "LEGACY"), "Write", "LEGACY")
	wantRows(t, r.sparkRows(legacy, "SELECT * FROM %s WHERE day = DATE'0001-01-01' AND at = TIMESTAMP_NTZ'0001-01-01 01:02:03'"), sparks[0])

	r.sparkRows(legacy, "OPTIMIZE %s")
	wantRows(t, r.rows(table), ours...)
	r.limits.smallFiles = 1 // So upkeep rewrites Spark's file.
	r = r.reopened()
	r.write(table)
	if files := slices.Collect(maps.Keys(r.tables["dbo/users"].log.Files)); len(files) != 1 || !ownFile.MatchString(files[0]) {
		t.Fatalf("the files are %q", files)
	}
	wantRows(t, r.sparkRows(legacy, "SELECT * FROM %s"), sparks...)
}

func TestSparkCompactsEveryTypeWithoutAlteringARow(t *testing.T) {
	t.Parallel()
	peer, r := spark.Start(t), newRig(t)
	table := keyed(idColumn, textColumn("long"))
	long := strings.Repeat("é", 1000)
	rows := []source.Row{{number(0), text(long + "a")}, {number(1), text(long + "b")}}
	for _, e := range extremes() {
		table.Columns = append(table.Columns, e.column)
		rows[0], rows[1] = append(rows[0], e.low), append(rows[1], e.high)
	}
	r.write(table, put(rows[0]...))
	r.write(table, put(rows[1]...))
	wantRows(t, r.sparkRows(peer, "SELECT id FROM %s WHERE long = '"+long+"b'"), "id=1")
	r.sparkRows(peer, "OPTIMIZE %s")
	r = r.reopened()
	r.write(table, put(rows[0]...))
	var got []string
	must(t, r.Scan(t.Context(), table, func(row source.Row) error {
		got = append(got, fmt.Sprint(row))
		return nil
	}))
	wantRows(t, got, fmt.Sprint(rows[0]), fmt.Sprint(rows[1]))
}

func TestSparksDeleteAndRestoreStopReplayUntilTheyAreUndone(t *testing.T) {
	t.Parallel()
	peer, r, table := spark.Start(t), newRig(t), keyed(idColumn)
	r.write(table, put(number(1)), put(number(2)))
	r.write(table, put(number(3)))

	r.sparkRows(peer, "DELETE FROM %s WHERE id = 1")
	r.wantAltered(table, "in version 2; RESTORE it to version 1")
	r.sparkRows(peer, "RESTORE %s TO VERSION AS OF 1")
	r.write(table, put(number(4)))
	wantRows(t, r.rows(table), "1", "2", "3", "4")

	r.sparkRows(peer, "RESTORE %s TO VERSION AS OF 0")
	r.wantAltered(table, "in version 5")
	r.rebuild(table, put(number(7)))
	wantRows(t, r.sparkRows(peer, "SELECT * FROM %s"), "id=7")
}

func TestSparkAndWeTakeTurnsInATableThatListsFeaturesWithoutUsingThem(t *testing.T) {
	t.Parallel()
	peer, r := spark.Start(t), newRig(t)
	properties := "'delta.enableDeletionVectors' = 'true', 'delta.checkpointPolicy' = 'v2', 'delta.checkpointInterval' = '1', 'delta.enableChangeDataFeed' = 'true'"
	for _, feature := range []string{
		"rowTracking", "inCommitTimestamp", "typeWidening", "variantType", "allowColumnDefaults", "columnMapping", "checkConstraints", "generatedColumns", "identityColumns",
	} {
		properties += ", 'delta.feature." + feature + "' = 'supported'"
	}
	r.sparkRows(peer, "CREATE TABLE %s (id int) USING delta CLUSTER BY (id) TBLPROPERTIES ("+properties+")")
	table := keyed(idColumn, source.Column{Name: "at", Kind: source.Millis})
	wantError(t, r.try(table), target.ErrShape, "delta.enableChangeDataFeed, which ctcast cannot honour; set it to false")
	r.sparkRows(peer, "ALTER TABLE %s SET TBLPROPERTIES ('delta.enableChangeDataFeed' = 'false')")
	wantError(t, r.try(table), target.ErrShape, "CLUSTER BY NONE")
	r.sparkRows(peer, "ALTER TABLE %s CLUSTER BY NONE")
	r.write(table, put(number(1), null), put(number(2), null))
	r.write(table, put(number(3), null))
	if _, err := os.Stat(r.path("_delta_log", "._last_checkpoint.crc")); err == nil {
		t.Error("Spark's checksum of _last_checkpoint has outlived that file")
	}

	// Spark commits a deletion vector, and a V2 checkpoint that alone has the table.
	r.sparkRows(peer, "DELETE FROM %s WHERE id = 1")
	removeAll(t, r.glob("_delta_log", "0000000000000000000[0-4].*"))
	if len(r.glob("deletion_vector_*")) == 0 || len(r.glob("_delta_log", "_sidecars", "*.parquet")) == 0 {
		t.Fatalf("Spark wrote %q and %q", r.glob("*"), r.glob("_delta_log", "*"))
	}
	r.wantAltered(table, "not those that were replayed")
	wantError(t, r.Scan(t.Context(), table, collect(new([]string))), target.ErrUnreadable, "deletion vector")
	r = r.reopened()
	r.rebuild(table, put(number(1), null), put(number(2), null))
	r.write(table, put(number(5), null))

	// Now our checkpoint alone has it. Spark finds the numbers of the rows in order.
	removeAll(t, r.glob("_delta_log", "0000000000000000000[56].*"))
	r.sparkRows(peer, "ALTER TABLE %s SET TBLPROPERTIES ('delta.enableRowTracking' = 'true')")
	wantRows(t, r.sparkRows(peer, "SELECT id, _metadata.row_id FROM %s"), "id=1 row_id=3", "id=2 row_id=4", "id=5 row_id=5")
	wantError(t, r.try(table), target.ErrShape, "delta.enableRowTracking")
}

package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// unlogged runs a statement that leaves no change rows, with {} for the table.
func (d *db2) unlogged(table, statement string) {
	d.t.Helper()
	d.exec(`SET LOCAL session_replication_role = replica; ` + strings.ReplaceAll(statement, "{}", d.SQLName(table)))
}

func (d *db2) noteUtility(table, kind string) {
	d.t.Helper()
	d.exec(fmt.Sprintf(`INSERT INTO sim.utilities (target, kind) VALUES ('%s', '%s')`, d.SQLName(table), kind))
}

// mendsWhatLeavesATrace does each operation to a table of its own while ctcast is stopped.
func mendsWhatLeavesATrace(t *testing.T, layout db2Layout, own func(d *db2) map[string]func(table string)) {
	r, d := newDb2Rig(t, layout)
	alter := func(table, how string) { d.exec(`ALTER TABLE ` + d.SQLName(table) + ` ` + how) }
	deleteOne := func(table string) { r.exec(`DELETE FROM {` + table + `} WHERE "id" = 2`) }
	operations := own(d)
	operations["loaded"] = func(table string) {
		d.unlogged(table, `DELETE FROM {}; INSERT INTO {} VALUES (7, 'new')`)
		d.noteUtility(table, "R")
	}
	operations["uncaptured"] = func(table string) {
		alter(table, `DATA CAPTURE NONE`)
		deleteOne(table)
		alter(table, `DATA CAPTURE CHANGES`)
	}
	operations["stopped"] = func(table string) {
		d.exec(`INSERT INTO "ASN"."IBMSNAP_SIGNAL" VALUES (CURRENT_TIMESTAMP, 'CMD', 'CAPSTOP', '` + d.Name(table) + `', 'P')`)
		d.Capture()
		deleteOne(table)
		d.Capture()
		d.register(table, `STATE = 'A'`)
	}
	operations["retyped"] = func(table string) {
		alter(table, `ALTER COLUMN "name" SET DATA TYPE VARCHAR(1) USING left("name", 1)`)
		alter(table, `ALTER COLUMN "name" SET DATA TYPE `+text)
	}
	operations["rekeyed"] = func(table string) {
		// The duplicate's delete takes the other row out of the topic.
		d.exec(`DROP INDEX ` + d.SQLName(table+"_id"))
		r.exec(`INSERT INTO {`+table+`} VALUES (1, 'twin')`, `UPDATE {`+table+`} SET "id" = 5 WHERE "name" = 'twin'`,
			`CREATE UNIQUE INDEX "`+table+`_id" ON {`+table+`} ("id")`)
	}
	operations["harmless"] = func(table string) { alter(table, `DATA CAPTURE CHANGES`) }
	for table := range operations {
		r.exec(`CREATE TABLE {`+table+`} ("id" INTEGER NOT NULL, "name" `+text+`)`, `CREATE UNIQUE INDEX "`+table+`_id" ON {`+table+`} ("id")`,
			`INSERT INTO {`+table+`} VALUES (1, 'Ada')`)
	}
	d.setUp("*", nil)
	r.publish(0)
	for table, operate := range operations {
		// This change is still unread at the operation, and must not come back after it.
		r.exec(`INSERT INTO {` + table + `} VALUES (2, 'Bo')`)
		d.Capture()
		operate(table)
	}
	said := r.publish(0).Stderr
	for table := range operations {
		mended := strings.Contains(said, `as it differs from its topic" table=`+d.Name(table))
		if mended == (table == "harmless") {
			t.Errorf("%s is published again: %t", table, mended)
		}
	}
	r.MustRun("audit")
	r.wantLog("harmless", "r {id=1 name=Ada}", "c {id=2 name=Bo}")
	if again := r.publish(0).Stderr; strings.Contains(again, "compared") {
		t.Errorf("a trace is followed twice:\n%s", again)
	}
}

func TestDb2MendsWhatLeavesATrace(t *testing.T) {
	mendsWhatLeavesATrace(t, db2Layout{}, func(d *db2) map[string]func(string) {
		return map[string]func(string){"attached": func(table string) {
			// This is SET INTEGRITY, which does not alter the table.
			d.unlogged(table, `INSERT INTO {} VALUES (7, 'new'); INSERT INTO sim.partitions VALUES ('{}', '')`)
		}}
	})
}

func TestDb2OnZOSMendsWhatLeavesATrace(t *testing.T) {
	mendsWhatLeavesATrace(t, db2Layout{zOS: true}, func(d *db2) map[string]func(string) {
		return map[string]func(string){"discarded": func(table string) {
			d.unlogged(table, `DELETE FROM {} WHERE "id" = 1`)
			d.noteUtility(table, "W")
		}}
	})
}

func TestDb2MasksAndRowPermissionsHoldTheirTables(t *testing.T) {
	for name, layout := range map[string]db2Layout{"LUW": {}, "zOS": {zOS: true}} {
		t.Run(name, func(t *testing.T) {
			r, d := newDb2Rig(t, layout)
			held := map[string]string{"masked": `"name" has a mask`, "maskedcd": `"name" has a mask`, "filtered": "may hide rows", "filteredcd": "may hide rows"}
			tables := []string{"masked", "maskedcd", "filtered", "filteredcd", "disabled", "inactive"}
			for _, table := range tables {
				d.Create(table, []column{{"id", integer}, {"name", text}})
			}
			d.setUp("*", nil)
			d.exec(fmt.Sprintf(`INSERT INTO sim.column_access_control VALUES ('%s'), ('%s'), ('%s')`, d.SQLName("masked"), d.changeTable("maskedcd"), d.SQLName("disabled")))
			r.publish(0)

			// A mask is made without altering its table, and must be seen before the next refresh.
			running := r.Start("run", "--refresh-interval", "1h")
			r.exec(`INSERT INTO {masked} VALUES (1, 'open')`)
			r.Await("the row", func() bool { return len(r.log("masked")) == 1 })
			d.exec(fmt.Sprintf(`INSERT INTO sim.masks VALUES ('%s', 'name', 'Y')`, d.SQLName("masked")))
			r.exec(`INSERT INTO {masked} VALUES (2, 'hush')`)
			r.Await("the hold", func() bool { return r.record("masked").Has("hold") })
			running.Kill()
			r.wantLog("masked", "c {id=1 name=open}")

			d.exec(fmt.Sprintf(`INSERT INTO sim.masks VALUES ('%s', 'name', 'Y'), ('%s', 'name', 'N'), ('%s', 'name', 'Y')`,
				d.changeTable("maskedcd"), d.SQLName("disabled"), d.SQLName("inactive")))
			for _, table := range []string{d.SQLName("filtered"), d.changeTable("filteredcd")} {
				d.exec(`ALTER TABLE `+table+` ENABLE ROW LEVEL SECURITY`, `CREATE POLICY spare ON `+table+` USING (true)`)
			}
			for _, table := range tables[1:] {
				r.exec(`INSERT INTO {` + table + `} VALUES (2, 'hush')`)
			}
			r.publish(3)
			for _, table := range tables {
				cause, isHeld := held[table]
				if published := strings.Contains(fmt.Sprint(harness.Strings(r.log(table))), "hush"); published == isHeld {
					t.Errorf("%s has the events %q", table, harness.Strings(r.log(table)))
				}
				r.wantHold(table, cause)
			}
			r.Start("check").WantExit(3)

			r.Set("db2-exempt", d.Name("masked*")+",filtered,filteredcd")
			r.publish(0)
			r.MustRun("audit")
		})
	}
}

func TestDb2ChangeTableIsMadeLikeItsTable(t *testing.T) {
	r, d := newDb2Rig(t, db2Layout{})
	d.Create("notes", []column{{"id", integer}, {"wide", "VARCHAR(4 CODEUNITS32)"}, {"host", "VARCHAR(4) COLLATE sim.ebcdic"}, {"body", "LONG VARCHAR"}})
	script := func() string {
		return r.MustRun("setup-sql", "--source", d.adminURL, "--tables", d.Name("notes")).Stdout
	}
	first := script()
	for _, want := range []string{"INCLUDE LONGVAR COLUMNS;", "WITH NO DATA ORGANIZE BY ROW CCSID UNICODE;", "VOLATILE CARDINALITY;"} {
		if !strings.Contains(first, want) {
			t.Errorf("the script lacks %q:\n%s", want, first)
		}
	}
	d.Enable("notes")
	if again := script(); strings.Contains(again, "DATA CAPTURE") {
		t.Errorf("the script alters a table that is captured:\n%s", again)
	}
	r.publish(0)
	r.exec(`INSERT INTO {notes} VALUES (1, '日本語😀', 'a', 'long')`)
	r.publish(0)
	r.wantLog("notes", "c {body=long host=a id=1 wide=日本語😀}")

	r.exec(`ALTER TABLE {notes} ADD COLUMN "more" VARCHAR(2) COLLATE sim.codeunits32`)
	if advice := r.publish(0).Stderr; !strings.Contains(advice, "VARCHAR(2 CODEUNITS32);") {
		t.Errorf("the advice lacks the string units:\n%s", advice)
	}

	d.exec(`ALTER TABLE ` + d.SQLName("notes") + ` DATA CAPTURE CHANGES`)
	r.exec(`UPDATE {notes} SET "body" = 'longer'`)
	r.publish(3)
	r.wantHold("notes", "INCLUDE LONGVAR COLUMNS")
	d.Enable("notes")
	r.publish(0)
	r.MustRun("audit")

	d.exec(`ALTER TABLE ` + d.changeTable("notes") + ` ALTER COLUMN "host" SET DATA TYPE VARCHAR(4)`)
	r.publish(3)
	r.wantHold("notes", "in code page 37, but VARCHAR(4 OCTETS) in code page 1208 in its CD table")
}

package sqltarget_test

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

func TestATableOfAnotherShapeIsRefused(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		ignoringCase := "id text COLLATE NOCASE PRIMARY KEY"
		if s.isPostgres() {
			s.exec("CREATE COLLATION nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
		}
		for columns, reason := range map[string]string{
			"id text, v int":                      "needs a primary or unique key",
			"id text, v int, PRIMARY KEY (id, v)": "needs a primary or unique key",
			ignoringCase:                          "needs a primary or unique key",
			"id text PRIMARY KEY, v real":         `column "v" is `,
			"id text PRIMARY KEY, w int NOT NULL": `column "w" is not in the events`,
		} {
			s.exec("CREATE TABLE dbo.t (" + columns + ")")
			wantError(t, s.try(newTable("id nvarchar(5)", "v int"), "a|1"), target.ErrShape, reason)
			s.exec("DROP TABLE dbo.t")
		}
	})
}

func TestAUsersColumnInAnotherLetterCaseIsNotLeftEmpty(t *testing.T) {
	s := newPostgres(t)
	s.exec("CREATE TABLE dbo.t (id int PRIMARY KEY, UnitPrice int)")
	table := newTable("id int", "UnitPrice int")
	wantError(t, s.try(table, "1|1"), target.ErrShape, `"unitprice"`, `"UnitPrice"`)
	s.exec(`ALTER TABLE dbo.t RENAME unitprice TO "UnitPrice"`)
	s.apply(table, "1|1")
	s.apply(newTable("id int", "unitPrice int"), "1|2")
	s.want(`SELECT "UnitPrice", "unitPrice" FROM dbo.t`, "1|2")
}

func TestAnotherModeNeedsARebuild(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		latest, log := newTable("id int"), newTable("id int")
		log.Mode, log.Key = target.Log, nil
		s.apply(latest, "1")
		wantError(t, s.try(newHistory()), target.ErrShape, "--rebuild")
		wantError(t, s.try(log), target.ErrShape, "--rebuild")
		s.rebuild(log, "2", "2")
		s.want("SELECT id FROM dbo.t", "2", "2")
		wantError(t, s.try(latest), target.ErrShape, "--rebuild")
	})
}

func TestARebuildKeepsTheDefinitionOfAUsersTable(t *testing.T) {
	onEach(t, func(_ *testing.T, s *store) {
		s.exec("CREATE TABLE dbo.t (id int PRIMARY KEY, mine text DEFAULT 'x')")
		table := newTable("id int", "v int")
		s.apply(table, "1|1")
		s.rebuild(table, "2|2")
		s.want("SELECT id, mine, v FROM dbo.t", "2|x|2")
	})
}

func TestWhatWasDroppedIsNotRecreatedWithoutItsValues(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		table := newTable("id int", "v int")
		s.apply(table, "1|1")
		s.exec("ALTER TABLE dbo.t RENAME v TO away")
		wantError(t, s.try(table, "2|2"), target.ErrShape, `column "v" has been dropped`)
		s.exec("ALTER TABLE dbo.t RENAME away TO v")
		s.apply(table, "2|2")
		s.want("SELECT id, v FROM dbo.t", "1|1", "2|2")
		s.exec("DROP TABLE dbo.t")
		wantError(t, s.try(table, "3|3"), target.ErrShape, "table has been dropped")
		s.rebuild(table, "3|3")
		s.want("SELECT id, v FROM dbo.t", "3|3")
	})
}

func TestAColumnNarrowedBetweenBatchesDoesNotRound(t *testing.T) {
	s := newPostgres(t)
	table := newTable("id int", "v decimal(5,2)")
	s.apply(table, "1|1.50")
	s.exec("ALTER TABLE dbo.t ALTER v TYPE numeric(5,1)")
	wantRefusal(t, s.try(table, "2|1.55"), 0, "v")
}

func TestATableWithoutColumnsIsNotTakenForMissing(t *testing.T) {
	s := newPostgres(t)
	s.exec("CREATE TABLE dbo.t ()")
	wantError(t, s.try(newTable("id int"), "1"), target.ErrShape)
}

func TestNamesStayText(t *testing.T) {
	onEach(t, func(_ *testing.T, s *store) {
		table := newTable(`Entry "No" int`, "größe; -- ?1 $1 %s int", "select int")
		table.Name.Table = `Order "Details"'; $1 %d`
		s.apply(table, "1|2|3")
		s.apply(table, "1|?|4")
		s.want(`SELECT "Entry ""No""", "größe; -- ?1 $1 %s", "select" FROM dbo."Order ""Details""'; $1 %d"`, "1|2|4")
	})
}

func TestColumnsThatCannotKeepTheirNamesGetSubstitutes(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		long := strings.Repeat("é", 32)
		s.apply(newTable("id int", "a int"), "1|1")
		table := newTable("id int", "a int", "A int", long+"1 int", long+"2 int", "xmin int")
		s.apply(table, "2|1|2|3|4|5")
		s.apply(newTable("id int", "A int"), "2|6")
		rows := s.scan(table)
		if len(rows) != 2 || !slices.ContainsFunc(rows, func(row source.Row) bool { return sameRow(row, parseRow(t, table, "2|1|6|3|4|5")) }) {
			t.Errorf("the rows are %v", rows)
		}
		s.want("SELECT id, a, "+s.either("xmin_ct"+digest("xmin"), "A_ct"+digest("A"))+" FROM dbo.t", "1|1|NULL", s.either("2|1|5", "2|1|6"))
	})
}

func digest(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:8])
}

func TestTableNamesThatWerePlacedBadlyAreAllReported(t *testing.T) {
	s := newSQLite(t)
	_, err := s.Progress(t.Context(), []target.Name{
		{Schema: "sales", Table: "Orders"}, {Schema: "dbo", Table: "sales_orders"}, {Schema: "dbo", Table: "sqlite_x"},
	})
	wantError(t, err, target.ErrShape, "sales.Orders", "dbo.sales_orders", "dbo.sqlite_x")
	s.want("SELECT name FROM sqlite_master")
}

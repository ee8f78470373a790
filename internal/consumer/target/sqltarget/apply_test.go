package sqltarget_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

func TestRandomNetChangesEndLikeAMap(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		table := newTable("v int", "a nvarchar(2)", "b int", "w int")
		table.Key, table.Columns[1].Nullable, table.Columns[2].Nullable = []int{2, 1}, true, true
		var keys []string
		for _, a := range []string{"NULL", "a", "A", "a "} {
			keys = append(keys, a+"|NULL", a+"|1", a+"|2")
		}
		random, model := rand.New(rand.NewPCG(1, 2)), map[string][2]string{}
		for round := range 12 {
			var changes []string
			for _, i := range random.Perm(len(keys))[:8] {
				key, v := keys[i], fmt.Sprint(round)
				old, exists := model[key]
				switch random.IntN(3) {
				case 0:
					changes = append(changes, "delete ?|"+key+"|?")
					delete(model, key)
				case 1:
					if changes = append(changes, v+"|"+key+"|?"); !exists {
						old[1] = "NULL"
					}
					model[key] = [2]string{v, old[1]}
				default:
					changes, model[key] = append(changes, "NULL|"+key+"|"+v), [2]string{"NULL", v}
				}
			}
			s.apply(table, changes...)
			var want []string
			for key, values := range model {
				want = append(want, values[0]+"|"+key+"|"+values[1])
			}
			s.want("SELECT v, a, b, w FROM dbo.t", want...)
		}
	})
}

func TestAnApplySeesThoseBeforeItInTheBatch(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		table := newTable("id int", "n int", "body nvarchar(max)")
		var first, second []string
		for id := range 600 {
			first, second = append(first, fmt.Sprint(id, "|1|kept")), append(second, fmt.Sprint(id, "|2|?"))
		}
		check(t, s.batch(table.Name, s.applying(table, first...), s.applying(table, second[:40]...), s.applying(table, "delete 7")))
		s.want("SELECT n, body, count(*) FROM dbo.t GROUP BY n, body", "1|kept|560", "2|kept|39")
	})
}

func TestATableOfOnlyItsKeyTakesARowTwice(t *testing.T) {
	onEach(t, func(_ *testing.T, s *store) {
		table := newTable("id int")
		s.apply(table, "1")
		s.apply(table, "1", "2")
		s.want("SELECT id FROM dbo.t", "1", "2")
	})
}

func TestVersionsOfASchemaAreMatchedByName(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		older, newer := newTable("id int", "a int"), newTable("b int", "id int")
		newer.Key = []int{1}
		s.apply(older, "1|10", "2|20")
		s.apply(newer, "11|1", "31|3")
		s.want("SELECT id, a, b FROM dbo.t", "1|10|11", "2|20|NULL", "3|NULL|31")
		if rows := s.scan(newTable("id int", "absent int")); len(rows) != 3 || rows[0][1].State != source.Null {
			t.Errorf("read back %v", rows)
		}
	})
}

func TestALogKeepsEqualRows(t *testing.T) {
	onEach(t, func(_ *testing.T, s *store) {
		table := newTable("v int")
		table.Mode, table.Key = target.Log, nil
		s.apply(table, "1", "1", "NULL")
		s.apply(table, "1")
		s.want("SELECT v FROM dbo.t", "1", "1", "1", "NULL")
	})
}

func newHistory() *target.Table {
	table := newTable("id int", "body nvarchar(max)", target.Position+" nvarchar(60)", target.ValidFrom+" datetime",
		target.ValidTo+" datetime", target.Current+" bit", target.Deleted+" bit")
	table.Mode, table.Columns[0].Nullable = target.History, true
	return table
}

func TestHistoryClosesTheCurrentVersionAndInheritsFromIt(t *testing.T) {
	const day1, day2, day3 = "2031-01-01T00:00:00.000", "2031-01-02T00:00:00.000", "2031-01-03T00:00:00.000"
	onEach(t, func(_ *testing.T, s *store) {
		table := newHistory()
		s.apply(table, "next 1|a|01|"+day1+"|"+day1+"|0|0", "1|b|02|"+day1+"|NULL|1|0",
			"next NULL|n|03|"+day1+"|NULL|1|0", "next 3|same|04|"+day1+"|NULL|1|0")
		s.apply(table, "next 1|?|05|"+day2+"|"+day3+"|0|0", "1|c|06|"+day3+"|NULL|1|1",
			"next NULL|m|07|"+day3+"|NULL|1|0", "next 4|?|08|"+day3+"|NULL|1|0")
		s.want("SELECT id, body, substr(CAST(ctcast_valid_to AS text), 10, 1), CAST(ctcast_current AS int), CAST(ctcast_deleted AS int) FROM dbo.t",
			"1|a|1|0|0", "1|b|2|0|0", "1|b|3|0|0", "1|c|NULL|1|1", "NULL|n|3|0|0", "NULL|m|NULL|1|0", "3|same|NULL|1|0", "4|NULL|NULL|1|0")
	})
}

func TestABrokenConstraintNamesItsRecordAndStoresNothing(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		s.exec("CREATE TABLE dbo.t (id int PRIMARY KEY, v text)")
		table, rows := newTable("id int", "v nvarchar(9)"), make([]string, 100)
		for i := range rows {
			rows[i] = fmt.Sprint(i, "|fine")
		}
		rows[71] = "71|s3cret"
		s.exec("CREATE UNIQUE INDEX once ON dbo.t (v) WHERE v <> 'fine'; INSERT INTO dbo.t VALUES (-1, 's3cret')")
		err := s.try(table, rows...)
		if wantRefusal(t, err, 71, ""); strings.Contains(fmt.Sprint(err), "s3cret") {
			t.Errorf("the error quotes the value: %v", err)
		}
		s.want("SELECT id FROM dbo.t", "-1")
		if p := s.progress(table.Name); p.Batch != 0 {
			t.Errorf("progress moved to %v", p)
		}
	})
}

func TestIdentityValuesAreKeptAndGeneratedColumnsSkipped(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		s.exec("CREATE TABLE dbo.t (id " + s.either("int GENERATED ALWAYS AS IDENTITY", "INTEGER") + " PRIMARY KEY, n int, " +
			"twice int GENERATED ALWAYS AS (2 * n) STORED, mine text NOT NULL DEFAULT 'x')")
		table := newTable("id int", "n int", "twice int")
		s.apply(table, "70|1|0")
		s.apply(table, "70|4|0")
		s.want("SELECT id, n, twice, mine FROM dbo.t", "70|4|8|x")
		if rows := s.scan(table); len(rows) != 1 || rows[0][1].Int != 4 || rows[0][2].State != source.Unavailable {
			t.Errorf("the generated column should be read as unavailable: %v", rows)
		}
	})
}

func TestLookupFindsOnlyTheKeysGiven(t *testing.T) {
	onEach(t, func(t *testing.T, s *store) {
		table := newTable("id nvarchar(3)")
		wantError(t, s.Scan(t.Context(), table, nil), target.ErrNoTable, "dbo.t")
		table.Columns[0].Nullable = true
		rows, keys := []string{"NULL", "a"}, []source.Row{parseRow(t, table, "NULL"), parseRow(t, table, "A"), parseRow(t, table, "too long")}
		for i := range 130 {
			rows, keys = append(rows, fmt.Sprint(i)), append(keys, parseRow(t, table, fmt.Sprint(i+10)))
		}
		s.apply(table, rows...)
		found := 0
		check(t, s.Lookup(t.Context(), table, keys, func(source.Row) error {
			found++
			return nil
		}))
		if found != 121 {
			t.Errorf("found %d rows, want NULL and 10 to 129", found)
		}
	})
}

package drift_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/integration/harness"
)

// size returns the last number in the parentheses of the column's type.
func (c column) size() int {
	n, _ := strconv.Atoi(regexp.MustCompile(`(\d+)\)`).FindStringSubmatch(c.sqlType)[1])
	return n
}

// as returns the column with another type.
func (c column) as(format string, args ...any) column {
	c.sqlType = fmt.Sprintf(format, args...)
	return c
}

// alterColumn takes a key's constraint away meanwhile, as SQL Server demands.
func (e *event) alterColumn(c column) {
	t := e.table
	statement := fmt.Sprintf("ALTER TABLE %s ALTER COLUMN %s", t, c)
	e.logf("%s", statement)
	if c.name == t.key {
		statement = fmt.Sprintf("BEGIN TRANSACTION; %s; %s; %s; COMMIT", e.dropKeySQL(), statement, e.addKeySQL())
	}
	e.Exec(statement)
	*t.column(c.name) = c
}

func (e *event) dropKeySQL() string {
	name := harness.Value[string](e.Env, "SELECT name FROM sys.indexes WHERE object_id = OBJECT_ID(@p1) AND is_unique_constraint = 1", e.table.String())
	return fmt.Sprintf("ALTER TABLE %s DROP CONSTRAINT %s", e.table, name)
}

func (e *event) addKeySQL() string {
	return fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s UNIQUE (%s)", e.table, e.newName("unique"), e.table.key)
}

func widenText(e *event) {
	e.begin()
	note := e.table.column("note")
	e.alterColumn(note.as("varchar(%d)", note.size()+10))
}

func widenInteger(e *event) {
	e.begin()
	e.alterColumn(e.table.column("n").as("bigint"))
}

func allowNull(e *event) {
	e.begin()
	n := *e.table.column("n")
	n.required = false
	e.alterColumn(n)
}

func addIndexAndConstraints(e *event) {
	e.begin()
	name := e.newName("extra")
	e.execf(`CREATE INDEX %[2]s ON %[1]s (note); ALTER TABLE %[1]s ADD CONSTRAINT %[2]s_check CHECK (n >= 0);
		ALTER TABLE %[1]s ADD CONSTRAINT %[2]s_default DEFAULT 'none' FOR note`, e.table, name)
	e.tidy = func() {
		e.execf("DROP INDEX %[2]s ON %[1]s; ALTER TABLE %[1]s DROP CONSTRAINT %[2]s_check, %[2]s_default", e.table, name)
	}
}

func rebuildIndexes(e *event) {
	e.begin()
	for _, t := range e.tables() {
		e.execf([]string{"ALTER INDEX ALL ON %s REBUILD", "ALTER TABLE %s REBUILD"}[e.random.IntN(2)], t)
	}
}

func addUncapturedColumn(e *event) {
	e.begin()
	e.execf("ALTER TABLE %s ADD uncaptured int NULL", e.table)
	e.tidy = func() { e.execf("ALTER TABLE %s DROP COLUMN uncaptured", e.table) }
}

func addCapturedColumn(e *event) {
	e.begin()
	added := column{name: e.newName("added"), sqlType: "int"}
	e.table.columns = append(e.table.columns, added)
	e.execf("ALTER TABLE %[1]s ADD %s\nGO\nUPDATE %[1]s SET %[3]s = id WHERE id %% 2 = 0", e.table, added, added.name)
	e.mayBeSeen()
	e.addInstance()
}

// addInstance leaves the old instance until ctcast has switched.
func (e *event) addInstance() {
	old := e.table.instance
	e.enableCDC(e.table)
	e.tidy = func() {
		e.awaitState("the switch", func(state harness.Offsets) bool {
			return recordOf(state, e.table).Text("capture.name") == e.table.instance
		})
		e.DisableCDC(e.table.String(), old)
	}
}

// fillLastColumn publishes values in a column that the workload does not need, and returns it.
func (e *event) fillLastColumn() column {
	last := e.table.columns[len(e.table.columns)-1]
	e.execf("UPDATE %s SET %s = %d WHERE id <= %d", e.table, last.name, e.next(), coldRows)
	e.catchUp()
	return last
}

// dropColumn adds another column too, so that there is always one to drop.
func dropColumn(e *event) {
	dropped := e.fillLastColumn()
	e.begin()
	e.swapColumns(dropped, column{name: e.newName("added"), sqlType: "int"})
}

func replaceColumn(e *event) {
	dropped := e.fillLastColumn()
	e.begin()
	e.swapColumns(dropped, dropped)
}

func (e *event) swapColumns(dropped, added column) {
	e.execf("ALTER TABLE %s DROP COLUMN %s", e.table, dropped.name)
	e.mayBeSeen()
	e.execf("ALTER TABLE %s ADD %s", e.table, added)
	e.table.columns = append(slices.DeleteFunc(e.table.columns, func(c column) bool { return c == dropped }), added)
	e.addInstance()
}

// conversion returns a column with a type that changes its stored values.
type conversion func(*event) column

func padText(e *event) column {
	tag := e.table.column("tag")
	_, collation, _ := strings.Cut(tag.sqlType, ")")
	return tag.as("char(%d)%s", tag.size()+1, collation)
}

func roundTime(e *event) column {
	stamp := e.table.column("stamp")
	return stamp.as("datetime2(%d)", e.fewerDigits(stamp.size(), 6))
}

func roundDecimal(e *event) column {
	price := e.table.column("price")
	return price.as("decimal(9,%d)", e.fewerDigits(price.size(), 4))
}

// fewerDigits starts again when none are left.
func (e *event) fewerDigits(digits, most int) int {
	if digits == 0 {
		return most
	}
	return e.random.IntN(digits)
}

func changeCodePage(e *event) column { return inOtherCodePage(e.table.column("city")) }

func changeKeyCodePage(e *event) column {
	e.execf("UPDATE %s SET tag = N'ÅЖ%d' WHERE id = 1", e.table, e.next()%100)
	return inOtherCodePage(e.table.column("tag"))
}

const cyrillic = " COLLATE Cyrillic_General_CI_AS"

func (t *table) hasOtherCodePage() bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return strings.HasSuffix(c.sqlType, cyrillic) })
}

func inOtherCodePage(c *column) column {
	if plain, was := strings.CutSuffix(c.sqlType, cyrillic); was {
		return c.as("%s", plain)
	}
	return c.as("%s", c.sqlType+cyrillic)
}

func swapNumberAndText(e *event) column {
	grade := e.table.column("grade")
	if grade.sqlType == "int" {
		return grade.as("varchar(12)")
	}
	return grade.as("int")
}

// convert alters a column whose published values it changes, and returns what the column was.
func (e *event) convert(to conversion) column {
	next := to(e)
	was := *e.table.column(next.name)
	e.execf("DELETE %s WHERE id = %d; %s", e.table, coldRows, e.table.insert(coldRows, e.next()))
	e.catchUp()
	e.begin()
	e.alterColumn(next)
	return was
}

func alter(to conversion) func(*event) {
	return func(e *event) {
		was := e.convert(to)
		e.undo = func() { e.alterBack(was) }
	}
}

func alterAndBack(to conversion) func(*event) {
	return func(e *event) {
		was := e.convert(to)
		e.mayBeSeen()
		e.alterBack(was)
	}
}

// alterBack keeps a padded column's length, which its values now fill.
func (e *event) alterBack(was column) {
	if now := e.table.column(was.name); strings.HasPrefix(now.sqlType, "char") {
		was.sqlType = strings.Replace(was.sqlType, strconv.Itoa(was.size()), strconv.Itoa(now.size()), 1)
	}
	e.alterColumn(was)
}

func inKey(happen func(*event)) func(*event) {
	return func(e *event) {
		e.table = e.badges
		happen(e)
	}
}

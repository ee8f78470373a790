package bench_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

const (
	table                 = "dbo.orders"
	changesPerTransaction = 100

	createSQL = `CREATE TABLE dbo.orders (
		id int PRIMARY KEY, customer bigint NOT NULL, reference uniqueidentifier NOT NULL, quantity int NOT NULL,
		price decimal(12, 2) NOT NULL, weight float, paid bit NOT NULL, status varchar(20) NOT NULL,
		address nvarchar(100), placed datetime2(3) NOT NULL, due date, note varchar(max))`

	// insertSQL takes the first and last id, the last without a note, and the size of a note.
	insertSQL = `INSERT dbo.orders SELECT value, value * 7, NEWID(), 1, value %% 10000 / 100.0, value / 8.0, value %% 2, 'placed',
		CONCAT(value %% 997, N' Königstraße, Flat ', value %% 89, N', Stuttgart'), DATEADD(second, value, CAST('2030-01-01' AS datetime2(3))),
		'2030-02-01', CASE WHEN value > %[3]d THEN REPLICATE(CAST(NEWID() AS varchar(max)), %[4]d / 36) END
		FROM GENERATE_SERIES(%[1]d, %[2]d);`

	// Of every five rows, three are updated and two deleted.
	changeSQL = `UPDATE dbo.orders SET quantity = 2, status = 'shipped' WHERE id BETWEEN %[1]d AND %[2]d AND id %% 5 < 3;
		DELETE dbo.orders WHERE id BETWEEN %[1]d AND %[2]d AND id %% 5 IN (2, 3);`
)

// history returns what happens to a row: each event's operation and quantity,
// and two dashes for a tombstone.
func (c contents) history(id int) string {
	switch c.kind {
	case mixed:
		return [...]string{"c1u2", "c1u2", "c1u2d2--", "c1d1--", "c1"}[id%5]
	case existing:
		return "r1"
	case oltp:
		return oltpHistory
	default:
		return "c1"
	}
}

// rows returns the highest id. The lowest is 1.
func (c contents) rows() int {
	switch c.kind {
	case mixed:
		return c.events / 2
	case oltp:
		return c.untimedRows() + c.events/changesPerRow
	default:
		return c.untimedRows() + c.events
	}
}

// untimedRows come first in a steady workload, and give each table an event.
func (c contents) untimedRows() int {
	if !c.steady() {
		return 0
	}
	return (c.active + changesPerTransaction - 1) / changesPerTransaction * changesPerTransaction
}

func (c contents) activeTables() []string {
	tables := []string{table}
	for i := 1; i < c.active; i++ {
		tables = append(tables, fmt.Sprint(table, i))
	}
	return tables
}

func (c contents) insert(first, last int) string {
	if c.noteBytes == 0 {
		return fmt.Sprintf(insertSQL, first, last, last, 0)
	}
	return fmt.Sprintf(insertSQL, first, last, 0, c.noteBytes)
}

// source is a filled database, which any number of runs can read.
type source struct {
	contents
	*scope
	env *harness.Env
	// Debezium reads the rows from markedID on, which change after markedLSN.
	markedID  int
	markedLSN string
	rehearsal *rehearsal
}

func newEnv(tb testing.TB, options ...harness.Option) *harness.Env {
	needProcFiles(tb)
	harness.Build(tb, "cmd/ctcast")
	env := harness.New(tb, options...)
	env.Set("poll-interval", "")
	env.Set("refresh-interval", "")
	env.Exec(createSQL)
	return env
}

func newSource(tb testing.TB, o options, c contents) *source {
	var kafka []harness.Option
	if o.realKafka {
		kafka = append(kafka, harness.RealKafka())
	}
	s := &source{contents: c, scope: newScope(tb), markedID: 1}
	s.env = newEnv(s.scope, kafka...)
	if c.kind != oneCommit && !c.steady() {
		skipped := int(float64(c.rows()) * (1 - o.debeziumShare))
		s.markedID += skipped - skipped%changesPerTransaction
	}
	if c.kind == existing {
		s.insertAll()
	}
	s.createTables()
	s.mark()
	switch {
	case c.steady():
	case c.kind == mixed:
		s.writeMixed()
	case c.kind == oltp:
		s.writeOLTP()
	case c.kind == oneCommit:
		s.insertAll()
	}
	s.env.Capture()
	return s
}

func (s *source) createTables() {
	s.env.Exec("CREATE TABLE dbo.marks (id int PRIMARY KEY)")
	s.env.EnableCDC("dbo.marks")
	s.env.EnableCDC(table)
	for i := 1; i < s.active+s.idle; i++ {
		name := fmt.Sprint(table, i)
		s.env.Exec(strings.ReplaceAll(createSQL, table, name))
		s.env.EnableCDC(name)
	}
}

// mark takes the LSN of a commit that no contender publishes.
func (s *source) mark() {
	s.env.Exec("INSERT dbo.marks SELECT COUNT(*) FROM dbo.marks")
	s.env.Capture()
	s.markedLSN = s.env.MaxLSN()
}

func (s *source) writeMixed() {
	const rows = changesPerTransaction / 2
	tables := s.activeTables()
	for first := 1; first <= s.rows(); first += rows {
		if first == s.markedID {
			s.mark()
		}
		last := first + rows - 1
		script := s.insert(first, last) + fmt.Sprintf(changeSQL, first, last)
		s.env.Exec("BEGIN TRANSACTION;" + strings.ReplaceAll(script, table, tables[first/rows%len(tables)]) + "COMMIT")
	}
}

func (s *source) insertAll() {
	const rows = 50_000
	tx, err := s.env.DB.BeginTx(s.Context(), nil)
	must(s, err)
	for first := 1; first <= s.rows(); first += rows {
		_, err := tx.ExecContext(s.Context(), s.insert(first, min(first+rows-1, s.rows())))
		must(s, err)
	}
	must(s, tx.Commit())
}

// scope is a part of a test whose servers and processes can be released early.
type scope struct {
	testing.TB
	cleanups []func()
}

func newScope(tb testing.TB) *scope {
	s := &scope{TB: tb}
	tb.Cleanup(s.close)
	return s
}

func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *scope) close() {
	for len(s.cleanups) > 0 {
		last := s.cleanups[len(s.cleanups)-1]
		s.cleanups = s.cleanups[:len(s.cleanups)-1]
		last()
	}
	s.cleanups = nil
}

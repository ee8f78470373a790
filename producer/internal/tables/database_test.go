package tables_test

import (
	"slices"
	"strconv"

	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// database is a source in miniature. Its rows have a small number for a key and
// another for a value, and each commit has the next number, from 01 on.
type database struct {
	tables []*sourceTable
	head   byte
	// history changes when the database is restored.
	history source.Mark
	lastID  int
}

type sourceTable struct {
	source.Table
	rows    map[int]int
	changes []change
	// cleaned is the last commit that cleanup has removed, and trace counts changes that left no change row.
	cleaned byte
	trace   int
}

// change has the value zero for a delete.
type change struct {
	at         source.Position
	key, value int
}

func commitAt(number byte) source.Position { return source.NewPosition([]byte{number}, nil) }

func (d *database) now() source.Position { return commitAt(d.head) }

func (d *database) table(name string) *sourceTable {
	for _, t := range d.tables {
		if t.Name == name {
			return t
		}
	}
	return nil
}

func (d *database) originOf(t *tables.Table) *sourceTable {
	for _, candidate := range d.tables {
		if t.Origin() != nil && candidate.ID == t.Origin().ID {
			return candidate
		}
	}
	return nil
}

func (d *database) newID() string {
	d.lastID++
	return strconv.Itoa(d.lastID)
}

func (d *database) create(name string, start source.Position, keys []source.Key) {
	t := &sourceTable{Table: source.Table{ID: d.newID(), Schema: "dbo", Name: name}, rows: map[int]int{}}
	t.Captures = []source.Capture{{ID: d.newID(), Name: name + "_1", Start: start, Keys: keys, Columns: []source.Column{column("id")}}}
	d.tables = append(d.tables, t)
}

func column(name string) source.Column {
	return source.Column{Name: name, SQLType: "int", Kind: source.Int32}
}

// recapture gives a table a further capture, which has the key and these other columns.
func (d *database) recapture(t *sourceTable, start source.Position, columns []string) {
	id := d.newID()
	capture := source.Capture{ID: id, Name: t.Name + "_" + id, Version: id, Start: start, Keys: t.Captures[0].Keys}
	for _, name := range append([]string{"id"}, columns...) {
		capture.Columns = append(capture.Columns, column(name))
	}
	t.Captures = append(t.Captures, capture)
}

// commit sets some keys to a new value, or with deleting removes them.
func (d *database) commit(t *sourceTable, keys []int, deleting bool) {
	d.head++
	for i, key := range keys {
		c := change{at: source.NewPosition([]byte{d.head}, []byte{byte(i + 1)}), key: key}
		if !deleting {
			c.value = len(t.changes) + int(d.head)
		}
		t.changes = append(t.changes, c)
		apply(t.rows, c.key, c.value)
	}
}

func apply(rows map[int]int, key, value int) {
	rows[key] = value
	if value == 0 {
		delete(rows, key)
	}
}

// restore takes the database back to an earlier commit. It changes a row too, as the last backup would.
func (d *database) restore(to byte) {
	d.head = to
	d.history += "'"
	for _, t := range d.tables {
		t.changes = slices.DeleteFunc(t.changes, func(c change) bool { return d.now().Before(c.at) })
		t.cleaned = min(t.cleaned, to)
		for i := range t.Captures {
			if d.now().Before(t.Captures[i].Start) {
				t.Captures[i].Start = d.now()
			}
		}
		t.changeUnseen()
	}
}

// changeUnseen inserts or deletes a row that no change touches, without a change row.
func (t *sourceTable) changeUnseen() {
	const key = 9
	apply(t.rows, key, 1-t.rows[key])
}

// list returns a listing that later changes to the database leave alone.
func (d *database) list() (listed []source.Table) {
	for _, t := range d.tables {
		table := t.Table
		table.Captures = slices.Clone(t.Captures)
		listed = append(listed, table)
	}
	return listed
}

// changesBetween returns those after one position and up to another.
func (t *sourceTable) changesBetween(after, until source.Position) (found []change) {
	for _, c := range t.changes {
		if after.Before(c.at) && !until.Before(c.at) && commitAt(t.cleaned).Before(c.at) {
			found = append(found, c)
		}
	}
	return found
}

// memo changes with each cleanup.
func (t *sourceTable) memo() source.Memo { return source.Memo(strconv.Itoa(int(t.cleaned))) }

package store

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
)

// Definition returns the table without its rows: the same pointer until the table is altered.
func (t *Table) Definition() *Table {
	if t.definition == nil {
		return t
	}
	return t.definition
}

// Len returns the number of rows.
func (t *Table) Len() int { return t.Indexes[0].Len() }

// Rows yields every row, in the order of the clustered index.
func (t *Table) Rows() iter.Seq[Row] { return t.Indexes[0].Scan(nil, false) }

// Clustered returns the clustered index, or the heap.
func (t *Table) Clustered() *Index { return t.Indexes[0] }

// PrimaryKey returns the index of the primary key, or nil.
func (t *Table) PrimaryKey() *Index {
	for _, ix := range t.Indexes {
		if ix.Primary {
			return ix
		}
	}
	return nil
}

// Index returns the index of that name, or nil.
func (t *Table) Index(name string) *Index {
	for _, ix := range t.Indexes {
		if ix.Name != "" && SameName(t.collation, ix.Name, name) {
			return ix
		}
	}
	return nil
}

// Column returns the position of the column of that name, or -1.
func (t *Table) Column(name string) int {
	if i := slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Columns, func(c Column) bool { return SameName(t.collation, c.Name, name) })
}

// ColumnByID returns the position of the column with that column_id, or -1.
func (t *Table) ColumnByID(id int32) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.ID == id })
}

// SameName reports whether two identifiers are equal under a collation.
func SameName(c *sqltype.Collation, a, b string) bool {
	if isASCII(a) && isASCII(b) && !strings.EqualFold(strings.TrimRight(a, " "), strings.TrimRight(b, " ")) {
		return false // the common case, decided without allocating
	}
	return a == b || c.Fold(a) == c.Fold(b)
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

// NewRows returns n rows of NULLs in one allocation, with room for their hidden ids.
func (t *Table) NewRows(n int) []Row {
	width := len(t.Columns)
	values := make([]sqltype.Value, n*(width+1))
	rows := make([]Row, n)
	for i := range rows {
		rows[i], values = values[:width:width+1], values[width+1:]
	}
	return rows
}

// NextIdentity uses up a value of the table's identity column.
func (t *Table) NextIdentity(id *Identity) int64 {
	return id.Seed + (t.counters.identities.Add(1)-1)*id.Step
}

// SkipIdentity makes sure that later identity values lie beyond an explicit one.
func (t *Table) SkipIdentity(id *Identity, used int64) {
	if n := (used-id.Seed)/id.Step + 1; n > t.counters.identities.Load() {
		t.counters.identities.Store(n)
	}
}

// fork returns a copy whose rows can be changed.
func (t *Table) fork() *Table {
	next := *t
	next.Indexes = make([]*Index, len(t.Indexes))
	for i, ix := range t.Indexes {
		next.Indexes[i] = ix.fork()
	}
	return &next
}

// draft returns a copy whose definition can be changed.
func (t *Table) draft() *Table {
	next := t.fork()
	next.Columns = slices.Clone(t.Columns)
	next.ForeignKeys = slices.Clone(t.ForeignKeys)
	next.Checks = slices.Clone(t.Checks)
	for _, ix := range next.Indexes {
		ix.Keys, ix.Included, ix.Storage = slices.Clone(ix.Keys), slices.Clone(ix.Included), slices.Clone(ix.Storage)
	}
	return next
}

// finish numbers a draft's new columns and indexes, and fills from rows those indexes that have no tree.
func (t *Table) finish(rows iter.Seq[Row]) error {
	for i := range t.Columns {
		if t.Columns[i].ID == 0 {
			t.Columns[i].ID = t.lastColumnID + 1
		}
		t.lastColumnID = max(t.lastColumnID, t.Columns[i].ID)
	}
	if err := t.arrangeIndexes(); err != nil {
		return err
	}
	for _, ix := range t.Indexes {
		if ix.tree == nil {
			if err := t.build(ix, rows); err != nil {
				return err
			}
		}
	}
	definition := *t
	definition.definition, definition.Indexes = nil, nil
	for _, ix := range t.Indexes {
		definition.Indexes = append(definition.Indexes, &Index{IndexSpec: ix.IndexSpec, ID: ix.ID})
	}
	t.definition = &definition
	return nil
}

// arrangeIndexes puts the clustered index, or else the heap, first.
func (t *Table) arrangeIndexes() error {
	first := &Index{}
	var others []*Index
	last := int32(1)
	for _, ix := range t.Indexes {
		switch {
		case ix.Clustered && first.Clustered:
			return sqltype.Errorf(1902, "Cannot create more than one clustered index on table '%s'. Drop the existing clustered index '%s' before creating another.", t.Name, first.Name)
		case ix.Clustered:
			first, ix.ID = ix, 1
		case len(ix.Keys) > 0:
			others, last = append(others, ix), max(last, ix.ID)
		case !first.Clustered:
			first = ix
		}
	}
	for _, ix := range others {
		if ix.ID == 0 {
			last++
			ix.ID = last
		}
	}
	t.Indexes = append([]*Index{first}, others...)
	return nil
}

func (t *Table) build(ix *Index, rows iter.Seq[Row]) error {
	if err := ix.prepare(t); err != nil {
		return err
	}
	for row := range rows {
		if !ix.includes(row) {
			continue
		}
		if _, taken := ix.tree.Load(row); taken {
			return sqltype.Errorf(1505, "The CREATE UNIQUE INDEX statement terminated because a duplicate key was found for the object name '%s' and the index name '%s'. The duplicate key value is (%s).",
				t.Name, ix.Name, ix.keyText(t, row))
		}
	}
	return nil
}

// RemoveColumn takes a column that no index uses out of a definition being altered.
func (t *Table) RemoveColumn(position int) {
	t.Columns = slices.Delete(t.Columns, position, position+1)
	shift := func(p *int) {
		if *p > position {
			*p--
		}
	}
	for _, ix := range t.Indexes {
		for i := range ix.Keys {
			shift(&ix.Keys[i].Column)
		}
		for i := range ix.Included {
			shift(&ix.Included[i])
		}
	}
}

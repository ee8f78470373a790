package sqltarget

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
)

// storedTable is what a batch knows of one table. Each batch reads the definition
// anew, because a column that someone has narrowed would round values without an error.
type storedTable struct {
	name target.Name
	id   string
	// from is the progress at which the batch found it.
	from   target.Progress
	known  knownColumns
	latest latestStarts
	// versions are the schema versions that the batch has applied.
	versions []*target.Table
	// definition is nil until it is needed, and while there is no such table.
	definition *definition
}

// definition is a Shape whose columns can be found by name.
type definition struct {
	*Shape
	names  Names
	quoted string
	byName map[string]*Column
}

func (d *definition) column(name string) *Column { return d.byName[d.names.Fold(name)] }

// describe returns nil if there is no such table.
func (d *database) describe(ctx context.Context, db Querier, name target.Name) (*definition, error) {
	quoted, err := d.dialect.Table(name)
	if err != nil {
		return nil, shapeError("%v", err)
	}
	shape, err := d.dialect.Describe(ctx, db, name)
	if err != nil || shape == nil {
		return nil, d.explain("read the table's definition", err)
	}
	def := &definition{Shape: shape, names: d.dialect, quoted: quoted, byName: map[string]*Column{}}
	for i := range shape.Columns {
		column := &shape.Columns[i]
		column.Quoted, _ = d.dialect.Column(column.Name) // the database has accepted it
		def.byName[d.dialect.Fold(column.Name)] = column
	}
	return def, nil
}

func (b *batch) refresh(ctx context.Context, stored *storedTable) (err error) {
	stored.definition, err = b.db.describe(ctx, b.tx, stored.name)
	return err
}

// owns reports whether a column is as ctcast made it, and so is ctcast's to change.
func (s *storedTable) owns(column *Column) bool {
	made := s.known[s.definition.names.Fold(column.Name)]
	return made != "" && made == column.Type.SQL
}

func (b *batch) Clear(ctx context.Context, name target.Name) error {
	stored, err := b.claimed(name)
	if err != nil {
		return err
	}
	if err := b.refresh(ctx, stored); err != nil {
		return err
	}
	stored.latest = latestStarts{}
	def := stored.definition
	if def != nil && slices.ContainsFunc(def.Columns, func(c Column) bool { return !stored.owns(&c) }) {
		maps.DeleteFunc(stored.known, func(name, _ string) bool { return def.byName[name] == nil })
		return b.exec(ctx, "empty the table", "DELETE FROM "+def.quoted)
	}
	stored.definition = nil
	stored.known = knownColumns{}
	if def == nil {
		return nil
	}
	return b.exec(ctx, "drop the table", "DROP TABLE "+def.quoted)
}

// wantedColumns returns the columns as a new table would have them.
func (d *database) wantedColumns(table *target.Table) ([]Column, error) {
	columns := make([]Column, len(table.Columns))
	var problems []string
	for i, column := range table.Columns {
		key := slices.Contains(table.Key, i) || table.Mode == target.History && column.Name == target.Position
		columns[i] = Column{Name: column.Name, NotNull: key && !column.Nullable}
		var err error
		columns[i].Quoted, err = d.dialect.Column(column.Name)
		if err == nil {
			columns[i].Type, err = d.dialect.TypeOf(column, key)
		}
		if err != nil {
			problems = append(problems, fmt.Sprintf("column %q: %v", column.Name, err))
		}
	}
	if len(problems) > 0 {
		return nil, shapeError("%s; leave such columns out of the table's columns setting, or replay into another kind of target",
			strings.Join(problems, "; "))
	}
	return columns, nil
}

// uniqueKey returns the indexes of the columns that identify a stored row.
func uniqueKey(table *target.Table) []int {
	if table.Mode == target.History {
		return append(slices.Clone(table.Key), indexOf(table, target.Position))
	}
	return table.Key
}

// define makes the stored table ready for the rows of one version of its schema,
// and returns that version with the stored names of its columns.
func (b *batch) define(ctx context.Context, stored *storedTable, table *target.Table) (*target.Table, error) {
	if stored.definition == nil {
		if err := b.refresh(ctx, stored); err != nil {
			return nil, err
		}
	}
	table = b.db.respell(stored.definition, table)
	return table, b.fit(ctx, stored, table)
}

// fit creates or alters the stored table so that it takes the rows of one version.
func (b *batch) fit(ctx context.Context, stored *storedTable, table *target.Table) error {
	wanted, err := b.db.wantedColumns(table)
	if err != nil {
		return err
	}
	var statements []string
	made := wanted
	if stored.definition == nil {
		statements, err = b.creation(ctx, stored, table, wanted)
	} else {
		statements, made, err = b.alterations(stored, table, wanted)
	}
	if err != nil {
		return err
	}
	if len(statements) > 0 {
		if err := b.exec(ctx, "define the table", statements...); err != nil {
			return err
		}
		if err := b.refresh(ctx, stored); err != nil {
			return err
		}
	}
	if err := checkColumns(stored.definition, table); err != nil {
		return err
	}
	stored.remember(wanted, made)
	return nil
}

// remember adds the written columns to the known ones, with a type for those that ctcast made.
func (s *storedTable) remember(written, made []Column) {
	def := s.definition
	for _, column := range written {
		name := def.names.Fold(column.Name)
		if _, known := s.known[name]; !known {
			s.known[name] = ""
		}
	}
	for _, column := range made {
		s.known[def.names.Fold(column.Name)] = def.column(column.Name).Type.SQL
	}
}

// creation returns the statements that create a table. It refuses if the table once had rows.
func (b *batch) creation(ctx context.Context, stored *storedTable, table *target.Table, columns []Column) ([]string, error) {
	if stored.from.Batch == 0 { // No batch was committed, so no row is lost.
		clear(stored.known)
	}
	if len(stored.known) > 0 {
		return nil, shapeError("the table has been dropped, and with it the rows replayed so far; put it back, or replay with --rebuild")
	}
	quoted, err := b.db.dialect.Table(table.Name)
	if err == nil {
		err = b.db.explain("create the table's schema", b.db.dialect.PrepareTable(ctx, b.tx, table.Name))
	}
	return createTable(b.db.dialect, quoted, columns, pick(columns, uniqueKey(table))), err
}

func createTable(catalog Catalog, quoted string, columns, key []Column) []string {
	create := "CREATE TABLE " + quoted + " (" + list(0, len(columns), func(i int) string { return declaration(columns[i]) })
	if len(key) == 0 {
		return []string{create + ")"}
	}
	if indexer, ok := catalog.(KeyIndexer); ok {
		if index := indexer.KeyIndex(quoted, key); index != "" {
			return []string{create + ")", index}
		}
	}
	constraint := "PRIMARY KEY"
	if slices.ContainsFunc(key, func(c Column) bool { return !c.NotNull }) {
		constraint = "UNIQUE"
	}
	return []string{create + ", " + constraint + " (" + list(0, len(key), func(i int) string { return key[i].Quoted }) + "))"}
}

func declaration(column Column) string {
	if column.NotNull {
		return column.Quoted + " " + column.Type.SQL + " NOT NULL"
	}
	return column.Quoted + " " + column.Type.SQL + " NULL"
}

// alterations returns the statements that add and widen columns, and those columns.
func (b *batch) alterations(stored *storedTable, table *target.Table, wanted []Column) (statements []string, made []Column, err error) {
	def, dialect := stored.definition, b.db.dialect
	if err := checkKey(def, table); err != nil {
		return nil, nil, err
	}
	for i, want := range wanted {
		var more []string
		_, written := stored.known[dialect.Fold(want.Name)]
		switch have := def.column(want.Name); {
		case have == nil && written:
			return nil, nil, shapeError("column %q has been dropped, and with it the values replayed so far; put it back, or replay with --rebuild", want.Name)
		case have == nil:
			if err := checkSpelling(stored, table, want.Name); err != nil {
				return nil, nil, err
			}
			more = []string{"ALTER TABLE " + def.quoted + " ADD " + declaration(want)}
		case stored.owns(have):
			if to, ok := wider(dialect, have.Type, want.Type, slices.Contains(table.Key, i)); ok {
				more = dialect.Widen(def.quoted, *have, to)
			}
		}
		if len(more) > 0 {
			statements = append(statements, more...)
			made = append(made, want)
		}
	}
	return statements, made, nil
}

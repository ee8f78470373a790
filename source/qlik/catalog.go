package qlik

import (
	"context"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

type tableName struct{ schema, name string }

func (n tableName) String() string { return n.schema + "." + n.name }

func (s *Source) qualify(n tableName) string { return s.db.Qualify(n.schema, n.name) }

// definition is any table of the database.
type definition struct {
	tableName
	// identity tells it from an earlier table of its name, where the host can.
	identity string
	columns  []column
	indexes  []index
}

type column struct {
	source.Column
	unordered bool
	guard     string
}

type index struct {
	name    string
	unique  bool
	columns []string
}

func (d *definition) column(name string) *column {
	if i := slices.IndexFunc(d.columns, func(c column) bool { return c.Name == name }); i >= 0 {
		return &d.columns[i]
	}
	return nil
}

func (s *Source) readColumns(ctx context.Context, statement string, params *sqlreader.Params) (tables []*definition, err error) {
	err = s.db.Query(ctx, statement, params, func(r sqlreader.Record) error {
		name := tableName{string(r[0].Bytes()), string(r[1].Bytes())}
		if len(tables) == 0 || tables[len(tables)-1].tableName != name {
			tables = append(tables, &definition{tableName: name, identity: r[2].Text()})
		}
		sqlType := declared{name: r[4].Text(), length: int(r[5].Int()), precision: int(r[6].Int()), scale: int(r[7].Int())}
		if r[7].IsNull() {
			sqlType.scale = -1
		}
		c := column{Column: sqlType.column(string(r[3].Bytes())), unordered: r[9].Int() != 0, guard: r[10].Text()}
		c.Nullable = r[8].Int() != 0
		last := tables[len(tables)-1]
		last.columns = append(last.columns, c)
		return nil
	})
	return tables, err
}

func (s *Source) readIndexes(ctx context.Context, tables map[tableName]*definition) error {
	err := s.db.Query(ctx, s.host.indexesSQL, nil, func(r sqlreader.Record) error {
		t := tables[tableName{string(r[0].Bytes()), string(r[1].Bytes())}]
		if t == nil {
			return nil
		}
		if name := r[2].Text(); len(t.indexes) == 0 || t.indexes[len(t.indexes)-1].name != name {
			t.indexes = append(t.indexes, index{name: name, unique: r[3].Int() != 0})
		}
		last := &t.indexes[len(t.indexes)-1]
		last.columns = append(last.columns, string(r[4].Bytes()))
		return nil
	})
	if s.host.keysOnly && !sqlreader.Passing(err) {
		return nil // some warehouses lack these views, and each table then asks for its key
	}
	return err
}

// readCatalog returns the change tables, and the names of the tables that have none.
func (s *Source) readCatalog(ctx context.Context) (tracked []*changeTable, untracked []tableName, err error) {
	all, err := s.readColumns(ctx, s.host.columnsSQL, nil)
	if err != nil {
		return nil, nil, err
	}
	byName := make(map[tableName]*definition, len(all))
	for _, d := range all {
		byName[d.tableName] = d
	}
	if err := s.readIndexes(ctx, byName); err != nil {
		return nil, nil, err
	}
	paired := map[tableName]bool{}
	for _, d := range all {
		stem := len(d.name) - len(s.cfg.Suffix)
		if stem <= 0 || !strings.EqualFold(d.name[stem:], s.cfg.Suffix) {
			continue
		}
		name := tableName{d.schema, d.name[:stem]}
		if t := s.newChangeTable(name, d, byName[name]); t.loaded != nil || t.sequence != nil {
			tracked, paired[name], paired[d.tableName] = append(tracked, t), true, true
		}
	}
	for _, d := range all {
		if !paired[d.tableName] {
			untracked = append(untracked, d.tableName)
		}
	}
	return tracked, untracked, nil
}

// Tables lists the tables that have a change table.
func (s *Source) Tables(ctx context.Context) ([]source.Table, error) {
	tracked, _, err := s.readCatalog(ctx)
	if err != nil {
		return nil, err
	}
	s.addDeclaredKeys(tracked)
	tables, catalog := make([]source.Table, len(tracked)), make(map[string]*changeTable, len(tracked))
	for i, t := range tracked {
		t.setVersion()
		catalog[t.capture.ID] = t
		tables[i] = source.Table{ID: s.qualify(t.of), Schema: t.of.schema, Name: t.of.name, Captures: []source.Capture{t.capture}}
	}
	s.catalog.Store(&catalog)
	s.keepWatches(catalog)
	return tables, nil
}

// Untracked says of each table without a change table how it gets one.
func (s *Source) Untracked(ctx context.Context) (map[string]string, error) {
	_, names, err := s.readCatalog(ctx)
	untracked := make(map[string]string, len(names))
	for _, name := range names {
		untracked[name.String()] = "the Replicate task with Store Changes turned on (if it is, set --qlik-suffix to the task's suffix)"
	}
	return untracked, err
}

// verify fails if a table's columns are no longer those that were read by.
func (s *Source) verify(ctx context.Context, listed *definition) error {
	statement, params := s.only(s.host.columnsSQL, listed.tableName)
	now, err := s.readColumns(ctx, statement, params)
	if err == nil && (len(now) != 1 || now[0].identity != listed.identity || !slices.Equal(now[0].columns, listed.columns)) {
		return source.Errorf(source.ErrCatalogChanged, "table %q was altered or dropped", listed.String())
	}
	return err
}

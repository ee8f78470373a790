package db2

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

type tableName struct{ schema, name string }

func (n tableName) String() string { return n.schema + "." + n.name }

func nameAt(record sqlreader.Record, i int) tableName {
	return tableName{record[i].Text(), record[i+1].Text()}
}

func (s *Source) quoted(n tableName) string { return s.db.Qualify(n.schema, n.name) }

// table is a user's table or a CD table, as the catalog has it.
type table struct {
	tableName
	created, altered string
	// dataCapture is Y for DATA CAPTURE CHANGES, and L if that includes LONG columns.
	dataCapture string
	// scheme is A, E or U for text in ASCII, EBCDIC or Unicode, if the catalog says.
	scheme string
	// filtered says that the table has row access control.
	filtered bool
	// masksAltered is empty unless a mask is in force, on the masked columns.
	masksAltered string
	masked       []string
	columns      []column
	indexes      []index
}

func (t *table) logged() bool { return t.dataCapture == "Y" || t.dataCapture == "L" }

// logs reports whether the log has a column's values.
func (t *table) logs(c column) bool { return t.dataCapture == "L" || t.logged() && !c.isLong() }

type index struct {
	name tableName
	// rule is P for the primary key and D where duplicates are allowed.
	rule    string
	columns []string
}

func (t *table) column(name string) (column, bool) {
	i := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
	if i < 0 {
		return column{}, false
	}
	return t.columns[i], true
}

// listTables returns the tables that meet a condition on T, without their definitions.
func (s *Source) listTables(ctx context.Context, where string, params *sqlreader.Params) (map[tableName]*table, error) {
	p, err := s.findPlatform(ctx)
	if err != nil {
		return nil, err
	}
	tables := map[tableName]*table{}
	err = s.db.Query(ctx, `SELECT TSCHEMA, TNAME, CREATED, ALTERED, LOGGED, SCHEME, FILTERED, MASKED FROM `+p.tables+` T WHERE `+where, params, func(r sqlreader.Record) error {
		tables[nameAt(r, 0)] = &table{tableName: nameAt(r, 0), created: r[2].Text(), altered: r[3].Text(),
			dataCapture: r[4].Text(), scheme: r[5].Text(), filtered: r[6].Int() == 1, masksAltered: r[7].Text()}
		return nil
	})
	return tables, s.forControl(err)
}

// defineTables is listTables with their columns, masks and indexes.
func (s *Source) defineTables(ctx context.Context, where string, params *sqlreader.Params) (map[tableName]*table, error) {
	tables, err := s.listTables(ctx, where, params)
	if err != nil {
		return nil, err
	}
	p := s.platform.Load()
	err = s.db.Query(ctx, `SELECT TSCHEMA, TNAME, CNAME, CTYPE, CLENGTH, CSCALE, CNULLS, SUBTYPE, CPAGE, UNITS, UNITSLENGTH FROM `+p.columns+
		` T WHERE `+where+` ORDER BY TSCHEMA, TNAME, PLACE`,
		params, func(r sqlreader.Record) error {
			if t := tables[nameAt(r, 0)]; t != nil {
				t.columns = append(t.columns, column{name: r[2].Text(), typeName: r[3].Text(),
					length: int(r[4].Int()), scale: int(r[5].Int()), nullable: r[6].Text() == "Y",
					subtype: r[7].Text(), codePage: int(r[8].Int()), units: r[9].Text(), unitsLength: int(r[10].Int())})
			}
			return nil
		})
	if err != nil {
		return nil, s.forControl(err)
	}
	err = s.db.Query(ctx, `SELECT TSCHEMA, TNAME, CNAME FROM `+p.masks+` T WHERE `+where, params, func(r sqlreader.Record) error {
		if t := tables[nameAt(r, 0)]; t != nil && t.masksAltered != "" {
			t.masked = append(t.masked, r[2].Text())
		}
		return nil
	})
	if err != nil {
		return nil, s.forControl(err)
	}
	err = s.db.Query(ctx, `SELECT TSCHEMA, TNAME, KSCHEMA, KNAME, KRULE, CNAME FROM `+p.keys+` T WHERE `+where+` ORDER BY KSCHEMA, KNAME, PLACE`,
		params, func(r sqlreader.Record) error {
			if t := tables[nameAt(r, 0)]; t != nil {
				if len(t.indexes) == 0 || t.indexes[len(t.indexes)-1].name != nameAt(r, 2) {
					t.indexes = append(t.indexes, index{name: nameAt(r, 2), rule: r[4].Text()})
				}
				last := &t.indexes[len(t.indexes)-1]
				last.columns = append(last.columns, r[5].Text())
			}
			return nil
		})
	return tables, s.forControl(err)
}

// listing is what Tables last found.
type listing struct {
	// captures are by their ID.
	captures      map[string]*capture
	registrations map[tableName]registration
}

// Tables lists the registered tables.
func (s *Source) Tables(ctx context.Context) ([]source.Table, error) {
	// The registrations come first, so that a definition is never older than its stamp.
	registrations, err := s.registrations(ctx, "", nil)
	if err != nil {
		return nil, err
	}
	p, err := s.progress(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := s.defineTables(ctx, fmt.Sprintf(`(TSCHEMA, TNAME) IN (SELECT SOURCE_OWNER, SOURCE_TABLE FROM %[1]s UNION SELECT PHYS_CHANGE_OWNER, PHYS_CHANGE_TABLE FROM %[1]s)`,
		s.control("REGISTER")), nil)
	if err != nil {
		return nil, err
	}
	found := &listing{captures: map[string]*capture{}, registrations: registrations}
	var captures []*capture
	for _, name := range sortedNames(registrations) {
		if origin := tables[name]; origin != nil {
			c := s.newCapture(registrations[name], origin, tables[registrations[name].changes])
			found.captures[c.ID] = c
			captures = append(captures, c)
		}
	}
	if err := s.findStarts(ctx, p, captures); err != nil {
		return nil, err
	}
	if err := s.findTraces(ctx, captures); err != nil {
		return nil, err
	}
	listed := make([]source.Table, len(captures))
	for i, c := range captures {
		listed[i] = c.asTable()
	}
	s.listing.Store(found)
	return listed, nil
}

func sortedNames[V any](byName map[tableName]V) []tableName {
	return slices.SortedFunc(maps.Keys(byName), func(a, b tableName) int { return strings.Compare(a.String(), b.String()) })
}

// resolve finds what the last listing knows of a capture.
func (s *Source) resolve(wanted *source.Capture) (*capture, error) {
	var found *capture
	if last := s.listing.Load(); last != nil {
		found = last.captures[wanted.ID]
	}
	if found == nil || found.Version != wanted.Version {
		return nil, errChanged(wanted.Name)
	}
	return found, found.Fault
}

func errChanged(name string) error {
	return source.Errorf(source.ErrCatalogChanged, "the registration or the definition of %s has changed", name)
}

func (s *Source) locate(wanted *source.Capture) (sqlreader.Table, error) {
	c, err := s.resolve(wanted)
	if err != nil {
		return sqlreader.Table{}, err
	}
	return sqlreader.Table{
		Name:           s.quoted(c.origin.tableName),
		Estimate:       `SELECT ESTIMATE FROM ` + s.platform.Load().tables + ` T WHERE TSCHEMA = ? AND TNAME = ?`,
		EstimateParams: s.db.Params(c.origin.schema, c.origin.name),
		Verify: func(ctx context.Context, known source.Mark) error {
			_, _, err := s.recheck(ctx, c, known)
			return err
		},
	}, nil
}

// CheckRowsVisible fails if access control may hide rows of the table, which is a
// fault of its capture.
func (s *Source) CheckRowsVisible(_ context.Context, wanted *source.Capture) error {
	_, err := s.resolve(wanted)
	return err
}

// unregistered returns the users' tables that Capture does not know. Without
// control tables that is all of them.
func (s *Source) unregistered(ctx context.Context) (map[tableName]*table, error) {
	tables, err := s.listTables(ctx, `TSCHEMA NOT LIKE 'SYS%' AND TNAME NOT LIKE 'IBMSNAP%' AND TNAME NOT LIKE 'IBMQREP%'`, nil)
	if err != nil {
		return nil, err
	}
	registrations, err := s.registrations(ctx, "", nil)
	if sqlreader.Temporary(err) {
		return nil, err
	}
	for name, r := range registrations {
		delete(tables, name)
		delete(tables, r.changes)
	}
	return tables, nil
}

// Untracked maps the tables that are not registered to the way to register them.
func (s *Source) Untracked(ctx context.Context) (map[string]string, error) {
	tables, err := s.unregistered(ctx)
	remedies := make(map[string]string, len(tables))
	for name := range tables {
		remedies[name.String()] = "the script that `ctcast setup-sql` prints"
	}
	return remedies, err
}

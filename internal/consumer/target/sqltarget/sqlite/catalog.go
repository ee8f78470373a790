package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
)

// flatten makes one name of two, as SQLite has no schemas.
func (d dialect) flatten(name target.Name) string {
	if schema := d.Fold(name.Schema); schema == "dbo" || schema == "main" {
		return name.Table
	}
	return name.Schema + "_" + name.Table
}

func (d dialect) Table(name target.Name) (string, error) {
	flat := d.flatten(name)
	if strings.HasPrefix(d.Fold(flat), "sqlite_") {
		return "", errors.New("SQLite keeps names that start with sqlite_ for itself")
	}
	return d.Quote(flat)
}

func (d dialect) Column(name string) (string, error) { return d.Quote(name) }

// Fold knows the case of ASCII letters only, like SQLite.
func (dialect) Fold(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

func (dialect) PrepareTable(context.Context, sqltarget.Tx, target.Name) error { return nil }

// rowID is the condition that column c is the table's row id, which has no index
// and takes NULL as a request for the next number.
const rowID = `(c.pk = 1 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk'))`

const columnsQuery = `SELECT c.name, c.type, c."notnull" OR ` + rowID + `, c.dflt_value IS NOT NULL, ` + rowID + `, c.hidden > 0
FROM pragma_table_xinfo(?1) c ORDER BY c.cid`

// keysQuery leaves out indexes on expressions, and those that ignore letter case.
const keysQuery = `SELECT i.name, c.name FROM pragma_index_list(?1) i, pragma_index_info(i.name) c
WHERE i."unique" AND NOT i.partial
	AND NOT EXISTS (SELECT 1 FROM pragma_index_xinfo(i.name) WHERE key AND (name IS NULL OR upper(coll) <> 'BINARY'))
UNION ALL SELECT '', c.name FROM pragma_table_xinfo(?1) c WHERE ` + rowID + `
ORDER BY 1`

func (d dialect) Describe(ctx context.Context, db sqltarget.Querier, name target.Name) (*sqltarget.Shape, error) {
	shape := &sqltarget.Shape{}
	err := sqltarget.Query(ctx, db, func(rows *sql.Rows) error {
		var c sqltarget.Column
		var declared string
		err := rows.Scan(&c.Name, &declared, &c.NotNull, &c.Default, &c.Identity, &c.Generated)
		c.Type = storedType(declared)
		shape.Columns = append(shape.Columns, c)
		return err
	}, columnsQuery, d.flatten(name))
	if err != nil || len(shape.Columns) == 0 {
		return nil, err
	}
	shape.Keys, err = sqltarget.QueryKeys(ctx, db, keysQuery, d.flatten(name))
	return shape, err
}

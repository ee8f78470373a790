package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
)

// maxNameBytes is where PostgreSQL would cut a name without an error.
const maxNameBytes = 63

func (d dialect) name(name string) (string, error) {
	quoted, err := d.Quote(name)
	if len(name) > maxNameBytes {
		err = fmt.Errorf("the name has %d bytes, and PostgreSQL keeps only %d", len(name), maxNameBytes)
	}
	return quoted, err
}

func (d dialect) Table(name target.Name) (string, error) {
	schema, schemaErr := d.name(name.Schema)
	if strings.HasPrefix(name.Schema, "pg_") {
		schemaErr = errors.New("PostgreSQL keeps schemas that start with pg_ for itself")
	}
	table, tableErr := d.name(name.Table)
	return schema + "." + table, errors.Join(schemaErr, tableErr)
}

func (d dialect) Column(name string) (string, error) {
	if slices.Contains([]string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}, name) {
		return "", errors.New("PostgreSQL keeps that name for a system column")
	}
	return d.name(name)
}

func (dialect) Fold(name string) string { return name }

// PrepareTable creates the schema, and renames any index that has the table's name.
// Tables and indexes share names, so the key of orders would block a table orders_pkey.
func (d dialect) PrepareTable(ctx context.Context, tx sqltarget.Tx, name target.Name) error {
	// IF NOT EXISTS would need the right to create schemas even if it exists.
	var hasSchema, hasIndex bool
	err := tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1), EXISTS ("+named+" AND "+isIndex+")",
		name.Schema, name.Table).Scan(&hasSchema, &hasIndex)
	schema, schemaErr := d.name(name.Schema)
	table, tableErr := d.name(name.Table)
	if err := errors.Join(err, schemaErr, tableErr); err != nil {
		return err
	}
	switch {
	case !hasSchema:
		_, err = tx.ExecContext(ctx, "CREATE SCHEMA "+schema)
	case hasIndex:
		substitute, _ := d.name(target.Substitute(name.Table)) // every store takes it
		_, err = tx.ExecContext(ctx, "ALTER INDEX "+schema+"."+table+" RENAME TO "+substitute)
	}
	return err
}

const (
	named    = `SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2`
	isIndex  = `c.relkind IN ('i', 'I')`
	relation = `(` + named + ` AND NOT ` + isIndex + `)`
)

// columnsQuery sees through a domain to its base type.
const columnsQuery = `SELECT a.attname, format_type(a.atttypid, a.atttypmod),
	coalesce(base.typname, t.typname), greatest(a.atttypmod, t.typtypmod),
	a.attnotnull OR t.typnotnull, a.atthasdef OR t.typdefault IS NOT NULL, a.attidentity <> '', a.attgenerated <> ''
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid LEFT JOIN pg_type base ON base.oid = t.typbasetype
WHERE a.attrelid = ` + relation + ` AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum`

// keysQuery lists the indexes that ON CONFLICT can use and that compare bytes.
const keysQuery = `SELECT i.indexrelid::bigint, a.attname
FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
WHERE i.indrelid = ` + relation + ` AND i.indisunique AND i.indisvalid AND i.indimmediate AND i.indpred IS NULL AND i.indexprs IS NULL
	AND NOT EXISTS (SELECT FROM pg_collation c WHERE c.oid = ANY (i.indcollation) AND NOT c.collisdeterministic)
ORDER BY 1, a.attnum`

func (dialect) Describe(ctx context.Context, db sqltarget.Querier, name target.Name) (*sqltarget.Shape, error) {
	var shape *sqltarget.Shape
	err := sqltarget.Query(ctx, db, func(*sql.Rows) error {
		shape = &sqltarget.Shape{} // a table may have no columns
		return nil
	}, relation, name.Schema, name.Table)
	if err != nil || shape == nil {
		return nil, err
	}
	err = sqltarget.Query(ctx, db, func(rows *sql.Rows) error {
		var c sqltarget.Column
		var declared, base string
		var modifier int
		err := rows.Scan(&c.Name, &declared, &base, &modifier, &c.NotNull, &c.Default, &c.Identity, &c.Generated)
		c.Type = storedType(base, modifier)
		c.Type.SQL = declared
		shape.Columns = append(shape.Columns, c)
		return err
	}, columnsQuery, name.Schema, name.Table)
	if err != nil {
		return nil, err
	}
	shape.Keys, err = sqltarget.QueryKeys(ctx, db, keysQuery, name.Schema, name.Table)
	return shape, err
}

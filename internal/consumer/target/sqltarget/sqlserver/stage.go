package sqlserver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"

	mssql "github.com/microsoft/go-mssqldb"

	"github.com/ctcast/ctcast/internal/consumer/target/sqltarget"
	"github.com/ctcast/ctcast/source"
)

const stageTable = "#ctcast_stage"

// stage is the temporary table that holds the rows of one Write, as "s". Its
// columns are numbered, since tempdb may compare names by another collation.
type stage struct {
	*sqltarget.Rows
	// variants has an entry for each sql_variant column.
	variants map[int]*variants
}

func (d *dialect) newStage(rows *sqltarget.Rows) *stage {
	s := &stage{Rows: rows, variants: map[int]*variants{}}
	for i, column := range rows.Columns {
		if column.Type.Kind == source.Variant {
			s.variants[i] = &variants{collation: d.collation, byTag: map[string]sqltarget.Type{}}
		}
	}
	return s
}

func stagedName(i int) string { return fmt.Sprintf("c%d", i) }

func (s *stage) create(ctx context.Context, tx sqltarget.Tx) error {
	columns := s.List(0, func(i int) string {
		declared := carrier(s.Columns[i].Type)
		if strings.HasPrefix(declared, "nvarchar") {
			declared += " COLLATE DATABASE_DEFAULT"
		}
		return stagedName(i) + " " + declared + " NULL"
	})
	// Without arguments the driver sends a plain batch, which the table outlives.
	_, err := tx.ExecContext(ctx, fmt.Sprintf("DROP TABLE IF EXISTS %[1]s; CREATE TABLE %[1]s (%s)", stageTable, columns))
	return err
}

func (s *stage) fill(ctx context.Context, tx sqltarget.Tx) (err error) {
	names := make([]string, len(s.Columns))
	for i := range names {
		names[i] = stagedName(i)
	}
	bulk, err := tx.PrepareContext(ctx, mssql.CopyIn(stageTable, mssql.BulkOptions{Tablock: true}, names...))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, bulk.Close()) }()
	args := make([]any, len(names))
	for _, row := range s.Values {
		for i, v := range row {
			args[i] = s.encode(i, v)
		}
		if _, err := bulk.ExecContext(ctx, args...); err != nil {
			return err
		}
	}
	_, err = bulk.ExecContext(ctx) // ends the copy
	return err
}

func (s *stage) encode(i int, v source.Value) driver.Value {
	switch t := &s.Columns[i].Type; {
	case v.State != source.Present:
		return nil
	case t.Kind == source.Variant:
		return s.variants[i].encode(v)
	default:
		return sqltarget.ToDriver(*t, v)
	}
}

// value returns the expression for the value of Columns[i], once the stage is filled.
func (s *stage) value(i int) string {
	if vs := s.variants[i]; vs != nil {
		return vs.cast("s." + stagedName(i))
	}
	return cast("s."+stagedName(i), s.Columns[i].Type)
}

func (s *stage) loss(i int) (condition, advice string) {
	if vs := s.variants[i]; vs != nil {
		return vs.loss(stagedName(i))
	}
	return loss(stagedName(i), s.Columns[i].Type)
}

// verify refuses the rows if any value would not arrive in its column as it is.
func (s *stage) verify(ctx context.Context, tx sqltarget.Tx) error {
	var branches strings.Builder
	for i := range s.Columns {
		if condition, _ := s.loss(i); condition != "" {
			fmt.Fprintf(&branches, " WHEN %s THEN %d", condition, i)
		}
	}
	if branches.Len() == 0 {
		return nil
	}
	var unfit sql.Null[int]
	query := fmt.Sprintf("SELECT MIN(unfit) FROM (SELECT CASE%s END AS unfit FROM %s) AS s", &branches, stageTable)
	if err := tx.QueryRowContext(ctx, query).Scan(&unfit); err != nil || !unfit.Valid {
		return err
	}
	_, advice := s.loss(unfit.V)
	column := s.Columns[unfit.V]
	return &failure{fmt.Sprintf("column %q is %s in the target, and %s", column.Name, column.Type.SQL, advice), sqltarget.ErrRefused}
}

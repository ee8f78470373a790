package sqltarget

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"

	"github.com/ctcast/ctcast/source"
)

// Standard has the parts of a Dialect that follow the SQL standard and the
// conventions of database/sql, for a dialect to embed.
type Standard struct{}

// Encode is ToDriver.
func (Standard) Encode(t Type, v source.Value) driver.Value { return ToDriver(t, v) }

// Decode is FromDriver.
func (Standard) Decode(t Type, v driver.Value) (source.Value, error) { return FromDriver(t, v) }

// Equal uses the equals sign.
func (Standard) Equal(_ Type, stored, other string) string { return stored + " = " + other }

// Savepoint returns the standard statements.
func (Standard) Savepoint() Savepoint {
	return Savepoint{Set: "SAVEPOINT ctcast", Undo: "ROLLBACK TO SAVEPOINT ctcast", Release: "RELEASE SAVEPOINT ctcast"}
}

// Quote returns a name in double quotes. The result is safe in SQL even if there is an error.
func (Standard) Quote(name string) (string, error) {
	quoted := `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	if name == "" || strings.ContainsRune(name, 0) {
		return quoted, errors.New("a name cannot be empty or hold a NUL character")
	}
	return quoted, nil
}

// QueryKeys returns Shape.Keys from a query. Each row of the query has an index's id and
// the name of one of its columns, and the rows are ordered by that id.
func QueryKeys(ctx context.Context, db Querier, query string, args ...any) (keys [][]string, err error) {
	var previous string
	err = Query(ctx, db, func(rows *sql.Rows) error {
		var index, column string
		if err := rows.Scan(&index, &column); err != nil {
			return err
		}
		if keys == nil || index != previous {
			keys = append(keys, nil)
			previous = index
		}
		keys[len(keys)-1] = append(keys[len(keys)-1], column)
		return nil
	}, query, args...)
	return keys, err
}

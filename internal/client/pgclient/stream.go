package pgclient

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
)

// Stream runs a query on a pool from Open and calls each for every row, until that
// fails. Text, exact numbers and most times come as a *[]byte of the server's text. That
// saves an allocation, but is valid only during the call. Other values have the types
// that database/sql gives them.
func Stream(ctx context.Context, pool *sql.DB, statement string, args []any, each func([]driver.Value) error) error {
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // it only goes back to the pool
	return conn.Raw(func(driverConn any) error {
		own, ok := driverConn.(*stdlib.Conn)
		if !ok {
			return fmt.Errorf("%T is no connection to PostgreSQL", driverConn)
		}
		rows, err := own.Conn().Query(ctx, statement, args...)
		if err != nil {
			return err
		}
		defer rows.Close()
		return streamRows(rows, own.Conn().TypeMap(), each)
	})
}

func streamRows(rows pgx.Rows, types *pgtype.Map, each func([]driver.Value) error) (err error) {
	var values []driver.Value
	for rows.Next() {
		fields, sent := rows.FieldDescriptions(), rows.RawValues()
		values = values[:0]
		for i := range sent {
			var value driver.Value
			switch id := fields[i].DataTypeOID; {
			case sent[i] == nil:
			case needsDecoding(id, sent[i]):
				known, _ := types.TypeForOID(id)
				value, err = known.Codec.DecodeDatabaseSQLValue(types, id, fields[i].Format, sent[i])
				if err != nil {
					return fmt.Errorf("column %q: %w", fields[i].Name, err)
				}
			default:
				value = &sent[i]
			}
			values = append(values, value)
		}
		if err := each(values); err != nil {
			return err
		}
	}
	return rows.Err()
}

func needsDecoding(typeID uint32, text []byte) bool {
	switch typeID {
	case pgtype.BoolOID, pgtype.ByteaOID, pgtype.Float4OID, pgtype.Float8OID, pgtype.TimestamptzOID:
		return true
	case pgtype.DateOID, pgtype.TimestampOID:
		// Only the years 1 to 9999 are printed in a form that is valid ISO 8601.
		return bytes.IndexByte(text, '-') != len("9999") || bytes.HasSuffix(text, []byte("BC"))
	}
	return false
}

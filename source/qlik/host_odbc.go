package qlik

import (
	"cmp"
	"database/sql"
	"fmt"
	"time"

	"github.com/ctcast/ctcast/internal/client/odbc"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
	"github.com/ctcast/ctcast/source/sqlserver"
)

// odbcHost is any database that has the standard's catalog and row limit.
func odbcHost() *host {
	return &host{
		Dialect: sqlreader.Dialect{
			Name:  "the ODBC source",
			Limit: offsetAndFetch,
			Select: func(quoted string, column source.Column) string {
				if column.Kind == source.Zoned { // ODBC has no type with an offset
					return "CAST(" + quoted + " AS VARCHAR(64))"
				}
				return quoted
			},
		},
		open:    openODBC,
		count:   "COUNT",
		nameSQL: `SELECT DISTINCT TABLE_CATALOG FROM INFORMATION_SCHEMA.TABLES`,
		columnsSQL: `SELECT TABLE_SCHEMA, TABLE_NAME, 0, COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION,
  COALESCE(DATETIME_PRECISION, NUMERIC_SCALE), CASE WHEN IS_NULLABLE = 'NO' THEN 0 ELSE 1 END, 0, ''
FROM INFORMATION_SCHEMA.COLUMNS WHERE UPPER(TABLE_SCHEMA) NOT IN ('INFORMATION_SCHEMA', 'PG_CATALOG') ` + allTables + `
ORDER BY TABLE_SCHEMA, TABLE_NAME, ORDINAL_POSITION`,
		indexesSQL: `SELECT c.TABLE_SCHEMA, c.TABLE_NAME, c.CONSTRAINT_NAME, 1, k.COLUMN_NAME
FROM INFORMATION_SCHEMA.TABLE_CONSTRAINTS c JOIN INFORMATION_SCHEMA.KEY_COLUMN_USAGE k
  ON k.TABLE_SCHEMA = c.TABLE_SCHEMA AND k.TABLE_NAME = c.TABLE_NAME AND k.CONSTRAINT_NAME = c.CONSTRAINT_NAME
WHERE c.CONSTRAINT_TYPE IN ('PRIMARY KEY', 'UNIQUE') AND UPPER(c.TABLE_SCHEMA) <> 'PG_CATALOG'
ORDER BY c.TABLE_SCHEMA, c.TABLE_NAME, c.CONSTRAINT_TYPE, c.CONSTRAINT_NAME, k.ORDINAL_POSITION`,
		oneTable: `TABLE_SCHEMA = ? AND TABLE_NAME = ?`,
		keysOnly: true,
	}
}

func offsetAndFetch(body string, skip, rows int) string {
	return fmt.Sprintf("SELECT %s OFFSET %d ROWS FETCH FIRST %d ROWS ONLY", body, skip, rows)
}

func openODBC(cfg sqlserver.Config) (*sql.DB, error) {
	settings, err := odbc.ParseURL(cfg.URL, cfg.Password, odbc.Vendor{
		Example: "odbc://user@/?dsn=warehouse or odbc://user@host:5432/shop?driver=NAME",
		Host:    "SERVER", Port: "PORT", Database: "DATABASE",
		Install: "install the ODBC driver of Replicate's target database, and name it with ?driver= or ?dsn=",
	})
	if err != nil {
		return nil, err
	}
	settings.Timeout = cmp.Or(cfg.Timeout, time.Minute)
	return odbc.Open(settings)
}

package sqlserver

import (
	"bytes"
	"fmt"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
)

// storedPerByte is the most bytes that the server stores for each byte of a
// Value, or zero for a column whose values are never large.
func (c *column) storedPerByte() int64 {
	switch {
	case c.length != unlimited && !c.isOldLOB():
		return 0
	case c.systemType == typeXML || c.systemType == typeJSON:
		return 16 // their binary forms can be much longer than their text
	case c.systemType == typeVarBinary || c.systemType == typeImage || c.systemType == typeCLR:
		return 1
	}
	return 2
}

// selectUpTo selects an expression of a column, or NULL if the column is longer,
// and then the column's length.
func selectUpTo(c *column, expression string, longest int64) string {
	if c.systemType == typeImage {
		expression = "CAST(" + expression + " AS varbinary(max))"
	}
	return fmt.Sprintf("CASE WHEN DATALENGTH(%[1]s) <= %[2]d THEN %[3]s END, DATALENGTH(%[1]s)", mssqlclient.QuoteName(c.name), longest, expression)
}

func (r *rowReader) standIn(length int64) source.Value {
	if r.filler == nil {
		r.filler = bytes.Repeat([]byte{'?'}, r.valueBytes+1)
	}
	r.bytes += len(r.filler) // shared, but each row with it costs its reader that much
	return source.StandIn(r.filler, length)
}

package sqlserver

import (
	"errors"
	"fmt"

	"github.com/ctcast/ctcast/source"
)

// guardedSQL runs at every listing, since a GRANT changes no table's date.
const guardedSQL = `SELECT ct.object_id, c.name, c.is_masked
FROM %s ct
JOIN sys.columns c ON c.object_id = ct.source_object_id
WHERE c.encryption_type IS NOT NULL OR (c.is_masked = 1
  AND ISNULL(HAS_PERMS_BY_NAME(QUOTENAME(DB_NAME()), 'DATABASE', 'UNMASK'), 0) = 0)
ORDER BY ct.object_id, c.column_id`

// findGuardedColumns notes the columns for which the server would send, with no
// error, something other than their values.
func findGuardedColumns(c *conn, tables string, listed []*instance) error {
	faults := map[int64]map[string]string{}
	err := c.query(fmt.Sprintf(guardedSQL, tables), nil, func(row record) error {
		if faults[row.int(0)] == nil {
			faults[row.int(0)] = map[string]string{}
		}
		fault := "is Always Encrypted, and ctcast has no key for it"
		if row.bool(2) {
			fault = "is masked for this login (run GRANT UNMASK TO its user)"
		}
		faults[row.int(0)][row.text(1)] = fault
		return nil
	})
	if errors.Is(err, source.ErrCatalogChanged) {
		return nil // before SQL Server 2016 there is neither feature
	}
	for _, in := range listed {
		in.guarded = faults[in.objectID]
	}
	return err
}

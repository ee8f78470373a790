package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ctcast/ctcast/source"
)

// catalog is the capture instances as last listed, by Capture.ID. It is
// replaced whole, never changed.
type catalog struct {
	instances map[string]*instance
}

// These parts of a query on change_tables give the dates that show when an instance or
// its tables have changed. The columns always come first in a row.
const (
	versionColumns = `ct.object_id, ct.create_date, ct.start_lsn, c.modify_date, t.modify_date, s.name, t.name`
	versionTables  = `cdc.change_tables ct
LEFT JOIN sys.objects c ON c.object_id = ct.object_id
LEFT JOIN sys.objects t ON t.object_id = ct.source_object_id
LEFT JOIN sys.schemas s ON s.schema_id = t.schema_id`
)

const instancesSQL = `SELECT ` + versionColumns + `, ct.source_object_id, ct.capture_instance, c.name,
  ct.role_name, ct.index_name, ct.filegroup_name, ct.supports_net_changes, ct.partition_switch, h.statements
FROM ` + versionTables + `
LEFT JOIN (SELECT object_id, COUNT(*) AS statements FROM cdc.ddl_history GROUP BY object_id) h ON h.object_id = ct.object_id
ORDER BY ct.create_date, ct.object_id`

// instanceID joins the object id with the time of creation, because the server reuses
// both names and object ids.
func instanceID(row record) string {
	return fmt.Sprintf("%d@%s", row.int(0), row.time(1).Format("2006-01-02T15:04:05.000"))
}

func tablesVersion(row record) string {
	return fmt.Sprintf("%d %d %q %q", row.time(3).UnixMilli(), row.time(4).UnixMilli(), row.text(5), row.text(6))
}

// Tables lists the tables that have a capture instance. While no definition
// has changed it costs two statements.
func (s *Source) Tables(ctx context.Context) ([]source.Table, error) {
	var listed []*instance
	err := s.pool.do(ctx, func(c *conn) (err error) {
		listed, err = listInstances(c)
		if err != nil {
			return err
		}
		if err := findGuardedColumns(c, instancesTable, listed); err != nil {
			return err
		}
		if s.catalog.Load().reuseDefinitions(listed) {
			return nil
		}
		return loadDefinitions(c, listed)
	})
	if err != nil {
		return nil, s.explainCatalog(ctx, err)
	}
	next := &catalog{instances: make(map[string]*instance, len(listed))}
	for _, in := range listed {
		next.instances[in.id] = in
	}
	s.catalog.Store(next)
	return groupByTable(listed), nil
}

// explainCatalog turns a missing or forbidden cdc schema into an error of the
// whole database.
func (s *Source) explainCatalog(ctx context.Context, err error) error {
	if !errors.Is(err, source.ErrCatalogChanged) && !errors.Is(err, source.ErrUnreadable) {
		return err
	}
	if _, err := s.Describe(ctx); err != nil {
		return err
	}
	return fmt.Errorf("cannot read the cdc schema (%s); run GRANT SELECT ON SCHEMA::cdc TO the login's user", err.Error())
}

func listInstances(c *conn) ([]*instance, error) {
	var listed []*instance
	err := c.query(instancesSQL, nil, func(row record) error {
		listed = append(listed, &instance{
			id: instanceID(row), tablesVersion: tablesVersion(row),
			objectID: row.int(0), start: row.lsn(2), schema: row.text(5), table: row.text(6),
			sourceID: row.int(7), name: row.text(8), changeTable: row.text(9),
			role: row.text(10), index: row.text(11), filegroup: row.text(12),
			netChanges: row.bool(13), partitionSwitch: row.bool(14), ddlCount: row.int(15),
		})
		return nil
	})
	return listed, err
}

// reuseDefinitions gives the listed instances their known definitions. It reports false
// if one is new or has changed.
func (c *catalog) reuseDefinitions(listed []*instance) bool {
	for _, in := range listed {
		known := c.instances[in.id]
		if known == nil || known.version() != in.version() {
			return false
		}
		in.definition = known.definition
	}
	return true
}

func groupByTable(listed []*instance) []source.Table {
	names := make(map[string]bool, len(listed))
	for _, in := range listed {
		names[foldName(in.name)] = true
	}
	var tables []source.Table
	index := make(map[int64]int, len(listed))
	for _, in := range listed {
		i, seen := index[in.sourceID]
		if !seen {
			i, index[in.sourceID] = len(tables), len(tables)
			tables = append(tables, source.Table{ID: strconv.FormatInt(in.sourceID, 10), Schema: in.schema, Name: in.table})
		}
		tables[i].Captures = append(tables[i].Captures, in.describe(names))
	}
	slices.SortFunc(tables, func(a, b source.Table) int {
		return slices.Compare([]string{a.Schema, a.Name}, []string{b.Schema, b.Name})
	})
	return tables
}

// resolve finds the instance behind a capture, and its columns in the
// capture's order.
func (s *Source) resolve(capture *source.Capture) (*instance, []*capturedColumn, error) {
	in := s.catalog.Load().instances[capture.ID]
	if in == nil || in.version() != capture.Version {
		return nil, nil, errChanged(capture.Name)
	}
	columns := make([]*capturedColumn, len(capture.Columns))
	for i, wanted := range capture.Columns {
		columns[i] = in.column(wanted.Name)
		if columns[i] == nil {
			return nil, nil, errChanged(capture.Name)
		}
	}
	return in, columns, nil
}

func errChanged(instanceName string) error {
	return source.Errorf(source.ErrCatalogChanged, "capture instance %q or its table has changed", instanceName)
}

const recheckSQL = `SELECT ` + versionColumns + ` FROM ` + versionTables + ` WHERE ct.object_id = CAST(@p1 AS int)`

// recheck runs after a read. It proves that the rows had the types that they
// were decoded as, and returns the instance's low end.
func (in *instance) recheck(c *conn) (lsn, error) {
	row, err := c.queryRow(recheckSQL, in.objectID)
	if err != nil {
		return lsn{}, err
	}
	if row == nil || instanceID(row) != in.id || tablesVersion(row) != in.tablesVersion {
		return lsn{}, errChanged(in.name)
	}
	return row.lsn(2), nil
}

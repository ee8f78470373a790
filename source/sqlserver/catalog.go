package sqlserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/source"
)

// catalog is the capture instances as last listed, by Capture.ID. It is
// replaced whole, never changed.
type catalog struct {
	instances map[string]*instance
	// byObject has them by the id of their change table.
	byObject map[int64]*instance
}

// instanceID joins the object id with the time of creation, because the server reuses
// both names and object ids.
func instanceID(row record) string {
	return fmt.Sprintf("%d@%s", row.int(0), row.time(1).Format("2006-01-02T15:04:05.000"))
}

// lockPatience is how long a listing waits for a definition that it has to have. It
// outlasts a brief schema change, or a capture scan that applies one.
const lockPatience = 4 * time.Second

// Tables lists the tables that have a capture instance. While no definition has changed
// and no column is masked, it costs one statement.
func (s *Source) Tables(ctx context.Context) ([]source.Table, error) {
	before := s.catalog.Load()
	newlyLocked := func(in *instance) bool {
		was := before.instances[in.id]
		return in.locked && (was == nil || !was.locked)
	}
	latest, began := before, time.Now()
	for {
		var listed []*instance
		var status recovery
		err := s.pool.do(ctx, func(c *conn) (err error) {
			listed, err = latest.list(c)
			if err == nil {
				status, err = c.recoveryStatus()
			}
			return err
		})
		if err != nil {
			return nil, s.explainCatalog(ctx, err)
		}
		latest = newCatalog(listed)
		if !slices.ContainsFunc(listed, newlyLocked) || time.Since(began) > lockPatience {
			s.catalog.Store(latest)
			return groupByTable(listed, status.traces()), nil
		}
		if err := backoff.Sleep(ctx, 100*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func newCatalog(listed []*instance) *catalog {
	c := &catalog{instances: make(map[string]*instance, len(listed)), byObject: make(map[int64]*instance, len(listed))}
	for _, in := range listed {
		c.instances[in.id], c.byObject[in.objectID] = in, in
	}
	return c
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

func groupByTable(listed []*instance, traces map[string]string) []source.Table {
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
		capture := in.describe(names)
		capture.Traces = traces
		tables[i].Captures = append(tables[i].Captures, capture)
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
	if in == nil || in.locked || in.version() != capture.Version {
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

// recheck runs after a read of changes. It proves that they had the types that they were
// decoded as. It does not wait for DDL on the source table.
func (in *instance) recheck(c *conn) (now stamp, lowEnd lsn, _ error) {
	return in.checkStamp(c, uncommitted, in.fitsChanges)
}

// recheckRows is recheck for a read of the source table.
func (in *instance) recheckRows(c *conn) error {
	_, _, err := in.checkStamp(c, "", in.fitsRows)
	return err
}

func (in *instance) checkStamp(c *conn, catalogHint string, fits func(stamp) bool) (now stamp, lowEnd lsn, _ error) {
	of := in.alone()
	row, err := c.queryRow(c.stampsSQL(of, catalogHint, ""), of.args...)
	if err != nil {
		return now, lowEnd, err
	}
	return in.judgeStamp(row, fits)
}

// judgeStamp takes the instance's row of stampsSQL, or nil if there was none.
func (in *instance) judgeStamp(row record, fits func(stamp) bool) (now stamp, lowEnd lsn, _ error) {
	if row == nil || !row.time(1).Equal(in.created) || !fits(readStamp(row)) {
		return now, lowEnd, errChanged(in.name)
	}
	return readStamp(row), row.lsn(2), nil
}

package qlik

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// statusTable is Replicate's optional control table attrep_status, with the quoted
// names of its columns. A task either updates its row there or adds one.
type statusTable struct {
	tableName
	server, task, status, time string
}

func (s *Source) asStatusTable(d *definition) (table statusTable, ok bool) {
	ok = strings.EqualFold(d.name, "attrep_status")
	find := func(name string) string {
		i := slices.IndexFunc(d.columns, func(c column) bool { return strings.EqualFold(c.Name, name) })
		if i < 0 {
			ok = false
			return ""
		}
		return s.db.Quote(d.columns[i].Name)
	}
	if ok {
		table = statusTable{d.tableName, find("server_name"), find("task_name"), find("task_status"), find("status_time")}
	}
	return table, ok
}

// checkNoFullLoad fails with source.ErrBusy while a task loads any table, as the
// status does not say which. It reports whether the login can read a status at all.
func (s *Source) checkNoFullLoad(ctx context.Context) (known bool, err error) {
	for _, t := range s.listed.Load().statuses {
		from := s.qualify(t.tableName)
		loading, err := s.db.QueryRow(ctx, fmt.Sprintf("SELECT %[2]s FROM %[5]s GROUP BY %[1]s, %[2]s "+
			"HAVING MAX(%[4]s) = MAX(CASE WHEN %[3]s = 'FULL LOAD' THEN %[4]s END)", t.server, t.task, t.status, t.time, from), nil)
		err = sqlreader.ForTable(err, from)
		switch {
		case errors.Is(err, source.ErrUnreadable):
		case err != nil:
			return false, err
		case loading != nil:
			return true, source.Errorf(source.ErrBusy, "Replicate's task %q has not ended its full load (if that task is gone, delete its rows from %s)",
				loading[0].Text(), from)
		default:
			known = true
		}
	}
	return known, nil
}

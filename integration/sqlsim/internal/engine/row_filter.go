package engine

import (
	"context"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// rowFilter passes on only some of a scan's rows.
type rowFilter func(emit func(store.Row) error) func(store.Row) error

// rowFilter returns nil for a table without a filter predicate.
func (b *binder) rowFilter(t *store.Table) (rowFilter, error) {
	if t.Visible == nil {
		return nil, nil
	}
	current := rowSource(t)
	visible, err := b.over(current).condition(t.Visible)
	return func(emit func(store.Row) error) func(store.Row) error {
		return func(row store.Row) error {
			current.row = row
			if truth, err := visible(); truth != yes || err != nil {
				return err
			}
			return emit(row)
		}
	}, err
}

// FilterRows gives a table a filter predicate, as CREATE SECURITY POLICY does.
func (s *Session) FilterRows(ctx context.Context, table, predicate string) error {
	parsed, err := tsql.Parse("SELECT 1 WHERE " + predicate)
	if err != nil {
		return err
	}
	name, _ := tsql.ParseObjectName(table)
	b := &batch{session: s, ctx: ctx}
	return b.alter(name, 33268, func(a *alteration) error {
		t, err := a.writing.AlterTable(a.table.ID, func(t *store.Table) error {
			t.Visible = parsed.Statements[0].(*tsql.Query).Select.Where
			return nil
		})
		if err == nil {
			_, err = a.rowFilter(t)
		}
		return err
	})
}

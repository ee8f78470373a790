package engine

import (
	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// nestedQuery compiles a query within another statement.
func (b *binder) nestedQuery(q *tsql.Query) (relation, error) {
	if len(q.OrderBy) > 0 && q.Offset == nil && (q.Select.Top == nil || len(q.Unions) > 0) {
		return relation{}, sqltype.Errorf(1033, "The ORDER BY clause is invalid in views, inline functions, derived tables, subqueries, and common table expressions, unless TOP, OFFSET or FOR XML is also specified.")
	}
	return b.query(q)
}

func (b *binder) singleColumn(q *tsql.Query) (relation, error) {
	rel, err := b.nestedQuery(q)
	if err == nil && len(rel.columns) != 1 {
		err = sqltype.Errorf(116, "Only one expression can be specified in the select list when the subquery is not introduced with EXISTS.")
	}
	return rel, err
}

func (b *binder) subquery(q *tsql.Query) (expr, error) {
	rel, err := b.singleColumn(q)
	if err != nil {
		return expr{}, err
	}
	return expr{typ: rel.columns[0].typ, label: rel.columns[0].label, eval: func() (sqltype.Value, error) {
		var value sqltype.Value
		found := false
		err := rel.rows(func(row store.Row) error {
			if found {
				return sqltype.Errorf(512, "Subquery returned more than 1 value. This is not permitted when the subquery follows =, !=, <, <= , >, >= or when the subquery is used as an expression.")
			}
			value, found = row[0], true
			return nil
		})
		return value, err
	}}, nil
}

func (b *binder) exists(q *tsql.Query) (condition, error) {
	rel, err := b.nestedQuery(q)
	return func() (truth, error) {
		found := false
		err := rel.rows.slice(0, 1)(func(store.Row) error {
			found = true
			return nil
		})
		return truthOf(found), err
	}, err
}

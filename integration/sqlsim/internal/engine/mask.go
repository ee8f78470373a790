package engine

import (
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// masked applies dynamic data masking to what a SELECT yields, so that its own
// conditions and order see the true values. An expression over a masked column
// gets the default mask of its own type.
func (b *binder) masked(list *selectList, rel relation) relation {
	if !slices.ContainsFunc(b.scope.sources, hasMask) {
		return rel
	}
	var positions []int
	for i, x := range rel.columns {
		if x.column.masked() || contains(list.written[i], b.namesMasked) {
			positions = append(positions, i)
		}
	}
	rows := rel.rows
	rel.rows = func(emit func(store.Row) error) error {
		return rows(func(row store.Row) (err error) {
			row = slices.Clone(row)
			for _, i := range positions {
				if row[i], err = defaultMask(rel.columns[i].typed().typ, row[i]); err != nil {
					return err
				}
			}
			return emit(row)
		})
	}
	return rel
}

func hasMask(s *source) bool {
	return s.table != nil && slices.ContainsFunc(s.table.Columns, func(c store.Column) bool { return c.Masked })
}

func (at columnAt) masked() bool {
	if at.source == nil || at.source.table == nil {
		return false
	}
	t := at.source.table
	return t.Columns[at.position].Masked && !t.visit.rights.onDatabase("UNMASK")
}

func (b *binder) namesMasked(e tsql.Expr) bool {
	ref, ok := e.(*tsql.ColumnRef)
	if !ok {
		return false
	}
	_, at, err := b.resolve(ref)
	return err == nil && at.masked()
}

func defaultMask(t sqltype.Type, value sqltype.Value) (sqltype.Value, error) {
	var mask string
	switch {
	case value.IsNull():
		return value, nil
	case t.Kind.IsBinary():
		return sqltype.NewBytes([]byte{0}), nil
	case t.Kind.IsNumber():
		mask = "0"
	case t.Kind.IsTemporal():
		mask = "1900-01-01T00:00:00"
	case t.Kind.IsString():
		mask = "xxxx"
	default:
		return value, sqltype.Unsupported("a mask on %s", t)
	}
	return sqltype.Convert(sqltype.NewString(mask), textType(), t, sqltype.Explicit)
}

package engine

import (
	"slices"

	"github.com/ctcast/ctcast/integration/sqlsim/internal/sqltype"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/store"
	"github.com/ctcast/ctcast/integration/sqlsim/internal/tsql"
)

// searchKey is a condition of the form "column op value", or "column IN (values)".
type searchKey struct {
	column columnAt
	op     tsql.Operator
	// values have the type of the comparison, to which convert, unless nil, brings the column.
	values  []expr
	reads   []*source
	convert sqltype.ConvertFunc
	order   sqltype.CompareFunc
	// keepsOrder is set if the comparison agrees with the order of an index on the column.
	keepsOrder bool
	// matchesNull is set for IS NULL and IS NOT NULL.
	matchesNull bool
	// conjunct is the position of the condition among those of its loop, or -1 for an implied key.
	conjunct int
}

// searchKeyOn returns the key of "x op value" if x is a column, and else nothing.
func searchKeyOn(x expr, op tsql.Operator, order sqltype.CompareFunc, value operand) []searchKey {
	if x.column.source == nil {
		return nil
	}
	key := searchKey{column: x.column, op: op, values: []expr{value.expr}, reads: value.reads, order: order}
	key.keepsOrder = x.typ == value.typ || sqltype.KeepsOrder(x.typ, value.typ)
	if x.typ != value.typ && !sqltype.Preserves(x.typ, value.typ) {
		var err error
		if key.convert, err = sqltype.Converter(x.typ, value.typ, sqltype.Implicit); err != nil {
			return nil
		}
	}
	return []searchKey{key}
}

// searchKeyOnList merges the equalities of an IN list, if they all compare alike.
func searchKeyOnList(x expr, equalities []conjunct) []searchKey {
	var merged []searchKey
	for _, c := range equalities {
		if len(c.keys) == 0 || c.keys[0].column != x.column {
			return nil
		}
		key := c.keys[0]
		if merged == nil {
			merged = []searchKey{key}
			continue
		}
		first := &merged[0]
		if !first.comparesLike(key) {
			return nil
		}
		first.values, first.reads = append(first.values, key.values...), append(first.reads, key.reads...)
	}
	return merged
}

func (k *searchKey) comparesLike(other searchKey) bool {
	a, b := k.values[0].typ, other.values[0].typ
	return a == b || k.convert == nil && other.convert == nil && a.Kind == b.Kind && a.Collation == b.Collation
}

// impliedKeys returns the lower bounds that hold if both sides do or, for OR, if either does.
func impliedKeys(op tsql.Operator, left, right conjunct) (keys []searchKey) {
	if op == tsql.And {
		return append(left.lowerBounds(), right.lowerBounds()...)
	}
	others := right.lowerBounds()
	for _, k := range left.lowerBounds() {
		if i := slices.IndexFunc(others, func(o searchKey) bool { return o.column == k.column && k.comparesLike(o) }); i >= 0 {
			k.values, k.reads = slices.Concat(k.values, others[i].values), slices.Concat(k.reads, others[i].reads)
			keys = append(keys, k)
		}
	}
	return keys
}

// lowerBounds returns keys that mean "at least the least of the values".
func (c conjunct) lowerBounds() (bounds []searchKey) {
	for _, k := range slices.Concat(c.keys, c.implied) {
		if k.keepsOrder && !k.matchesNull && (k.op == tsql.Equal || k.op == tsql.Greater || k.op == tsql.GreaterOrEqual) {
			k.op = tsql.GreaterOrEqual
			bounds = append(bounds, k)
		}
	}
	return bounds
}

func (k *searchKey) cell(row store.Row) (sqltype.Value, error) {
	if k.convert == nil {
		return row[k.column.position], nil
	}
	return k.convert(row[k.column.position])
}

// candidates evaluates the key's values, and returns those that can match, ascending and distinct.
func (k *searchKey) candidates() ([]sqltype.Value, error) {
	values := make([]sqltype.Value, len(k.values))
	if err := evalAll(k.values, values); err != nil {
		return nil, err
	}
	if !k.matchesNull {
		values = slices.DeleteFunc(values, sqltype.Value.IsNull)
	}
	slices.SortFunc(values, k.order)
	if k.op != tsql.Equal {
		return values[:min(1, len(values))], nil
	}
	return slices.CompactFunc(values, func(a, b sqltype.Value) bool { return k.order(a, b) == 0 }), nil
}

// seek reads an index by equalities on its leading keys and then bounds on the next one.
type seek struct {
	table     *boundTable
	nth       int
	index     *store.Index
	terms     []seekTerm
	equal     int
	backwards bool
	// failure is the first error in converting a column during the search.
	failure error
}

type seekTerm struct {
	searchKey
	descending bool
	value      sqltype.Value
}

func newSeek(t *boundTable, nth int, keys []searchKey) *seek {
	s := &seek{table: t, nth: nth, index: t.Indexes[nth]}
	for _, column := range s.index.Keys {
		matching := func(ops ...tsql.Operator) (terms []seekTerm) {
			for _, k := range keys {
				if k.keepsOrder && k.column.position == column.Column && slices.Contains(ops, k.op) {
					terms = append(terms, seekTerm{searchKey: k, descending: column.Descending})
				}
			}
			return terms
		}
		if equal := matching(tsql.Equal); len(equal) > 0 {
			s.terms, s.equal = append(s.terms, equal[0]), s.equal+1
			continue
		}
		// Lower bounds go first, so that place never falls along the index, whatever the values.
		s.terms = slices.Concat(s.terms, matching(tsql.Greater, tsql.GreaterOrEqual), matching(tsql.Less, tsql.LessOrEqual))
		break
	}
	return s
}

// place is the store.Range of the terms' present values.
func (s *seek) place(row store.Row) int {
	for i := range s.terms {
		term := &s.terms[i]
		cell, err := term.cell(row)
		if err != nil {
			s.failure = err
		}
		side := term.side(cell)
		if term.descending {
			side = -side
		}
		if side != 0 {
			return side
		}
	}
	return 0
}

// side tells whether a value is too low for the term, meets it, or is too high.
func (t *seekTerm) side(cell sqltype.Value) int {
	c := t.order(cell, t.value)
	switch {
	case t.op == tsql.Equal:
		return c
	case cell.IsNull(), t.op == tsql.Greater && c <= 0, t.op == tsql.GreaterOrEqual && c < 0:
		return -1
	case t.op == tsql.Less && c >= 0, t.op == tsql.LessOrEqual && c > 0:
		return 1
	}
	return 0
}

func (s *seek) rows(emit func(store.Row) error) error {
	if len(s.terms) == 0 {
		return s.table.scan(s.nth, nil, s.backwards, emit)
	}
	return s.rowsFrom(0, emit)
}

// rowsFrom tries each value of the terms from the ith on, in the order of the scan.
func (s *seek) rowsFrom(i int, emit func(store.Row) error) error {
	if i == len(s.terms) {
		if err := s.table.scan(s.nth, s.place, s.backwards, emit); err != nil {
			return err
		}
		return s.failure
	}
	term := &s.terms[i]
	values, err := term.candidates()
	if term.descending != s.backwards {
		slices.Reverse(values)
	}
	for n := 0; err == nil && n < len(values); n++ {
		term.value = values[n]
		err = s.rowsFrom(i+1, emit)
	}
	return err
}

func (s *seek) fixes(column int) bool {
	return slices.ContainsFunc(s.terms[:s.equal], func(t seekTerm) bool { return t.column.position == column && len(t.values) == 1 })
}

// orderTerm is an item of a wanted order. Its column has no source if the item is not just a column.
type orderTerm struct {
	column     columnAt
	descending bool
}

// follows reports whether the index gives the order, and whether it must be read backwards for that.
// When the source is read alone, nothing after a unique key matters.
func (s *seek) follows(from *source, order []orderTerm, alone bool) (ordered, backwards bool) {
	keys := slices.DeleteFunc(slices.Clone(s.index.Keys), func(k store.Key) bool { return s.fixes(k.Column) })
	decided := false
	for _, term := range order {
		switch {
		case term.column.source == from && s.fixes(term.column.position):
			continue
		case len(keys) == 0:
			return s.index.Unique && alone, backwards
		case term.column != columnAt{from, keys[0].Column}:
			return false, false
		}
		reversed := term.descending != keys[0].Descending
		if decided && reversed != backwards {
			return false, false
		}
		keys, backwards, decided = keys[1:], reversed, true
	}
	return len(order) > 0, backwards
}

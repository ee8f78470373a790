package sqlserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/client/mssqlclient"
	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/keycursor"
)

// order is a unique index used to walk a table. The server does all comparing:
// Go cannot know a collation's order, or a GUID's.
type order struct {
	parts []indexPart
	// at has the place of each part in a Row.
	at []int
}

func newOrder(in *instance, query source.RowQuery) (*order, error) {
	sorted := slices.Sorted(slices.Values(query.Key))
	x := find(in.sourceIndexes, func(x *index) bool { return slices.Equal(slices.Sorted(slices.Values(x.columnNames())), sorted) })
	x = cmp.Or(vouchedIndex(in, query), x)
	if x == nil {
		return nil, errChanged(in.name)
	}
	o := &order{parts: x.parts}
	for _, part := range x.parts {
		i := slices.IndexFunc(query.Capture.Columns, func(c source.Column) bool { return c.Name == part.column.name })
		if i < 0 || !part.column.bindable() {
			return nil, source.Errorf(source.ErrUnreadable, "rows cannot be found by column %q; choose another key", part.column.name)
		}
		o.at = append(o.at, i)
	}
	return o, nil
}

func (o *order) String() string {
	terms := make([]string, len(o.parts))
	for i, part := range o.parts {
		terms[i] = mssqlclient.QuoteName(part.column.name)
		if part.descending {
			terms[i] += " DESC"
		}
	}
	return strings.Join(terms, ", ")
}

func (o *order) keyOf(row source.Row) source.Row {
	key := make(source.Row, len(o.at))
	for i, at := range o.at {
		key[i] = row[at]
	}
	return key
}

// keyOnly returns a reader that fills nothing but the key's places in a Row.
func (o *order) keyOnly(width int) *rowReader {
	columns := make([]*column, width)
	for i, at := range o.at {
		columns[at] = o.parts[i].column
	}
	return newRowReader(columns, source.Limit{})
}

// operands binds each part of a key once; NULL gets the empty string.
func (o *order) operands(args *params, key source.Row) []string {
	operands := make([]string, len(key))
	for i, value := range key {
		if value.State == source.Present {
			operands[i] = o.parts[i].column.bind(args, value)
		}
	}
	return operands
}

// lenientOperands is operands for a key that may not fit the column, having been
// published when the column was wider. It then matches no row.
func (o *order) lenientOperands(args *params, key source.Row) []string {
	operands := o.operands(args, key)
	for i, operand := range operands {
		if operand != "" && o.parts[i].column.systemType != typeCLR {
			operands[i] = "TRY_" + operand
		}
	}
	return operands
}

// seek is a predicate that an index answers with one range.
type seek struct{ where string }

func (s *seek) and(column, comparison, operand string) *seek {
	if s.where != "" {
		s.where += " AND "
	}
	s.where += strings.TrimSpace(column + " " + comparison + " " + operand)
	return s
}

// equal matches the rows that begin with the given parts of a key.
func (o *order) equal(operands []string) seek {
	var s seek
	for i, operand := range operands {
		if name := mssqlclient.QuoteName(o.parts[i].column.name); operand == "" {
			s.and(name, "IS NULL", "")
		} else {
			s.and(name, "=", operand)
		}
	}
	return s
}

// beyond returns predicates that cover, in order, the rows after a key. Each is
// one index range, so the last chunk costs what the first does however few
// values the leading column has. NULL sorts below every value.
func (o *order) beyond(operands []string) (ranges []string) {
	for i := range slices.Backward(operands) {
		ranges = append(ranges, o.beyondIn(operands, i)...)
	}
	return ranges
}

// beyondIn returns those of the predicates whose rows first differ from the key in one part.
func (o *order) beyondIn(operands []string, i int) (ranges []string) {
	part, operand := o.parts[i], operands[i]
	add := func(comparison, operand string) {
		prefix := o.equal(operands[:i])
		ranges = append(ranges, prefix.and(mssqlclient.QuoteName(part.column.name), comparison, operand).where)
	}
	switch {
	case operand == "" && part.descending:
	case operand == "":
		add("IS NOT NULL", "")
	case !part.descending:
		add(">", operand)
	default:
		add("<", operand)
		if part.column.nullable {
			add("IS NULL", "")
		}
	}
	return ranges
}

// isPast returns an expression that is 1 for rows after a cursor. It is selected and not
// put into WHERE, because a second limit there could make the server give up its seek on
// the first.
func (o *order) isPast(args *params, cursor string) (string, error) {
	if cursor == "" {
		return "0", nil
	}
	key, err := o.parseCursor(cursor)
	if err != nil {
		return "", err
	}
	return flag(o.beyond(o.operands(args, key))), nil
}

// flag returns an expression that is 1 if any condition holds, and else 0.
func flag(conditions []string) string {
	if len(conditions) == 0 {
		return "0"
	}
	return "CASE WHEN (" + strings.Join(conditions, ") OR (") + ") THEN 1 ELSE 0 END"
}

// signature changes when the index would sort the rows differently.
func (o *order) signature() string {
	signature := o.String()
	for _, part := range o.parts {
		_, kind := part.column.baseType()
		signature += fmt.Sprintf(" %d.%d.%s", kind, part.column.scale, part.column.collation)
	}
	return signature
}

func (o *order) cursorAt(row source.Row) (string, error) {
	return keycursor.Encode(o.signature(), o.keyOf(row))
}

func (o *order) parseCursor(encoded string) (source.Row, error) {
	key, valid := keycursor.Decode(encoded, o.signature(), len(o.parts))
	for i, value := range key {
		isGUID := o.parts[i].column.systemType == typeGUID && value.State == source.Present
		if isGUID && len(value.Bytes) != 16 {
			valid = false
		}
	}
	if !valid {
		return nil, source.Errorf(source.ErrStaleRange, "the load's cursor does not fit the index on %s", o)
	}
	return key, nil
}

package sqlreader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/keycursor"
)

// order is a unique key used to walk a table. The server does all comparing,
// since Go cannot know a collation.
type order struct {
	columns []source.Column
	// names are quoted, and at has the place of each column in a Row.
	names []string
	at    []int
}

func newOrder(dialect *Dialect, query source.RowQuery) (*order, error) {
	key := query.Key
	// Only the order of the index gives seeks.
	for _, index := range query.Capture.Keys {
		if slices.Equal(slices.Sorted(slices.Values(index.Columns)), slices.Sorted(slices.Values(query.Key))) {
			key = index.Columns
			break
		}
	}
	o := &order{}
	for _, name := range key {
		i := slices.IndexFunc(query.Capture.Columns, func(c source.Column) bool { return c.Name == name })
		if i < 0 {
			return nil, source.Errorf(source.ErrUnreadable, "rows cannot be found by column %q; choose another key", name)
		}
		// The table's alias keeps ORDER BY from meaning a cast in the select list.
		o.columns = append(o.columns, query.Capture.Columns[i])
		o.names = append(o.names, alias+"."+dialect.Quote(name))
		o.at = append(o.at, i)
	}
	return o, nil
}

func (o *order) String() string { return strings.Join(o.names, ", ") }

func (o *order) keyOf(row source.Row) source.Row {
	key := make(source.Row, len(o.at))
	for i, at := range o.at {
		key[i] = row[at]
	}
	return key
}

// compare returns a condition on the rows that equal a key in its earlier parts, and
// meet a comparison in the given part.
func (o *order) compare(params *Params, key source.Row, part int, comparison string) string {
	terms := make([]string, part+1)
	for i := range terms {
		switch {
		case key[i].State != source.Present:
			terms[i] = o.names[i] + " IS NULL"
		case i < part:
			terms[i] = o.names[i] + " = " + params.Operand(o.columns[i], key[i])
		default:
			terms[i] = o.names[i] + " " + comparison + " " + params.Operand(o.columns[i], key[i])
		}
	}
	return strings.Join(terms, " AND ")
}

// seek is one range of the index.
type seek struct {
	where  string
	params *Params
}

// seeks cover a range in order. Each is one stretch of the index, so the last
// chunk costs what the first does however few values the leading column has.
func (o *order) seeks(dialect *Dialect, within source.Range) ([]seek, error) {
	after, err := o.parseCursor(within.After)
	if err != nil {
		return nil, err
	}
	until, err := o.parseCursor(within.Until)
	if err != nil {
		return nil, err
	}
	var seeks []seek
	for part := max(len(after)-1, 0); part >= 0; part-- {
		s := seek{params: dialect.Params()}
		var terms []string
		if after != nil {
			terms = append(terms, o.compare(s.params, after, part, ">"))
		}
		if until != nil {
			terms = append(terms, o.upTo(s.params, until))
		}
		if terms != nil {
			s.where = " WHERE " + strings.Join(terms, " AND ")
		}
		seeks = append(seeks, s)
	}
	return seeks, nil
}

func (o *order) upTo(params *Params, key source.Row) string {
	leading := o.compare(params, key, 0, "<=")
	if len(key) == 1 {
		return leading
	}
	ways := make([]string, len(key))
	for part := range key {
		comparison := "<"
		if part == len(key)-1 {
			comparison = "<="
		}
		ways[part] = o.compare(params, key, part, comparison)
	}
	return leading + " AND (" + strings.Join(ways, " OR ") + ")"
}

func (o *order) signature() string {
	signature := o.String()
	for _, column := range o.columns {
		signature += fmt.Sprintf(" %d.%d", column.Kind, column.Scale)
	}
	return signature
}

func isNull(value source.Value) bool { return value.State != source.Present }

func (o *order) cursorAt(row source.Row) (string, error) {
	key := o.keyOf(row)
	if i := slices.IndexFunc(key, isNull); i >= 0 {
		return "", source.Errorf(source.ErrUnreadable, "key column %q holds NULL, so the table cannot be read in its order; choose another key", o.columns[i].Name)
	}
	return keycursor.Encode(o.signature(), key)
}

// parseCursor returns nil for the empty cursor.
func (o *order) parseCursor(encoded string) (source.Row, error) {
	if encoded == "" {
		return nil, nil
	}
	key, ok := keycursor.Decode(encoded, o.signature(), len(o.columns))
	if !ok || slices.ContainsFunc(key, isNull) {
		return nil, source.Errorf(source.ErrStaleRange, "the load's cursor does not fit the table's key")
	}
	return key, nil
}

package lookup

import (
	"bytes"
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/condition"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Key is the key of a table's records, with a value for each of its columns.
type Key struct {
	part   *part
	keys   *codec.Keys
	values source.Row
}

// KeyColumns returns the columns of a table's key. It fails with ErrQuestion if the table has none.
func (p *Pipeline) KeyColumns(ctx context.Context, table *offsets.Table) ([]schema.Column, error) {
	key, err := p.emptyKey(ctx, table)
	if err != nil {
		return nil, err
	}
	return key.keys.Columns, nil
}

func (p *Pipeline) emptyKey(ctx context.Context, table *offsets.Table) (*Key, error) {
	if table.IsOutbox() {
		return nil, badQuestionf("%s is an outbox, whose rows become messages and have no history", table.Name)
	}
	if !Published(table) {
		return nil, badQuestionf("%s has no events yet, as it is %s; `ctcast status` says why", table.Name, table.Status())
	}
	parts, err := p.partsOf(table)
	if err != nil {
		return nil, err
	}
	keys, err := parts[0].reader.Keys(ctx)
	if err != nil {
		return nil, err
	}
	if len(keys.Columns) == 0 {
		return nil, badQuestionf("%s has no key, so nothing tells one row's events from another's", table.Name)
	}
	return &Key{part: parts[0], keys: keys}, nil
}

// ParseKey reads a key from terms such as id=42, one for each column. The value alone will do
// for a key of one column, and one term may list several with commas. Its errors repeat no value.
func (p *Pipeline) ParseKey(ctx context.Context, table *offsets.Table, terms []string) (*Key, error) {
	columns, err := p.KeyColumns(ctx, table)
	if err != nil {
		return nil, err
	}
	return p.KeyOf(ctx, table, textsOf(terms, columns))
}

// KeyOf is ParseKey for the texts of the values alone, in the order of KeyColumns.
func (p *Pipeline) KeyOf(ctx context.Context, table *offsets.Table, texts []string) (*Key, error) {
	key, err := p.emptyKey(ctx, table)
	if err != nil {
		return nil, err
	}
	if len(texts) != len(key.keys.Columns) {
		var wanted []string
		for _, column := range key.keys.Columns {
			wanted = append(wanted, column.Name+"=VALUE")
		}
		return nil, badQuestionf("give each column of the key of %s once, and no other: %s", table.Name, strings.Join(wanted, ", "))
	}
	for i, column := range key.keys.Columns {
		value, err := parseValue(texts[i], column)
		if err != nil {
			return nil, badQuestionf("key column %q has the type %s: %w", column.Name, column.SQLType, err)
		}
		key.values = append(key.values, value)
	}
	return key, nil
}

// textsOf returns the text of each column, or nil unless the terms have exactly one for each.
func textsOf(terms []string, columns []schema.Column) []string {
	if len(columns) == 1 && len(terms) == 1 && !strings.Contains(terms[0], "=") {
		return terms
	}
	// A value that looks like a list stays whole if every column has its own term.
	if len(terms) < len(columns) {
		terms = splitLists(terms, columns)
	}
	texts, given := make([]string, len(columns)), map[int]bool{}
	for _, term := range terms {
		i, text := cutColumn(term, columns)
		if i < 0 || given[i] {
			return nil
		}
		texts[i], given[i] = text, true
	}
	if len(given) < len(columns) {
		return nil
	}
	return texts
}

// splitLists cuts at each comma that is followed by a column's name and "=".
func splitLists(lists []string, columns []schema.Column) (terms []string) {
	for _, list := range lists {
		start := 0
		for at := range len(list) {
			if list[at] != ',' {
				continue
			}
			if i, _ := cutColumn(list[at+1:], columns); i >= 0 {
				terms, start = append(terms, list[start:at]), at+1
			}
		}
		terms = append(terms, list[start:])
	}
	return terms
}

// cutColumn returns the index of the column that a term names, or -1, and the text of its
// value. A name may itself have a "=", and need not have the column's letter case.
func cutColumn(term string, columns []schema.Column) (_ int, text string) {
	exact := func(a, b string) bool { return a == b }
	loose := func(a, b string) bool { return strings.EqualFold(strings.TrimSpace(a), b) }
	for _, same := range []func(a, b string) bool{exact, loose} {
		for at := strings.LastIndex(term, "="); at >= 0; at = strings.LastIndex(term[:at], "=") {
			if i := slices.IndexFunc(columns, func(c schema.Column) bool { return same(term[:at], c.Name) }); i >= 0 {
				return i, term[at+1:]
			}
		}
	}
	return -1, ""
}

// quotedNull matches the texts that get a pair of quotes in a nullable column, to tell them from NULL.
var quotedNull = regexp.MustCompile(`^'*NULL'*$`)

func parseValue(text string, column schema.Column) (source.Value, error) {
	if column.Nullable && quotedNull.MatchString(text) {
		if text == "NULL" {
			return source.Value{}, nil
		}
		text = strings.TrimSuffix(strings.TrimPrefix(text, "'"), "'")
	}
	if column.Kind == source.Variant {
		return source.Value{State: source.Present, Bytes: []byte(text)}, nil
	}
	return condition.ParseValue(text, column.Column)
}

// Texts is the inverse of KeyOf, for the columns of KeyColumns.
func Texts(columns []schema.Column, values source.Row) []string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		text := column.Format(values[i])
		if column.Nullable && values[i].State == source.Present && quotedNull.MatchString(text) {
			text = "'" + text + "'"
		}
		texts[i] = text
	}
	return texts
}

// hasSpellings reports whether the database may take keys with other bytes for this one.
func (k *Key) hasSpellings() bool {
	return slices.ContainsFunc(k.keys.Columns, func(c schema.Column) bool {
		return slices.Contains([]source.Kind{source.Text, source.Binary, source.Zoned, source.Variant}, c.Kind)
	})
}

// likeness returns a test for the keys that the database may take for this one.
func (k *Key) likeness() func(key []byte) bool {
	wanted := make([]string, len(k.values))
	for i, value := range k.values {
		wanted[i] = fold(k.keys.Columns[i], value)
	}
	return func(key []byte) bool {
		values, err := k.keys.Decode(key)
		for i := 0; err == nil && i < len(values); i++ {
			if values[i].State != k.values[i].State || fold(k.keys.Columns[i], values[i]) != wanted[i] {
				return false
			}
		}
		return err == nil
	}
}

// fold returns the same text for values that differ in case, accents, padding or time zone.
func fold(column schema.Column, value source.Value) string {
	switch column.Kind {
	case source.Binary:
		value.Bytes = bytes.TrimRight(value.Bytes, "\x00")
	case source.Zoned:
		value.Int, value.Offset = value.Int-int64(value.Offset)*60, 0
	default:
	}
	return source.Collation{IgnoresAccents: true}.Fold(column.Format(value))
}

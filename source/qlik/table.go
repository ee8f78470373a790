package qlik

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/replicate"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// changeTable is a change table as it was listed. It never changes afterwards.
type changeTable struct {
	*definition
	// of is the name of its full-load table, and loaded that table, if there is one.
	of     tableName
	loaded *definition
	// These are header columns. Only a table with a Fault lacks one of the first two.
	sequence, operation, mask, transaction *column
	// firstData is the place of the first column that is no header.
	firstData int
	capture   source.Capture
	// fullLoad is the result of lastFullLoad.
	fullLoad int64
}

func (s *Source) newChangeTable(of tableName, d, loaded *definition) *changeTable {
	t := &changeTable{definition: d, of: of, loaded: loaded}
	t.capture = source.Capture{ID: s.qualify(d.tableName) + "@" + d.identity, Name: d.String(), Start: sequence("").Position()}
	t.findHeaders(s.cfg.HeaderPrefix)
	if t.sequence == nil || t.operation == nil {
		t.capture.Fault = source.Errorf(source.ErrUnreadable, "change table %[1]q needs the columns %[2]schange_seq and %[2]schange_oper or %[2]soperation; "+
			"set --qlik-header-prefix to the task's prefix, or turn those header columns on and reload the table", t.capture.Name, s.cfg.HeaderPrefix)
		return t
	}
	t.findColumns()
	t.findKeys()
	t.findTraces()
	t.capture.Fault = t.checkVisible()
	if len(t.capture.Keys) == 0 && (s.host.keysOnly || loaded == nil) {
		t.capture.KeyFault = "the database shows no key for it (any columns that are unique will do, even without an index)"
	}
	if !s.host.keysOnly && !t.indexed(t.sequence.Name) {
		t.warn("change table %q has no index on %s, so every poll scans it; `ctcast setup-sql` prints the statement", t.capture.Name, t.sequence.Name)
	}
	return t
}

// indexed reports whether an index of the change table begins with a column.
func (t *changeTable) indexed(name string) bool {
	return slices.ContainsFunc(t.indexes, func(i index) bool { return i.columns[0] == name })
}

func (t *changeTable) findTraces() {
	t.capture.Traces = map[string]string{}
	if t.trace != "" {
		t.capture.Traces["its change table was altered"] = t.trace
	}
	if t.loaded != nil && t.loaded.trace != "" {
		t.capture.Traces["it was altered, emptied or rewritten"] = t.loaded.trace
	}
}

// checkVisible fails if the login would misread the change table, or see there
// what the table hides from it.
func (t *changeTable) checkVisible() error {
	if t.filtered || t.loaded != nil && t.loaded.filtered {
		return errRowSecurity
	}
	for _, header := range []*column{t.sequence, t.operation, t.mask, t.transaction} {
		if header != nil && header.guard != "" {
			return source.Errorf(source.ErrUnreadable, "column %q of change table %q %s", header.Name, t.capture.Name, header.guard)
		}
	}
	return nil
}

func (t *changeTable) warn(format string, args ...any) {
	t.capture.Warnings = append(t.capture.Warnings, fmt.Sprintf(format, args...))
}

func (t *changeTable) findHeaders(prefix string) {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.Name
	}
	headers := replicate.FindHeaders(names, prefix, func(name string) bool { return t.loaded != nil && t.loaded.column(name) != nil })
	at := func(place int) *column {
		if place < 0 {
			return nil
		}
		return &t.columns[place]
	}
	t.sequence = at(headers.Sequence)
	t.operation = at(headers.Operation)
	t.mask = at(headers.Mask)
	t.transaction = at(headers.Transaction)
	for _, place := range headers.Data {
		t.capture.Columns = append(t.capture.Columns, t.columns[place].Column)
	}
	if len(headers.Data) > 0 {
		t.firstData = headers.Data[0]
	}
}

// findColumns takes from the full-load table what the change table does not declare.
func (t *changeTable) findColumns() {
	c := &t.capture
	c.Guarded = map[string]string{}
	for i := range c.Columns {
		data := &c.Columns[i]
		c.Guarded[data.Name] = t.column(data.Name).guard
		if t.loaded == nil {
			continue
		}
		twin := t.loaded.column(data.Name)
		if twin == nil {
			c.Dropped, data.Nullable = append(c.Dropped, data.Name), true
			continue
		}
		data.Nullable = twin.Nullable
		if twin.guard != "" {
			c.Guarded[data.Name] = twin.guard
		}
	}
	maps.DeleteFunc(c.Guarded, func(_, guard string) bool { return guard == "" })
	if t.loaded == nil {
		return
	}
	for _, twin := range t.loaded.columns {
		if t.column(twin.Name) == nil {
			c.Uncaptured = append(c.Uncaptured, twin.Name)
			t.warn("column %q is not in change table %q, and is not published; let the task apply schema changes to its change tables", twin.Name, c.Name)
		}
	}
}

func (t *changeTable) findKeys() {
	if t.loaded == nil {
		return
	}
	for _, i := range t.loaded.indexes {
		if key, ok := t.keyOf(i.columns); i.unique && ok {
			t.capture.Keys = append(t.capture.Keys, key)
		}
	}
}

// keyOf spells the columns as the table does. It fails if one is not captured.
func (t *changeTable) keyOf(names []string) (key source.Key, ok bool) {
	key.Ordered = t.loaded != nil
	for _, name := range names {
		i := slices.IndexFunc(t.capture.Columns, func(c source.Column) bool { return c.Name == name })
		if i < 0 {
			i = slices.IndexFunc(t.capture.Columns, func(c source.Column) bool { return strings.EqualFold(c.Name, name) })
		}
		if i < 0 || slices.Contains(t.capture.Dropped, t.capture.Columns[i].Name) {
			return key, false
		}
		c := t.capture.Columns[i]
		key.Columns, key.Nullable = append(key.Columns, c.Name), key.Nullable || c.Nullable
		key.Ordered = key.Ordered && !c.Nullable && !t.loaded.column(c.Name).unordered
	}
	return key, len(names) > 0
}

// addDeclaredKeys adds the user's keys that no index has. No load pages
// by them, which would scan for each chunk and pass over any repeated key.
func (s *Source) addDeclaredKeys(tables []*changeTable) {
	names := make([]string, len(tables))
	for i, t := range tables {
		names[i] = t.of.String()
	}
	for _, pattern := range slices.Sorted(maps.Keys(s.cfg.Keys)) {
		for _, i := range source.Match(pattern, names) {
			t := tables[i]
			key, ok := t.keyOf(source.Collation{}.ExpandColumns(s.cfg.Keys[pattern], source.ColumnNames(t.capture.Columns)))
			same := func(other source.Key) bool {
				return slices.Equal(slices.Sorted(slices.Values(other.Columns)), slices.Sorted(slices.Values(key.Columns)))
			}
			if ok && t.capture.Fault == nil && !slices.ContainsFunc(t.capture.Keys, same) {
				// Nullable keeps it from being chosen for a table whose own settings name no key.
				key.Scattered, key.Nullable = true, true
				t.capture.Keys = append(t.capture.Keys, key)
			}
		}
	}
}

func (t *changeTable) setVersion() {
	hash := sha256.New()
	_, _ = fmt.Fprint(hash, t.columns, t.capture.Keys, t.capture.Warnings) // a hash takes all
	if t.loaded != nil {
		_, _ = fmt.Fprint(hash, t.loaded.identity, t.loaded.columns)
	}
	t.capture.Version = fmt.Sprintf("%.12x", hash.Sum(nil))
}

// layoutOf returns where masks have the columns that a capture was narrowed to.
func (s *Source) layoutOf(t *changeTable, capture *source.Capture) replicate.Layout {
	layout := replicate.Layout{First: t.firstData, End: len(t.columns), WholeRows: s.cfg.WholeRows, LOBs: replicate.LOBPlaces(capture.Columns)}
	for i, wanted := range capture.Columns {
		if slices.Contains(capture.Key, wanted.Name) {
			layout.Key = append(layout.Key, i)
		}
		layout.Columns = append(layout.Columns, slices.IndexFunc(t.columns, func(c column) bool { return c.Name == wanted.Name }))
	}
	return layout
}

// maskOf also reads hex, as targets without a binary type have it.
func (t *changeTable) maskOf(cell sqlreader.Cell) replicate.Mask {
	if cell.IsNull() {
		return nil
	}
	if t.mask.Kind == source.Binary {
		return append(replicate.Mask{}, cell.Bytes()...)
	}
	return replicate.ParseMask(cell.Text())
}

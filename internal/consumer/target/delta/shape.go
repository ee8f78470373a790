package delta

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/txlog"
	"github.com/ctcast/ctcast/source"
)

const (
	// createdProperty marks a table whose definition ctcast may replace.
	createdProperty = "ctcast.created"
	// modeProperty and keyProperty are absent until rows of some shape arrive.
	modeProperty = "ctcast.mode"
	keyProperty  = "ctcast.key"
	// statsProperty tells readers which columns have bounds. Without it, delta-rs
	// takes a missing bound to mean that no row of the file matches a filter.
	statsProperty = "delta.dataSkippingStatsColumns"
)

var modeNames = map[target.Mode]string{target.Latest: "latest", target.Log: "log", target.History: "history"}

// shape is a table's definition.
type shape struct {
	// fields and columns describe the same columns, in the log and in the files.
	fields     []field
	columns    []datafile.Column
	properties map[string]string
	// key holds indexes of columns.
	key []int
	// ownKey says that key is the one in the table's committed properties.
	ownKey bool
}

func storedShape(log *txlog.Log) (*shape, error) {
	if !log.Exists() {
		return &shape{properties: map[string]string{createdProperty: "true"}}, nil
	}
	fields, err := parseFields(log.Metadata.Schema)
	if err != nil {
		return nil, misshapen(err)
	}
	s := &shape{fields: fields, columns: make([]datafile.Column, len(fields)), properties: map[string]string{}}
	maps.Copy(s.properties, log.Metadata.Properties)
	for i := range fields {
		s.columns[i], err = fields[i].column()
		if err != nil {
			return nil, misshapen(err)
		}
	}
	s.key, s.ownKey = s.columnsNamed(s.properties[keyProperty])
	return s, nil
}

func (s *shape) clone() *shape {
	clone := *s
	clone.fields = slices.Clone(s.fields)
	clone.columns = slices.Clone(s.columns)
	clone.properties = maps.Clone(s.properties)
	for i := range clone.fields {
		clone.fields[i].Metadata = maps.Clone(s.fields[i].Metadata)
	}
	return &clone
}

// forget leaves the mode and the key to the rows that come next.
func (s *shape) forget() {
	delete(s.properties, modeProperty)
	delete(s.properties, keyProperty)
	s.key, s.ownKey = nil, false
}

func (s *shape) created() bool { return s.properties[createdProperty] == "true" }

// find returns the index of a source column, or -1. It takes a name in another
// letter case, unless that is the name of one of the column's siblings.
func (s *shape) find(name string, siblings []source.Column) int {
	similar := -1
	for i := range s.fields {
		stored := s.fields[i].sourceName()
		if stored == name {
			return i
		}
		if strings.EqualFold(stored, name) && !slices.ContainsFunc(siblings, func(c source.Column) bool { return c.Name == stored }) {
			similar = i
		}
	}
	return similar
}

// fitted returns the shape that holds both the stored rows and those of a
// table, and the index in it of each of the table's columns.
func (s *shape) fitted(incoming *target.Table) (*shape, []int, error) {
	next := s.clone()
	mode, settled := s.properties[modeProperty]
	if !settled && s.created() {
		next.fields, next.columns = nil, nil
	}
	if settled && mode != modeNames[incoming.Mode] {
		return nil, nil, misshapen(fmt.Errorf("it was replayed in the mode %q, and now in the mode %q; use --rebuild or another folder",
			mode, modeNames[incoming.Mode]))
	}
	places := make([]int, len(incoming.Columns))
	for i, column := range incoming.Columns {
		places[i] = next.place(column, typeOf(incoming, column), incoming.Columns)
	}
	next.key = nil
	for _, i := range incoming.Key {
		next.key = append(next.key, places[i])
	}
	key := next.columnList(next.key)
	switch {
	case settled && key != s.properties[keyProperty]:
		return nil, nil, misshapen(fmt.Errorf("its key is (%s), and the topic's is (%s); use --rebuild or another folder", s.properties[keyProperty], key))
	case !s.created() && slices.ContainsFunc(next.key, func(i int) bool { return i >= len(s.columns) }):
		return nil, nil, misshapen(fmt.Errorf("it lacks a column of the topic's key (%s); replay into another folder", key))
	}
	next.properties[modeProperty], next.properties[keyProperty] = modeNames[incoming.Mode], key
	if next.created() && (!settled || s.bounded() != nil) {
		next.declareBounds()
	}
	return next, places, nil
}

func typeOf(table *target.Table, column source.Column) datafile.Type {
	if table.Mode == target.History && (column.Name == target.ValidFrom || column.Name == target.ValidTo) {
		instant, _ := datafile.ParseType(datafile.Timestamp, "")
		return instant
	}
	return datafile.TypeOf(column)
}

// place adds or widens a column as needed. The user's own tables keep their types.
func (s *shape) place(column source.Column, wanted datafile.Type, siblings []source.Column) int {
	i := s.find(column.Name, siblings)
	if i < 0 {
		f := newField(column.Name, wanted, s.fields)
		s.fields, s.columns = append(s.fields, f), append(s.columns, datafile.Column{Name: f.Name, Type: wanted})
		return len(s.columns) - 1
	}
	if wider := s.columns[i].Type.Widened(wanted); wider != s.columns[i].Type && s.created() {
		s.columns[i].Type = wider
		s.fields[i].setType(wider)
	}
	return i
}

// declareBounds names the key's columns that can have bounds.
func (s *shape) declareBounds() {
	delete(s.properties, statsProperty)
	if boundable := s.boundable(); boundable != nil {
		s.properties[statsProperty] = s.columnList(boundable)
	}
}

func (s *shape) boundable() (indexes []int) {
	for _, i := range s.key {
		if s.columns[i].Type.Boundable() && plainName.MatchString(s.columns[i].Name) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// bounded returns the columns for which files get bounds: none, unless the
// table declares exactly those that ctcast would.
func (s *shape) bounded() []int {
	if boundable := s.boundable(); s.columnList(boundable) == s.properties[statsProperty] {
		return boundable
	}
	return nil
}

var (
	plainName  = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	listedName = regexp.MustCompile("(?:`[^`]*`)+|[^,`]+")
)

// columnList writes names as Delta's properties do.
func (s *shape) columnList(indexes []int) string {
	names := make([]string, len(indexes))
	for n, i := range indexes {
		names[n] = listed(s.columns[i].Name)
	}
	return strings.Join(names, ",")
}

func listed(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// columnsNamed is the inverse of columnList.
func (s *shape) columnsNamed(list string) (indexes []int, found bool) {
	for _, name := range listedName.FindAllString(list, -1) {
		i := slices.IndexFunc(s.columns, func(c datafile.Column) bool { return listed(c.Name) == name })
		if i < 0 {
			return nil, false
		}
		indexes = append(indexes, i)
	}
	return indexes, indexes != nil
}

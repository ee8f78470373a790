package applier

import (
	"fmt"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/schema"
)

// version identifies a schema version by the address of its first column. That works
// because the decoder gives all events of one version the same slice.
type version *schema.Column

func versionOf(columns []schema.Column) version { return &columns[0] }

type shapeKey struct {
	name    target.Name
	version version
}

// shapes gives a target the same *Table for the same version each time.
type shapes map[shapeKey]*target.Table

func (s shapes) of(r *replica, key, columns []schema.Column, history bool) (*target.Table, error) {
	id := shapeKey{r.name, versionOf(columns)}
	if known := s[id]; known != nil {
		return known, nil
	}
	table := &target.Table{Name: r.name, Mode: modeOf(key, history)}
	for _, column := range columns {
		table.Columns = append(table.Columns, target.ColumnOf(r.Connector, column.Column, table.Mode))
	}
	table.Columns = append(table.Columns, table.Mode.Added()...)
	for _, column := range key {
		i := topicreader.IndexOf(columns, column.Field)
		if i < 0 {
			return nil, fmt.Errorf("%w: its rows lack the key's field %q", schema.ErrForeign, column.Field)
		}
		table.Key = append(table.Key, i)
	}
	s[id] = table
	return table, nil
}

func modeOf(key []schema.Column, history bool) target.Mode {
	switch {
	case len(key) == 0:
		return target.Log
	case history:
		return target.History
	default:
		return target.Latest
	}
}

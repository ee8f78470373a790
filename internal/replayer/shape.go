package replayer

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/internal/target"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// version identifies a schema version, as the decoder shares its columns.
type version *schema.Column

func versionOf(columns []schema.Column) version { return &columns[0] }

type shapeKey struct {
	name    target.Name
	version version
}

// shapes gives a target the same *Table for the same version each time.
type shapes map[shapeKey]*target.Table

func (s shapes) of(l *lane, key, columns []schema.Column, history bool) (*target.Table, error) {
	id := shapeKey{l.name, versionOf(columns)}
	if known := s[id]; known != nil {
		return known, nil
	}
	table := &target.Table{Name: l.name}
	switch {
	case len(key) == 0:
		table.Mode = target.Log
	case history:
		table.Mode = target.History
	}
	added := addedColumns(table.Mode)
	for _, column := range columns {
		if slices.ContainsFunc(added, func(c source.Column) bool { return strings.EqualFold(c.Name, column.Name) }) {
			return nil, fmt.Errorf("replay adds a column %q, and the table has one already; leave that out with `exclude` under table-settings", column.Name)
		}
		table.Columns = append(table.Columns, target.AsSQLServer(l.Connector, column.Column))
	}
	table.Columns = append(table.Columns, added...)
	for _, column := range key {
		i := consume.IndexOf(columns, column.Field)
		if i < 0 {
			return nil, fmt.Errorf("%w: its rows lack the key's field %q", schema.ErrForeign, column.Field)
		}
		table.Key = append(table.Key, i)
	}
	s[id] = table
	return table, nil
}

// addedColumns are in the order in which logged and versions fill them.
func addedColumns(mode target.Mode) []source.Column {
	position := source.Column{Name: target.Position, SQLType: "varchar(128)", Kind: source.Text}
	moment := func(name string, nullable bool) source.Column {
		return source.Column{Name: name, SQLType: "datetime2(3)", Kind: source.Millis, Scale: 3, Nullable: nullable}
	}
	switch mode {
	case target.Log:
		return []source.Column{
			position, {Name: "ctcast_op", SQLType: "char(1)", Kind: source.Text}, moment("ctcast_time", false),
			{Name: "ctcast_unavailable", SQLType: "nvarchar(max)", Kind: source.Text, Nullable: true},
		}
	case target.History:
		return []source.Column{
			position, moment(target.ValidFrom, false), moment(target.ValidTo, true),
			{Name: target.Current, SQLType: "bit", Kind: source.Bool}, {Name: target.Deleted, SQLType: "bit", Kind: source.Bool},
		}
	default:
		return nil
	}
}

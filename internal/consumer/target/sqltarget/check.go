package sqltarget

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

func indexOf(table *target.Table, name string) int {
	return slices.IndexFunc(table.Columns, func(c source.Column) bool { return c.Name == name })
}

// checkNotCaptured keeps a replay that was pointed at the source from emptying
// its tables, or from feeding them their own changes for ever.
func (d *database) checkNotCaptured(ctx context.Context, name target.Name) error {
	capturer, ok := d.dialect.(Capturer)
	if !ok {
		return nil
	}
	quoted, _ := d.dialect.Table(name) // ids has checked it
	captured, err := capturer.Captured(ctx, d.pool, quoted)
	if err != nil || !captured {
		return d.explain("read the table's definition", err)
	}
	return fmt.Errorf("%w: the target's table %q has CDC and has never been replayed into, so it may be the source itself; "+
		"name another database, or enable CDC on a copy only after its first replay", target.ErrURL, name)
}

// checkKey refuses a stored table whose rows are not identified as the mode needs.
func checkKey(def *definition, table *target.Table) error {
	const remedy = "replay with --rebuild if ctcast created the table, and otherwise change it or give the target's table another name"
	if table.Mode == target.Log {
		filledByDatabase := func(name string) bool {
			stored := def.column(name)
			supplied := slices.ContainsFunc(table.Columns, func(c source.Column) bool { return def.column(c.Name) == stored })
			return !supplied && (stored.Default || stored.Identity)
		}
		for _, key := range def.Keys {
			if !slices.ContainsFunc(key, filledByDatabase) {
				return shapeError("it has the unique key %q, but a table without a key is replayed as a log of events; %s", key, remedy)
			}
		}
		return nil
	}
	var names []string
	for _, i := range uniqueKey(table) {
		names = append(names, table.Columns[i].Name)
	}
	for _, key := range def.Keys {
		if slices.Equal(def.set(key), def.set(names)) {
			return nil
		}
	}
	return shapeError("it needs a primary or unique key on exactly %q, and has %q; %s", names, def.Keys, remedy)
}

func (d *definition) set(names []string) []string {
	folded := make([]string, len(names))
	for i, name := range names {
		folded[i] = d.names.Fold(name)
	}
	slices.Sort(folded)
	return folded
}

// checkSpelling refuses to add a column if the user made one whose name differs only
// in letter case. The user's column would otherwise stay empty.
func checkSpelling(stored *storedTable, table *target.Table, name string) error {
	for _, column := range stored.definition.Columns {
		_, written := stored.known[stored.definition.names.Fold(column.Name)]
		if !written && indexOf(table, column.Name) < 0 && strings.EqualFold(column.Name, name) {
			return shapeError("it has a column %q where the source has %q; rename it to the source's spelling, in quotes", column.Name, name)
		}
	}
	return nil
}

// checkColumns refuses a stored table that could take none of the rows.
func checkColumns(def *definition, table *target.Table) error {
	if def == nil {
		return shapeError("the table cannot be seen after it was created; grant the login the right to read it")
	}
	var problems []string
	supplied := map[*Column]bool{}
	for i, column := range table.Columns {
		stored := def.column(column.Name)
		supplied[stored] = true
		switch {
		case stored == nil:
			problems = append(problems, fmt.Sprintf("column %q cannot be seen", column.Name))
		case stored.Generated && slices.Contains(table.Key, i):
			problems = append(problems, fmt.Sprintf("key column %q is generated, so it cannot take the source's values", column.Name))
		case !stored.Generated && !takes(stored.Type, column.Kind):
			problems = append(problems, fmt.Sprintf("column %q is %s, which cannot hold the source's %s exactly", column.Name, stored.Type.SQL, column.SQLType))
		}
	}
	for i := range def.Columns {
		c := &def.Columns[i]
		filledByDatabase := c.Default || c.Identity || c.Generated
		if !supplied[c] && c.NotNull && !filledByDatabase {
			problems = append(problems, fmt.Sprintf("column %q is not in the events, and is NOT NULL without a default", c.Name))
		}
	}
	if len(problems) > 0 {
		return shapeError("%s; change the table, or drop it and replay with --rebuild", strings.Join(problems, "; "))
	}
	return nil
}

package sqltarget

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/source"
)

// completedAtOnce limits how many rows hold values read back from the target at a time.
// Those values tend to be large, since they were too large for Kafka.
const completedAtOnce = 16

func (b *batch) Apply(ctx context.Context, table *target.Table, changes []target.Change) error {
	stored, err := b.claimed(table.Name)
	if err != nil {
		return err
	}
	sameColumns := func(other *target.Table) bool { return reflect.DeepEqual(other.Columns, table.Columns) }
	if !slices.ContainsFunc(stored.versions, sameColumns) {
		stored.versions = append(stored.versions, table)
	}
	err = b.apply(ctx, stored, table, changes)
	if _, refused := errors.AsType[*target.ValueError](err); refused {
		b.refused = stored
	}
	return err
}

func (b *batch) apply(ctx context.Context, stored *storedTable, table *target.Table, changes []target.Change) error {
	table, err := b.define(ctx, stored, table)
	if err != nil {
		return err
	}
	a := &applier{batch: b, source: table, layout: newLayout(stored.definition, table)}
	if table.Mode == target.History {
		changes, err = a.notBeforeStored(ctx, stored.latest, changes)
		if err != nil {
			return err
		}
	}
	entries, err := a.layout.entries(changes)
	if err != nil {
		return err
	}
	deletes, entries := split(entries, func(e entry) bool { return e.Delete })
	if err := b.writeMatching(ctx, Rows{Action: Delete, Table: a.layout.table, Columns: a.layout.columns[:a.layout.keys], Keys: a.layout.keys}, deletes); err != nil {
		return err
	}
	incomplete, entries := split(entries, entry.incomplete)
	for chunk := range slices.Chunk(incomplete, completedAtOnce) {
		completed, err := a.complete(ctx, chunk)
		if err == nil {
			err = a.put(ctx, completed)
		}
		if err != nil {
			return err
		}
	}
	return a.put(ctx, entries)
}

// split takes the entries that satisfy a test out of a slice.
func split(entries []entry, test func(entry) bool) (taken, left []entry) {
	left = slices.DeleteFunc(entries, func(e entry) bool {
		if !test(e) {
			return false
		}
		taken = append(taken, e)
		return true
	})
	return taken, left
}

// applier writes the entries of one Apply.
type applier struct {
	layout *layout
	batch  *batch
	source *target.Table
}

// at returns the layout's index of a column that History adds.
func (a *applier) at(name string) int { return slices.Index(a.layout.sources, indexOf(a.source, name)) }

// openEnded returns the columns that are NULL in a key's current version, and so find it.
func (a *applier) openEnded() []Column {
	if a.source.Mode == target.History {
		return []Column{a.layout.columns[a.at(target.ValidTo)]}
	}
	return nil
}

// complete returns copies of the entries, with the stored value or NULL in place
// of each that the source did not supply.
func (a *applier) complete(ctx context.Context, entries []entry) ([]entry, error) {
	completed := make([]entry, len(entries))
	for n, e := range entries {
		stored := make(source.Row, len(e.values))
		query := selection{layout: a.layout, keys: []source.Row{e.values}, null: a.openEnded()}
		err := a.batch.db.read(ctx, a.batch.tx, query, func(row source.Row) error {
			stored = row
			return nil
		})
		if err != nil {
			return nil, err
		}
		for i, v := range e.values {
			if v.State != source.Unavailable {
				stored[i] = v
			}
		}
		completed[n] = entry{Change: e.Change, values: stored}
	}
	return completed, nil
}

func (a *applier) put(ctx context.Context, entries []entry) error {
	rows := Rows{Action: Insert, Table: a.layout.table, Columns: a.layout.columns}
	switch a.source.Mode {
	case target.Latest:
		rows.Action, rows.Keys = Upsert, a.layout.keys
		return a.batch.writeMatching(ctx, rows, entries)
	case target.History:
		if err := a.closeVersions(ctx, entries); err != nil {
			return err
		}
	}
	return a.batch.write(ctx, rows, entries)
}

// closeVersions ends the stored versions that the entries supersede.
func (a *applier) closeVersions(ctx context.Context, entries []entry) error {
	from, to := a.at(target.ValidFrom), a.at(target.ValidTo)
	var closings []entry
	for _, e := range entries {
		if !e.Supersedes {
			continue
		}
		end, err := a.layout.store(to, e.Row[a.layout.sources[from]])
		if err != nil {
			return e.Refuse(target.ValidTo, err)
		}
		closings = append(closings, entry{Change: e.Change, values: slices.Concat(e.values[:a.layout.keys], source.Row{end, {}})})
	}
	current := a.at(target.Current)
	no, err := a.layout.store(current, boolValue(false))
	if err != nil {
		return err
	}
	for _, closing := range closings {
		closing.values[a.layout.keys+1] = no
	}
	columns := slices.Concat(a.layout.columns[:a.layout.keys], []Column{a.layout.columns[to], a.layout.columns[current]})
	return a.batch.writeMatching(ctx, Rows{Action: Update, Table: a.layout.table, Columns: columns, Keys: a.layout.keys, Null: a.openEnded()}, closings)
}

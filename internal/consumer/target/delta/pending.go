package delta

import (
	"errors"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/ctcast/ctcast/internal/consumer/target"
	"github.com/ctcast/ctcast/internal/consumer/target/delta/datafile"
	"github.com/ctcast/ctcast/source"
)

// editBytes estimates what an edit takes besides its key and its rows.
const editBytes = 192

// pending folds changes by key, so that many small calls of Apply cost one
// rewrite of the files. Its rows have the columns of one shape.
type pending struct {
	shape *shape
	// history is nil in other modes.
	history *historyColumns
	// edits is keyed by AppendKey. A table without a key has a single one.
	edits map[string]*edit
	bytes int
}

type historyColumns struct{ validFrom, validTo, current int }

// edit is what happens to one key.
type edit struct {
	rows []newRow
	// displaces says that the stored row goes or, in a history, ends at closedAt.
	displaces bool
	closedAt  parquet.Value
}

type newRow struct {
	values datafile.Row
	// inherited lists the columns that take the value of the row displaced.
	inherited []int
}

func newPending(s *shape, mode target.Mode) *pending {
	p := &pending{shape: s, edits: map[string]*edit{}}
	if mode == target.History {
		p.history = &historyColumns{s.find(target.ValidFrom, nil), s.find(target.ValidTo, nil), s.find(target.Current, nil)}
	}
	return p
}

// add takes in changes whose columns are at the given places of the shape.
func (p *pending) add(table *target.Table, places []int, changes []target.Change) error {
	var absent []int
	for i := range p.shape.columns {
		if !slices.Contains(places, i) {
			absent = append(absent, i)
		}
	}
	var key []byte
	for i := range changes {
		change := &changes[i]
		row, err := p.encode(table, places, change)
		if err != nil {
			return err
		}
		if table.Mode == target.Latest && !change.Delete {
			row.inherited = append(row.inherited, absent...)
		}
		if err := p.checkRequired(row, change); err != nil {
			return err
		}
		key = row.values.AppendKey(key[:0], p.shape.key)
		p.fold(p.editOf(key), table.Mode, change, row)
		p.bytes += row.values.Size()
	}
	return nil
}

func (p *pending) encode(table *target.Table, places []int, change *target.Change) (row newRow, err error) {
	row.values = make(datafile.Row, len(p.shape.columns))
	for i, place := range places {
		switch {
		case change.Delete && !slices.Contains(table.Key, i):
		case change.Row[i].State == source.Unavailable:
			row.inherited = append(row.inherited, place)
		default:
			row.values[place], err = p.shape.columns[place].Type.Encode(table.Columns[i], change.Row[i])
			if err != nil {
				return row, change.Refuse(table.Columns[i].Name,
					fmt.Errorf("%w; replay with --rebuild or into a new folder, where the column gets the source's present type, "+
						"and if that stops here too, run `ctcast snapshot` first", err))
			}
		}
	}
	return row, nil
}

// checkRequired guards the NOT NULL columns of a table that the user made. It
// cannot know whether an inherited value will be there, and so refuses those too.
func (p *pending) checkRequired(row newRow, change *target.Change) error {
	for i := range p.shape.fields {
		if f := &p.shape.fields[i]; !f.Nullable && !change.Delete && row.values[i].IsNull() {
			return change.Refuse(f.sourceName(), errors.New("the column is NOT NULL, and the row has no value for it; drop that constraint"))
		}
	}
	return nil
}

func (p *pending) editOf(key []byte) *edit {
	e := p.edits[string(key)]
	if e == nil {
		e = &edit{}
		p.edits[string(key)] = e
		p.bytes += editBytes + len(key)
	}
	return e
}

func (p *pending) fold(e *edit, mode target.Mode, change *target.Change, row newRow) {
	if last := len(e.rows) - 1; p.history != nil && last >= 0 {
		p.history.notBefore(row.values, e.rows[last].values)
	}
	switch {
	case change.Delete:
		e.rows, e.displaces = nil, true
		return
	case mode == target.Latest:
		if len(e.rows) > 0 {
			row.follow(e.rows[0])
		} else if e.displaces {
			row.inherited = nil
		}
		e.rows, e.displaces = e.rows[:0], true
	case change.Supersedes:
		from := row.values[p.history.validFrom]
		if last := len(e.rows) - 1; last >= 0 && p.isCurrent(e.rows[last].values) {
			p.history.close(e.rows[last].values, from)
			row.follow(e.rows[last])
		} else if e.displaces {
			row.inherited = nil
		} else {
			e.displaces, e.closedAt = true, from
		}
	}
	e.rows = append(e.rows, row)
}

// follow takes the inherited values that an earlier pending row knows.
func (r *newRow) follow(earlier newRow) {
	r.inherited = slices.DeleteFunc(r.inherited, func(i int) bool {
		r.values[i] = earlier.values[i]
		return !slices.Contains(earlier.inherited, i)
	})
}

func (p *pending) isCurrent(row datafile.Row) bool {
	return p.history == nil || row[p.history.current].Boolean()
}

func (h *historyColumns) close(version datafile.Row, at parquet.Value) {
	version[h.current], version[h.validTo] = parquet.BooleanValue(false), later(at, version[h.validFrom])
}

// notBefore keeps a version from beginning or ending before an earlier one began.
func (h *historyColumns) notBefore(version, earlier datafile.Row) {
	for _, i := range []int{h.validFrom, h.validTo} {
		version[i] = later(version[i], earlier[h.validFrom])
	}
}

// later returns at, or floor if both are timestamps and at is before it.
func later(at, floor parquet.Value) parquet.Value {
	if at.Kind() == parquet.Int64 && floor.Kind() == parquet.Int64 && at.Int64() < floor.Int64() {
		return floor
	}
	return at
}

// keys returns the sorted keys whose edits satisfy a condition.
func (p *pending) keys(wanted func(*edit) bool) []string {
	var keys []string
	for key, e := range p.edits {
		if wanted(e) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}

// merge writes what becomes of a stored row that has the edit's key.
func (p *pending) merge(e *edit, stored datafile.Row, write func(datafile.Row) error) error {
	if e == nil || !e.displaces || !p.isCurrent(stored) {
		return write(stored)
	}
	for _, row := range e.rows {
		for _, i := range row.inherited {
			row.values[i] = stored[i]
		}
	}
	if p.history != nil {
		for _, row := range e.rows {
			p.history.notBefore(row.values, stored)
		}
		p.history.close(stored, e.closedAt)
		if err := write(stored); err != nil {
			return err
		}
	}
	return e.drain(write)
}

func (e *edit) drain(write func(datafile.Row) error) error {
	for _, row := range e.rows {
		if err := write(row.values); err != nil {
			return err
		}
	}
	e.rows = nil
	return nil
}

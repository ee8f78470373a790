package ledger

import (
	"fmt"
	"strings"
)

const (
	// maxInsertRows is SQL Server's limit for one VALUES list.
	maxInsertRows = 1000
	// slotsPerStamp exceeds every key, so that stamp and key make a unique slot.
	slotsPerStamp = 1_000_000
)

// table is what a table should hold. Its methods return a statement, and change
// the rows as that will.
type table struct {
	name string
	// keys are 0 to keys-1, and one more that only shiftKeys reaches.
	keys int64
	rows map[int64]Row
}

// statement is T-SQL and its effect. It has no text if there is nothing to do.
type statement struct {
	text  string
	steps []Step
}

// span is a range of keys, both ends included.
type span struct{ first, last int64 }

func (s span) where() string { return fmt.Sprintf(" WHERE id BETWEEN %d AND %d", s.first, s.last) }

func note(stamp int64) string { return fmt.Sprintf("säure №%d", stamp) }

func (t *table) insert(keys span, stamp int64) statement {
	var values []string
	var steps []Step
	for id := keys.first; id <= keys.last && len(values) < maxInsertRows; id++ {
		if _, taken := t.rows[id]; !taken {
			row := Row{ID: id, Slot: stamp*slotsPerStamp + id, Stamp: stamp, Note: note(stamp)}
			values = append(values, fmt.Sprintf("(%d, %d, %d, N'%s')", row.ID, row.Slot, row.Stamp, row.Note))
			steps = append(steps, Step{Table: t.name, Arrives: true, Row: row})
		}
	}
	if len(values) == 0 {
		return statement{}
	}
	return t.run("INSERT "+t.name+" (id, slot, stamp, note) VALUES "+strings.Join(values, ", "), steps)
}

func (t *table) remove(keys span) statement {
	return t.run("DELETE FROM "+t.name+keys.where(), t.departures(keys))
}

func (t *table) update(keys span, stamp int64) statement {
	return t.rewrite(keys, stamp, "note = N'"+note(stamp)+"'", func(r *Row) { r.Note = note(stamp) })
}

func (t *table) updateDeferred(keys span, stamp int64) statement {
	base := stamp * slotsPerStamp
	return t.rewrite(keys, stamp, fmt.Sprintf("slot = CAST(%d AS bigint) + id", base), func(r *Row) { r.Slot = base + r.ID })
}

// shiftKeys moves rows onto the keys that their neighbours leave in the same
// statement, so that inserts depend on earlier deletes. It first clears the way.
func (t *table) shiftKeys(keys span, stamp int64) statement {
	clearing := t.remove(span{keys.last + 1, keys.last + 1})
	shift := t.rewrite(keys, stamp, "id = id + 1", func(r *Row) { r.ID++ })
	return statement{text: clearing.text + ";\n" + shift.text, steps: append(clearing.steps, shift.steps...)}
}

// rewrite is an UPDATE whose assignment does to a row what change does.
func (t *table) rewrite(keys span, stamp int64, assignment string, change func(*Row)) statement {
	steps := t.departures(keys)
	for _, departure := range steps {
		row := departure.Row
		row.Stamp = stamp
		change(&row)
		steps = append(steps, Step{Table: t.name, Arrives: true, Row: row})
	}
	return t.run(fmt.Sprintf("UPDATE %s SET %s, stamp = %d%s", t.name, assignment, stamp, keys.where()), steps)
}

func (t *table) departures(keys span) []Step {
	var steps []Step
	for id := keys.first; id <= keys.last; id++ {
		if row, ok := t.rows[id]; ok {
			steps = append(steps, Step{Table: t.name, Row: row})
		}
	}
	return steps
}

func (t *table) run(text string, steps []Step) statement {
	for _, step := range steps {
		t.apply(step)
	}
	return statement{text: text, steps: steps}
}

func (t *table) apply(step Step) {
	if step.Arrives {
		t.rows[step.Row.ID] = step.Row
	} else {
		delete(t.rows, step.Row.ID)
	}
}

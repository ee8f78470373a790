package openedge

import (
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// operation is an _Operation.
type operation int64

const (
	opCreate operation = iota + 1
	opDelete
	opBeforeUpdate
	opAfterUpdate
	opFieldDeleted
	opFirstOfPartitions
	opLastOfPartitions operation = 11
	opFieldAdded       operation = 12
)

// entry is a row of the tracking table, with its rows of the change table.
type entry struct {
	marker
	operation operation
	// policy is nil if it has been deleted since.
	policy *policy
	// fieldMap has a bit for each captured field that an update changed.
	fieldMap sqlreader.Bitmap
	// images are by operation.
	images [opAfterUpdate + 1]source.Row
}

// altersFields reports whether the entry is about the table's fields, and not a row.
func (e *entry) altersFields() bool {
	return e.operation == opFieldDeleted || e.operation == opFieldAdded
}

// layout makes changes of the entries of one capture, which may have been narrowed.
type layout struct {
	columns []source.Column
	current *policy
	// bits has each column's bit in a field map, and keyBits has the bits of all key fields.
	bits, keyBits []int
	// arrays has the places of the columns that are arrays.
	arrays []int
}

func newLayout(d *definition, columns []source.Column) *layout {
	l := &layout{columns: columns, current: d.table.current}
	bitOf := func(name string) int { return d.changeTable.field(name).place - l.current.firstField }
	for i, column := range columns {
		l.bits = append(l.bits, bitOf(column.Name))
		if d.table.field(column.Name).extent > 0 {
			l.arrays = append(l.arrays, i)
		}
	}
	for _, key := range d.capture.Keys {
		for _, name := range key.Columns {
			l.keyBits = append(l.keyBits, bitOf(name))
		}
	}
	return l
}

// change fails with ErrMissed for an entry that cannot be published as a change.
func (l *layout) change(e *entry) (source.Change, error) {
	change := source.Change{Position: positionAt(e.Sequence), CommitTime: e.time()}
	var complete bool
	switch op := e.operation; {
	case op == opCreate:
		change.Op = source.Create
		change.After = e.images[op]
		complete = e.images[op] != nil
	case op == opDelete:
		change.Op = source.Delete
		change.Before = e.images[op]
		complete = e.images[op] != nil
	case op == opBeforeUpdate || op == opAfterUpdate:
		change.Op = source.Update
		change.Before = e.images[opBeforeUpdate]
		change.After = e.images[opAfterUpdate]
		complete = change.After != nil && (change.Before != nil || e.policy == nil || e.policy.level < maximumLevel)
	case opFirstOfPartitions <= op && op <= opLastOfPartitions:
		return change, source.Errorf(source.ErrMissed, "change %d dropped, truncated or deallocated a partition (operation %d), "+
			"and OpenEdge does not record which rows that removed", e.Sequence, op)
	default:
		return change, source.Errorf(source.ErrMissed, "change %d has operation %d, which ctcast does not know", e.Sequence, op)
	}
	if !complete {
		return change, source.Errorf(source.ErrMissed, "the values of change %d are not in the change table, "+
			"so someone else has purged them or the policy's level was below 2", e.Sequence)
	}
	if change.Op == source.Update {
		if change.Before == nil && slices.ContainsFunc(l.keyBits, e.fieldMap.Has) {
			return change, source.Errorf(source.ErrMissed, "change %d altered a key, and a policy of level 2 does not record the old one; "+
				"activate a new policy of level 3", e.Sequence)
		}
		l.markUnchanged(&change, e)
	}
	if e.policy != l.current {
		l.markUncaptured(change.Before, e.policy)
		l.markUncaptured(change.After, e.policy)
	}
	return change, nil
}

// markUnchanged finds the changed columns. OpenEdge records the others as NULL
// unless they are identifying, so those become Unavailable.
func (l *layout) markUnchanged(change *source.Change, e *entry) {
	for i, bit := range l.bits {
		after, before := &change.After[i], &source.Value{}
		if change.Before != nil {
			before = &change.Before[i]
		}
		switch {
		case e.fieldMap.Has(bit), before.State == source.Present && after.State == source.Present && !sqlreader.Equal(*before, *after):
			change.Changed = append(change.Changed, i)
		case slices.Contains(l.arrays, i):
			// SQL may spell an array of unknown elements as "?;?" rather than as NULL.
			*before, *after = source.Value{State: source.Unavailable}, source.Value{State: source.Unavailable}
		case sqlreader.ShareValue(before, after):
		case !l.columns[i].Nullable || e.policy == nil || !e.policy.identifying[l.columns[i].Name]:
			before.State, after.State = source.Unavailable, source.Unavailable
		}
	}
}

// markUncaptured is for the rows of a previous policy, which may have had fewer fields.
func (l *layout) markUncaptured(row source.Row, p *policy) {
	for i := range row {
		captured := false
		if p != nil {
			_, captured = p.identifying[l.columns[i].Name]
		}
		if !captured && row[i].State == source.Null {
			row[i].State = source.Unavailable
		}
	}
}

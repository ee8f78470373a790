package qlik

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// operation is a change_oper, which is also the first letter of the operation column.
type operation byte

const (
	opBefore   operation = 'B'
	opDelete   operation = 'D'
	opInsert   operation = 'I'
	opTruncate operation = 'T'
	opUpdate   operation = 'U'
)

// changeRow is one row of a change table.
type changeRow struct {
	sequence    sequence
	operation   operation
	mask        mask
	transaction []byte
	values      source.Row
}

// mask has a bit for each column of the change table, its headers included. It is
// nil if the table has no masks.
type mask = sqlreader.Bitmap

// within reports whether all that is flagged lies from one bit up to before another.
func within(m mask, first, end int) bool {
	for i, flags := range m {
		if flags != 0 && (8*i+bits.TrailingZeros8(flags) < first || 8*i+bits.Len8(flags) > end) {
			return false
		}
	}
	return true
}

// maskLayout says which bits of a mask stand for what.
type maskLayout struct {
	// columns has the bit of each column that is read.
	columns []int
	// The bits from first up to before end are data columns, read or not.
	first, end int
}

// appendChanges adds the changes of the rows that share one sequence, which it reorders.
func (l *maskLayout) appendChanges(changes []source.Change, rows []changeRow) ([]source.Change, error) {
	slices.SortStableFunc(rows, func(a, b changeRow) int { return cmp.Compare(a.operation, b.operation) })
	at, images := rows[0].sequence, 0
	if len(rows) > math.MaxUint8 {
		return nil, source.Errorf(source.ErrUnreadable, "over %d rows have change_seq %s, so Replicate did not write them; delete them", math.MaxUint8, at)
	}
	for images < len(rows) && rows[images].operation == opBefore {
		images++
	}
	before := rows[:images]
	for i := range rows[images:] {
		row := &rows[images+i]
		change := source.Change{Position: at.position(byte(i)), CommitTime: at.time(), Transaction: row.transaction}
		switch row.operation {
		case opInsert:
			change.Op, change.After = source.Create, row.values
		case opDelete:
			change.Op, change.Before = source.Delete, row.values
			l.markOmitted(row)
		case opUpdate:
			if change.Op, change.After = source.Update, row.values; len(before) > 0 {
				change.Before, before = before[0].values, before[1:]
			}
			l.completeUpdate(&change, row.mask)
		case opTruncate:
			return nil, source.Errorf(source.ErrGap, "the table was truncated at change_seq %s, and Replicate does not store which rows that removed", at)
		default:
			return nil, source.Errorf(source.ErrUnreadable, "the row with change_seq %s has an operation that ctcast does not know; "+
				"delete that row, or pass it with `ctcast offsets set --to %s`", at, at.position())
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// markOmitted goes by a delete's mask, which flags the key. The source may have logged no more.
func (l *maskLayout) markOmitted(row *changeRow) {
	if row.mask == nil {
		return
	}
	for i, bit := range l.columns {
		if row.values[i].State == source.Null && !row.mask.Has(bit) {
			row.values[i].State = source.Unavailable
		}
	}
}

// completeUpdate finds the changed columns. Of the others, a NULL may only mean
// that the value was not logged, unless the other image has it.
func (l *maskLayout) completeUpdate(change *source.Change, flags mask) {
	masked := l.explains(flags, change)
	for i, bit := range l.columns {
		after, before := &change.After[i], &source.Value{}
		if change.Before != nil {
			before = &change.Before[i]
		}
		switch {
		case !masked:
			if change.Before == nil || !sqlreader.Equal(*before, *after) {
				change.Changed = append(change.Changed, i)
			}
		case flags.Has(bit):
			change.Changed = append(change.Changed, i)
		case !sqlreader.ShareValue(before, after):
			before.State, after.State = source.Unavailable, source.Unavailable
		}
	}
}

// explains reports whether a mask fits the update. One that was written before a
// column was dropped does not, and would pass a change off as no change.
func (l *maskLayout) explains(flags mask, change *source.Change) bool {
	if len(flags) == 0 || !within(flags, l.first, l.end) {
		return false
	}
	for i := range change.Before {
		before, after := &change.Before[i], &change.After[i]
		if before.State == source.Present && after.State == source.Present && !flags.Has(l.columns[i]) && !sqlreader.Equal(*before, *after) {
			return false
		}
	}
	return true
}

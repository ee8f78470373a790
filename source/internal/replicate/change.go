package replicate

import (
	"cmp"
	"encoding/hex"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// Operation is a change_oper, which is also the first letter of the operation column.
type Operation byte

// The operations. The rows of one sequence sort by them.
const (
	BeforeImage Operation = 'B'
	Delete      Operation = 'D'
	Insert      Operation = 'I'
	Truncate    Operation = 'T'
	Update      Operation = 'U'
)

// ParseOperation reads either of the two header columns. It returns zero for an empty one.
func ParseOperation(name []byte) Operation {
	if len(name) == 0 {
		return 0
	}
	return Operation(name[0])
}

// Row is one row of a change table.
type Row struct {
	Sequence    Sequence
	Operation   Operation
	Mask        Mask
	Transaction []byte
	Values      source.Row
}

// Mask has a bit for each column of the change table, its headers included. It is
// nil if the table has no masks.
type Mask = sqlreader.Bitmap

// ParseMask reads a mask that is written in hex. It returns nil for any other text.
func ParseMask(text string) Mask {
	flags, err := hex.DecodeString(strings.TrimPrefix(strings.TrimPrefix(text, `\x`), "0x"))
	if err != nil {
		return nil
	}
	return flags
}

// within reports whether all that is flagged lies from one bit up to before another.
func within(m Mask, first, end int) bool {
	for i, flags := range m {
		if flags != 0 && (8*i+bits.TrailingZeros8(flags) < first || 8*i+bits.Len8(flags) > end) {
			return false
		}
	}
	return true
}

// Layout says which bits of a mask stand for what.
type Layout struct {
	// Columns has the bit of each column that is read.
	Columns []int
	// The bits from First up to before End are data columns, read or not.
	First, End int
}

// AppendChanges adds the changes of the rows that share one sequence, which it reorders.
func (l *Layout) AppendChanges(changes []source.Change, rows []Row) ([]source.Change, error) {
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(a.Operation, b.Operation) })
	at, images := rows[0].Sequence, 0
	if len(rows) > math.MaxUint8 {
		return nil, source.Errorf(source.ErrUnreadable, "over %d rows have change_seq %s, so Replicate did not write them; delete them", math.MaxUint8, at)
	}
	for images < len(rows) && rows[images].Operation == BeforeImage {
		images++
	}
	before := rows[:images]
	for i := range rows[images:] {
		row := &rows[images+i]
		change := source.Change{Position: at.Position(byte(i)), CommitTime: at.Time(), Transaction: row.Transaction}
		switch row.Operation {
		case Insert:
			change.Op, change.After = source.Create, row.Values
		case Delete:
			change.Op, change.Before = source.Delete, row.Values
			l.markOmitted(row)
		case Update:
			if change.Op, change.After = source.Update, row.Values; len(before) > 0 {
				change.Before, before = before[0].Values, before[1:]
			}
			l.completeUpdate(&change, row.Mask)
		case Truncate:
			return nil, source.Errorf(source.ErrGap, "the table was truncated at change_seq %s, and Replicate does not store which rows that removed", at)
		default:
			return nil, source.Errorf(source.ErrUnreadable, "the row with change_seq %s has an operation that ctcast does not know; "+
				"delete that row, or pass it with `ctcast offsets set --to %s`", at, at.Position())
		}
		changes = append(changes, change)
	}
	return changes, nil
}

// markOmitted goes by a delete's mask, which flags the key. The source may have logged no more.
func (l *Layout) markOmitted(row *Row) {
	if row.Mask == nil {
		return
	}
	for i, bit := range l.Columns {
		if row.Values[i].State == source.Null && !row.Mask.Has(bit) {
			row.Values[i].State = source.Unavailable
		}
	}
}

// completeUpdate finds the changed columns. Of the others, a NULL may only mean
// that the value was not logged, unless the other image has it.
func (l *Layout) completeUpdate(change *source.Change, flags Mask) {
	masked := l.explains(flags, change)
	for i, bit := range l.Columns {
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
func (l *Layout) explains(flags Mask, change *source.Change) bool {
	if len(flags) == 0 || !within(flags, l.First, l.End) {
		return false
	}
	for i := range change.Before {
		before, after := &change.Before[i], &change.After[i]
		if before.State == source.Present && after.State == source.Present && !flags.Has(l.Columns[i]) && !sqlreader.Equal(*before, *after) {
			return false
		}
	}
	return true
}

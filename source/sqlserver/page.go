package sqlserver

import (
	"cmp"
	"time"
	"unsafe"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/rowfilter"
	"github.com/ctcast/ctcast/source/sqlserver/internal/tds"
)

const (
	// changeRows is the most rows that share a seqval.
	changeRows  = 4
	changeBytes = int(unsafe.Sizeof(source.Change{}))
)

// pageBuilder turns change table rows into changes until its limit is reached.
type pageBuilder struct {
	*changeQuery
	window       *window
	reader       rowReader
	after, until source.Position
	limit        source.Limit
	// ranges are yet to be read.
	ranges []changeRange
	// filter is nil for a table without one.
	filter *changeFilter

	page source.Page
	rows int
	// untilTop is how many more rows the running statement may give.
	untilTop int
	fault    error

	last place
	// commits are the window's, from that of the last row on.
	commits commitTimes
	// before is the first half of an update, awaiting the second.
	before        source.Row
	verdictBefore rowfilter.Verdict
	// changed is shared by the updates that have the same mask.
	changed map[string][]int
}

func newPageBuilder(w *window, q *changeQuery, from source.Cursor, limit source.Limit) *pageBuilder {
	b := &pageBuilder{
		changeQuery: q, window: w, reader: *q.unused, after: from.After, until: cmp.Or(from.Until, w.end.end()),
		commits: w.times, changed: map[string][]int{}, filter: newChangeFilter(q.in, from.Capture),
		// Aim below the byte limit, because stopping at it means dropping rows or cancelling the statement.
		limit: source.Limit{Rows: q.in.rowsWithin(limit.Rows, limit.Bytes*3/4), Bytes: limit.Bytes},
	}
	b.reader.recycling(&w.source.spare)
	b.ranges = q.rangesBetween(b.after, b.until)
	return b
}

// rowsWanted lets a full page finish its last change, and see where the next begins.
func (b *pageBuilder) rowsWanted() int { return max(0, b.limit.Rows-b.rows) + changeRows }
func (b *pageBuilder) stopped() bool   { return b.fault != nil || !b.page.Through.IsZero() }
func (b *pageBuilder) full() bool      { return b.rows >= b.limit.Rows || b.bytes() >= b.limit.Bytes }
func (b *pageBuilder) bytes() int      { return b.reader.bytes + len(b.page.Changes)*changeBytes }

// nextRange returns the statement that adds the rows of the first range that is left.
func (b *pageBuilder) nextRange() statement {
	next, rows := b.ranges[0], b.rowsWanted()
	b.ranges = b.ranges[1:]
	if next.repeats {
		rows += changeRows
	}
	b.untilTop = rows
	sql, args := b.statement(next, rows)
	return statement{sql, args, b.add}
}

// add reports whether more rows may follow. It keeps a fault for finish, so that the connection stays usable.
func (b *pageBuilder) add(row cells) bool {
	if !b.stopped() {
		b.fault = b.addRow(row)
	}
	b.untilTop--
	if b.untilTop == 0 && !b.stopped() {
		// The page would otherwise pass for the end of its range.
		b.fault = source.Errorf(source.ErrUnreadable, "%s repeats rows at LSN %s, so it was edited by hand; "+
			"create a new capture instance, then run `ctcast offsets reset` for the table", b.in.changeName(), row.lsn(0))
	}
	return !b.stopped() || b.fault == nil && b.bytes() < b.limit.Bytes
}

func (b *pageBuilder) addRow(row cells) error {
	at := place{commit: row.lsn(0)}
	if b.hasCommand {
		row = row[1:]
		if row[0].Type == tds.Null || row[0].Int < 0 {
			return source.Errorf(source.ErrUnreadable, "%s has a row without %s at LSN %s, so its order is unknown; "+
				"create a new capture instance, then run `ctcast offsets reset` for the table", b.in.changeName(), commandIDColumn, at.commit)
		}
		at.command = uint32(row[0].Int)
	}
	at.seqval, at.operation = row.lsn(1), byte(row[2].Int)
	position := at.position()
	if b.rows == 0 && !b.after.Before(position) {
		return nil
	}
	if b.before != nil && (at.operation != opAfterUpdate || !at.sameChange(&b.last)) {
		return b.errBrokenPair(b.last.commit)
	}
	if b.full() && b.rows > 0 && !at.sameChange(&b.last) {
		b.page.Through = b.last.boundaryBefore(&at)
		return nil
	}
	values, verdict, err := b.readImage(row[4:], at.operation)
	if err == nil && at.commit != b.last.commit {
		b.commits, err = b.commits.from(at.commit)
	}
	if err != nil {
		return err
	}
	b.rows, b.last = b.rows+1, at
	return b.addImage(position, row[3].Bytes, values, verdict)
}

// readImage returns a change row's values, and whether they are inside the table's filter.
func (b *pageBuilder) readImage(from cells, operation byte) (source.Row, rowfilter.Verdict, error) {
	verdict := rowfilter.Inside
	if b.filter != nil {
		var err error
		verdict, err = b.filter.judge(&from[len(from)-1], operation)
		if err != nil || !b.needsValues(verdict, operation) {
			return b.filter.unread, verdict, err
		}
	}
	values, err := b.reader.read(from)
	return values, verdict, err
}

// needsValues reports whether any event can have values of a change row. An old image
// takes the large values that an update left alone from the new one.
func (b *pageBuilder) needsValues(verdict rowfilter.Verdict, operation byte) bool {
	return verdict != rowfilter.Outside || operation == opAfterUpdate && b.verdictBefore != rowfilter.Outside
}

func (b *pageBuilder) addImage(position source.Position, mask []byte, values source.Row, verdict rowfilter.Verdict) error {
	change := source.Change{Position: position, CommitTime: time.UnixMilli(b.commits[0].millis).UTC()}
	switch b.last.operation {
	case opDelete:
		change.Op, change.Before = source.Delete, values
	case opInsert:
		change.Op, change.After = source.Create, values
	case opBeforeUpdate:
		b.before, b.verdictBefore = values, verdict
		return nil
	case opAfterUpdate:
		if b.before == nil {
			return b.errBrokenPair(b.last.commit)
		}
		change.Op, change.Changed = source.Update, b.changedColumns(mask)
		change.Before, change.After = b.before, values
		b.before = nil
	default:
		return source.Errorf(source.ErrUnreadable, "%s has the unknown operation %d at LSN %s; this version of ctcast cannot read it",
			b.in.changeName(), b.last.operation, b.last.commit)
	}
	b.explainNulls(&change, mask)
	if b.filter != nil {
		b.filter.apply(&change, b.verdictBefore, verdict, mask)
	}
	b.page.Changes = append(b.reader.space.MakeRoom(b.page.Changes, b.rowsWanted()), change)
	return nil
}

// explainNulls finds the NULLs that stand for something else. The server leaves
// large values out of old images, and gives NULL for columns that a row lacks.
func (b *pageBuilder) explainNulls(change *source.Change, mask []byte) {
	for i, c := range b.columns {
		required := b.required[i]
		if change.After != nil && change.After[i].State == source.Null && required {
			change.After[i].State = source.Unavailable
		}
		switch {
		case change.Before == nil || change.Before[i].State != source.Null:
		case change.Op == source.Update && !maskHas(mask, c.ordinal):
			change.Before[i] = change.After[i]
		case required || c.inChange.isOldLOB() || b.mayBeUnwritten(change.Before, i):
			change.Before[i].State = source.Unavailable
		}
	}
}

func (b *pageBuilder) changedColumns(mask []byte) []int {
	changed, known := b.changed[string(mask)]
	if !known {
		changed = []int{}
		for i, c := range b.columns {
			if maskHas(mask, c.ordinal) {
				changed = append(changed, i)
			}
		}
		b.changed[string(mask)] = changed
	}
	return changed
}

// maskHas reads the mask as one big-endian number whose lowest bit is column 1.
func maskHas(mask []byte, ordinal int) bool {
	i := len(mask) - 1 - (ordinal-1)/8
	return i >= 0 && mask[i]>>((ordinal-1)%8)&1 == 1
}

func (b *pageBuilder) errBrokenPair(commit lsn) error {
	return source.Errorf(source.ErrUnreadable, "%[1]s has only half of an update at LSN %[2]s, so rows were deleted from it by hand; "+
		"for this table, run `ctcast offsets set --to %[2]s` and then `ctcast snapshot`", b.in.changeName(), commit)
}

func (b *pageBuilder) finish() (source.Page, error) {
	if b.fault != nil {
		return source.Page{}, b.fault
	}
	if b.before != nil {
		return source.Page{}, b.errBrokenPair(b.last.commit)
	}
	if b.page.Through.IsZero() {
		b.page.Through = b.until
	}
	b.page.Bytes = b.bytes()
	b.in.observe(b.rows, b.page.Bytes)
	b.page.Stride, b.page.Release = b.stride(), b.reader.space.Release
	return b.page, nil
}

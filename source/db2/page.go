package db2

import (
	"time"
	"unsafe"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// headerCells are the two sequences, the operation and the commit time.
const headerCells = 4

// pageBuilder turns rows of a CD table into changes.
type pageBuilder struct {
	sqlreader.Decoder
	progress progress
	limit    source.Limit
	columns  []source.Column
	// beforeColumns are selected after the values. beforeAt has the place of each
	// column's among them, or -1.
	beforeColumns []string
	beforeAt      []int
	splitsUpdates bool
	// key has the places of the columns by which a delete and an insert are paired.
	key []int

	changes []source.Change
	records int
	// last is the position of the last record, and through that of the last one
	// that is accounted for in changes.
	last, through source.Position
	// committed is the time of the last record's commit.
	committed time.Time
	// held is a delete that may be the first half of an update.
	held source.Change
}

func newPageBuilder(decoder sqlreader.Decoder, c *capture, narrowed *source.Capture, p progress, limit source.Limit) *pageBuilder {
	b := &pageBuilder{Decoder: decoder, progress: p, limit: limit, columns: narrowed.Columns, splitsUpdates: c.splitsUpdates, key: sqlreader.KeyPlaces(narrowed)}
	for _, column := range b.columns {
		at := -1
		if name := c.before[column.Name]; name != "" {
			at, b.beforeColumns = len(b.beforeColumns), append(b.beforeColumns, name)
		}
		b.beforeAt = append(b.beforeAt, at)
	}
	return b
}

func (b *pageBuilder) valueColumns() []string {
	names := make([]string, len(b.columns))
	for i, column := range b.columns {
		names[i] = column.Name
	}
	return names
}

func (b *pageBuilder) full() bool {
	return len(b.changes) > 0 && (b.records >= b.limit.Rows || b.Bytes >= b.limit.Bytes)
}

// rowsWanted asks for a few spare rows, so that a page of one change can hold both halves of an update.
func (b *pageBuilder) rowsWanted() int { return max(b.limit.Rows-b.records, 8) }

func (b *pageBuilder) add(record sqlreader.Record) error {
	b.records++
	commit, intent := record[0].Bytes(), record[1].Bytes()
	if len(commit) != b.progress.width || len(intent) != b.progress.width {
		return source.Errorf(source.ErrUnreadable, "its CD table has sequences of %d bytes, and the control tables of %d; finish migrating them",
			len(commit), b.progress.width)
	}
	c, i := sequenceOf(commit), sequenceOf(intent)
	change := source.Change{Position: source.NewPosition(c[:], i[:])}
	// IBMSNAP_UOW's key allows two rows for one commit.
	if change.Position == b.last {
		return nil
	}
	if !change.Position.SameCommit(b.last) {
		b.committed = record[3].Time(time.UTC)
	}
	b.last, change.CommitTime = change.Position, b.committed
	row, err := b.Row(b.columns, record[headerCells:])
	if err != nil {
		return err
	}
	switch operation := record[2].Bytes(); string(operation) {
	case "I":
		change.Op, change.After = source.Create, row
	case "D":
		change.Op, change.Before = source.Delete, row
	case "U":
		change.Op, change.After = source.Update, row
		change.Before, err = b.beforeImage(record[headerCells+len(b.columns):])
		if err != nil {
			return err
		}
	default:
		return source.Errorf(source.ErrUnreadable, "its CD table has the unknown operation %q at position %s; "+
			"skip it with `ctcast offsets set`, and run `ctcast snapshot`", operation, change.Position)
	}
	b.pair(change)
	enoughRows := b.full() && b.held.Op == 0
	enoughBytes := b.Bytes >= b.limit.Bytes && len(b.changes) > 0
	if enoughRows || enoughBytes {
		return sqlreader.ErrEnough
	}
	return nil
}

func (b *pageBuilder) beforeImage(cells []sqlreader.Cell) (row source.Row, err error) {
	if len(b.beforeColumns) == 0 {
		return nil, nil
	}
	row = b.NewRow(len(b.columns))
	for i, at := range b.beforeAt {
		if at < 0 {
			row[i].State = source.Unavailable
			continue
		}
		row[i], err = b.Value(&b.columns[i], cells[at])
		if err != nil {
			return nil, err
		}
	}
	return row, nil
}

// pair makes an update of a delete and the insert of the same key that follows
// it in its commit.
func (b *pageBuilder) pair(change source.Change) {
	follows := b.held.Op != 0 && change.Op == source.Create && change.Position.SameCommit(b.held.Position)
	if follows && sqlreader.SameKey(b.key, b.held.Before, change.After) {
		change.Op, change.Before, b.held = source.Update, b.held.Before, source.Change{}
	}
	b.flush()
	if change.Op == source.Delete && b.splitsUpdates && len(b.key) > 0 {
		b.held = change
		return
	}
	b.emit(change)
}

func (b *pageBuilder) flush() {
	if b.held.Op != 0 {
		b.emit(b.held)
		b.held = source.Change{}
	}
}

func (b *pageBuilder) emit(change source.Change) {
	b.through = change.Position
	if change.Op == source.Update && change.Before != nil {
		for i := range change.After {
			if !sqlreader.Equal(change.Before[i], change.After[i]) {
				change.Changed = append(change.Changed, i)
			}
		}
	}
	b.changes = append(b.MakeRoom(b.changes, b.rowsWanted()), change)
	b.Bytes += int(unsafe.Sizeof(change))
}

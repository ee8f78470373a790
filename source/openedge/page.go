package openedge

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// The columns of a page's statement that follow markerColumns.
const (
	operationColumn = iota + 3
	policyColumn
	fieldMapColumn
	imageColumn
	firstValueColumn
)

// pageRead is one read of one table's changes.
type pageRead struct {
	*definition
	sqlreader.Decoder
	src    *Source
	layout *layout
	limit  source.Limit
	memo   memo

	changes []source.Change
	// expected is the most changes that the page can have.
	expected int
	// entry is the one whose rows are arriving, unless its number is zero.
	entry entry
	// last is the last entry that is in the page.
	last marker
	// full says that the page ends before the stretch that was asked for.
	full bool
	// altered says that the page has passed a change to the table's fields.
	altered bool
	// transaction is the text of the last change's, whose number is transactionID.
	transaction   []byte
	transactionID int64
}

// ReadChanges implements source.Sequences. A page is a stretch of numbers, so it
// never ends between the two rows of an update.
func (s *Source) ReadChanges(ctx context.Context, from source.Cursor, limit source.Limit) (source.Page, error) {
	d, err := s.definitionOf(from.Capture)
	if err != nil {
		return source.Page{}, err
	}
	r := &pageRead{definition: d, Decoder: s.db.NewDecoder(), src: s, layout: newLayout(d, from.Capture.Columns), limit: limit}
	if r.memo, err = parseMemo(from.Memo); err != nil {
		return source.Page{}, err
	}
	through, err := r.read(ctx, sequenceAt(from.After), sequenceAt(from.Until))
	if r.last.Sequence != 0 && err != nil && ctx.Err() == nil {
		// What came before the fault is published first. The next page meets it again.
		through, err = r.last.Sequence, nil
	}
	if !sqlreader.Passing(err) {
		if failed := r.verify(ctx); failed != nil {
			err = failed
		}
	}
	if err != nil {
		if errors.Is(err, source.ErrGap) {
			s.forget(d.capture.ID)
		}
		return source.Page{}, sqlreader.ForTable(err, d.changeTable.quoted())
	}
	if r.last.Sequence != 0 {
		r.memo.marker = r.last
	}
	s.db.Observe(d.capture.ID, len(r.changes), r.Bytes)
	return source.Page{Changes: r.changes, Through: positionAt(through), Memo: r.memo.text(), Bytes: r.Bytes, Release: r.Release}, nil
}

// read returns the number up to which the page reaches.
func (r *pageRead) read(ctx context.Context, after, until int64) (int64, error) {
	db := r.src.db
	length := int64(db.RowsWithin(r.capture.ID, r.limit))
	r.expected = int(min(length, until-after))
	for {
		end := min(until, after+length)
		err := db.Query(ctx, r.statement(), db.Params(after, end, r.table.number, after, end), r.take)
		if err == nil {
			err = r.finishEntry()
		}
		switch {
		case err != nil:
			return 0, err
		case end == until && !r.full:
			return until, nil
		case r.last.Sequence != 0:
			return r.last.Sequence, nil
		}
		// A purge or a large rollback has left a long hole.
		next, err := r.src.firstMarkers(ctx, place{r.table.number, end}, until, 1)
		if next == nil {
			return until, err
		}
		after = next[0].Sequence - 1
	}
}

func (r *pageRead) statement() string {
	var values strings.Builder
	for _, column := range r.layout.columns {
		values.WriteString(", C." + sqlreader.Quote(r.changeTable.field(column.Name).name))
	}
	return `SELECT ` + markerColumns + `, K."_Operation", K."_Policy-Id", K."_Change-FieldMap", C."_Operation"` + values.String() +
		` FROM ` + trackingTable + ` K LEFT OUTER JOIN ` + r.changeTable.quoted() + ` C ON C."_Change-Sequence" = K."_Change-Sequence"` +
		` AND C."_Change-Sequence" > ? AND C."_Change-Sequence" <= ?` + stretchSQL
}

func (r *pageRead) take(record sqlreader.Record) (err error) {
	e := &r.entry
	if record[0].Int() != e.Sequence {
		if err := r.finishEntry(); err != nil {
			return err
		}
		if r.full = r.last.Sequence != 0 && r.Bytes >= r.limit.Bytes; r.full {
			return sqlreader.ErrEnough
		}
		*e = entry{
			marker: markerOf(record), operation: operation(record[operationColumn].Int()),
			policy:   r.table.policies[string(record[policyColumn].Unpadded())],
			fieldMap: append(e.fieldMap[:0], record[fieldMapColumn].Bytes()...),
		}
		if e.time().IsZero() {
			return source.Errorf(source.ErrUnreadable, "the _Time-Stamp of change %d cannot be read; set the driver's EnableTimestampWithTimezone to 1", e.Sequence)
		}
	}
	image := operation(record[imageColumn].Int())
	switch {
	case image < opCreate || image > opAfterUpdate:
		return nil
	case e.images[image] != nil:
		return source.Errorf(source.ErrUnreadable, "change %d came in two parts, which OpenEdge SQL should have joined; "+
			"pass it with `ctcast offsets set --to %s`, and then run `ctcast snapshot`", e.Sequence, positionAt(e.Sequence))
	}
	e.images[image], err = r.Row(r.layout.columns, record[firstValueColumn:])
	return err
}

func (r *pageRead) finishEntry() error {
	e := &r.entry
	if e.Sequence == 0 {
		return nil
	}
	if e.operation == opFieldDeleted || e.operation == opFieldAdded {
		r.altered = true
	} else if change, err := r.layout.change(e); err == nil {
		if e.Transaction != r.transactionID || r.transaction == nil {
			r.transaction, r.transactionID = strconv.AppendInt(nil, e.Transaction, 10), e.Transaction
		}
		change.Transaction = r.transaction
		r.changes = append(r.MakeRoom(r.changes, r.expected-len(r.changes)), change)
	} else if e.Sequence <= r.memo.Excused {
		r.src.cfg.Logger.Warn("a change from before the table's new start is passed over: "+err.Error(), "table", r.table.String())
	} else {
		return err
	}
	r.last, e.Sequence = e.marker, 0
	return nil
}

// verify checks, after the read, that nothing was purged before it and that the
// table is as listed.
func (r *pageRead) verify(ctx context.Context) error {
	if err := r.src.confirm(ctx, r.table.number, r.memo.marker); err != nil || !r.altered {
		return err
	}
	now, err := r.src.readDefinitions(ctx)
	if err == nil && !slices.ContainsFunc(now, func(d *definition) bool { return d.capture.Version == r.capture.Version }) {
		return changedDefinition(&r.capture)
	}
	return err
}

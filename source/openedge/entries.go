package openedge

import (
	"context"
	"errors"
	"strings"

	"github.com/ctcast/ctcast/source"
	"github.com/ctcast/ctcast/source/internal/sqlreader"
)

// The columns of an entry's records that follow markerColumns.
const (
	operationColumn = iota + 3
	policyColumn
	fieldMapColumn
	imageColumn
	firstValueColumn
)

// entryReader reads one table's entries, with the columns that are published.
type entryReader struct {
	*definition
	sqlreader.Decoder
	src    *Source
	layout *layout
}

// readEntries hands over, in order, the entries that the end of a statement selects.
// That end continues the join of the tracking table K with the change table C.
// The callback may return sqlreader.ErrEnough, and must not keep the entry.
func (r *entryReader) readEntries(ctx context.Context, ending string, params *sqlreader.Params, each func(*entry) error) error {
	// The records of e are arriving, unless its number is zero.
	var e entry
	handOver := func() error {
		if e.Sequence == 0 {
			return nil
		}
		err := each(&e)
		e = entry{fieldMap: e.fieldMap[:0]}
		return err
	}
	err := r.src.db.Query(ctx, r.joinSQL()+ending, params, func(record sqlreader.Record) error {
		if record[0].Int() != e.Sequence {
			if err := handOver(); err != nil {
				return err
			}
			if err := r.takeHeader(&e, record); err != nil {
				return err
			}
		}
		return r.takeImage(&e, record)
	})
	if err == nil {
		err = handOver()
	}
	if errors.Is(err, sqlreader.ErrEnough) {
		return nil
	}
	return err
}

func (r *entryReader) joinSQL() string {
	var values strings.Builder
	for _, column := range r.layout.columns {
		values.WriteString(", C." + r.changeColumn(column))
	}
	return `SELECT ` + markerColumns + `, K."_Operation", K."_Policy-Id", K."_Change-FieldMap", C."_Operation"` + values.String() +
		` FROM ` + trackingTable + ` K LEFT OUTER JOIN ` + r.changeTable.quoted() + ` C ON C."_Change-Sequence" = K."_Change-Sequence"`
}

// changeColumn returns a column's quoted name in the change table.
func (r *entryReader) changeColumn(column source.Column) string {
	return sqlreader.Quote(r.changeTable.field(column.Name).name)
}

func (r *entryReader) takeHeader(e *entry, record sqlreader.Record) error {
	e.marker, e.operation = markerOf(record), operation(record[operationColumn].Int())
	e.policy = r.table.policies[string(record[policyColumn].Unpadded())]
	e.fieldMap = append(e.fieldMap, record[fieldMapColumn].Bytes()...)
	if e.time().IsZero() {
		return source.Errorf(source.ErrUnreadable, "the _Time-Stamp of change %d cannot be read; use a driver that has EnableTimestampWithTimezone", e.Sequence)
	}
	return nil
}

func (r *entryReader) takeImage(e *entry, record sqlreader.Record) (err error) {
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

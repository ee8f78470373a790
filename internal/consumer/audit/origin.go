package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

const (
	chunkRows  = 5000
	chunkBytes = 4 << 20
)

// origin is a table in the source.
type origin struct {
	// capture has only the published columns.
	capture source.Capture
	// where is the text of the capture's filter.
	where string
	// index is the one behind the key, or nil if rows cannot be found by it.
	index []string
	// paged says that the table can be read in chunks along the index.
	paged bool
	// unpublished are the columns that the topic lacks.
	unpublished []string
	// ignored holds the indexes of the published columns that are not compared.
	ignored []int
	// lacking is the flag of a secret for lack of which some are not.
	lacking string
	masker  *pseudonym.Masker
}

// FindCapture returns the capture from which a table is published, or nil if
// the source no longer has it.
func FindCapture(tables []source.Table, record *offsets.Table) *source.Capture {
	for i := range tables {
		for j := range tables[i].Captures {
			if capture := &tables[i].Captures[j]; capture.ID == record.Capture.ID {
				return capture
			}
		}
	}
	return nil
}

// checkName fails if the name under which the table is published now stands for another.
func (t *tableAudit) checkName(ctx context.Context, captured []source.Table) (err error) {
	if t.record.FollowsTable {
		return nil
	}
	var id string
	schema, name := t.record.FirstParts()
	if finder, can := t.auditor.Source.(source.TableFinder); can {
		err = t.retry(ctx, func() (err error) {
			id, err = finder.TableID(ctx, schema, name)
			return err
		})
	} else if i := slices.IndexFunc(captured, func(c source.Table) bool { return c.Schema == schema && c.Name == name }); i >= 0 {
		id = captured[i].ID
	}
	if err != nil || id == "" || id == t.record.SourceID {
		return err
	}
	return incompletef("it is published as %q, and another table now has that name; let `ctcast run` hold it, and see `ctcast offsets show`", schema+"."+name)
}

func findOrigin(tables []source.Table, record *offsets.Table) (*origin, error) {
	capture := FindCapture(tables, record)
	if capture == nil {
		return nil, incompletef("the source no longer has capture instance %q, or this login may not see it; see `ctcast offsets show`", record.Capture.Name)
	}
	if capture.Fault != nil {
		return nil, incompletef("%w", capture.Fault)
	}
	o := &origin{capture: *capture}
	o.capture.Columns = nil
	for _, column := range capture.Columns {
		if slices.Contains(record.Columns, column.Name) {
			if fault := capture.Guarded[column.Name]; fault != "" {
				return nil, incompletef("column %q %s", column.Name, fault)
			}
			o.capture.Columns = append(o.capture.Columns, column)
		} else {
			o.unpublished = append(o.unpublished, column.Name)
		}
	}
	o.unpublished = append(o.unpublished, capture.Added...)
	// Older events keep values that the table no longer has.
	for _, name := range capture.Dropped {
		if i := columnIndex(o.capture.Columns, name); i >= 0 {
			o.ignored = append(o.ignored, i)
		}
	}
	key := record.UniqueKey()
	if record.VouchedKey {
		for _, part := range key {
			o.index = append(o.index, part.Column)
		}
		o.capture.Key, o.capture.Vouched = o.index, true
		return o, nil
	}
	for _, index := range capture.Keys {
		lacks := func(part offsets.KeyColumn) bool { return !slices.Contains(index.Columns, part.Column) }
		if index.Ordered && len(index.Columns) == len(key) && !slices.ContainsFunc(key, lacks) {
			o.index, o.paged = index.Columns, !index.Scattered
			if o.paged {
				break
			}
		}
	}
	return o, nil
}

func (t *tableAudit) rowQuery() source.RowQuery {
	return source.RowQuery{
		Capture: &t.origin.capture, Mark: t.state.Pipeline.Mark, Key: t.origin.index,
		Limit: source.Limit{Rows: chunkRows, Bytes: chunkBytes},
	}
}

// scanSource reads in chunks where it can, so that no statement runs for long.
func (t *tableAudit) scanSource(ctx context.Context, sink rowSink) error {
	read := t.newMeter("source")
	defer read.end()
	take := func(chunk source.Chunk) error {
		read.add(len(chunk.Rows))
		t.result.Rows += int64(len(chunk.Rows))
		return t.addSourceRows(ctx, chunk.Rows, sink)
	}
	query := t.rowQuery()
	if history, keeps := t.auditor.Source.(source.History); keeps {
		cursor := source.Cursor{Capture: query.Capture, After: t.state.PositionOf(&t.record), Memo: t.record.Memo}
		if err := t.retry(ctx, func() error { return history.CheckHistory(ctx, cursor) }); err != nil {
			return err
		}
		return history.ScanPresent(ctx, query, take)
	}
	if !t.origin.paged {
		return t.auditor.Source.ScanTable(ctx, query, take)
	}
	for {
		var chunk source.Chunk
		err := t.retry(ctx, func() (err error) {
			chunk, err = t.auditor.Source.ReadChunk(ctx, query)
			return err
		})
		if err != nil {
			return err
		}
		if err := take(chunk); err != nil || chunk.Done {
			return err
		}
		query.Range.After = chunk.Next
	}
}

func (t *tableAudit) lookUpSource(ctx context.Context, keys [][]byte, into evidence) error {
	var rows []source.Row
	err := t.retry(ctx, func() (err error) {
		rows, err = t.auditor.Source.FindRows(ctx, t.rowQuery(), t.shape.keyRows(keys))
		return err
	})
	if err != nil {
		return err
	}
	return t.addSourceRows(ctx, rows, onlyFor(keys, into.sourceHas))
}

// rowSink takes a key as the topic has it, and its row.
type rowSink func(key []byte, row digest) error

// onlyFor passes on one row for each of the keys. A database may answer with
// 'ABC' when asked for 'abc', and to Kafka that is another key.
func onlyFor(keys [][]byte, sink rowSink) rowSink {
	wanted := make(map[string]bool, len(keys))
	for _, key := range keys {
		wanted[string(key)] = true
	}
	return func(key []byte, row digest) error {
		if !wanted[string(key)] {
			return nil
		}
		delete(wanted, string(key))
		return sink(key, row)
	}
}

func (t *tableAudit) addSourceRows(ctx context.Context, rows []source.Row, sink rowSink) error {
	for _, row := range rows {
		row = t.origin.masker.Apply(row)
		for _, column := range t.origin.ignored {
			row[column].State = source.Unavailable
		}
		key, d, err := t.shape.identifySource(row)
		if err == nil && t.lossy {
			d, err = t.digestRepublished(ctx, row)
		}
		if err != nil {
			return err
		}
		for _, column := range t.origin.ignored {
			d.ignore(column)
		}
		if err := sink(key, d); err != nil {
			return err
		}
	}
	return nil
}

// digestRepublished returns the digest of a row that has been through the topic's format.
func (t *tableAudit) digestRepublished(ctx context.Context, row source.Row) (digest, error) {
	var key []byte
	var keyErr error
	if len(t.record.Key) > 0 && !t.shape.encoder.HasNullKey(row) {
		key, keyErr = t.shape.encoder.AppendKey([]byte{}, t.shape.keyID, row)
	}
	event := codec.Event{Op: source.Read, After: row}
	var headers codec.Headers
	value, err := t.shape.encoder.AppendValue(nil, t.record.ValueSchemaID, &event)
	err = errors.Join(keyErr, err, t.shape.encoder.SetHeaders(&headers, &event))
	if err != nil {
		return nil, incompletef("a row cannot be published: %w", err)
	}
	m, err := t.records.Decode(ctx, &kgo.Record{Key: key, Value: value, Headers: headers.List})
	if err != nil {
		return nil, err
	}
	return t.shape.digestImage(m.Columns, m.After), nil
}

// retry repeats a read of the source through temporary faults.
func (t *tableAudit) retry(ctx context.Context, read func() error) error {
	var err error
	waitErr := t.await(ctx, "the source to answer", func() (bool, string, error) {
		err = read()
		return !errors.Is(err, source.ErrUnavailable) && !errors.Is(err, source.ErrBusy), "", nil
	})
	if errors.Is(waitErr, errIncomplete) {
		return fmt.Errorf("still after %s: %w", t.auditor.LagTimeout, err)
	}
	return errors.Join(waitErr, err)
}

package tail

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
)

// errNotSelected is for a record of a shared topic that belongs to no selected table.
var errNotSelected = errors.New("the record is another table's")

// sender is what a record's topic and headers say of its table.
type sender struct{ topic, origin string }

// decode looks up a table's format when its first record arrives, because the state has
// it by then.
func (t *tailer) decode(ctx context.Context, record *kgo.Record) (*schema.Message, error) {
	from := sender{record.Topic, string(codec.OriginOf(record))}
	if _, known := t.readers[from]; !known {
		if err := t.findReaders(ctx, from); err != nil {
			return nil, err
		}
	}
	for _, reader := range t.readers[from] {
		own, err := reader.Owns(ctx, record)
		if err != nil {
			return nil, err
		}
		if own {
			return reader.Decode(ctx, record)
		}
	}
	return nil, errNotSelected
}

// findReaders learns of one sender, and of all the tables that have been published.
func (t *tailer) findReaders(ctx context.Context, from sender) error {
	state, err := statelog.Read(ctx, t.client, t.options.Pipeline)
	if err != nil {
		return err
	}
	tables := state.Tables
	if !slices.ContainsFunc(tables, func(table offsets.Table) bool { return table.Topic == from.topic }) {
		// A topic that the state has lost is read as one of the native format.
		tables = append(tables, offsets.Table{Topic: from.topic})
	}
	matched, _ := t.selectedTables(state) // finding the topics reports the unmatched
	selected := map[string]bool{}
	for i := range matched {
		selected[matched[i].ID()] = true
	}
	t.readers[from] = nil
	for i := range tables {
		table := &tables[i]
		shared := table.Share.Shared()
		maySend := table.Topic == from.topic && (!shared || from.origin == "" || from.origin == table.Share.Origin)
		unselected, silent := shared && !selected[table.ID()], table.ValueSchemaID == 0 && !maySend
		if unselected || silent {
			continue
		}
		reader, err := statelog.RecordReader(t.decoder, t.client, t.options.Pipeline, table)
		if err != nil {
			return err
		}
		if maySend {
			t.readers[from] = append(t.readers[from], reader)
		} else {
			t.readers[sender{table.Topic, table.Share.Origin}] = []*codec.Reader{reader}
		}
	}
	return nil
}

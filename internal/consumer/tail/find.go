package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/internal/consumer/lookup"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// find prints the events of one key or one transaction. It fails if there are none.
func (t *tailer) find(ctx context.Context) error {
	state, err := t.states.Read(ctx)
	if err != nil {
		return err
	}
	tables := state.Tables
	if len(t.options.Tables) > 0 {
		tables, err = state.Select(t.options.Tables)
		if err != nil {
			return err
		}
	}
	pipeline := &lookup.Pipeline{Name: t.options.Pipeline, Client: t.client, Decoder: t.decoder, State: state}
	search, subject := t.findTransaction, "transaction"
	if t.options.Key != nil {
		search, subject = t.findRow, "key"
	}
	var found, tooOld int
	notes, err := search(ctx, pipeline, tables, func(hit lookup.Hit) error {
		found++
		if t.isTooOld(hit.Record) {
			tooOld++
			return nil
		}
		return t.printHit(ctx, pipeline, hit)
	})
	if err != nil {
		return err
	}
	if tooOld > 0 {
		notes = append(notes, fmt.Sprintf("--from leaves out %d of the %d events", tooOld, found))
	}
	for _, note := range notes {
		t.options.Logger.Warn(note)
	}
	if found == 0 {
		return fmt.Errorf("the topics have no event of that %s", subject)
	}
	return t.skippedError()
}

func (t *tailer) findRow(ctx context.Context, pipeline *lookup.Pipeline, tables []offsets.Table, each func(lookup.Hit) error) (notes []string, _ error) {
	// A table that was dropped and created again, or given a new topic, may have left a record.
	if current := slices.DeleteFunc(slices.Clone(tables), func(table offsets.Table) bool { return table.Deselected }); len(current) > 0 {
		tables = current
	}
	if len(tables) != 1 {
		return nil, source.Errorf(lookup.ErrQuestion, "--key needs the name of one table, not of %d; write it as in `ctcast tail dbo.orders --key id=42`", len(tables))
	}
	key, err := pipeline.ParseKey(ctx, &tables[0], t.options.Key)
	if errors.Is(err, lookup.ErrQuestion) {
		return nil, fmt.Errorf("--key: %w", err)
	}
	if err != nil {
		return nil, err
	}
	return pipeline.Row(ctx, key, each)
}

func (t *tailer) findTransaction(ctx context.Context, pipeline *lookup.Pipeline, tables []offsets.Table, each func(lookup.Hit) error) (notes []string, _ error) {
	transaction, err := pipeline.Transaction(ctx, tables, *t.options.Transaction)
	if err != nil {
		return nil, err
	}
	return transaction.Notes, transaction.Read(ctx, each)
}

func (t *tailer) printHit(ctx context.Context, pipeline *lookup.Pipeline, hit lookup.Hit) error {
	if hit.Table.IsOutbox() {
		return t.printMessage(ctx, hit.Record, []offsets.Table{*hit.Table})
	}
	message, err := pipeline.Decode(ctx, hit)
	return t.printEvent(hit.Record, message, err)
}

package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"testing"

	"github.com/ctcast/ctcast/integration/harness"
)

// History is what was written, and what came of it.
type History struct {
	Ledger Ledger
	// Logs has each table's topic, by partition and offset, and Source its final rows.
	Logs   map[string][]harness.Event
	Source map[string][]harness.Row
	// BatchRows is ctcast's --batch-rows: a transaction with more changes may be split.
	BatchRows int
	// BatchBytes, if set, is the size of its records from which it may be split too.
	BatchBytes int
	// Excused, if set, says that a table's changes in the ledger's nth transaction
	// need not be in the topic, because a load stands for them.
	Excused func(table string, n int) bool
	// Apart, if set, says that the test gave an event's table a reason to fall behind,
	// so that the event need not share a Kafka transaction with those of other tables.
	Apart func(table string, e harness.Event) bool
	// Inherited, if set, says that another producer wrote an event, which so has no
	// position and need not share a Kafka transaction with any.
	Inherited func(e harness.Event) bool
	// RaisesEpochs says that the broker must give each Kafka transaction a new producer
	// epoch, as Kafka 4 does. Without that, a tear between partitions cannot be seen.
	RaisesEpochs bool
	// Filters has the filters of each table that has any, from the first to the present one.
	Filters map[string][]Filter
}

// own yields the records that ctcast wrote, each partition's in order.
func (h History) own() iter.Seq[sighting] {
	return func(yield func(sighting) bool) {
		for s := range h.records() {
			inherited := h.Inherited != nil && h.Inherited(*s.Event)
			if !inherited && !yield(s) {
				return
			}
		}
	}
}

func (h History) excused(table string, n int) bool { return h.Excused != nil && h.Excused(table, n) }

// Observe reads the workload's tables and their topics. Nothing may be writing.
func Observe(t testing.TB, env *harness.Env, w *Workload, batchRows int) History {
	t.Helper()
	h := ObserveLogs(t, w, env.TableLog)
	h.BatchRows = batchRows
	return h
}

// ObserveLogs is Observe for topics that log reads.
func ObserveLogs(t testing.TB, w *Workload, log func(table string) []harness.Event) History {
	t.Helper()
	h := History{Ledger: w.Ledger(), Logs: map[string][]harness.Event{}, Source: map[string][]harness.Row{}}
	for _, table := range Tables() {
		name := table
		if w.sqlName != nil {
			name = w.sqlName(table)
		}
		var err error
		if h.Source[table], err = selectAll(t.Context(), w.db, name); err != nil {
			t.Fatalf("read %s: %v", table, err)
		}
		h.Logs[table] = log(table)
	}
	return h
}

// Verify fails the test with the first few findings of each checker.
func (h History) Verify(t testing.TB) {
	t.Helper()
	const shown = 5
	findings := h.Check()
	for _, checker := range slices.Sorted(maps.Keys(findings)) {
		all := findings[checker]
		t.Errorf("%s: %d findings", checker, len(all))
		for _, finding := range all[:min(shown, len(all))] {
			t.Log(finding)
		}
	}
}

func selectAll(ctx context.Context, db *sql.DB, table string) (all []harness.Row, err error) {
	rows, err := db.QueryContext(ctx, "SELECT * FROM "+table)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Close()) }()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(any)
	}
	for rows.Next() {
		if err := rows.Scan(values...); err != nil {
			return nil, err
		}
		row := harness.Row{}
		for i, column := range columns {
			row[column] = *values[i].(*any)
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// key identifies a row across tables.
type key struct {
	table string
	id    int64
}

// sighting is a record of a table's topic.
type sighting struct {
	key key
	*harness.Event
}

func (s sighting) String() string {
	return fmt.Sprintf("%s/%d@%d (%s)", s.key.table, s.Record.Partition, s.Record.Offset, s.Event)
}

// bytes is the size of a change's record, with that of a delete's tombstone.
func (s sighting) bytes() int {
	size := len(s.Record.Key)
	for _, header := range s.Record.Headers {
		size += len(header.Key) + len(header.Value)
	}
	if s.Op == "d" {
		size *= 2
	}
	return size + len(s.Record.Value)
}

// records yields every record, each partition's in order.
func (h History) records() iter.Seq[sighting] {
	return func(yield func(sighting) bool) {
		for _, table := range slices.Sorted(maps.Keys(h.Logs)) {
			for i := range h.Logs[table] {
				event := &h.Logs[table][i]
				if !yield(sighting{key{table, event.Key.Int("id")}, event}) {
					return
				}
			}
		}
	}
}

// steps returns what a streamed change says happened. Tombstones, loaded rows
// and the deletes of stale keys belong to no transaction, and say nothing.
func (s sighting) steps() []Step {
	if s.Transaction == nil {
		return nil
	}
	var steps []Step
	if s.Before != nil {
		steps = append(steps, Step{Table: s.key.table, Row: toRow(s.Before)})
	}
	if s.After != nil {
		steps = append(steps, Step{Table: s.key.table, Arrives: true, Row: toRow(s.After)})
	}
	return steps
}

func toRow(image harness.Row) Row {
	return Row{ID: image.Int("id"), Slot: image.Int("slot"), Stamp: image.Int("stamp"), Note: image.Text("note")}
}

// place is where a step stands in the ledger.
type place struct{ transaction, ordinal int }

func (l Ledger) places() map[Step]place {
	places := map[Step]place{}
	for n, transaction := range l {
		for _, step := range transaction {
			places[step] = place{transaction: n, ordinal: len(places)}
		}
	}
	return places
}

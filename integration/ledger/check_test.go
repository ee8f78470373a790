package ledger_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/integration/harness"
	"github.com/ctcast/ctcast/integration/ledger"
)

func version(id, stamp int64) ledger.Row {
	return ledger.Row{ID: id, Slot: id, Stamp: stamp, Note: "n"}
}

func image(id, stamp int64) harness.Row {
	return harness.Row{"id": id, "slot": id, "stamp": stamp, "note": "n"}
}

// event is a record in the given Kafka transaction; key 1 lives in partition 1.
func event(op string, id int64, position, kafkaTransaction int, before, after harness.Row) harness.Event {
	e := harness.Event{
		Record:   &kgo.Record{Partition: int32(id), ProducerEpoch: int16(kafkaTransaction)},
		Position: fmt.Sprintf("00000001%04x", position), MarkersBefore: kafkaTransaction,
		Key: harness.Row{"id": id}, Tombstone: op == "", Op: op, Before: before, After: after,
	}
	if !e.Tombstone {
		e.Source = harness.Row{"position": e.Position}
	}
	if op != "r" && !e.Tombstone {
		e.Transaction = harness.Row{}
	}
	return e
}

// The records of the sound history's hot table.
const (
	loaded = iota
	updated
	updatedAgain
	deferredDelete
	tombstone
	deferredInsert
)

func soundHistory() ledger.History {
	rewrite := func(stamp int64) ledger.Transaction {
		return ledger.Transaction{{Table: ledger.Hot, Row: version(1, stamp-1)}, {Table: ledger.Hot, Arrives: true, Row: version(1, stamp)}}
	}
	return ledger.History{
		BatchRows: 2,
		Excused:   func(_ string, n int) bool { return n == 0 },
		Ledger: ledger.Ledger{
			{{Table: ledger.Hot, Arrives: true, Row: version(1, 1)}},
			append(rewrite(2), ledger.Step{Table: ledger.Warm, Arrives: true, Row: version(2, 2)}),
			rewrite(3),
			rewrite(4),
		},
		Logs: map[string][]harness.Event{
			ledger.Hot: {
				loaded:         event("r", 1, 1, 0, nil, image(1, 1)),
				updated:        event("u", 1, 2, 1, image(1, 1), image(1, 2)),
				updatedAgain:   event("u", 1, 4, 1, image(1, 2), image(1, 3)),
				deferredDelete: event("d", 1, 5, 2, image(1, 3), nil),
				tombstone:      event("", 1, 5, 2, nil, nil),
				deferredInsert: event("c", 1, 6, 2, nil, image(1, 4)),
			},
			ledger.Warm: {event("c", 2, 3, 1, nil, image(2, 2))},
		},
		Source: map[string][]harness.Row{ledger.Hot: {image(1, 4)}, ledger.Warm: {image(2, 2)}},
	}
}

func allBut(stamp int64) func(ledger.Row) bool {
	return func(row ledger.Row) bool { return row.Stamp != stamp }
}

func TestEachCheckerFindsItsFault(t *testing.T) {
	type log = []harness.Event
	drop := func(i int) func(*ledger.History, log) {
		return func(h *ledger.History, hot log) { h.Logs[ledger.Hot] = slices.Delete(hot, i, i+1) }
	}
	repeat := func(i int) func(*ledger.History, log) {
		return func(h *ledger.History, hot log) { h.Logs[ledger.Hot] = slices.Insert(hot, i, hot[i]) }
	}
	for _, tc := range []struct {
		name   string
		damage func(h *ledger.History, hot log)
		want   []string
	}{
		{"sound", func(*ledger.History, log) {}, nil},
		{"update_lost", drop(updated), []string{"lost"}},
		{"load_not_excused", func(h *ledger.History, _ log) { h.Excused = nil }, []string{"lost"}},
		{"update_repeated", repeat(updatedAgain), []string{"position", "reordered", "repeated"}},
		{"insert_repeated", func(h *ledger.History, hot log) {
			h.Logs[ledger.Warm] = append(h.Logs[ledger.Warm], event("c", 2, 9, 1, nil, image(2, 2)))
		}, []string{"repeated"}},
		{"rolled_back_row", func(h *ledger.History, _ log) { h.Ledger[1] = h.Ledger[1][:2] }, []string{"invented"}},
		{"dirty_load", func(_ *ledger.History, hot log) { hot[loaded].After = image(1, 99) }, []string{"invented"}},
		{"updates_swapped", func(_ *ledger.History, hot log) {
			a, b := &hot[updated], &hot[updatedAgain]
			a.Before, a.After, b.Before, b.After = b.Before, b.After, a.Before, a.After
		}, []string{"reordered"}},
		{"position_falls", func(_ *ledger.History, hot log) {
			hot[updatedAgain] = event("u", 1, 1, 1, image(1, 2), image(1, 3))
		}, []string{"position"}},
		{"header_missing", func(_ *ledger.History, hot log) { hot[loaded].Position = "" }, []string{"position"}},
		{"key_moves", func(_ *ledger.History, hot log) { hot[loaded].Record.Partition = 5 }, []string{"partition"}},
		{"key_respelled", func(_ *ledger.History, hot log) { hot[updated].KeySchemaID = 7 }, []string{"partition"}},
		{"tombstone_missing", drop(tombstone), []string{"tombstone"}},
		{"tombstone_repeated", repeat(tombstone), []string{"tombstone"}},
		{"tombstone_late", func(_ *ledger.History, hot log) { hot[tombstone].MarkersBefore++ }, []string{"tombstone"}},
		{"ends_with_a_delete", func(h *ledger.History, hot log) {
			h.Logs[ledger.Hot] = hot[:tombstone]
		}, []string{"lost", "rebuilt", "tombstone"}},
		{"torn_across_tables", func(h *ledger.History, _ log) { h.Logs[ledger.Warm][0].Record.ProducerEpoch++ }, []string{"torn"}},
		{"table_apart_may_lag", func(h *ledger.History, _ log) {
			h.Apart = func(table string, _ harness.Event) bool { return table == ledger.Warm }
			h.Logs[ledger.Warm][0].Record.ProducerEpoch++
		}, nil},
		{"table_apart_may_lose_nothing", func(h *ledger.History, hot log) {
			h.Apart = func(string, harness.Event) bool { return true }
			drop(updated)(h, hot)
		}, []string{"lost"}},
		{"epochs_rise", func(h *ledger.History, _ log) { h.RaisesEpochs = true }, nil},
		{"epoch_stands_still", func(h *ledger.History, hot log) {
			h.RaisesEpochs = true
			for _, e := range slices.Concat(hot, h.Logs[ledger.Warm]) {
				e.Record.ProducerEpoch = 0
			}
		}, []string{"epoch"}},
		{"predecessor_may_tear", func(h *ledger.History, hot log) {
			h.Inherited = func(e harness.Event) bool { return e.Position == "" }
			hot[loaded].Position, hot[updated].Position = "", ""
			hot[updated].Record.ProducerEpoch = -1
		}, nil},
		{"torn_after_a_takeover", func(h *ledger.History, _ log) {
			h.Inherited = func(e harness.Event) bool { return e.Op == "r" }
			h.Logs[ledger.Warm][0].Record.ProducerEpoch++
		}, []string{"torn"}},
		{"position_falls_after_a_takeover", func(h *ledger.History, hot log) {
			h.Inherited = func(e harness.Event) bool { return e.Op == "r" }
			hot[updatedAgain].Position = hot[loaded].Position
		}, []string{"position"}},
		{"torn_by_a_marker", func(_ *ledger.History, hot log) { hot[deferredInsert].MarkersBefore++ }, []string{"torn"}},
		{"large_transaction_may_split", func(h *ledger.History, hot log) {
			h.BatchRows = 1
			hot[deferredInsert].MarkersBefore++
		}, nil},
		{"heavy_transaction_may_split", func(h *ledger.History, hot log) {
			h.BatchBytes, hot[deferredInsert].Record.Value = 4, []byte("four")
			hot[deferredInsert].MarkersBefore++
		}, nil},
		{"light_transaction_may_not", func(h *ledger.History, hot log) {
			h.BatchBytes, hot[deferredInsert].Record.Value = 5, []byte("four")
			hot[deferredInsert].MarkersBefore++
		}, []string{"torn"}},
		{"excused_changes_count_towards_the_batch", func(h *ledger.History, hot log) {
			h.Excused = func(table string, n int) bool { return n == 0 || table == ledger.Warm }
			h.Ledger[3] = append(h.Ledger[3], h.Ledger[1][2])
			h.Ledger[1] = h.Ledger[1][:2]
			hot[deferredInsert].MarkersBefore++
		}, nil},
		{"chunk_repeated", func(h *ledger.History, hot log) {
			h.Logs[ledger.Hot] = append(hot, event("r", 1, 7, 3, nil, image(1, 4)))
		}, []string{"loaded twice"}},
		{"row_outside_the_filter", func(h *ledger.History, _ log) {
			h.Filters = map[string][]ledger.Filter{ledger.Hot: {{Matches: allBut(2)}}}
		}, []string{"leaked"}},
		{"filtered_row_stays", func(h *ledger.History, _ log) {
			h.Filters = map[string][]ledger.Filter{ledger.Hot: {{Matches: allBut(0)}, {Generation: 2, Matches: allBut(4)}}}
		}, []string{"rebuilt"}},
		{"filter_leaves_out_steps", func(h *ledger.History, hot log) {
			h.Filters = map[string][]ledger.Filter{ledger.Hot: {{Matches: allBut(4)}}}
			h.Logs[ledger.Hot] = hot[:deferredInsert]
		}, nil},
		{"later_filter_excuses_no_earlier_loss", func(h *ledger.History, hot log) {
			h.Filters = map[string][]ledger.Filter{ledger.Hot: {{Matches: allBut(0)}, {Generation: 2, Matches: allBut(1)}}}
			drop(updated)(h, hot)
			h.Logs[ledger.Hot] = slices.Insert(h.Logs[ledger.Hot], updated, event("c", 1, 2, 1, nil, image(1, 2)))
		}, []string{"lost"}},
		{"value_differs", func(h *ledger.History, _ log) { h.Source[ledger.Hot][0]["extra"] = 1 }, []string{"rebuilt"}},
		{"stale_key", func(h *ledger.History, _ log) { h.Source[ledger.Warm] = nil }, []string{"rebuilt"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			h := soundHistory()
			tc.damage(&h, h.Logs[ledger.Hot])
			findings := h.Check()
			if got := slices.Sorted(maps.Keys(findings)); !slices.Equal(got, tc.want) {
				t.Errorf("checkers %q spoke up, want %q: %v", got, tc.want, findings)
			}
		})
	}
}

func TestAnExcusedTransactionDoesNotCountAsChecked(t *testing.T) {
	h := soundHistory()
	if got := h.CheckedAcrossTables(); got != 1 {
		t.Errorf("%d transactions are checked across tables, want 1", got)
	}
	h.Apart = func(table string, _ harness.Event) bool { return table == ledger.Warm }
	if got := h.CheckedAcrossTables(); got != 0 {
		t.Errorf("with a table apart, %d transactions are checked across tables", got)
	}
}

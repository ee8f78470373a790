package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ctcast/ctcast/integration/harness"
)

// generationDigits is how many of a position's first digits are the generation.
const generationDigits = 8

type report func(format string, args ...any)

// Check runs every checker, and returns the findings of those that have any.
func (h History) Check() map[string][]string {
	findings := map[string][]string{}
	for name, checker := range map[string]func(report){
		"lost":         h.checkLoss,
		"repeated":     h.checkRepeats,
		"invented":     h.checkInventions,
		"leaked":       h.checkFilters,
		"reordered":    h.checkOrder,
		"position":     h.checkPositions,
		"partition":    h.checkPartitions,
		"tombstone":    h.checkTombstones,
		"torn":         h.checkTransactions,
		"epoch":        h.checkEpochs,
		"loaded twice": h.checkLoads,
		"rebuilt":      h.checkRebuilt,
	} {
		checker(func(format string, args ...any) {
			findings[name] = append(findings[name], fmt.Sprintf(format, args...))
		})
	}
	return findings
}

// checkLoss wants every committed step in its topic.
func (h History) checkLoss(found report) {
	seen := map[Step]bool{}
	for s := range h.records() {
		for _, step := range s.steps() {
			seen[step] = true
		}
	}
	unmatched := h.unmatched()
	for n, transaction := range h.Ledger {
		for _, step := range transaction {
			if !seen[step] && !h.excused(step.Table, n) && !slices.Contains(unmatched[n], step) {
				found("transaction %d: the %s is missing", n, step)
			}
		}
	}
}

// checkRepeats wants no step twice.
func (h History) checkRepeats(found report) {
	first := map[Step]sighting{}
	for s := range h.records() {
		for _, step := range s.steps() {
			if earlier, seen := first[step]; seen {
				found("%s repeats %s", s, earlier)
			}
			first[step] = s
		}
	}
}

// checkInventions wants nothing that was rolled back or never written, whether
// streamed or loaded, and each image under its own key.
func (h History) checkInventions(found report) {
	places := h.Ledger.places()
	for s := range h.records() {
		steps := s.steps()
		if s.Op == "r" {
			steps = []Step{{Table: s.key.table, Arrives: true, Row: toRow(s.After)}}
		}
		for _, step := range steps {
			if _, written := places[step]; !written || step.Row.ID != s.key.id {
				found("%s: key %d had no %s", s, s.key.id, step)
			}
		}
	}
}

// checkOrder wants each key's steps in the order in which they were written.
func (h History) checkOrder(found report) {
	places, reached := h.Ledger.places(), map[key]int{}
	for s := range h.records() {
		for _, step := range s.steps() {
			at, written := places[step]
			if written && at.ordinal < reached[s.key] {
				found("%s comes after a later change", s)
			}
			reached[s.key] = max(reached[s.key], at.ordinal)
		}
	}
}

// checkPositions wants each key's positions to rise, so that the greatest wins.
// Only a tombstone may share one, with its delete.
func (h History) checkPositions(found report) {
	last := map[key]string{}
	for s := range h.own() {
		// The format of an inherited topic has the position only in the header.
		inValue := !s.Tombstone && h.Inherited == nil
		switch previous := last[s.key]; {
		case len(s.Position) <= generationDigits || inValue && s.Position != s.Source.Text("position"):
			found("%s has the position %q in its header and %q in its value", s, s.Position, s.Source.Text("position"))
		case s.Position < previous || s.Position == previous && !s.Tombstone:
			found("%s is at %s, after a record at %s", s, s.Position, previous)
		}
		last[s.key] = s.Position
	}
}

// checkPartitions wants each key in one partition, and spelled one way, as
// compaction compares bytes.
func (h History) checkPartitions(found report) {
	first := map[key]sighting{}
	for s := range h.records() {
		home, seen := first[s.key]
		if !seen {
			first[s.key] = s
		} else if s.Record.Partition != home.Record.Partition || s.KeySchemaID != home.KeySchemaID {
			found("%s has the key of %s in another partition or schema", s, home)
		}
	}
}

// checkTombstones wants a tombstone as its key's next record after each delete,
// in the same Kafka transaction, and nowhere else.
func (h History) checkTombstones(found report) {
	deleted := map[key]sighting{}
	for s := range h.records() {
		deletion, due := deleted[s.key]
		switch {
		case s.Tombstone && !due:
			found("%s follows no delete", s)
		case due && (!s.Tombstone || s.MarkersBefore != deletion.MarkersBefore):
			found("%s has no tombstone in its Kafka transaction", deletion)
		}
		delete(deleted, s.key)
		if s.Op == "d" {
			deleted[s.key] = s
		}
	}
	for _, deletion := range deleted {
		found("%s has no tombstone", deletion)
	}
}

// checkTransactions wants each source transaction that fits in a batch inside
// one Kafka transaction. Within a partition, a marker ends that. Across
// partitions, so does a new producer epoch.
func (h History) checkTransactions(found report) {
	for n, events := range h.dueTogether() {
		for i := 1; i < len(events); i++ {
			if a, b := events[i-1], events[i]; !sameKafkaTransaction(a, b) {
				found("transaction %d is split between %s and %s", n, a, b)
				break
			}
		}
	}
}

// dueTogether returns, for each source transaction, the events that must share a
// Kafka transaction, by table. One that is larger than a batch has none.
func (h History) dueTogether() [][]sighting {
	places := h.Ledger.places()
	transactionOf := func(s sighting) (n int, written bool) {
		steps := s.steps()
		if len(steps) == 0 {
			return 0, false
		}
		at, written := places[steps[0]]
		return at.transaction, written
	}
	// What a lagging table publishes, or another producer did, still fills the batch.
	sizes, bytes := make([]int, len(h.Ledger)), make([]int, len(h.Ledger))
	for s := range h.records() {
		if n, written := transactionOf(s); written {
			sizes[n]++
			bytes[n] += s.bytes()
		}
	}
	// So do the changes that a filter leaves out.
	for n, steps := range h.unmatched() {
		sizes[n] += len(steps)
	}
	members := make([][]sighting, len(h.Ledger))
	for s := range h.own() {
		n, written := transactionOf(s)
		exceedsBatch := sizes[n] > h.BatchRows || h.BatchBytes > 0 && bytes[n] >= h.BatchBytes
		if !written || exceedsBatch {
			continue
		}
		lags := h.excused(s.key.table, n) || h.Apart != nil && h.Apart(s.key.table, *s.Event)
		if !lags {
			members[n] = append(members[n], s)
		}
	}
	return members
}

// CheckedAcrossTables counts the source transactions in which the check for torn
// ones compares the events of two tables or more.
func (h History) CheckedAcrossTables() (n int) {
	for _, events := range h.dueTogether() {
		if len(events) > 0 && events[0].key.table != events[len(events)-1].key.table {
			n++
		}
	}
	return n
}

// checkEpochs wants another producer epoch after each marker in a partition.
func (h History) checkEpochs(found report) {
	var last sighting
	for s := range h.own() {
		afterMarker := last.Event != nil && samePartition(last, s) && last.MarkersBefore != s.MarkersBefore
		if h.RaisesEpochs && afterMarker && sameEpoch(last, s) {
			found("%s has the epoch of %s, in an earlier Kafka transaction", s, last)
		}
		last = s
	}
}

func sameKafkaTransaction(a, b sighting) bool {
	return sameEpoch(a, b) && (!samePartition(a, b) || a.MarkersBefore == b.MarkersBefore)
}

func sameEpoch(a, b sighting) bool {
	return a.Record.ProducerID == b.Record.ProducerID && a.Record.ProducerEpoch == b.Record.ProducerEpoch
}

func samePartition(a, b sighting) bool {
	return a.key.table == b.key.table && a.Record.Partition == b.Record.Partition
}

// checkLoads wants no key twice in one load. A repair or a backfill has a new
// generation.
func (h History) checkLoads(found report) {
	type loadedKey struct {
		key        key
		generation string
	}
	first := map[loadedKey]sighting{}
	for s := range h.records() {
		if s.Op != "r" {
			continue
		}
		loaded := loadedKey{s.key, s.Position[:min(generationDigits, len(s.Position))]}
		if earlier, seen := first[loaded]; seen {
			found("%s repeats %s", s, earlier)
		}
		first[loaded] = s
	}
}

// checkRebuilt wants the last event of each key to be the source's row, if its filter
// matches that. A field that an older schema lacks counts as NULL.
func (h History) checkRebuilt(found report) {
	for table, rows := range h.Source {
		rebuilt := harness.Rebuild(h.Logs[table])
		for _, row := range rows {
			if filters := h.Filters[table]; filters != nil && !filters[len(filters)-1].Matches(toRow(row)) {
				continue
			}
			id := harness.Row{"id": row["id"]}.String()
			if got, want := withoutNulls(rebuilt[id]), withoutNulls(row); got != want {
				found("%s has %s, but its topic leads to %s", table, want, got)
			}
			delete(rebuilt, id)
		}
		for _, row := range rebuilt {
			found("%s lacks %s, which its topic still has", table, row)
		}
	}
}

func withoutNulls(row harness.Row) string {
	row = maps.Clone(row)
	maps.DeleteFunc(row, func(_ string, value any) bool { return value == nil })
	return row.String()
}

package tables

import (
	"cmp"

	"github.com/ctcast/ctcast/offsets"
)

// QueueRepair makes the load Repairing, for keys that cannot be repaired at once.
func (l Load) QueueRepair(keys ...[]byte) {
	record := l.t.edit()
	record.Load = cmp.Or(record.Load, &offsets.Load{})
	record.Load.Repair = append(record.Load.Repair, keys...)
	l.t.Settling().restart()
}

// Repair calls write for the rows of a repair, in a new generation, so that they outrank
// rows that were read at the same position before. A load that is under way may yet read
// the same keys at that position, so it goes on in another generation still.
func (l Load) Repair(write func() error) error {
	l.t.Stream().expect("keys were repaired", Streaming)
	l.t.require(l.t.Stream().isAtSafePosition(), "keys were repaired out of step with its changes")
	l.t.newGeneration()
	err := write()
	if load := l.Record(); len(load.Ranges) > 0 || load.Sweep {
		l.t.newGeneration()
	}
	return err
}

// FinishRepair takes the first of the queued keys off the queue. After the last, the
// load goes on with what it was doing, or ends.
func (l Load) FinishRepair(keys int) {
	l.expect("queued keys were repaired", Repairing)
	load := l.t.edit().Load
	load.Repair = load.Repair[keys:]
	l.MoveOn()
}

// QueueSweep has the keys deleted that the topic has by now and the table's filter does not.
func (l Load) QueueSweep() {
	l.QueueRepair()
	l.t.edit().Load.SweepNext = true
}

// beginSweep also loads a table whose keys cannot be looked up, as its sweep deletes every key
// that the load has not published.
func (l Load) beginSweep() {
	load := wholeTable(true)
	if l.t.stream.feed.FindsRows() {
		load.Ranges = nil
	}
	l.beginAnew(load)
}

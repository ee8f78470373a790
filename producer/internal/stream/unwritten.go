package stream

import (
	"fmt"
	"slices"

	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// mindUnwritten looks for the old values that a row lacks because it is older than their columns,
// and tells the operator the remedy.
//
// An event needs its key. So in a key that allows NULL, such a value is taken to be NULL, and a
// comparison of the table with its topic shows whether it was.
func (p *Publisher) mindUnwritten(t *tables.Table, before source.Row) (edited bool) {
	f := t.Feed()
	for i := range before {
		column := &f.Capture.Columns[i]
		if before[i].State != source.Unavailable || !slices.Contains(f.Capture.Unwritten, column.Name) {
			continue
		}
		if !p.toldUnwritten[t] {
			p.toldUnwritten[t] = true
			p.opts.Log.WarnOnce(t.Name(), fmt.Sprintf("an old value of column %q was captured as NULL, which may stand for the column's default "+
				"in a row that is older than the column; to write the default to such rows, run: %s", column.Name, f.Capture.RewriteSQL))
		}
		if column.Nullable && f.InKey(column.Name) {
			before[i], edited = source.Value{}, true
			t.Doubt().RaiseAnew("a NULL in an old key may stand for its column's default")
		}
	}
	return edited
}

// mindUndecided has a sweep delete a change's old key if the topic has it, as only the topic
// can tell whether that row was inside the filter.
func (p *Publisher) mindUndecided(t *tables.Table, change *source.Change) {
	f := t.Feed()
	movesKey := slices.ContainsFunc(change.Changed, func(i int) bool { return f.InKey(f.Capture.Columns[i].Name) })
	keepsKey := change.Op == source.Update && f.IdentifiesRows() && !movesKey
	if keepsKey || t.IsOutbox() || t.Load().Record().SweepNext {
		return
	}
	p.opts.Log.WarnOnce(t.Name(), "the old value of a column that `where` tests was captured as NULL, so a sweep of the whole topic finds "+
		"whether the row had matched; if the column was added with a default, end that by running: "+f.Capture.RewriteSQL)
	t.Load().QueueSweep()
}

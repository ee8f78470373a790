package producer

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// visibility is the evidence that no filter, such as row-level security, hides
// rows of a table from the login. A load needs it after its last read, and a repair
// before it deletes. A load also asks before it reads, so as not to read in vain.
type visibility struct {
	// check may have to count the table's rows, so it runs in the background.
	check  *job[int64]
	proven bool
	// stored is how many rows the table had then, or zero if the source cannot count them.
	stored int64
}

func (v *visibility) forget() {
	v.check.stop()
	*v = visibility{}
}

// rowsVisible reports false without an error until the source has answered.
func (l *loadTurn) rowsVisible(ctx context.Context, t *table) (bool, error) {
	v := &t.loading.visibility
	if v.proven {
		return true, nil
	}
	var wait time.Duration
	if v.check == nil {
		// Most answers come at once. Slow ones must leave the stream its time and connections.
		const atOnce = 2
		if l.checked >= lockWait || l.checksUnderWay() >= atOnce {
			return false, nil
		}
		v.check, wait = l.startCheck(ctx, t), lockWait
	}
	began := time.Now()
	stored, ok, ended := v.check.await(wait)
	l.checked += time.Since(began)
	switch {
	case ok:
		v.check.stop()
		*v = visibility{proven: true, stored: stored}
		if t.Load != nil && t.Load.Rows == 0 && len(t.Load.Ranges) > 0 {
			t.Load.Stored = stored
		}
	case ended:
		err := v.check.err
		v.forget()
		// What was read before may have been filtered too.
		if holdsTable(err) && hasRead(t.Load) {
			l.announce(slog.LevelWarn, t, "the load saw fewer rows than the table may have, so it starts over")
			l.restartLoad(t)
		}
		return false, err
	}
	return ok, nil
}

func (l *loadTurn) checksUnderWay() (n int) {
	for _, t := range l.tables {
		if check := t.loading.visibility.check; check != nil && check.running() {
			n++
		}
	}
	return n
}

func (l *loadTurn) startCheck(ctx context.Context, t *table) *job[int64] {
	src, capture, suffices := l.src, &t.feed.capture, t.countSuffices()
	return startJob(ctx, l.session, func(ctx context.Context, yield func(int64) error) (err error) {
		var stored int64
		counter, counts := src.(source.RowCounter)
		if counts {
			stored, err = counter.CountStoredRows(ctx, capture)
		}
		if err == nil && (!counts || !suffices(stored)) {
			err = src.CheckRowsVisible(ctx, capture)
		}
		if err != nil {
			return err
		}
		return yield(stored)
	})
}

// countSuffices tells for which count of stored rows the source is spared its own
// check, which may read the whole table. Where nothing points to a filter, a load
// may begin on trust, and one that read as many rows as are stored has seen them all.
func (t *table) countSuffices() func(stored int64) bool {
	if t.Load == nil || t.Load.Filtered || t.Hold != nil || t.loading.absent != nil {
		return func(int64) bool { return false }
	}
	reading, read, before := len(t.Load.Ranges) > 0, t.Load.Rows, t.Load.Stored
	return func(stored int64) bool { return reading || read == before && read == stored }
}

// hasRead reports whether a load, and not just a repair, has got anywhere.
func hasRead(load *offsets.Load) bool {
	switch {
	case load == nil:
		return false
	case len(load.Ranges) == 0:
		return load.Unchecked || load.Sweep
	}
	return load.Rows > 0 || !slices.Equal(load.Ranges, []source.Range{{}})
}

// startsOverIfUnsure allows for a filter that came and went between the checks. Its
// signs are fewer rows than the table had both before and after the load, or a
// filter on a table whose count has moved. Writes give the same signs, and a
// comparison tells which it was. Where none is possible the table is read again,
// but only once, as the server's count may be wrong.
func (l *loadTurn) startsOverIfUnsure(t *table) bool {
	const cause = "its load may have missed rows, going by the server's count of them"
	read, before, after := t.Load.Rows, t.Load.Stored, t.loading.visibility.stored
	// A backfill does not count the rows that it passes over at the table's end.
	short := len(t.Load.Filled) == 0 && read < min(before, after)
	unsure := short || t.Load.Filtered && before != after
	switch {
	case !unsure:
	case t.feed.findsRows():
		l.doubtAnew(t, cause)
	case t.Load.Retries == 0:
		l.announce(slog.LevelWarn, t, "the table is read again, as "+cause)
		t.Load.Retries++
		l.restartLoad(t)
		return true
	}
	return false
}

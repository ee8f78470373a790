package stream

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/producer/internal/commit"
	"github.com/ctcast/ctcast/producer/internal/event"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// logReader reads a source with one log, in the plan's two lanes.
type logReader struct {
	log           source.Log
	publisher     *Publisher
	main, catchUp laneReader
	// records counts those of the main lane since it was polled last.
	records  int
	polledAt time.Time
}

// laneReader is a lane, and the window of the log that is being read for it.
type laneReader struct {
	lane *tables.Lane
	// window is nil between windows.
	window *window
	// activity has that of the last window's tables, by which the next sizes its first pages.
	activity map[*tables.Table]int
	ration   ration
}

// prepare reports whether the lane may be read, or has to wait for a permit. It drops what
// was read ahead if the lane's members have changed, or its permit is gone.
func (l *laneReader) prepare(ctx context.Context, regroup func() *tables.Lane) (ready bool, _ error) {
	if err := l.ration.settle(ctx); err != nil {
		return false, err
	}
	if !l.lane.Valid() {
		l.closeWindow()
		l.lane = regroup()
	}
	if !l.ration.permit.Held() {
		l.closeWindow()
	}
	return !l.ration.permit.Awaited(), nil
}

func (l *laneReader) closeWindow() {
	if l.window == nil {
		return
	}
	l.activity = map[*tables.Table]int{}
	for _, c := range l.window.merge.pages.cursors {
		l.activity[c.table] = c.activity
	}
	l.window.merge.stop()
	l.window = nil
}

func (r *logReader) readMainLane(ctx context.Context, b *commit.Batch) (busy bool, err error) {
	p, l := r.publisher, &r.main
	if ready, err := l.prepare(ctx, p.opts.Plan.MainLane); !ready {
		return false, err
	}
	if l.window == nil && p.pollIsDue() {
		began := time.Now()
		if waits, err := r.openWindow(ctx, l); waits || err != nil {
			return false, err
		}
		r.schedulePoll(began, len(l.lane.Members()), l.window != nil && len(l.window.merge.waiting) > 0)
	}
	// Only this lane marks transactions, as it alone passes each commit once.
	more, err := r.takeBatch(b, l, p.opts.Transactions())
	r.records += b.Len()
	if more {
		p.nextPoll = time.Time{}
	}
	return more || b.Len() > 0, err
}

// schedulePoll pauses longer where polls are costly. One that finds commits costs the server
// a seek in each table, and with its commit costs ctcast as much CPU as a few hundred events.
func (r *logReader) schedulePoll(began time.Time, polledTables int, foundChanges bool) {
	const mostTables, tablesPerInterval, heavyPerSecond = 300, 550.0, 2000
	share := max(busyShare, float64(min(polledTables, mostTables))/tablesPerInterval)
	wasHeavy := float64(r.records) > heavyPerSecond*began.Sub(r.polledAt).Seconds()
	if wasHeavy && foundChanges {
		share = 1
	}
	r.publisher.schedulePoll(began, foundChanges, share)
	r.records, r.polledAt = 0, began
}

func (r *logReader) readCatchUpLane(ctx context.Context, b *commit.Batch) (busy bool, err error) {
	l := &r.catchUp
	if ready, err := l.prepare(ctx, r.publisher.opts.Plan.CatchUpLane); !ready {
		return false, err
	}
	if l.window == nil && len(l.lane.Members()) > 0 {
		if waits, err := r.openWindow(ctx, l); waits || err != nil {
			return false, err
		}
	}
	more, err := r.takeBatch(b, l, nil)
	return more || b.Len() > 0, err
}

// openWindow leaves l.window nil if the source has nothing new, or if the lane has to wait for a permit.
func (r *logReader) openWindow(ctx context.Context, l *laneReader) (waits bool, _ error) {
	opts, poll := &r.publisher.opts, l.lane.NextPoll()
	if !l.ration.permit.InReach() {
		poll.Commits = smallCommits
	}
	found, err := r.log.Poll(ctx, poll)
	if err != nil || found.End == poll.After {
		return false, err
	}
	permitted := l.ration.permit.TryTake()
	if !permitted && found.More {
		l.ration.tellWaiting(opts.Log)
		return true, nil
	}
	opts.Plan.History().Extend(found.Mark)
	w := &window{publisher: r.publisher, at: poll.After, counter: newCounter(poll.After, l.lane.Cuts())}
	var cursors []*cursor
	for i, t := range l.lane.Members() {
		from := poll.Cursors[i]
		if found.Faults[i] != nil {
			w.fail(t, from.After, found.Faults[i])
			continue
		}
		if !found.Changed[i] || !from.After.Before(found.End) {
			continue
		}
		// This comes after the poll, so that the answer covers every change in the window.
		switch err := opts.CheckName(ctx, t); fault.ScopeOf(err) {
		case fault.None:
			cursors = append(cursors, &cursor{table: t, Cursor: from, activity: l.activity[t]})
		case fault.Table:
			w.fail(t, from.After, err)
		default:
			return false, err
		}
	}
	ahead := readAheadFor(opts.Pace.Full(), found.RoundTrip)
	if !permitted {
		ahead.reads, ahead.Bytes = 1, min(ahead.Bytes, smallBytes)
	}
	w.merge = newMerge(ctx, opts.Jobs, opts.Source, found, cursors, ahead)
	l.window = w
	if !permitted && !w.merge.pages.firstPagesHaveAll() {
		l.closeWindow()
		l.ration.tellWaiting(opts.Log)
		return true, nil
	}
	return false, nil
}

// takeBatch plans one batch from a lane's window, and reports whether more is waiting.
// No table moves until the batch is whole, so that a failed read cannot leave half a
// source transaction behind.
func (r *logReader) takeBatch(b *commit.Batch, l *laneReader, transactions *event.SideTopic) (more bool, _ error) {
	w := l.window
	if w == nil {
		l.ration.afterBatch(b, false)
		return false, nil
	}
	end, err := w.fill(b, transactions)
	if err != nil {
		b.Reset()
		r.main.closeWindow()
		r.catchUp.closeWindow()
		return false, err
	}
	l.lane.Advance(end, w.counter.countsAt(end), w.failures)
	w.at, w.failures = end, nil
	atEnd := end == w.merge.window.End
	if atEnd {
		l.closeWindow()
	}
	more = !atEnd || w.merge.window.More
	if more {
		b.ExpectMore()
	}
	l.ration.afterBatch(b, more)
	return more, nil
}

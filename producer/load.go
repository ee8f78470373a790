package producer

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/source"
)

// loadSchedule shares the load's workers and rate among the tables.
type loadSchedule struct {
	// turn rotates the tables, so that a large one does not keep others waiting.
	turn int
	// notBefore keeps the loads under --snapshot-rate.
	notBefore time.Time
}

// loadProgress is what a session knows of a table's load besides its record.
type loadProgress struct {
	// estimate is negative if the source could not give one, and zero until asked.
	estimate int64
	// whole says that what is left of the table is too small to split.
	whole bool
	// busySince is set while the table cannot be read.
	busySince time.Time
	scan      *job[source.Chunk]
	sweep     *job[[][]byte]
}

// load plans one batch of loads, and reports whether more is waiting.
//
// Rows are read while the stream stands still, from a server that has confirmed
// the stream's mark, and go into the very next batch. So no change that they
// lack comes before them, and every change that they lack comes after: the last
// event of each key is right, without locks.
func (s *session) load(ctx context.Context) (bool, error) {
	if s.state.Watermark.InsideCommit() || time.Now().Before(s.loads.notBefore) {
		return false, nil
	}
	var chunked []*table
	var scanned, swept *table
	for _, t := range s.tables {
		switch {
		case t.Load == nil || t.feed == nil || time.Now().Before(t.retryLoadAt) || t.blocked():
		case t.loading.scan != nil:
			scanned = t
		case !s.inStep(t):
		case len(t.Load.Ranges) == 0:
			swept = preferred(swept, t, t.loading.sweep != nil)
		case t.feed.pageBy == nil:
			scanned = preferred(scanned, t, false)
		default:
			chunked = append(chunked, t)
		}
	}
	if len(chunked) == 0 && scanned == nil && swept == nil {
		return false, nil
	}
	b := s.committer.newBatch()
	turn := loadTurn{session: s, batch: b}
	err := turn.readChunks(ctx, chunked)
	if err == nil && scanned != nil {
		err = turn.takeScan(ctx, scanned)
	}
	if err == nil && swept != nil {
		err = turn.takeSweep(ctx, swept)
	}
	if len(turn.advanced) == 0 {
		return false, err
	}
	// Cursors have moved, so their rows must be submitted whatever failed after them.
	s.countOmitted(b)
	s.progressed, b.backlog = time.Now(), s.cfg.SnapshotRate == 0
	if s.cfg.SnapshotRate > 0 {
		s.loads.notBefore = b.published.Add(time.Duration(turn.visited) * time.Second / time.Duration(s.cfg.SnapshotRate))
	}
	if failed := s.submit(ctx, b); failed != nil {
		return false, failed
	}
	return true, err
}

// preferred keeps the first table, unless a later one is already under way.
func preferred(first, next *table, underWay bool) *table {
	if first == nil || underWay {
		return next
	}
	return first
}

// loadTurn is one batch of loads.
type loadTurn struct {
	*session
	batch    *batch
	advanced []*table
	visited  int
}

// chunkRows keeps a throttled load smooth, at a few turns a second.
func (s *session) chunkRows(readers int) int {
	const turnsPerSecond = 4
	if s.cfg.SnapshotRate == 0 {
		return s.cfg.ChunkRows
	}
	return max(1, min(s.cfg.ChunkRows, s.cfg.SnapshotRate/turnsPerSecond/readers))
}

func (s *session) rowQuery(t *table, rows int) source.RowQuery {
	query := source.RowQuery{Capture: &t.feed.capture, Mark: s.state.Mark, Limit: source.Limit{Rows: rows, Bytes: s.cfg.BatchBytes / 2}}
	if t.feed.pageBy != nil {
		query.Key, query.Filled = t.feed.pageBy.Columns, t.Load.Filled
	}
	return query
}

// publish adds a chunk's rows, and reports whether its cursor may move.
func (l *loadTurn) publish(t *table, op source.Op, chunk source.Chunk) bool {
	if err := l.writer.writeRows(l.batch, t, op, chunk.Rows, l.positionOf(t)); err != nil {
		l.holdLoad(t, err)
		return false
	}
	if t.Hold != nil && t.Hold.Load {
		l.setHold(t, nil)
	}
	t.loading.busySince, t.loadFailed, l.touched[t] = time.Time{}, false, true
	t.Load.Rows += int64(chunk.Visited)
	l.visited += chunk.Visited
	if !slices.Contains(l.advanced, t) {
		l.advanced = append(l.advanced, t)
	}
	return true
}

// readFailed deals with the errors that concern one table's load, and returns the rest.
func (l *loadTurn) readFailed(t *table, err error) error {
	const patience, lockWait = time.Minute, time.Second
	switch {
	// If the whole source is away, the stream will find that out.
	case errors.Is(err, source.ErrBusy), errors.Is(err, source.ErrUnavailable):
		if t.loading.busySince.IsZero() {
			t.loading.busySince = time.Now()
		}
		waited := time.Since(t.loading.busySince)
		if waited > patience {
			l.holdLoad(t, holdf("the table could not be read for over %v: %w; end any transaction that locks it, or wait", patience, err))
		}
		// A try stalls the stream, which is to keep most of the time.
		const streamShare = 4
		stalled := time.Since(l.batch.published)
		t.retryLoadAt = time.Now().Add(max(min(l.cfg.PollInterval+waited, l.cfg.RefreshInterval), streamShare*(stalled-lockWait)))
	case errors.Is(err, source.ErrStaleRange):
		l.announce(slog.LevelWarn, t, "the load starts over: "+err.Error())
		l.restartLoad(t)
	case holdsTable(err):
		l.holdLoad(t, err)
	default:
		return err
	}
	return nil
}

func (s *session) restartLoad(t *table) {
	t.Load.Ranges, t.Load.Rows, s.touched[t] = []source.Range{{}}, 0, true
	t.Generation++
}

// holdLoad pauses a load, and lets the table's changes flow.
func (s *session) holdLoad(t *table, cause error) {
	s.stopLoading(t)
	t.retryLoadAt = time.Now().Add(s.cfg.RefreshInterval)
	s.setHold(t, &offsets.Hold{Load: true, Reason: "its load cannot go on: " + cause.Error()})
	// Whatever is mended meanwhile, such as the topic's limit, takes a new feed.
	t.rebind, t.loadFailed = true, true
}

// stopLoading ends a table's background reads.
func (s *session) stopLoading(t *table) {
	t.loading.sweep.stop()
	t.loading.scan.stop()
	if t.loading.scan != nil {
		s.regroup()
	}
	t.loading = loadProgress{}
}

// report tells of a table's progress, and moves on when its ranges are all read.
func (l *loadTurn) report(ctx context.Context, t *table) {
	if t.loading.estimate == 0 {
		// Only the progress bar needs it, so a failure is no reason to stop.
		estimate, err := l.src.EstimateRows(ctx, &t.feed.capture)
		if t.loading.estimate = estimate; err != nil || estimate == 0 {
			t.loading.estimate = -1
		}
	}
	progress := LoadProgress{Table: t.Name, Rows: t.Load.Rows, Estimate: max(t.loading.estimate, t.Load.Rows), Done: len(t.Load.Ranges) == 0}
	l.news = append(l.news, func() { l.cfg.Progress(progress) })
	if !progress.Done {
		return
	}
	l.warnOfUnseenRows(ctx, t)
	l.stopLoading(t)
	l.announce(slog.LevelInfo, t, "table is loaded", slog.Int64("rows", t.Load.Rows), slog.Bool("backfill", len(t.Load.Filled) > 0))
	switch {
	case len(t.Load.Then) > 0:
		l.beginBackfill(t)
	case !t.Load.Sweep || !t.feed.keyed():
		t.Load = nil
	}
}

// warnOfUnseenRows compares a finished load with the table's size before and after it.
func (l *loadTurn) warnOfUnseenRows(ctx context.Context, t *table) {
	short := func(estimate int64) bool { return len(t.Load.Filled) == 0 && t.Load.Rows < estimate-estimate/10 }
	if !short(t.loading.estimate) {
		return
	}
	if estimate, err := l.src.EstimateRows(ctx, &t.feed.capture); err == nil && short(estimate) {
		l.announce(slog.LevelWarn, t, "the load saw fewer rows than the table has; unless they were just written, row-level security hides them: "+
			"exempt the login and run "+command("snapshot", t.Name), slog.Int64("rows", t.Load.Rows), slog.Int64("expected", estimate))
	}
}

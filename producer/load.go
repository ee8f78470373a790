package producer

import (
	"context"
	"log/slog"
	"slices"
	"time"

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
	whole      bool
	visibility visibility
	scan       *scan
	sweep      *sweep
	// absent are the keys of a repair that the table lacked before visibility was checked.
	absent keyRows

	// The rest outlasts stopLoading.
	setback setback
	// writtenAt is when a change was last published that came after an inexact pass.
	writtenAt time.Time
}

// load plans one batch of loads, and reports whether more is waiting.
//
// Rows are read while the stream stands still, from a server that has confirmed
// the stream's mark, and go into the very next batch. So no change that they
// lack comes before them, and every change that they lack comes after: the last
// event of each key is right, without locks.
func (s *session) load(ctx context.Context) (bool, error) {
	var due []*table
	for _, t := range s.tables {
		s.judgePass(t)
		if s.loadIsDue(t) {
			due = append(due, t)
		}
	}
	if len(due) == 0 || s.state.Watermark.InsideCommit() || time.Now().Before(s.loads.notBefore) {
		return false, nil
	}
	if err := s.markBases(ctx); err != nil {
		return false, err
	}
	b := s.committer.newBatch()
	turn := loadTurn{session: s, batch: b}
	err := turn.take(ctx, due)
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

// loadIsDue also asks for the new feed that a held load is to try with.
func (s *session) loadIsDue(t *table) bool {
	switch {
	case t.Load == nil || t.feed == nil || t.rebind || time.Now().Before(t.retryLoadAt):
		return false
	case t.loading.setback.needsFeed:
		t.rebind, t.loading.setback.needsFeed = true, false
		return false
	case t.blocked():
		s.postponeLoad(t)
		return false
	}
	return t.standsStill() || s.inStep(t)
}

// standsStill reports whether a table's changes wait for a read of its load.
func (t *table) standsStill() bool {
	return t.loading.scan != nil || t.loading.sweep != nil && !t.loading.sweep.looksUp
}

// loadTurn is one batch of loads.
type loadTurn struct {
	*session
	batch    *batch
	advanced []*table
	visited  int
	// checked is the time spent waiting for checks of visibility.
	checked time.Duration
}

// take gives each table's load its next step, as far as there is room for it.
func (l *loadTurn) take(ctx context.Context, due []*table) error {
	var chunked, scanned, swept []*table
	for _, t := range due {
		ready, err := l.prepare(ctx, t)
		switch {
		case err != nil:
			err = l.readFailed(t, err)
		case !ready:
		case len(t.Load.Repair) > 0 && !t.standsStill():
			err = l.takeRepair(ctx, t)
		case len(t.Load.Ranges) == 0:
			swept = append(swept, t)
		case t.feed.pageBy == nil:
			scanned = append(scanned, t)
		default:
			chunked = append(chunked, t)
		}
		if err != nil {
			return err
		}
	}
	if err := l.readChunks(ctx, chunked); err != nil {
		return err
	}
	if err := l.takeScans(ctx, scanned); err != nil || len(swept) == 0 {
		return err
	}
	underWay := slices.IndexFunc(swept, func(t *table) bool { return t.loading.sweep != nil })
	return l.takeSweep(ctx, swept[max(underWay, 0)])
}

// prepare reports whether the login sees all of a table's rows and its load has
// more to do.
func (l *loadTurn) prepare(ctx context.Context, t *table) (ready bool, err error) {
	if visible, err := l.rowsVisible(ctx, t); !visible {
		return false, err
	}
	if t.Load.Unchecked {
		l.finishReading(t)
	}
	l.moveOn(t)
	return t.Load != nil && t.loading.visibility.proven, nil
}

// moveOn begins the backfill that a load has ahead, or ends one that has nothing left.
func (l *loadTurn) moveOn(t *table) {
	switch load := t.Load; {
	case len(load.Ranges) > 0 || len(load.Repair) > 0:
	case len(load.Then) > 0:
		l.beginBackfill(t)
	case !load.Sweep || !t.feed.keyed():
		l.endLoad(t)
	}
}

// chunkRows keeps a throttled load smooth, at a few turns a second.
func (s *session) chunkRows(readers int) int {
	const turnsPerSecond = 4
	rows := s.pace.shrink(s.cfg.ChunkRows)
	if s.cfg.SnapshotRate == 0 {
		return rows
	}
	return max(1, min(rows, s.cfg.SnapshotRate/turnsPerSecond/readers))
}

func (s *session) rowQuery(t *table, rows int) source.RowQuery {
	limit := source.Limit{Rows: rows, Bytes: s.pace.shrink(s.cfg.BatchBytes) / 2}
	query := source.RowQuery{Capture: &t.feed.capture, Mark: s.state.Mark, Limit: t.feed.fit(limit)}
	if t.feed.pageBy != nil {
		query.Key, query.Filled = t.feed.pageBy.Columns, t.Load.Filled
	}
	return query
}

// publish adds a chunk's rows. Unless it fails, their cursor must move.
func (l *loadTurn) publish(t *table, chunk source.Chunk) error {
	if l.onlyProbes(t) {
		l.probe(t, chunk.Rows)
	} else if err := l.writer.writeRows(l.batch, t, source.Read, chunk.Rows, l.positionOf(t)); err != nil {
		return err
	}
	l.beginPass(t)
	t.Load.Rows += int64(chunk.Visited)
	if chunk.Filtered && !t.Load.Filtered {
		t.Load.Filtered = true
		t.loading.visibility.forget()
	}
	l.advance(t, chunk.Visited)
	return nil
}

// advance notes that a load has got further, by some rows that count towards the rate.
func (l *loadTurn) advance(t *table, visited int) {
	l.visited, l.touched[t] = l.visited+visited, true
	if !slices.Contains(l.advanced, t) {
		l.advanced = append(l.advanced, t)
	}
}

// report tells of a table's progress, and moves on when its ranges are all read.
func (l *loadTurn) report(ctx context.Context, t *table) error {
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
		return nil
	}
	l.timePass(ctx, t)
	l.stopLoading(t)
	t.Load.Unchecked = true
	if _, err := l.prepare(ctx, t); err != nil {
		return l.readFailed(t, err)
	}
	return nil
}

// finishReading runs once the login is known to see all rows after the last was read.
func (l *loadTurn) finishReading(t *table) {
	load := t.Load
	load.Unchecked, l.touched[t] = false, true
	if l.startsOverIfUnsure(t) {
		return
	}
	l.announce(slog.LevelInfo, t, "table is loaded", slog.Int64("rows", load.Rows), slog.Bool("backfill", len(load.Filled) > 0))
	if len(load.Filled) == 0 {
		t.Since.Loaded = t.Generation
	}
	if pass := t.passUnderWay(); pass != nil {
		pass.Whole = true
	}
}

func (s *session) endLoad(t *table) {
	s.stopLoading(t)
	s.liftLoadHold(t)
	t.Load, s.touched[t] = nil, true
}

func (s *session) restartLoad(t *table) {
	s.stopLoading(t)
	load := t.Load
	load.Ranges, load.Rows, load.Filtered, load.Unchecked = []source.Range{{}}, 0, false, false
	s.touched[t] = true
	t.Generation++
}

// stopLoading ends a table's background reads.
func (s *session) stopLoading(t *table) {
	stoodStill := t.standsStill()
	t.loading.visibility.check.stop()
	if t.loading.sweep != nil {
		t.loading.sweep.search.stop()
	}
	if t.loading.scan != nil {
		t.loading.scan.read.stop()
	}
	t.loading = loadProgress{setback: t.loading.setback, writtenAt: t.loading.writtenAt}
	if stoodStill {
		s.regroup()
	}
	if stoodStill && t.feed != nil {
		s.rejoin(t)
	}
}

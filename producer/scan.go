package producer

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ctcast/ctcast/source"
)

// scan reads a table that cannot be read in chunks. Its one pass may outlast many
// batches, so the table leaves the stream at the start, and catches up afterwards.
type scan struct {
	read *job[source.Chunk]
	// heardAt is when it began or last gave rows.
	heardAt time.Time
}

// takeScans runs one scan at a time, besides those that wait for a lock.
func (l *loadTurn) takeScans(ctx context.Context, tables []*table) error {
	var next *table
	running, silent := 0, 0
	for _, t := range tables {
		if t.loading.scan == nil {
			next = cmp.Or(next, t)
			continue
		}
		if err := l.takeScan(ctx, t); err != nil {
			return err
		}
		if scan := t.loading.scan; scan != nil && time.Since(scan.heardAt) > l.cfg.RefreshInterval {
			silent++
		} else if scan != nil {
			running++
		}
	}
	if next != nil && running == 0 && silent < l.cfg.SnapshotWorkers {
		l.startScan(ctx, next)
	}
	return nil
}

// takeScan publishes a scan's next rows.
func (l *loadTurn) takeScan(ctx context.Context, t *table) error {
	scan := t.loading.scan
	chunk, ok, ended := scan.read.take()
	switch {
	case ended:
		l.stopLoading(t)
		return l.readFailed(t, scan.read.err)
	case !ok:
		// It is left to wait, as giving up would publish its rows again.
		l.holdAfterWait(t, scan.heardAt, errors.New("its one pass gets no rows from the server, and its changes wait for that"))
		return nil
	}
	scan.heardAt = time.Now()
	if err := l.publish(t, chunk); err != nil {
		if t.Load.Rows > 0 {
			t.blockedBy = t.feed
		}
		return l.readFailed(t, err)
	}
	l.liftLoadHold(t)
	if chunk.Done {
		t.Load.Ranges = nil
	}
	return l.report(ctx, t)
}

func (l *loadTurn) startScan(ctx context.Context, t *table) {
	if t.Load.Rows > 0 {
		l.announce(slog.LevelWarn, t, "the table has no key to resume from, so its load starts over in a new generation")
		l.restartLoad(t)
		return
	}
	l.leave(t)
	src, query := l.src, l.rowQuery(t, l.chunkRows(1))
	read := startJob(ctx, l.session, func(ctx context.Context, yield func(source.Chunk) error) error {
		return src.ScanTable(ctx, query, yield)
	})
	t.loading.scan = &scan{read: read, heardAt: time.Now()}
}

// blocked reports whether another pass would only publish the same rows again
// and then fail in the same way.
func (t *table) blocked() bool {
	return t.blockedBy != nil && t.blockedBy.maxBytes == t.feed.maxBytes && t.blockedBy.capture.Version == t.feed.capture.Version
}

package producer

import (
	"context"
	"log/slog"

	"github.com/ctcast/ctcast/source"
)

// takeScan publishes the next rows of a table that cannot be read in chunks.
// Its one pass may outlast many batches, so the table leaves the stream at the
// start, and catches up afterwards.
func (l *loadTurn) takeScan(ctx context.Context, t *table) error {
	if t.loading.scan == nil {
		l.startScan(ctx, t)
	}
	scan := t.loading.scan
	chunk, ok, ended := scan.take()
	if ended {
		busySince := t.loading.busySince
		l.stopLoading(t)
		t.loading.busySince = busySince
		l.rejoin(t)
		return l.readFailed(t, scan.err)
	}
	switch {
	case !ok:
	case l.publish(t, source.Read, chunk):
		if chunk.Done {
			t.Load.Ranges = nil
		}
		l.report(ctx, t)
	default:
		t.blockedBy = t.feed
	}
	l.rejoin(t)
	return nil
}

func (l *loadTurn) startScan(ctx context.Context, t *table) {
	if t.Load.Rows > 0 {
		l.announce(slog.LevelWarn, t, "the table has no key to resume from, so its load starts over in a new generation")
		l.restartLoad(t)
	}
	l.leave(t)
	src, query := l.src, l.rowQuery(t, l.chunkRows(1))
	t.loading.scan = startJob(ctx, l.session, func(ctx context.Context, yield func(source.Chunk) error) error {
		return src.ScanTable(ctx, query, yield)
	})
}

// blocked reports whether another pass would only publish the same rows again
// and then fail in the same way.
func (t *table) blocked() bool {
	return t.blockedBy != nil && t.blockedBy.maxBytes == t.feed.maxBytes && t.blockedBy.capture.Version == t.feed.capture.Version
}

package producer

import (
	"context"
	"slices"
	"sync"

	"github.com/ctcast/ctcast/source"
)

// chunksPerRange is the most of a table that is set aside for one worker at a time.
const chunksPerRange = 20

// chunkRead is the next chunk of one range.
type chunkRead struct {
	table *table
	query source.RowQuery
	chunk source.Chunk
	err   error
}

// readChunks reads one chunk for each worker, at once, and publishes them.
func (l *loadTurn) readChunks(ctx context.Context, tables []*table) error {
	if len(tables) == 0 {
		return nil
	}
	reads, err := l.assignRanges(ctx, tables)
	if err != nil {
		return err
	}
	// Rows shrink as they are encoded, so a turn may read more than a batch holds.
	turnBytes := l.cfg.BatchBytes * 3 / 2
	var group sync.WaitGroup
	for _, r := range reads {
		r.query.Limit.Bytes = min(r.query.Limit.Bytes, turnBytes/len(reads))
		group.Go(func() { r.chunk, r.err = l.src.ReadChunk(ctx, r.query) })
	}
	group.Wait()

	for _, r := range reads {
		if r.err == nil && l.publish(r.table, source.Read, r.chunk) {
			r.moveCursor()
		}
		if r.chunk.Release != nil {
			r.chunk.Release()
		}
		r.chunk = source.Chunk{}
	}
	for _, t := range l.advanced {
		l.report(ctx, t)
	}
	for _, r := range reads {
		if r.err != nil {
			if err := l.readFailed(r.table, r.err); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *chunkRead) moveCursor() {
	load := r.table.Load
	i := slices.Index(load.Ranges, r.query.Range)
	if r.chunk.Done {
		load.Ranges = slices.Delete(load.Ranges, i, i+1)
	} else {
		load.Ranges[i].After = r.chunk.Next
	}
}

// assignRanges gives the workers to different tables first, and only then to
// further ranges of the same ones.
func (l *loadTurn) assignRanges(ctx context.Context, tables []*table) ([]*chunkRead, error) {
	workers := l.cfg.SnapshotWorkers
	first := l.loads.turn % len(tables)
	tables = slices.Concat(tables[first:], tables[:first])[:min(workers, len(tables))]
	l.loads.turn = first + len(tables)

	var reads []*chunkRead
	for i, t := range tables {
		share := (workers - len(reads)) / (len(tables) - i)
		if err := l.split(ctx, t, share); err != nil {
			return nil, err
		}
		for _, r := range t.Load.Ranges[:min(share, len(t.Load.Ranges))] {
			query := l.rowQuery(t, l.chunkRows(workers))
			query.Range = r
			reads = append(reads, &chunkRead{table: t, query: query})
		}
	}
	return reads, nil
}

// split carves ranges off the unread end of a large table, until it has enough.
// A throttled load has no use for that.
func (l *loadTurn) split(ctx context.Context, t *table, wanted int) error {
	const fewestChunks = 4
	chunks := int(min(chunksPerRange, t.loading.estimate/int64(wanted*l.cfg.ChunkRows)))
	rows := max(fewestChunks, chunks) * l.cfg.ChunkRows
	for len(t.Load.Ranges) < wanted && !t.loading.whole && l.cfg.SnapshotRate == 0 && t.loading.estimate-t.Load.Rows > int64(rows) {
		last := len(t.Load.Ranges) - 1
		query := l.rowQuery(t, rows)
		if query.Range = t.Load.Ranges[last]; query.Range.Until != "" {
			return nil
		}
		at, err := l.src.SplitRange(ctx, query)
		if err != nil {
			return ctx.Err() // the chunk's own read will meet the cause, if it lasts
		}
		if t.loading.whole = at == ""; !t.loading.whole {
			t.Load.Ranges = append(t.Load.Ranges[:last], source.Range{After: query.Range.After, Until: at}, source.Range{After: at})
			l.touched[t] = true
		}
	}
	return nil
}

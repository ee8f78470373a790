package producer

import (
	"cmp"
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
	turnBytes := l.pace.shrink(l.cfg.BatchBytes) * 3 / 2
	var group sync.WaitGroup
	for _, r := range reads {
		r.query.Limit.Bytes = min(r.query.Limit.Bytes, turnBytes/len(reads))
		group.Go(func() { r.chunk, r.err = l.src.ReadChunk(ctx, r.query) })
	}
	group.Wait()

	// A table is held by any one of its ranges, whatever the others achieve.
	failures := map[*table]error{}
	for _, r := range reads {
		if r.err == nil {
			r.err = l.publish(r.table, r.chunk)
		}
		if r.err == nil {
			r.moveCursor()
		} else {
			r.putFirst()
			failures[r.table] = graver(failures[r.table], r.err)
		}
		if r.chunk.Release != nil {
			r.chunk.Release()
		}
		r.chunk = source.Chunk{}
	}
	for _, t := range tables {
		if failures[t] != nil {
			err = cmp.Or(err, l.readFailed(t, failures[t]))
		} else if slices.Contains(l.advanced, t) {
			l.liftLoadHold(t)
			err = cmp.Or(err, l.report(ctx, t))
		}
	}
	return err
}

// graver prefers an error that will not pass by itself.
func graver(first, next error) error {
	if first == nil || passes(first) && !passes(next) {
		return next
	}
	return first
}

// putFirst makes a range that failed the one that every later turn reads.
func (r *chunkRead) putFirst() {
	ranges := r.table.Load.Ranges
	i := slices.Index(ranges, r.query.Range)
	copy(ranges[1:i+1], ranges[:i])
	ranges[0] = r.query.Range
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
		open := slices.IndexFunc(t.Load.Ranges, func(r source.Range) bool { return r.Until == "" })
		if open < 0 {
			return nil
		}
		query := l.rowQuery(t, rows)
		query.Range = t.Load.Ranges[open]
		at, err := l.src.SplitRange(ctx, query)
		if err != nil {
			return ctx.Err() // the chunk's own read will meet the cause, if it lasts
		}
		if t.loading.whole = at == ""; !t.loading.whole {
			t.Load.Ranges = slices.Replace(t.Load.Ranges, open, open+1, source.Range{After: query.Range.After, Until: at}, source.Range{After: at})
			l.touched[t] = true
		}
	}
	return nil
}

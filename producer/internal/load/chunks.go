package load

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// chunkRead is the next chunk of one range.
type chunkRead struct {
	table *tables.Table
	query source.RowQuery
	chunk source.Chunk
	err   error
}

// takeChunks reads one chunk for each worker, at once, and publishes them.
func (l *Loader) takeChunks(ctx context.Context, r *round, due []*tables.Table) error {
	if len(due) == 0 {
		return nil
	}
	reads, err := l.assignRanges(ctx, due)
	if err != nil {
		return err
	}
	// A table's last chunk ends its attempt, which afterRows still needs.
	readBy := map[*tables.Table]*attempt{}
	var group sync.WaitGroup
	for _, read := range reads {
		readBy[read.table] = l.attempts.of(read.table)
		read.query.Limit.Bytes = min(read.query.Limit.Bytes, l.roundBytes()/len(reads))
		group.Go(func() { read.chunk, read.err = l.opts.Source.ReadChunk(ctx, read.query) })
	}
	group.Wait()

	// A table is held by any one of its ranges, whatever the others achieve.
	failures := map[*tables.Table]error{}
	for _, read := range reads {
		if err := l.takeChunk(r, read); err != nil {
			read.table.Load().PutFirst(read.query.Range)
			failures[read.table] = graver(failures[read.table], err)
		}
	}
	for _, t := range due {
		if failures[t] != nil {
			err = cmp.Or(err, l.setbacks.absorb(t, failures[t], r.began))
		} else if readBy[t] != nil {
			err = cmp.Or(err, l.afterRows(ctx, r, t, readBy[t]))
		}
	}
	return err
}

// roundBytes is more than a batch holds, since rows take less room once they are encoded.
func (l *Loader) roundBytes() int { return l.opts.Pace.Bytes() * 3 / 2 }

// fittingRows is chunkRows, but fewer if the schemas that each record carries would overfill a round.
func (l *Loader) fittingRows(t *tables.Table, readers int) int {
	fitting := l.roundBytes() / readers / max(1, t.Feed().Encoder.SchemaBytes())
	return max(1, min(l.chunkRows(readers), fitting))
}

func (l *Loader) takeChunk(r *round, read *chunkRead) error {
	chunk := read.chunk
	read.chunk = source.Chunk{} // so that its memory can go while the others are encoded
	if chunk.Release != nil {
		defer chunk.Release()
	}
	if read.err != nil {
		return read.err
	}
	if err := l.publish(r, read.table, chunk); err != nil {
		return err
	}
	read.table.Load().TakeChunk(read.query.Range, chunk)
	return nil
}

// graver prefers an error that will not pass by itself.
func graver(first, next error) error {
	if first == nil || source.Retriable(first) && !source.Retriable(next) {
		return next
	}
	return first
}

// assignRanges gives the workers to different tables first, and only then to
// further ranges of the same ones.
func (l *Loader) assignRanges(ctx context.Context, due []*tables.Table) ([]*chunkRead, error) {
	workers := l.opts.Workers
	first := l.rotation % len(due)
	due = slices.Concat(due[first:], due[:first])[:min(workers, len(due))]
	l.rotation = first + len(due)

	var reads []*chunkRead
	for i, t := range due {
		share := (workers - len(reads)) / (len(due) - i)
		if err := l.split(ctx, t, share); err != nil {
			return nil, err
		}
		ranges := t.Load().Record().Ranges
		for _, part := range ranges[:min(share, len(ranges))] {
			query := l.rowQuery(t, l.fittingRows(t, workers))
			query.Range = part
			reads = append(reads, &chunkRead{table: t, query: query})
		}
	}
	return reads, nil
}

// split carves ranges off the unread end of a large table, until it has as many as
// are wanted. A throttled load has no use for that.
func (l *Loader) split(ctx context.Context, t *tables.Table, wanted int) error {
	const fewestChunks, mostChunks = 4, 20
	a := l.attempts.of(t)
	chunks := int(min(mostChunks, a.estimate/int64(wanted*l.opts.ChunkRows)))
	rangeRows := max(fewestChunks, chunks) * l.opts.ChunkRows
	for l.opts.Rate == 0 && !a.tooSmallToSplit {
		load := t.Load().Record()
		open := slices.IndexFunc(load.Ranges, func(part source.Range) bool { return part.Until == "" })
		if open < 0 || len(load.Ranges) >= wanted || a.estimate-load.Rows <= int64(rangeRows) {
			return nil
		}
		query := l.rowQuery(t, rangeRows)
		query.Range = load.Ranges[open]
		at, err := l.opts.Source.SplitRange(ctx, query)
		switch {
		case err != nil:
			return ctx.Err() // the chunk's own read will meet the cause, if it lasts
		case at == "":
			a.tooSmallToSplit = true
		default:
			t.Load().Split(query.Range, at)
		}
	}
	return nil
}

package load

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/job"
	"github.com/ctcast/ctcast/producer/internal/stream"
	"github.com/ctcast/ctcast/producer/internal/tables"
	"github.com/ctcast/ctcast/source"
)

// oldRows reads the rows that an outbox had at its position, where its stream waits.
//
// No later message replaces an earlier one, so a row must not be both loaded and streamed.
// Whatever row a read shows was inserted before the next fence. So after that fence, the
// changes show which of the rows are new, and those are left to the stream.
type oldRows struct {
	source source.Source
	log    source.Log
	query  source.RowQuery
	// key has the places of query.Key in a row.
	key []int
	// inserted has the keys of the rows that were inserted between the table's position and changes.
	inserted map[string]bool
	changes  source.Cursor
}

// startOldRows begins the scan of an outbox. Unlike others it goes on from its last chunk.
func (l *Loader) startOldRows(ctx context.Context, t *tables.Table) error {
	f := t.Feed()
	log, oneLog := l.opts.Source.(source.Log)
	if !oneLog || f.PageBy == nil {
		return fault.Holdf("an outbox's old rows can be sent only once each if it has a primary key or unique index of published columns; "+
			"create one, or leave out `old-rows` and run %s", fault.Command("snapshot", t.Name()))
	}
	r := &oldRows{source: l.opts.Source, log: log, query: l.rowQuery(t, l.chunkRows(1)), inserted: map[string]bool{}, changes: t.Cursor()}
	r.query.Range = t.Load().Record().Ranges[0]
	for _, name := range f.PageBy.Columns {
		r.key = append(r.key, f.ColumnIndex(name))
	}
	l.attempts.of(t).scan = &scan{read: job.StartStream(ctx, l.opts.Jobs, r.read), heardAt: time.Now()}
	return nil
}

func (r *oldRows) read(ctx context.Context, yield func(source.Chunk) error) error {
	for {
		chunks, err := r.readChunks(ctx)
		if err == nil {
			err = r.readInserts(ctx)
		}
		if errors.Is(err, source.ErrStaleRange) {
			// Starting over would send rows again.
			return fault.Holdf("%s; undo that, or leave out `old-rows` and run `ctcast snapshot` for the table", err.Error())
		}
		if err != nil {
			return err
		}
		for _, chunk := range chunks {
			chunk.Rows = slices.DeleteFunc(chunk.Rows, func(row source.Row) bool { return r.inserted[r.keyOf(row)] })
			if err := yield(chunk); err != nil || chunk.Done {
				return err
			}
		}
	}
}

// readChunks reads several, since each fence takes as long as capture lags. It stops early
// enough that a slow table does not look like a locked one.
func (r *oldRows) readChunks(ctx context.Context) (chunks []source.Chunk, _ error) {
	const mostBytes, longest = 32 << 20, 3 * time.Second
	began := time.Now()
	for bytes := 0; bytes < mostBytes && time.Since(began) < longest; {
		chunk, err := r.source.ReadChunk(ctx, r.query)
		if err != nil {
			return nil, err
		}
		chunks, bytes = append(chunks, chunk), bytes+chunk.Bytes
		if chunk.Done {
			break
		}
		r.query.Range.After = chunk.Next
	}
	return chunks, nil
}

func (r *oldRows) readInserts(ctx context.Context) error {
	fence, err := r.log.Fence(ctx)
	if err != nil {
		return err
	}
	// A small --chunk-rows must not make this slower than the application inserts.
	const fewestRows = 5000
	limit := r.query.Limit
	limit.Rows = max(limit.Rows, fewestRows)
	err = stream.EachChange(ctx, r.log, source.Poll{Until: fence, Mark: r.query.Mark}, r.changes, limit, func(change *source.Change) error {
		if change.Op == source.Create {
			r.inserted[r.keyOf(change.After)] = true
		}
		return nil
	})
	r.changes.After = source.Later(r.changes.After, fence)
	return err
}

func (r *oldRows) keyOf(row source.Row) string {
	var key []byte
	for _, i := range r.key {
		v := &row[i]
		for _, number := range []int64{int64(v.State), v.Int, int64(v.Nanos), int64(v.Offset), int64(len(v.Bytes))} {
			key = binary.AppendVarint(key, number)
		}
		key = append(key, v.Bytes...)
	}
	return string(key)
}

// takeOldRows sends the rows of a chunk, unless one of them has to wait for its route.
func (l *Loader) takeOldRows(ctx context.Context, r *round, t *tables.Table, chunk source.Chunk) error {
	a := l.attempts.of(t)
	err := l.publish(r, t, chunk)
	if _, waits := errors.AsType[*feed.RouteNeeded](err); waits {
		t.Stream().Hold(err)
		return nil
	}
	if err != nil {
		return l.setbacks.absorb(t, err, r.began)
	}
	t.Load().TakeChunk(t.Load().Record().Ranges[0], chunk)
	return l.afterRows(ctx, r, t, a)
}

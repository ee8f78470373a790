package topicreader

import (
	"context"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/source"
)

// partitionKey names a partition.
type partitionKey struct {
	topic     string
	partition int32
}

// Part is a range of one partition to read. Client.Read records in it how far it got.
type Part struct {
	Table *Table
	kafka.Span
	// SoftEnd is the offset at which reading stops, unless that would part a delete
	// from its tombstone, or from a row that still has its key.
	SoftEnd int64
	// Before, unless empty, stops reading at the first position that is not less.
	Before string
	// Until stops reading at an offset, whatever record is there. Unlike a lower To, it
	// lets the cursor know how old the unread records are.
	Until int64

	// Next is the first offset that was not read.
	Next int64
	// NextPublished is when the record at Next was published, if Next is before To.
	NextPublished time.Time
	// More says that reading stopped at SoftEnd, and not at Before, Until or To.
	More bool

	// last is the last record before Next, whichever table's it is. previous is what
	// Guard.Check last returned.
	last     *kgo.Record
	previous string
	// first is the least position that was handed over, for a table without a key.
	first string
}

// take verifies the part's next record, and reports whether to decode it. It fails
// with kafka.ErrEndSpan at the first record that is to be left unread.
func (p *Part) take(ctx context.Context, record *kgo.Record) (wanted bool, err error) {
	t := p.Table
	own, err := t.guard.Owns(ctx, t.records, record)
	if err != nil {
		return false, t.At(record.Partition, record.Offset, err)
	}
	if !own {
		p.last = record
		return false, nil
	}
	position, err := t.guard.Check(ctx, record, p.previous)
	if err != nil {
		return false, t.At(record.Partition, record.Offset, err)
	}
	pastEnd := record.Offset >= p.Until || p.Before != "" && string(codec.PositionOf(record)) >= p.Before
	pastSoftEnd := record.Offset >= p.SoftEnd && record.Value != nil && !isSurvivor(p.previous, position)
	if pastEnd || pastSoftEnd {
		p.Next = record.Offset
		p.NextPublished = record.Timestamp
		p.More = !pastEnd
		return false, kafka.ErrEndSpan
	}
	p.last, p.previous = record, position
	if t.keyed() {
		return true, nil
	}
	if t.load.replaces(string(codec.PositionOf(record))) {
		return false, nil
	}
	p.first = earliest(p.first, record)
	return true, nil
}

// Head is the position and the time of a record, which need no decoding.
type Head struct {
	Position  string
	Published time.Time
}

// Peek returns, for each part that has one, its table's first record from SoftEnd on.
func (c *Client) Peek(ctx context.Context, parts []*Part) (map[*Part]Head, error) {
	rests := make([]*Part, len(parts))
	origins := map[*Part]*Part{}
	for i, part := range parts {
		rest := *part
		rest.From = part.SoftEnd
		rests[i], origins[&rest] = &rest, part
	}
	heads := map[*Part]Head{}
	err := c.records(ctx, rests, func(rest *Part, record *kgo.Record) error {
		if own, err := rest.Table.guard.Owns(ctx, rest.Table.records, record); !own {
			return err
		}
		heads[origins[rest]] = Head{Position: string(codec.PositionOf(record)), Published: record.Timestamp}
		return kafka.ErrEndSpan
	})
	return heads, err
}

func (c *Client) records(ctx context.Context, parts []*Part, each func(*Part, *kgo.Record) error) error {
	spans := make([]kafka.Span, len(parts))
	for i, part := range parts {
		spans[i] = part.Span
	}
	return fromKafka(kafka.ReadEach(ctx, c.kafka, spans, func(i int, record *kgo.Record) error { return each(parts[i], record) }))
}

// These limits bound the records that one goroutine decodes at a time.
const (
	runRecords = 256
	runBytes   = 256 << 10
)

// run holds consecutive records of one part, and their events once decoded is closed.
type run struct {
	part    *Part
	records []*kgo.Record
	bytes   int

	decoded chan struct{}
	events  []Event
	err     error
}

func (r *run) full() bool { return len(r.records) == runRecords || r.bytes >= runBytes }

// Read hands over the parts' committed events, each partition in order, on the
// caller's goroutine. They are decoded on all processors. A delete and its
// tombstone are one event, and so is a tombstone alone.
func (c *Client) Read(ctx context.Context, parts []*Part, each func(*Event) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	runs := make(chan *run, 2*runtime.GOMAXPROCS(0))
	var group errgroup.Group
	group.Go(func() error {
		defer close(runs)
		return c.gather(ctx, parts, func(r *run) error {
			group.Go(func() error {
				defer close(r.decoded)
				r.events, r.err = c.decodeRun(ctx, r)
				return nil
			})
			select {
			case runs <- r:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	deletes := pairer{held: map[*Part]*Event{}, each: withoutHidden(each)}
	if err := deletes.drain(runs); err != nil {
		stop()
		_ = group.Wait() // It can only report having been stopped.
		return err
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return deletes.releaseAll(parts)
}

// gather verifies the parts' records, and sends them on in runs.
func (c *Client) gather(ctx context.Context, parts []*Part, send func(*run) error) error {
	for _, part := range parts {
		part.Next = part.To
	}
	var open *run
	err := c.records(ctx, parts, func(part *Part, record *kgo.Record) error {
		if wanted, err := part.take(ctx, record); !wanted {
			return err
		}
		if open != nil && (open.part != part || open.full()) {
			if err := send(open); err != nil {
				return err
			}
			open = nil
		}
		if open == nil {
			open = &run{part: part, decoded: make(chan struct{})}
		}
		open.records = append(open.records, record)
		open.bytes = open.bytes + len(record.Value)
		return nil
	})
	if err != nil || open == nil {
		return err
	}
	return send(open)
}

// pairer makes one event of a delete and its tombstone. It holds each delete back
// until it has seen the partition's next record.
type pairer struct {
	held map[*Part]*Event
	each func(*Event) error
}

func (p pairer) drain(runs <-chan *run) error {
	for r := range runs {
		<-r.decoded
		for i := range r.events {
			if err := p.take(r.part, &r.events[i]); err != nil {
				return err
			}
		}
		if r.err != nil {
			return r.err
		}
	}
	return nil
}

func (p pairer) take(part *Part, event *Event) error {
	if held := p.held[part]; held != nil {
		delete(p.held, part)
		if event.Tombstone && event.RawKey == held.RawKey {
			held.witness = event.witness
			return p.each(held)
		}
		if err := p.each(held); err != nil {
			return err
		}
	}
	if event.Op == source.Delete && !event.Tombstone && event.RawKey != "" {
		p.held[part] = event
		return nil
	}
	return p.each(event)
}

// releaseAll hands over the deletes that no record followed.
func (p pairer) releaseAll(parts []*Part) error {
	for _, part := range parts {
		held := p.held[part]
		if held == nil {
			continue
		}
		if err := p.each(held); err != nil {
			return err
		}
	}
	return nil
}

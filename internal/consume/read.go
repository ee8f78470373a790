package consume

import (
	"context"
	"runtime"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/source"
)

// place names a partition.
type place struct {
	topic     string
	partition int32
}

// Part is what is to be read of one partition, and afterwards what was read.
type Part struct {
	Table *Table
	kafka.Span
	// Enough is the offset from which reading ends at the first chance. It never
	// ends between a delete and its tombstone.
	Enough int64
	// Before, unless empty, ends reading at the first position that is not less.
	Before string

	// Next is the first offset that was not read. If that is before To, Waiting
	// is when its record was published, and More says that only Enough held it back.
	Next    int64
	Waiting time.Time
	More    bool

	// last is the last record before Next, and previous what its Guard returned for it.
	last     *kgo.Record
	previous string
	// first is the least position that was handed over.
	first string
}

// take verifies the part's next record. It fails with kafka.ErrEndSpan at the
// first that is to be left unread, and reports whether the record is wanted.
func (p *Part) take(ctx context.Context, record *kgo.Record) (wanted bool, err error) {
	t := p.Table
	position, err := t.guard.Check(ctx, record, p.previous)
	if err != nil {
		return false, t.At(record.Partition, record.Offset, err)
	}
	if p.ends(record) {
		return false, kafka.ErrEndSpan
	}
	p.last, p.previous = record, position
	if t.keyed() {
		return true, nil
	}
	if t.pass.replaces(string(codec.PositionOf(record))) {
		return false, nil
	}
	p.first = earliest(p.first, record)
	return true, nil
}

// ends notes whether a record is the first to be left unread.
func (p *Part) ends(record *kgo.Record) bool {
	beyond := p.Before != "" && string(codec.PositionOf(record)) >= p.Before
	if !beyond && (record.Offset < p.Enough || record.Value == nil) {
		return false
	}
	p.Next, p.Waiting, p.More = record.Offset, record.Timestamp, !beyond
	return true
}

// Head is what a record says of itself without being decoded.
type Head struct {
	Position  string
	Published time.Time
}

// Peek returns, for each part that has one, the first record from Enough on.
func (c *Client) Peek(ctx context.Context, parts []*Part) (map[*Part]Head, error) {
	rests, origins := make([]*Part, len(parts)), map[*Part]*Part{}
	for i, part := range parts {
		rest := *part
		rest.From = part.Enough
		rests[i], origins[&rest] = &rest, part
	}
	heads := map[*Part]Head{}
	err := c.records(ctx, rests, func(rest *Part, record *kgo.Record) error {
		heads[origins[rest]] = Head{Position: string(codec.PositionOf(record)), Published: record.Timestamp}
		return kafka.ErrEndSpan
	})
	return heads, err
}

func (c *Client) records(ctx context.Context, parts []*Part, each func(*Part, *kgo.Record) error) error {
	spans, byPlace := make([]kafka.Span, len(parts)), make(map[place]*Part, len(parts))
	for i, part := range parts {
		spans[i], byPlace[place{part.Topic, part.Partition}] = part.Span, part
	}
	return fromKafka(kafka.Read(ctx, c.opts, spans, func(record *kgo.Record) error {
		return each(byPlace[place{record.Topic, record.Partition}], record)
	}))
}

// The records that one goroutine decodes at a time.
const (
	runRecords = 256
	runBytes   = 256 << 10
)

// run is consecutive records of one part, and then their events.
type run struct {
	part    *Part
	records []*kgo.Record
	bytes   int

	decoded chan struct{}
	events  []Event
	err     error
}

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

func (c *Client) gather(ctx context.Context, parts []*Part, send func(*run) error) error {
	for _, part := range parts {
		part.Next = part.To
	}
	var open *run
	err := c.records(ctx, parts, func(part *Part, record *kgo.Record) error {
		if wanted, err := part.take(ctx, record); !wanted {
			return err
		}
		if open != nil && (open.part != part || len(open.records) == runRecords || open.bytes >= runBytes) {
			if err := send(open); err != nil {
				return err
			}
			open = nil
		}
		if open == nil {
			open = &run{part: part, decoded: make(chan struct{})}
		}
		open.records, open.bytes = append(open.records, record), open.bytes+len(record.Value)
		return nil
	})
	if err != nil || open == nil {
		return err
	}
	return send(open)
}

// pairer holds each delete back until it knows whether its tombstone follows.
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

func (p pairer) releaseAll(parts []*Part) (err error) {
	for _, part := range parts {
		if held := p.held[part]; held != nil && err == nil {
			err = p.each(held)
		}
	}
	return err
}

package lookup

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/schema"
)

// mergeBytes is what a search may hold in order to sort it, beyond one event of each run of a transaction.
const mergeBytes = 16 << 20

// ErrEnough is returned by the callback of Transaction.Read to end it early.
var ErrEnough = errors.New("enough events")

// queue is what is left of a run: some events that have been read, and the span after them.
type queue struct {
	run
	ahead []placedHit
}

type placedHit struct {
	Hit
	place string
}

func compareQueues(a, b *queue) int {
	return cmp.Or(cmp.Compare(a.ahead[0].place, b.ahead[0].place), cmp.Compare(a.generation, b.generation),
		cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// Read calls each for the transaction's events, in the log's order.
func (t *Transaction) Read(ctx context.Context, each func(Hit) error) error {
	var queues []*queue
	for _, r := range t.runs {
		queues = append(queues, &queue{run: *r})
	}
	if err := t.fill(ctx, queues...); err != nil {
		return err
	}
	queues = slices.DeleteFunc(queues, func(q *queue) bool { return len(q.ahead) == 0 })
	slices.SortFunc(queues, compareQueues)
	for len(queues) > 0 {
		q := queues[0]
		err := each(q.ahead[0].Hit)
		if errors.Is(err, ErrEnough) {
			return nil
		}
		if err != nil {
			return err
		}
		q.ahead, queues = q.ahead[1:], queues[1:]
		if len(q.ahead) == 0 {
			if err := t.fill(ctx, q); err != nil {
				return err
			}
		}
		if len(q.ahead) > 0 {
			at, _ := slices.BinarySearchFunc(queues, q, compareQueues)
			queues = slices.Insert(queues, at, q)
		}
	}
	return nil
}

// fill reads the next events of some empty queues. A queue that stays empty has ended.
func (t *Transaction) fill(ctx context.Context, queues ...*queue) error {
	spans, held := make([]kafka.Span, len(queues)), make([]int, len(queues))
	for i, q := range queues {
		spans[i] = q.Span
		q.From, q.ahead = q.To, nil
	}
	return t.pipeline.readEach(ctx, spans, func(i int, record *kgo.Record) error {
		q := queues[i]
		position, err := t.positionOf(ctx, q.part, record)
		if errors.Is(err, schema.ErrForeign) {
			return nil // the notes have it
		}
		if position == "" {
			return err
		}
		hit := newHit(q.part.table, record)
		q.ahead = append(q.ahead, placedHit{hit, inLog(position)})
		held[i] += hit.Bytes()
		if held[i] < mergeBytes/len(t.runs) {
			return nil
		}
		q.From = record.Offset + 1
		return kafka.ErrEndSpan
	})
}

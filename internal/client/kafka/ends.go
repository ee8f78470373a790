package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ctcast/ctcast/internal/backoff"
)

// EndWatch follows many quiet topics of one partition, by asking where they all end.
// A Read that follows a topic would keep a connection and a fetch going for each.
type EndWatch struct {
	mu      sync.Mutex
	waiters map[*endWaiter]struct{}
}

// endWaiter waits for a topic to end elsewhere than at next.
type endWaiter struct {
	topic, id string
	next      int64
	// leader is as of locatedAt, which is zero until it is known, and again after it has failed.
	leader    int32
	locatedAt time.Time
	// missingSince is when the cluster first denied having the topic.
	missingSince time.Time
	// err, or else end, is set before done is closed.
	done chan struct{}
	end  int64
	err  error
}

// NewEndWatch returns a watch that sees nothing until it is Run.
func NewEndWatch() *EndWatch { return &EndWatch{waiters: map[*endWaiter]struct{}{}} }

// Follow is Read from an offset on, for the topic with an id. It uses the client only to read new records.
func (w *EndWatch) Follow(ctx context.Context, client *kgo.Client, topic, id string, from int64, each func(*kgo.Record) error) error {
	waiter := &endWaiter{topic: topic, id: id, next: from}
	for {
		if err := w.awaitGrowth(ctx, waiter); err != nil {
			return err
		}
		if err := Read(ctx, client, []Span{{Topic: topic, From: waiter.next, To: waiter.end}}, each); err != nil {
			return err
		}
		waiter.next = waiter.end
	}
}

// awaitGrowth lends the waiter to Run.
func (w *EndWatch) awaitGrowth(ctx context.Context, waiter *endWaiter) error {
	waiter.done = make(chan struct{})
	w.mu.Lock()
	w.waiters[waiter] = struct{}{}
	w.mu.Unlock()
	select {
	case <-waiter.done:
		return waiter.err
	case <-ctx.Done():
		w.remove(waiter)
		return ctx.Err()
	}
}

func (w *EndWatch) remove(waiter *endWaiter) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.waiters, waiter)
}

// Run looks at the topics until ctx ends. It rides out failures of the cluster, as Read does.
func (w *EndWatch) Run(ctx context.Context, client *kgo.Client) {
	const interval = time.Second
	for backoff.Sleep(ctx, interval) == nil {
		w.mu.Lock()
		waiters := slices.Collect(maps.Keys(w.waiters))
		w.mu.Unlock()
		listEnds(ctx, client, waiters)
		// The ids come second, so that they vouch for the ends.
		for _, waiter := range locateWaiters(ctx, client, waiters) {
			if waiter.isOver() {
				w.remove(waiter)
				close(waiter.done)
			}
		}
	}
}

// listEnds asks each leader once. The client's own listing would fetch every topic's metadata each time.
func listEnds(ctx context.Context, client *kgo.Client, waiters []*endWaiter) {
	// A broker that does not answer delays the others' topics by this much.
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	byLeader := map[int32][]*endWaiter{}
	for _, waiter := range waiters {
		waiter.end = waiter.next
		if !waiter.locatedAt.IsZero() {
			byLeader[waiter.leader] = append(byLeader[waiter.leader], waiter)
		}
	}
	var asking sync.WaitGroup
	for leader, led := range byLeader {
		asking.Go(func() { listEndsAt(ctx, client.Broker(int(leader)), led) })
	}
	asking.Wait()
}

func listEndsAt(ctx context.Context, leader *kgo.Broker, waiters []*endWaiter) {
	const highWatermark, unknown = -1, -1
	first := kmsg.NewListOffsetsRequestTopicPartition()
	first.Timestamp = highWatermark
	partitions := []kmsg.ListOffsetsRequestTopicPartition{first}
	request := kmsg.NewPtrListOffsetsRequest()
	ends := make(map[string]int64, len(waiters))
	for _, waiter := range waiters {
		if _, asked := ends[waiter.topic]; !asked {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: waiter.topic, Partitions: partitions})
		}
		ends[waiter.topic] = unknown
	}
	if response, err := request.RequestWith(ctx, leader); err == nil {
		for _, topic := range response.Topics {
			if len(topic.Partitions) == 1 && topic.Partitions[0].ErrorCode == 0 {
				ends[topic.Topic] = topic.Partitions[0].Offset
			}
		}
	}
	for _, waiter := range waiters {
		if end := ends[waiter.topic]; end == unknown {
			waiter.locatedAt = time.Time{}
		} else {
			waiter.end = end
		}
	}
}

// locateWaiters describes the topics that have moved or have not been described for a while, and returns their waiters.
func locateWaiters(ctx context.Context, client *kgo.Client, waiters []*endWaiter) []*endWaiter {
	const trustFor = 10 * time.Second
	waiters = slices.DeleteFunc(waiters, func(w *endWaiter) bool { return w.end == w.next && time.Since(w.locatedAt) < trustFor })
	if len(waiters) == 0 {
		return nil
	}
	topics := make([]string, len(waiters))
	for i, waiter := range waiters {
		topics[i] = waiter.topic
	}
	locations, topicErrors, err := locationsOf(ctx, client, topics)
	if err != nil {
		return nil
	}
	for _, waiter := range waiters {
		at, exists := locations[partition{topic: waiter.topic}]
		waiter.locate(at, exists, topicErrors[waiter.topic])
	}
	return waiters
}

func (w *endWaiter) locate(at location, exists bool, topicError error) {
	w.locatedAt = time.Time{}
	switch {
	case topicError != nil && !kerr.IsRetriable(topicError):
		w.err = fmt.Errorf("cannot read %s: %w", w.topic, NeedsOnTopic(topicError, "Describe", w.topic))
	case !exists || !SameID(idText(at.topicID), w.id):
		if err := noteMissing(&w.missingSince); err != nil {
			w.err = fmt.Errorf("cannot read %s: %w", w.topic, err)
		}
	case w.end < w.next:
		w.err = fmt.Errorf("topic %s has lost the records from offset %d on, which were already read", w.topic, w.end)
	case at.leader >= 0:
		w.leader, w.locatedAt, w.missingSince = at.leader, time.Now(), time.Time{}
	}
}

func (w *endWaiter) isOver() bool { return w.err != nil || w.end > w.next && !w.locatedAt.IsZero() }

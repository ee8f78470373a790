package kafka

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// follow returns what a watch delivers of a topic from its start, and why it ends. It stops at the fourth record.
func (c *virtualCluster) follow(watch *EndWatch, topic string) (wait func() ([]int64, error)) {
	client := c.connect()
	described, err := Describe(c.t.Context(), client, topic)
	c.must(err)
	ctx, stop := context.WithCancel(c.t.Context())
	var offsets []int64
	var following sync.WaitGroup
	following.Go(func() {
		defer stop()
		err = watch.Follow(ctx, client, topic, described[topic].ID, 0, func(record *kgo.Record) error {
			offsets = append(offsets, record.Offset)
			if len(offsets) == 4 {
				stop()
			}
			return nil
		})
	})
	return func() ([]int64, error) {
		following.Wait()
		return offsets, err
	}
}

func TestAWatchFollowsOneTopicToOtherBrokersWhileAnotherIsReplaced(t *testing.T) {
	withVirtualCluster(t, func(t *testing.T, c *virtualCluster) {
		c.must(c.CreateTopic("other", 1, nil))
		watch, writer := NewEndWatch(), c.connect()
		go watch.Run(t.Context(), c.connect())
		moving, replaced := c.follow(watch, testTopic), c.follow(watch, "other")
		time.Sleep(time.Minute)
		c.must(errors.Join(c.DeleteTopic("other"), c.CreateTopic("other", 1, nil)))
		c.must(writer.ProduceSync(t.Context(), &kgo.Record{Topic: "other"}).FirstErr())
		for turn := range int32(4) {
			c.must(c.MoveTopicPartition(testTopic, 0, turn%3))
			c.fill(writer, 1)
			time.Sleep(2 * time.Second)
		}
		if offsets, _ := moving(); !slices.Equal(offsets, []int64{0, 1, 2, 3}) {
			t.Errorf("it read the offsets %v", offsets)
		}
		if offsets, err := replaced(); offsets != nil || !errors.Is(err, ErrTopicGone) {
			t.Errorf("of the replaced topic it read %v, and ended with %v", offsets, err)
		}
	})
}

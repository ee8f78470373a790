package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// ErrTopicGone means that a topic was deleted, and perhaps created again, while it was being read.
var ErrTopicGone = errors.New("the topic has been deleted")

// errNoMetadata means that no broker would say where the partitions are.
var errNoMetadata = errors.New("asking Kafka for its topics")

func (r *reader) unlocated() (cursors []*cursor) {
	for _, c := range r.cursors {
		if !c.located {
			cursors = append(cursors, c)
		}
	}
	return cursors
}

// relocate is locate after a failure. It pauses first, and puts up with a cluster that does not answer.
func (r *reader) relocate(ctx context.Context) error {
	if len(r.unlocated()) == 0 {
		return nil
	}
	if time.Since(r.progressed) < fetchWait {
		r.retry.Reset()
	}
	if err := r.retry.Wait(ctx); err != nil {
		return err
	}
	if err := r.locate(ctx); isFinal(err) || !errors.Is(err, errNoMetadata) {
		return err
	}
	return nil
}

// locate finds the leader of each cursor that lacks one, if its partition has one just now.
func (r *reader) locate(ctx context.Context) error {
	cursors := r.unlocated()
	if len(cursors) == 0 {
		return nil
	}
	topics := make([]string, len(cursors))
	for i, c := range cursors {
		topics[i] = c.topic
	}
	locations, topicErrors, err := locationsOf(ctx, r.client, topics)
	if err != nil {
		return fmt.Errorf("%w: %w", errNoMetadata, err)
	}
	for _, c := range cursors {
		if err := topicErrors[c.topic]; err != nil && !kerr.IsRetriable(err) {
			return c.fail(err)
		}
		found, exists := locations[c.partition]
		replaced := c.topicID != [16]byte{} && c.topicID != found.topicID
		if !exists || replaced {
			err = noteMissing(&c.missingSince)
		} else {
			err = r.moveTo(ctx, c, found)
		}
		if err != nil {
			return c.fail(err)
		}
	}
	return nil
}

func locationsOf(ctx context.Context, client *kgo.Client, topics []string) (_ map[partition]location, topicErrors map[string]error, _ error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range slices.Compact(slices.Sorted(slices.Values(topics))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return nil, nil, err
	}
	locations, topicErrors := map[partition]location{}, map[string]error{}
	for _, topic := range response.Topics {
		if topic.Topic == nil {
			continue
		}
		topicErrors[*topic.Topic] = kerr.ErrorForCode(topic.ErrorCode)
		for _, p := range topic.Partitions {
			locations[partition{*topic.Topic, p.Partition}] = location{topicID: topic.TopicID, leader: p.Leader, leaderEpoch: p.LeaderEpoch}
		}
	}
	return locations, topicErrors, nil
}

// noteMissing fails once a topic has been missing for longer than a broker takes to learn of a new one.
func noteMissing(since *time.Time) error {
	const patience = 5 * time.Second
	if since.IsZero() {
		*since = time.Now()
	}
	if time.Since(*since) > patience {
		return ErrTopicGone
	}
	return nil
}

// moveTo gives a cursor its leader. It fails if a new leader lacks records that the
// cursor has read, as after an unclean election.
func (r *reader) moveTo(ctx context.Context, c *cursor, to location) error {
	c.missingSince = time.Time{}
	if to.leader < 0 {
		c.obstacle = kerr.LeaderNotAvailable
		return nil
	}
	if elected := to.leaderEpoch != c.leaderEpoch; elected && c.last.Epoch >= 0 {
		end, err := r.endOfEpoch(ctx, c.partition, c.last.Epoch)
		if err != nil {
			c.obstacle = err
			return nil
		}
		if 0 <= end && end <= c.last.Offset {
			return fmt.Errorf("its new leader has lost the records from offset %d on, which were already read", end)
		}
	}
	c.location, c.located = to, true
	return nil
}

// endOfEpoch returns the offset that follows a leader epoch's last record, or -1 if that is unknown.
func (r *reader) endOfEpoch(ctx context.Context, p partition, epoch int32) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	ends, err := kadm.NewClient(r.client).OffsetForLeaderEpoch(ctx, kadm.OffsetForLeaderEpochRequest{p.topic: {p.number: epoch}})
	if err != nil {
		return 0, err
	}
	end, answered := ends[p.topic][p.number]
	if !answered {
		return 0, kerr.LeaderNotAvailable
	}
	return end.EndOffset, end.Err
}

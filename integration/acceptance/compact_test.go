package acceptance

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// compact returns once Apache Kafka's cleaner has left one record for each key of each table.
func (r *rig) compact() {
	r.t.Helper()
	ctx := r.t.Context()
	var topics []string
	for _, record := range r.Offsets().Tables {
		if !record.Has("outbox") { // its routes are not compacted
			topics = append(topics, record.Text("topic"))
		}
	}
	altered, err := r.Admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{
		{Name: "min.compaction.lag.ms", Value: new("0")}, {Name: "min.cleanable.dirty.ratio", Value: new("0")}, {Name: "segment.ms", Value: new("1")},
	}, topics...)
	r.must(err)
	for _, topic := range altered {
		r.must(topic.Err)
	}
	ends, err := r.Admin.ListEndOffsets(ctx, topics...)
	r.must(err)
	writer, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(r.Brokers, ",")...),
		kgo.TransactionalID("compact."+r.Name), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	r.must(err)
	defer writer.Close()
	r.Await("the cleaner", func() bool {
		// The cleaner skips the newest segment, which only a write ends.
		var aborted []*kgo.Record
		ends.Each(func(end kadm.ListedOffset) {
			aborted = append(aborted, &kgo.Record{Topic: end.Topic, Partition: end.Partition, Key: []byte("aborted")})
		})
		r.must(writer.BeginTransaction())
		r.must(writer.ProduceSync(ctx, aborted...).FirstErr())
		r.must(writer.EndTransaction(ctx, kgo.TryAbort))
		return !r.repeatsKey(topics)
	})
}

func (r *rig) repeatsKey(topics []string) bool {
	for _, topic := range topics {
		seen := map[string]bool{}
		for _, record := range r.Records(topic) {
			if seen[string(record.Key)] {
				return true
			}
			seen[string(record.Key)] = true
		}
	}
	return false
}

package rig

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/ctcast/ctcast/integration/harness"
)

// PresetTopic creates a topic before ctcast does, with settings such as
// "cleanup.policy=compact".
func PresetTopic(t testing.TB, env *harness.Env, name string, partitions int32, settings ...string) {
	t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	if _, err := env.Admin.CreateTopic(t.Context(), partitions, 1, configs, name); err != nil {
		t.Fatal(err)
	}
}

// DeleteTopic deletes a topic.
func (r *Rig) DeleteTopic(topic string) {
	r.T.Helper()
	_, err := r.Admin.DeleteTopic(r.T.Context(), topic)
	r.Must(err)
}

// SetCompatibility sets the registry's compatibility level for a table's values.
func (r *Rig) SetCompatibility(table string, level sr.CompatibilityLevel) {
	r.T.Helper()
	r.Must(r.Registry.SetCompatibility(r.T.Context(), sr.SetCompatibility{Level: level}, r.Topic(table)+"-value")[0].Err)
}

// RefusalOf returns the answer of a broker that rejects every record of a request.
func RefusalOf(produce *kmsg.ProduceRequest) *kmsg.ProduceResponse {
	response := produce.ResponseKind().(*kmsg.ProduceResponse)
	for _, sent := range produce.Topics {
		answer := kmsg.ProduceResponseTopic{Topic: sent.Topic, TopicID: sent.TopicID}
		for _, partition := range sent.Partitions {
			answer.Partitions = append(answer.Partitions,
				kmsg.ProduceResponseTopicPartition{Partition: partition.Partition, ErrorCode: kerr.InvalidRecord.Code})
		}
		response.Topics = append(response.Topics, answer)
	}
	return response
}

// SetTopicConfig changes one setting of a topic.
func (r *Rig) SetTopicConfig(topic, name, value string) {
	r.T.Helper()
	altered, err := r.Admin.AlterTopicConfigs(r.T.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, topic)
	r.Must(err)
	r.Must(altered[0].Err)
}

// TopicConfig returns one setting of a topic.
func (r *Rig) TopicConfig(topic, name string) string {
	r.T.Helper()
	described, err := r.Admin.DescribeTopicConfigs(r.T.Context(), topic)
	r.Must(err)
	for _, config := range described[0].Configs {
		if config.Key == name {
			return config.MaybeValue()
		}
	}
	r.T.Fatalf("topic %s has no %s", topic, name)
	return ""
}

// WithoutTopicIDs gives the test a Kafka that is too old for topic ids, so that only
// its records can show that a topic was created again.
func WithoutTopicIDs() harness.Option { return harness.FakeKafka(kfake.MaxVersions(kversion.V2_7_0())) }

// Writer returns a Kafka client that writes each record to the partition that it names.
func (r *Rig) Writer(options ...kgo.Opt) *kgo.Client {
	r.T.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(strings.Split(r.Brokers, ",")...), kgo.RecordPartitioner(kgo.ManualPartitioner()))...)
	r.Must(err)
	r.T.Cleanup(client.Close)
	return client
}

func (r *Rig) writeWith(client *kgo.Client, records ...*kgo.Record) {
	r.T.Helper()
	copies := make([]*kgo.Record, len(records))
	for i, from := range records {
		copies[i] = &kgo.Record{Topic: from.Topic, Partition: from.Partition, Key: from.Key, Value: from.Value, Headers: from.Headers, Timestamp: from.Timestamp}
	}
	r.Must(client.ProduceSync(r.T.Context(), copies...).FirstErr())
}

// Write writes copies of records, as a producer other than ctcast.
func (r *Rig) Write(records ...*kgo.Record) {
	r.T.Helper()
	r.writeWith(r.Writer(), records...)
}

// WriteUncommitted is Write in a transaction that stays open until abort is called.
func (r *Rig) WriteUncommitted(records ...*kgo.Record) (abort func()) {
	r.T.Helper()
	client := r.Writer(kgo.TransactionalID("other." + r.Name))
	r.Must(client.BeginTransaction())
	r.writeWith(client, records...)
	return func() { r.Must(client.EndTransaction(r.T.Context(), kgo.TryAbort)) }
}

func positionHeaderOf(record *kgo.Record) string {
	for _, header := range record.Headers {
		if header.Key == "ctcast.position" {
			return string(header.Value)
		}
	}
	return ""
}

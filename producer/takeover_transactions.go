package producer

import (
	"bytes"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
)

// examineTransactions finds the last bound in each partition of the transaction topic.
func (t *takeover) examineTransactions(ctx context.Context) error {
	topic, stamps, encoder := t.cfg.transactionTopic(), t.newStampReader(), codec.NewTransactionEncoder(t.cfg.Format)
	for _, span := range t.spansOf(topic) {
		var last *kgo.Record
		if err := kafka.ReadLast(ctx, t.cfg.Kafka, []kafka.Span{span}, func(record *kgo.Record) { last = record }); err != nil {
			return err
		}
		if last == nil {
			continue
		}
		s, err := stamps.read(ctx, last)
		if err != nil {
			return err
		}
		bound := offsets.TransactionRecord{End: s.Status == "END"}
		t.boundKeyID, _ = unframe(last.Key)
		key, err := encoder.AppendKey(nil, t.boundKeyID, []byte(s.ID))
		if err != nil || !bytes.Equal(key, last.Key) || bound.Commit.UnmarshalText([]byte(s.ID)) != nil {
			return fmt.Errorf("%s: %w", describeRecord(last), errNotDebezium)
		}
		if !t.start.Before(bound.Commit) {
			continue
		}
		if partitionOf(key, t.topics[topic].Partitions) != span.Partition {
			return fmt.Errorf("%s is not in its key's partition, so the topic's partitions have changed; %s", describeRecord(last), restartRemedy)
		}
		t.bounds[span.Partition] = bound
	}
	return nil
}

// checkBoundKeys makes sure that a transaction's end will join its beginning.
func (t *takeover) checkBoundKeys(bound *sideTopic) error {
	if t.boundKeyID == 0 || bound.keyID == t.boundKeyID {
		return nil
	}
	return fmt.Errorf("the keys in topic %s have schema %d, but the registry gives ctcast's the id %d; check --registry, and the key converter's options",
		bound.name, t.boundKeyID, bound.keyID)
}

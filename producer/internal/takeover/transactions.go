package takeover

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
)

// transactionEnds is how the transaction topic ends.
type transactionEnds struct {
	// last has the last record of each partition in which that lies beyond the takeover's start.
	last  map[int32]offsets.TransactionRecord
	keyID int
}

func (x *examiner) examineTransactions(ctx context.Context) (transactionEnds, error) {
	topic := x.pipeline.Side.TransactionTopic()
	reader := x.newReader()
	encoder := codec.NewTransactionEncoder(x.format)
	ends := transactionEnds{last: map[int32]offsets.TransactionRecord{}}
	for _, span := range x.spansOf(topic) {
		var record *kgo.Record
		if err := kafka.ReadLast(ctx, x.client, []kafka.Span{span}, func(last *kgo.Record) { record = last }); err != nil {
			return ends, err
		}
		if record == nil {
			continue
		}
		fields, err := readRecord(ctx, reader, record)
		if err != nil {
			return ends, err
		}
		last := offsets.TransactionRecord{End: fields.Status == "END"}
		ends.keyID = schemaIDOf(record.Key)
		key, err := encoder.AppendKey(nil, ends.keyID, []byte(fields.ID))
		if errors.Join(err, last.Commit.UnmarshalText([]byte(fields.ID))) != nil || !bytes.Equal(key, record.Key) {
			return ends, notDebezium(record)
		}
		if !x.start.Before(last.Commit) {
			continue
		}
		if codec.PartitionOf(key, x.topics[topic].Partitions) != span.Partition {
			return ends, fmt.Errorf("%s is not in its key's partition, so the topic's partitions have changed; %s", describeRecord(record), restartRemedy)
		}
		ends.last[span.Partition] = last
	}
	return ends, nil
}

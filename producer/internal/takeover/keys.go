package takeover

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/producer/internal/schemas"
)

// inheritKeys gives a feed the key schema id and the partition count with which
// it writes the sampled keys as they are, and where they are.
func (x *examiner) inheritKeys(ctx context.Context, f *feed.Feed, samples []*kgo.Record, report *TopicReport) error {
	f.Partitions = x.topics[f.Topic].Partitions
	if len(samples) == 0 {
		return nil
	}
	newest := slices.MaxFunc(samples, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	if (newest.Key != nil) != f.Keyed() {
		return fmt.Errorf("%s does not fit the table's key %q; give the connector's key with --set message.key.columns=TABLE:COLUMNS",
			describeRecord(newest), feed.KeyNames(f.Key))
	}
	if !f.Keyed() {
		return nil
	}
	if f.Described.Format.KeyEncoding().NeedsRegistry() {
		if err := x.inheritKeySchema(ctx, f, newest); err != nil {
			return err
		}
	}
	if count := fittingPartitions(samples, f.Partitions); count != 0 && count != f.Partitions {
		report.Notes = append(report.Notes, fmt.Sprintf("the topic now has %d partitions, but its keys were spread over %d; only those are used", f.Partitions, count))
		f.Partitions = count
	}
	if difference := keyDifference(f, newest); difference != "" {
		return fmt.Errorf("the key of %s %s; check the key's columns, the key converter, the transforms and the partitioner", describeRecord(newest), difference)
	}
	report.KeysChecked = len(samples)
	for _, record := range samples {
		switch difference := keyDifference(f, record); {
		case difference == "":
		case x.connector.MovedKeys:
			report.Notes = append(report.Notes, "the connector has moved keys; they continue as in its newest record")
			return nil
		default:
			return fmt.Errorf("the key of %s %s, unlike the newest one, so the connector has moved keys itself; to continue as the newest does, add --accept moved-keys",
				describeRecord(record), difference)
		}
	}
	return nil
}

// inheritKeySchema takes the id of a record's key, if its schema means what the feed's does.
func (x *examiner) inheritKeySchema(ctx context.Context, f *feed.Feed, record *kgo.Record) error {
	f.KeyID = schemaIDOf(record.Key)
	if f.KeyID == 0 {
		return notDebezium(record)
	}
	stored, err := x.pipeline.Registry.Schema(ctx, f.KeyID)
	if err != nil {
		return fmt.Errorf("the schema of the keys in topic %s cannot be had: %w; check that --registry is the connector's", f.Topic, err)
	}
	if theirs, ours := schemas.KeyForm(stored), schemas.KeyForm(f.Encoder.KeySchema()); theirs != ours {
		return fmt.Errorf("the keys in topic %s are %s by schema %d, and ctcast would write %s; check --registry, the key's columns and the connector's modes",
			f.Topic, theirs, f.KeyID, ours)
	}
	return nil
}

// keyDifference says how a feed would write a record's key otherwise, or returns "".
func keyDifference(f *feed.Feed, record *kgo.Record) string {
	if record.Key == nil {
		return "is null, which ties it to no partition"
	}
	if _, err := f.Encoder.DecodeKey(record.Key, f.KeyID); err != nil {
		return "has other bytes than ctcast would write"
	}
	if partition := codec.PartitionOf(record.Key, f.Partitions); partition != record.Partition {
		return fmt.Sprintf("would move to partition %d of %d", partition, f.Partitions)
	}
	return ""
}

// fittingPartitions returns the topic's partition count if that puts every
// sample where it is, else the only lower count that does, else zero.
func fittingPartitions(samples []*kgo.Record, present int) (found int) {
	for count := present; count > 0; count-- {
		switch {
		case slices.ContainsFunc(samples, func(r *kgo.Record) bool { return codec.PartitionOf(r.Key, count) != r.Partition }):
		case count == present:
			return present
		case found != 0:
			return 0
		default:
			found = count
		}
	}
	return found
}

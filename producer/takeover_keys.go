package producer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// inheritKeys gives a feed the key schema id and the partition count with which
// it writes the sampled keys as they are, and where they are.
func (t *takeover) inheritKeys(ctx context.Context, h *heir, f *feed, samples []*kgo.Record) error {
	f.partitions = t.topics[f.topic].Partitions
	if len(samples) == 0 {
		return nil
	}
	newest := slices.MaxFunc(samples, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
	if (newest.Key != nil) != f.keyed() {
		return fmt.Errorf("%s does not fit the table's key %q; give the connector's key with --set message.key.columns=TABLE:COLUMNS", describeRecord(newest), keyNames(f.key))
	}
	if !f.keyed() {
		return nil
	}
	if t.cfg.Format.NeedsRegistry() {
		if err := t.inheritKeySchema(ctx, f, newest); err != nil {
			return err
		}
	}
	if count := fittingPartitions(samples, f.partitions); count != 0 && count != f.partitions {
		h.plan.Notes = append(h.plan.Notes, fmt.Sprintf("the topic now has %d partitions, but its keys were spread over %d; only those are used", f.partitions, count))
		f.partitions = count
	}
	if fault := keyFault(f, newest); fault != "" {
		return fmt.Errorf("the key of %s %s; check the key's columns, the key converter, the transforms and the partitioner", describeRecord(newest), fault)
	}
	h.plan.KeysChecked = len(samples)
	for _, record := range samples {
		fault := keyFault(f, record)
		switch {
		case fault == "":
		case t.MovedKeys:
			h.plan.Notes = append(h.plan.Notes, "the connector has moved keys; they continue as in its newest record")
			return nil
		default:
			return fmt.Errorf("the key of %s %s, unlike the newest one, so the connector has moved keys itself; to continue as the newest does, add --accept moved-keys",
				describeRecord(record), fault)
		}
	}
	return nil
}

// inheritKeySchema takes the id of a record's key, if its schema means what the feed's does.
func (t *takeover) inheritKeySchema(ctx context.Context, f *feed, record *kgo.Record) error {
	if f.keyID, _ = unframe(record.Key); f.keyID == 0 {
		return fmt.Errorf("%s: %w", describeRecord(record), errNotDebezium)
	}
	stored, err := t.cfg.Registry.Schema(ctx, f.keyID)
	if err != nil {
		return fmt.Errorf("the schema of the keys in topic %s cannot be had: %w; check that --registry is the connector's", f.topic, err)
	}
	if theirs, ours := keyForm(stored), keyForm(f.encoder.KeySchema()); theirs != ours {
		return fmt.Errorf("the keys in topic %s are %s by schema %d, and ctcast would write %s; check --registry, the key's columns and the connector's modes",
			f.topic, theirs, f.keyID, ours)
	}
	return nil
}

// keyForm sums up a key schema without its defaults and record names, on which no value depends.
func keyForm(text string) string {
	var key struct {
		Fields []struct {
			Name string
			Type typeForm
		}
	}
	if json.Unmarshal([]byte(text), &key) != nil {
		return "not a record"
	}
	return fmt.Sprint(key.Fields)
}

// typeForm is an Avro type with what Kafka Connect makes of it.
type typeForm string

func (f *typeForm) UnmarshalJSON(data []byte) error {
	var union []typeForm
	var annotated struct {
		Type    string
		Meaning string `json:"connect.name"`
		Scale   json.Number
	}
	switch {
	case json.Unmarshal(data, &annotated.Type) == nil, json.Unmarshal(data, &annotated) == nil:
		*f = typeForm(strings.TrimSpace(annotated.Type + " " + annotated.Meaning + " " + annotated.Scale.String()))
		return nil
	default:
		err := json.Unmarshal(data, &union)
		*f = typeForm(fmt.Sprint(union))
		return err
	}
}

// keyFault says how a feed would write a record's key otherwise, or returns "".
func keyFault(f *feed, record *kgo.Record) string {
	if _, err := f.encoder.DecodeKey(record.Key, f.keyID); err != nil {
		return "has other bytes than ctcast would write"
	}
	if home := partitionOf(record.Key, f.partitions); home != record.Partition {
		return fmt.Sprintf("would move to partition %d of %d", home, f.partitions)
	}
	return ""
}

// fittingPartitions returns the topic's partition count if that puts every
// sample where it is, else the only lower count that does, else zero.
func fittingPartitions(samples []*kgo.Record, now int) (found int) {
	for count := now; count > 0; count-- {
		switch {
		case slices.ContainsFunc(samples, func(r *kgo.Record) bool { return partitionOf(r.Key, count) != r.Partition }):
		case count == now:
			return now
		case found != 0:
			return 0
		default:
			found = count
		}
	}
	return found
}

// partitionOf is Java's murmur2.
func partitionOf(key []byte, partitions int) int32 {
	return int32(kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: key}, partitions))
}

package producer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/pseudonym"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// newEncoder gives a feed that has its shape and topic an encoder. It records
// the names of the fields; registerSchemas pins the rest.
func (p *pipeline) newEncoder(t *table, record *offsets.Table, f *feed) (err error) {
	record.Fields = codec.FieldNames(f.capture.Columns, record.Fields)
	f.described = schema.Table{
		Connector: p.db.Connector, Pipeline: p.cfg.Name, Database: p.db.Name,
		Schema: t.origin.Schema, Name: t.origin.Name, Topic: cmp.Or(t.settings.RecordNamespace, f.topic), Format: p.cfg.Format,
		Columns: pseudonym.Columns(f.capture.Columns, f.hashed), Key: f.keyFields(), Revision: f.firstRevision,
	}
	f.hashBefore = pseudonym.New(p.cfg.HashKey, f.capture.Columns, f.hashed)
	f.hashAfter = pseudonym.New(p.cfg.HashKey, f.capture.Columns, f.hashed)
	table := &f.described
	if table.Format.Encoding == schema.NativeAvro {
		table.Fields, table.MicrosecondTimes = record.Fields, p.cfg.MicrosecondTimes
	} else {
		table.Pipeline, table.Computed = p.cfg.TopicPrefix, f.capture.Computed
		table.Columns = codec.RoundDefaults(table.Columns)
	}
	if len(record.Revisions) > 0 {
		revise(table, new(record.Revisions[len(record.Revisions)-1].Table()))
	}
	running := *table
	running.RunID, running.ReplaceInvalidText = p.runID, p.cfg.ReplaceInvalidText
	if f.encoder, err = codec.NewEncoder(running); err != nil {
		return holdf("%w", err)
	}
	return nil
}

// revise numbers a table after its last revision, and after the topic's newest, which
// it comes with. Key columns keep the defaults that they had, as those are part of the key's schema.
func revise(table, last *schema.Table) {
	table.Columns = slices.Clone(table.Columns)
	for i, key := range table.Key[:min(len(table.Key), len(last.Key))] {
		table.Columns[key.Column].Default = last.Columns[last.Key[i].Column].Default
	}
	inTopic := table.Revision
	table.Revision = last.Revision
	if inTopic > last.Revision || !reflect.DeepEqual(asRead(*table), asRead(*last)) {
		table.Revision = max(inTopic, last.Revision) + 1
	}
}

// newestRevision returns the highest revision that some records follow.
func newestRevision(records []*kgo.Record) (newest int) {
	for _, record := range records {
		for _, header := range record.Headers {
			if notes, err := url.ParseQuery(string(header.Value)); err == nil && header.Key == eventHeader {
				number, _ := strconv.Atoi(notes.Get("revision")) // the first has no note
				newest = max(newest, number)
			}
		}
	}
	return newest
}

// avoidTakenRevision numbers an adopted table anew if it changed while there was
// no state: ctcast's last records in its topic have its number, but another schema.
func (s *session) avoidTakenRevision(ctx context.Context, b *binding, f *feed) error {
	var lasts []kafka.Span
	for _, last := range b.table.topic.found.Lasts {
		if generationOf(last) > 0 && newestRevision([]*kgo.Record{last}) == f.described.Revision {
			lasts = append(lasts, kafka.Span{Topic: f.topic, Partition: last.Partition, From: last.Offset, To: last.Offset + 1})
		}
	}
	taken := false
	err := kafka.Read(ctx, s.cfg.Kafka, lasts, func(record *kgo.Record) error {
		taken = taken || record.Value != nil && !f.encoder.HasSchema(record.Value, f.valueID)
		return nil
	})
	if err != nil || !taken {
		return topicError(err)
	}
	f.firstRevision++
	return s.newEncoder(b.table, &b.record, f)
}

// asRead evens out what does not concern a reader, and the empty lists that
// the state does not store.
func asRead(table schema.Table) schema.Table {
	d := &table.Format.Debezium
	d.Heartbeat, d.HeartbeatTopic, d.TransactionTopic = 0, "", ""
	table.Format.Flatten.Fields, table.Format.Flatten.Headers = nil, nil
	table.Key, table.Computed = append([]schema.KeyField{}, table.Key...), append([]source.Computed{}, table.Computed...)
	return table
}

// compareRevisions is compareStored for the formats that the state describes.
// It also holds a table whose format or keys would change.
func compareRevisions(record *offsets.Table, f *feed) ([]codec.Difference, error) {
	var last schema.Table
	if len(record.Revisions) > 0 {
		last = record.Revisions[len(record.Revisions)-1].Table()
	}
	if was, is := formatFlags(last.Format), formatFlags(f.described.Format); was != is {
		return nil, holdf("topic %s was written with %s, and the settings say %s; its consumers could not read both, so either undo the change, "+
			"or give the table a new `topic` under table-settings and run %s", record.Topic, was, is, command("offsets reset", record.Name))
	}
	earlier, err := codec.NewEncoder(last)
	if err != nil {
		return nil, holdf("the stored description of topic %s is unusable (%w); delete the topic and run %s", record.Topic, err, command("snapshot", record.Name))
	}
	differences := f.encoder.Differences(earlier)
	if f.encoder.SameKeys(earlier) {
		return differences, nil
	}
	cause := "a setting of the format has changed"
	inKey := slices.DeleteFunc(differences, func(d codec.Difference) bool { return !slices.Contains(keyNames(f.key), d.Column) })
	if len(inKey) > 0 {
		cause = describe(inKey)
	}
	return nil, holdf("its keys would get other bytes, as %s; %s", cause, newKeyRemedy(record))
}

func formatFlags(format schema.Format) string {
	flags := "--format " + cmp.Or(string(format.Encoding), "avro")
	if format.Flatten.Enabled {
		flags += " --flatten"
	}
	return flags
}

// pinRevision stores what readers need. No revision is ever dropped, as compaction
// keeps the record of an unchanged row for good.
func pinRevision(record *offsets.Table, table schema.Table) {
	if codec.SelfDescribing(table.Format) {
		return
	}
	revisions := slices.DeleteFunc(slices.Clone(record.Revisions), func(r offsets.Revision) bool { return r.Number == table.Revision })
	record.Revisions = append(revisions, offsets.RevisionOf(table))
}

// fitFormat leaves out the columns for which Debezium has no type, as it does.
func (s *shape) fitFormat(format schema.Format) {
	if format.Encoding == schema.NativeAvro {
		return
	}
	var variants []string
	s.keepColumns(func(c source.Column) bool {
		if c.Kind == source.Variant {
			variants = append(variants, c.Name)
		}
		return c.Kind != source.Variant
	})
	if len(variants) > 0 {
		s.capture.Warnings = append(slices.Clone(s.capture.Warnings),
			fmt.Sprintf("columns %q are left out, as Debezium's formats have no type for them; --format avro has", variants))
	}
}

// deleteTest tells whether a record ends its key. Where no tombstone follows a
// delete, that takes decoding; a record that cannot be read may cost a second delete.
func (p *pipeline) deleteTest(t *table) func(context.Context, *kgo.Record) bool {
	records, err := statelog.RecordReader(codec.NewDecoder(p.cfg.Registry), p.cfg.Kafka, p.cfg.Name, &t.Table)
	event, tombstone := codec.Deletes(p.cfg.Format)
	decodes := err == nil && event && !tombstone
	return func(ctx context.Context, record *kgo.Record) bool {
		if record.Value == nil || !decodes {
			return record.Value == nil
		}
		message, err := records.Decode(ctx, record)
		return err == nil && message.Op == source.Delete
	}
}

// checkFormat is the part of Config.validate that concerns the format.
func (c Config) checkFormat() error {
	switch {
	case c.Registry == nil && c.Format.NeedsRegistry():
		return errors.New("no schema registry is set; give --registry, or choose --format debezium-json, which needs none")
	case c.MicrosecondTimes && c.Format.Encoding != schema.NativeAvro:
		return errors.New("--time-precision applies only to --format avro; use --time-mode microseconds")
	}
	return errors.Join(codec.Validate(c.Format), c.checkSideTopics())
}

func (c Config) pingRegistry(ctx context.Context) error {
	if !c.Format.NeedsRegistry() {
		return nil
	}
	return c.Registry.Ping(ctx)
}

// Package feed works out how a table is published: with which columns, key and
// encoder. It does no I/O; package bind adds the topic and the schema ids.
package feed

import (
	"cmp"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/format/pseudonym"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/producer/internal/fault"
	"github.com/ctcast/ctcast/producer/internal/selection"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Feed is everything needed to publish a table. Once a table has it, it is never
// changed, only replaced.
type Feed struct {
	Shape
	origin *source.Table
	// whole is the capture with all its columns.
	whole *source.Capture

	// FirstRevision is the number of the first revision, if the state has none yet.
	FirstRevision int
	// Described is what Encoder was made from.
	Described      schema.Table
	Encoder        *codec.Encoder
	KeyID, ValueID int
	// MaskBefore and MaskAfter reuse their memory, so only the planner may use them.
	MaskBefore, MaskAfter *pseudonym.Masker

	// Outbox is nil unless the table is one. Its messages then do without Encoder, the ids and Topic.
	Outbox *Outbox

	Topic      string
	Partitions int
	// MaxBytes is the most that a record's key and value may have together.
	MaxBytes int
}

// Options are the settings that decide the bytes of records.
type Options struct {
	Pipeline, TopicPrefix                string
	Format                               schema.Format
	Secrets                              pseudonym.Secrets
	MicrosecondTimes, ReplaceInvalidText bool
	// RunID identifies the process in Debezium's headers.
	RunID string
}

// Factory makes the feeds of one database.
type Factory struct {
	opts Options
	db   source.Database
}

// NewFactory returns a factory that is safe for concurrent use.
func NewFactory(opts Options, db source.Database) *Factory { return &Factory{opts: opts, db: db} }

// Format returns the format of every feed.
func (f *Factory) Format() schema.Format { return f.opts.Format }

// New returns a feed that has only its Shape and Topic, or for an outbox its encoder too. Its errors hold the table.
func (f *Factory) New(origin *source.Table, capture *source.Capture, settings selection.Settings, record *offsets.Table) (*Feed, error) {
	shape, err := newShape(capture, settings, record, f.opts.Format, f.opts.Secrets)
	if err != nil {
		return nil, err
	}
	shape.Capture.Where, err = f.bindFilter(capture, settings)
	if err != nil {
		return nil, err
	}
	feed := &Feed{Shape: shape, origin: origin, whole: capture, Topic: record.Topic}
	if record.IsOutbox() {
		// Only the encoder shows whether the settings fit the columns.
		return feed, f.AddEncoder(feed, record)
	}
	return feed, nil
}

// AddEncoder gives a feed its encoder, and pins the fields' names and units in the record.
func (f *Factory) AddEncoder(feed *Feed, record *offsets.Table) error {
	columns := feed.Capture.Columns
	record.Fields = codec.FieldNames(columns, record.Fields)
	table := schema.Table{
		Connector: f.db.Connector, Pipeline: f.opts.Pipeline, Database: f.db.Name, Schema: feed.origin.Schema, Name: feed.origin.Name,
		Topic: cmp.Or(feed.settings.RecordNamespace, feed.Topic), Format: feed.withKeyFormat(f.opts.Format),
		Columns: pseudonym.Columns(columns, feed.masks), Key: feed.keyFields(feed.Key), Identity: feed.keyFields(feed.Identity), Revision: feed.FirstRevision,
	}
	table.Origin, table.OriginField = record.Share.Origin, record.Share.Field
	if table.Format.Encoding == schema.NativeAvro {
		table.Fields, table.MicrosecondTimes = record.Fields, f.opts.MicrosecondTimes
		table.Mapping, table.Columns = record.Mapping.Version, codec.KeepMicros(table.Columns, record.Mapping)
	} else {
		table.Pipeline, table.Computed = f.opts.TopicPrefix, feed.Capture.Computed
		table.Columns, table.Parameters = codec.RoundDefaults(table.Columns), feed.parameters(table.Format)
		table.Mapping = codec.DebeziumMapping(table.Format.Debezium)
	}
	if len(record.Revisions) > 0 {
		table = revise(table, LastRevision(record))
	}
	feed.Described = table

	table.RunID, table.ReplaceInvalidText = f.opts.RunID, f.opts.ReplaceInvalidText
	encoder, err := codec.NewEncoder(table)
	if err != nil {
		return fault.Holdf("%w", err)
	}
	feed.Encoder, record.Mapping = encoder, encoder.PinMicros(record.Mapping)
	feed.MaskBefore = pseudonym.New(f.opts.Secrets, columns, feed.masks)
	feed.MaskAfter = pseudonym.New(f.opts.Secrets, columns, feed.masks)
	if record.IsOutbox() {
		feed.Outbox, err = feed.newOutbox(table, record)
	}
	return err
}

// Limit spares a read the values that the topic could not take anyway.
func (f *Feed) Limit(limit source.Limit) source.Limit {
	limit.ValueBytes, limit.Whole = f.MaxBytes, f.masked
	return limit
}

// Package tail prints the committed events of a pipeline's topics.
package tail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Registry finds the schemas of Avro records.
type Registry interface {
	schema.Schemas
	Ping(ctx context.Context) error
}

// Options says what to print.
type Options struct {
	Kafka    []kgo.Opt
	Registry Registry
	Pipeline string
	// Tables are names or globs; none selects every table of the pipeline.
	Tables []string
	// Printing starts at the oldest event if Earliest is set, otherwise at
	// the publish time Since, and if that is zero with the next event.
	Earliest bool
	Since    time.Time
	// UntilEnd stops at the present end of the topics instead of following them.
	UntilEnd bool
	// Key, in the terms of lookup.ParseKey, or Transaction, prints only the events that the
	// topics now have of one row or one commit. Of the above, only Since then applies.
	Key         []string
	Transaction *source.Position
	// SchemaChanges prints the tables' records in the topic of schema changes, in place of their events.
	SchemaChanges bool
	JSON          bool
	// Out gets one Write for each event.
	Out io.Writer
	// Logger is told of waits and skipped records. It defaults to slog's.
	Logger *slog.Logger
}

func (o *Options) finds() bool { return o.Key != nil || o.Transaction != nil }

// Run prints events until ctx ends, or with UntilEnd until the topics' present end.
// The end of ctx is an error only with UntilEnd.
func Run(ctx context.Context, options Options) error {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.UntilEnd = options.UntilEnd || options.finds()
	err := run(ctx, options)
	if ctx.Err() != nil && !options.UntilEnd {
		return nil
	}
	return err
}

func run(ctx context.Context, options Options) error {
	if err := options.Registry.Ping(ctx); err != nil {
		return err
	}
	client, err := kafka.Connect(ctx, options.Kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	t := &tailer{
		options: options, client: client, states: statelog.NewReader(client, options.Pipeline), decoder: codec.NewDecoder(options.Registry),
		spans: map[partition]kafka.Span{}, skipped: map[string]int{}, readers: map[sender][]*codec.Reader{},
		outboxes: map[sender][]offsets.Table{}, hasOtherWriters: map[string]bool{},
	}
	if options.finds() {
		return t.find(ctx)
	}
	found, err := t.firstTopics(ctx)
	if err != nil {
		return err
	}
	fromNow := !t.options.Earliest && t.options.Since.IsZero()
	if err := t.open(ctx, found, fromNow); err != nil {
		return err
	}
	if !t.options.UntilEnd {
		return t.follow(ctx)
	}
	if fromNow {
		t.options.Logger.Warn("--until-end starts at the end of the topics by default, so there are no events; add --from earliest, or a time")
	}
	if err := t.read(ctx); err != nil {
		return err
	}
	return t.skippedError()
}

func (t *tailer) skippedError() error {
	if len(t.skipped) == 0 {
		return nil
	}
	return fmt.Errorf("records that are not ctcast's were skipped, by topic: %v; see what else writes there", t.skipped)
}

type partition struct {
	topic  string
	number int32
}

type tailer struct {
	options Options
	client  *kgo.Client
	// states is for finding the topics.
	states  *statelog.Reader
	decoder *codec.Decoder
	// readers holds the decoders of the selected tables that a sender may be.
	readers map[sender][]*codec.Reader
	topics  topics
	// outboxes has the selected tables that send messages to a sender's topic.
	outboxes map[sender][]offsets.Table
	// hasOtherWriters has the outboxes' topics in which a record was passed over.
	hasOtherWriters map[string]bool
	// announcing is the state by which schema changes are selected. It is nil until the first.
	announcing *offsets.State
	// spans are what remains to be printed of topics.
	spans map[partition]kafka.Span
	// skipped counts each topic's foreign records.
	skipped map[string]int
	// warning is the last one about finding topics, so that it is not repeated.
	warning string
	line    []byte
}

// follow starts reading anew, from where it was, whenever the topics change.
func (t *tailer) follow(ctx context.Context) error {
	errChanged := errors.New("the topics changed")
	for {
		if len(t.topics) > 0 {
			t.options.Logger.Info("following", "pipeline", t.options.Pipeline, "topics", len(t.topics))
		}
		var found topics
		group, reading := errgroup.WithContext(ctx)
		group.Go(func() error {
			if err := t.read(reading); !errors.Is(err, kafka.ErrTopicGone) {
				return err
			}
			return nil // awaitOtherTopics is about to notice
		})
		group.Go(func() (err error) {
			found, err = t.awaitOtherTopics(reading)
			return cmp.Or(err, errChanged)
		})
		if err := group.Wait(); !errors.Is(err, errChanged) {
			return err
		}
		// A topic that appears later is printed from its start, as all its events are new.
		if err := t.open(ctx, found, false); err != nil {
			return err
		}
	}
}

func (t *tailer) read(ctx context.Context) error {
	return kafka.Read(ctx, t.client, slices.Collect(maps.Values(t.spans)), func(record *kgo.Record) error {
		if err := t.print(ctx, record); err != nil {
			return err
		}
		place := partition{record.Topic, record.Partition}
		span := t.spans[place]
		span.From = record.Offset + 1
		t.spans[place] = span
		return nil
	})
}

func (t *tailer) isTooOld(record *kgo.Record) bool {
	return !t.options.Earliest && record.Timestamp.Before(t.options.Since.Truncate(time.Millisecond))
}

func (t *tailer) print(ctx context.Context, record *kgo.Record) error {
	if t.isTooOld(record) {
		return nil
	}
	if t.options.SchemaChanges {
		return t.printSchemaChange(ctx, record)
	}
	outboxes, err := t.outboxesOf(ctx, record)
	if err != nil {
		return err
	}
	if len(outboxes) > 0 {
		return t.printMessage(ctx, record, outboxes)
	}
	message, err := t.decode(ctx, record)
	if errors.Is(err, errNotSelected) {
		return nil
	}
	return t.printEvent(record, message, err)
}

// printEvent takes the outcome of decoding a record.
func (t *tailer) printEvent(record *kgo.Record, message *schema.Message, err error) error {
	// A tombstone says nothing that the delete before it did not.
	ownTombstone := err == nil && message.Tombstone
	foreignTombstone := errors.Is(err, schema.ErrForeign) && record.Value == nil
	if ownTombstone || foreignTombstone {
		return nil
	}
	if errors.Is(err, schema.ErrForeign) {
		// One stray record must not hide the rest of its topic.
		t.skipped[record.Topic]++
		if t.skipped[record.Topic] == 1 {
			t.options.Logger.Warn("skipping this record, and any others like it in its topic",
				"topic", record.Topic, "partition", record.Partition, "offset", record.Offset, "error", err)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("offset %d in partition %d of %s: %w", record.Offset, record.Partition, record.Topic, err)
	}
	if t.options.JSON {
		t.line = appendJSON(t.line[:0], record, message)
	} else {
		t.line = appendReadable(t.line[:0], message)
	}
	return t.writeLine()
}

func (t *tailer) writeLine() error {
	t.line = append(t.line, '\n')
	if _, err := t.options.Out.Write(t.line); err != nil {
		return fmt.Errorf("cannot write the output: %w", err)
	}
	return nil
}

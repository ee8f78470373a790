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

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/internal/statelog"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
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
	JSON     bool
	// Out gets one Write for each event.
	Out io.Writer
	// Logger is told of waits and skipped records. It defaults to slog's.
	Logger *slog.Logger
}

// Run prints events until ctx ends, which is no error while following, or with
// UntilEnd until the topics do.
func Run(ctx context.Context, options Options) error {
	options.Logger = cmp.Or(options.Logger, slog.Default())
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
		Options: options, client: client, decoder: codec.NewDecoder(options.Registry),
		spans: map[partition]kafka.Span{}, skipped: map[string]int{}, readers: map[string]*codec.Reader{},
	}
	found, err := t.firstTopics(ctx)
	if err != nil {
		return err
	}
	fromNow := !t.Earliest && t.Since.IsZero()
	if err := t.open(ctx, found, fromNow); err != nil {
		return err
	}
	if !t.UntilEnd {
		return t.follow(ctx)
	}
	if fromNow {
		t.Logger.Warn("from now until the end there are no events; add --from earliest, or a time")
	}
	if err := t.read(ctx); err != nil || len(t.skipped) == 0 {
		return err
	}
	return fmt.Errorf("records that are not ctcast's were skipped, by topic: %v; see what else writes there", t.skipped)
}

type partition struct {
	topic  string
	number int32
}

type tailer struct {
	Options
	client  *kgo.Client
	decoder *codec.Decoder
	// readers are by topic.
	readers map[string]*codec.Reader
	topics  topics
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
			t.Logger.Info("following", "pipeline", t.Pipeline, "topics", len(t.topics))
		}
		var found topics
		group, reading := errgroup.WithContext(ctx)
		group.Go(func() error { return t.read(reading) })
		group.Go(func() (err error) {
			found, err = t.awaitOtherTopics(reading)
			return cmp.Or(err, errChanged)
		})
		if err := group.Wait(); !errors.Is(err, errChanged) {
			return err
		}
		// All that a new topic holds came after the start.
		if err := t.open(ctx, found, false); err != nil {
			return err
		}
	}
}

func (t *tailer) read(ctx context.Context) error {
	return kafka.Read(ctx, t.Kafka, slices.Collect(maps.Values(t.spans)), func(record *kgo.Record) error {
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

func (t *tailer) print(ctx context.Context, record *kgo.Record) error {
	if !t.Earliest && record.Timestamp.Before(t.Since.Truncate(time.Millisecond)) {
		return nil
	}
	message, err := t.decode(ctx, record)
	// A tombstone says nothing that the delete before it did not.
	if err == nil && message.Tombstone || errors.Is(err, schema.ErrForeign) && record.Value == nil {
		return nil
	}
	if errors.Is(err, schema.ErrForeign) {
		// One stray record must not hide the rest of its topic.
		if t.skipped[record.Topic]++; t.skipped[record.Topic] == 1 {
			t.Logger.Warn("skipping this record, and any others like it in its topic",
				"topic", record.Topic, "partition", record.Partition, "offset", record.Offset, "error", err)
		}
		return nil
	}
	if err != nil {
		return fmt.Errorf("offset %d in partition %d of %s: %w", record.Offset, record.Partition, record.Topic, err)
	}
	if t.JSON {
		t.line = appendJSON(t.line[:0], record, message)
	} else {
		t.line = appendReadable(t.line[:0], message)
	}
	t.line = append(t.line, '\n')
	if _, err := t.Out.Write(t.line); err != nil {
		return fmt.Errorf("cannot write the output: %w", err)
	}
	return nil
}

// decode learns a topic's format at its first record, by when the state has it.
func (t *tailer) decode(ctx context.Context, record *kgo.Record) (*schema.Message, error) {
	if t.readers[record.Topic] == nil {
		state, err := statelog.Read(ctx, t.Kafka, t.Pipeline)
		if err != nil {
			return nil, err
		}
		// A topic that the state has lost is read as one of the native format.
		for _, table := range append([]offsets.Table{{Topic: record.Topic}}, state.Tables...) {
			if table.ValueSchemaID == 0 && table.Topic != record.Topic {
				continue
			}
			if t.readers[table.Topic], err = statelog.RecordReader(t.decoder, t.Kafka, t.Pipeline, &table); err != nil {
				return nil, err
			}
		}
	}
	return t.readers[record.Topic].Decode(ctx, record)
}

// Package replay reads a pipeline's topics from Go, as events or as the net change
// of each key. It reads only committed records, and decodes each with the schema
// with which it was written.
//
// Store each batch's Checkpoint in the same transaction as what you make of the
// batch, and start from it next time. Then every change counts exactly once.
//
// With Config.Cuts, those transactions are consistent across tables too.
package replay

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/backoff"
	"github.com/ctcast/ctcast/internal/consumer/topicreader"
	"github.com/ctcast/ctcast/schema"
)

var (
	// ErrLost means that reading cannot go on from the checkpoint: its offsets have
	// left the topic, the topic is no longer the one that was read, it is older than
	// the topic keeps tombstones, or a table without a key has been loaded again.
	// Discard what was built, and start without a checkpoint.
	ErrLost = topicreader.ErrLost
	// ErrUnsound means that a topic does not hold what the pipeline published: it has
	// lost records, something else has written to it, or the pipeline's state was
	// replaced by an older one. Load the table again with `ctcast snapshot`, then do
	// as for ErrLost.
	ErrUnsound = topicreader.ErrUnsound
)

// Config says what to read.
type Config struct {
	// Kafka holds the client's options: brokers, TLS and credentials.
	Kafka []kgo.Opt
	// Registry is usually a *schema.Registry.
	Registry schema.Schemas
	// Pipeline is the pipeline's name. The default is "ctcast".
	Pipeline string
	// Tables are names or globs, such as "dbo.*". The default is all.
	Tables []string
	// From is where to resume. The default is the start of each topic.
	From Checkpoint
	// Follow waits for new events and tables instead of returning at the end.
	Follow bool
	// Cuts makes each batch without Batch.More end at a consistent cut, where the pipeline
	// can give one: a source commit that all tables have reached. The tables then advance
	// at the speed of the slowest, so a held or paused one stops the others.
	Cuts bool
	// Until, unless nil, is where to stop. Topics that it lacks are not read. It cannot
	// go with Follow or Cuts.
	Until Offsets
	// BatchBytes is about how much memory a batch holds. The default is 16 MiB.
	BatchBytes int
	// Logger is told of each outbox table that is left out, as its topics have messages
	// and no rows, and of a table that stops the others' cuts. The default is slog's.
	Logger *slog.Logger
}

// Offsets has, by topic and partition, the offset that follows the last record to read.
// It is the member "offsets" of what `ctcast wait --json` prints.
type Offsets map[string]map[int32]int64

// Read hands batches to each until the topics end, ctx ends or each fails. A
// record that is not the pipeline's stops it with schema.ErrForeign. Errors name
// the table, partition and offset; after any, it is safe to start again from
// the last checkpoint.
func Read(ctx context.Context, config Config, each func(*Batch) error) error {
	if config.Registry == nil {
		return errors.New("replay needs Config.Registry; schema.NewRegistry makes one")
	}
	if config.Until != nil && (config.Follow || config.Cuts) {
		return errors.New("replay stops at Config.Until, so that cannot go with Follow or Cuts")
	}
	client, err := topicreader.Connect(ctx, config.Kafka, config.Registry, cmp.Or(config.Pipeline, "ctcast"))
	if err != nil {
		return err
	}
	defer client.Close()
	const defaultBatchBytes, pause = 16 << 20, 500 * time.Millisecond
	r := reader{client: client, each: each, limit: cmp.Or(config.BatchBytes, defaultBatchBytes), places: map[string]place{}}
	r.cuts, r.until = config.Cuts, config.Until
	r.logger = cmp.Or(config.Logger, slog.Default())
	maps.Copy(r.places, config.From.places)
	for {
		if err := r.readToEnd(ctx, config.Tables); err != nil || !config.Follow {
			return err
		}
		if err := backoff.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

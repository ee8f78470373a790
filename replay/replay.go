// Package replay reads a pipeline's topics from Go: only what was committed,
// each message by the schema with which it was written, as events or as the net
// change of each key.
//
// Store each batch's Checkpoint in the same transaction as what you make of the
// batch, and start from it next time. Then every change counts exactly once.
package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/consume"
	"github.com/ctcast/ctcast/schema"
)

var (
	// ErrLost means that reading cannot go on from the checkpoint: its offsets have
	// left the topic, the topic is no longer the one that was read, it is older than
	// the topic keeps tombstones, or a table without a key has been loaded again.
	// Discard what was built, and start without a checkpoint.
	ErrLost = consume.ErrLost
	// ErrUnsound means that a topic does not hold what the pipeline published: it
	// has lost records, or has those of another writer or of a state that was
	// replaced. Load the table again with `ctcast snapshot`, then do as for ErrLost.
	ErrUnsound = consume.ErrUnsound
)

// Config says what to read.
type Config struct {
	// Kafka has the brokers, and what it takes to sign in.
	Kafka []kgo.Opt
	// Registry is usually a *schema.Registry.
	Registry schema.Schemas
	// Pipeline is the pipeline's name. The default is "ctcast".
	Pipeline string
	// Tables are names or globs, such as "dbo.*". The default is all.
	Tables []string
	// From is where to go on. The default is whatever the topics begin with.
	From Checkpoint
	// Follow waits for new events and tables instead of returning at the end.
	Follow bool
	// BatchBytes is about how much memory a batch holds. The default is 16 MiB.
	BatchBytes int
}

// Checkpoint is a place in a pipeline's topics. Store it as JSON.
type Checkpoint struct {
	cursors map[string]consume.Cursor
}

// MarshalJSON implements json.Marshaler.
func (c Checkpoint) MarshalJSON() ([]byte, error) { return json.Marshal(c.cursors) }

// UnmarshalJSON implements json.Unmarshaler.
func (c *Checkpoint) UnmarshalJSON(text []byte) error {
	c.cursors = nil
	return json.Unmarshal(text, &c.cursors)
}

// Read hands batches to each until the topics end, ctx ends or each fails. A
// record that is not the pipeline's stops it with schema.ErrForeign. Errors name
// the table, partition and offset; after any, it is safe to start again from
// the last checkpoint.
func Read(ctx context.Context, config Config, each func(*Batch) error) error {
	if config.Registry == nil {
		return errors.New("replay needs Config.Registry; schema.NewRegistry makes one")
	}
	client, err := consume.Connect(ctx, config.Kafka, config.Registry, cmp.Or(config.Pipeline, "ctcast"))
	if err != nil {
		return err
	}
	defer client.Close()
	const defaultBatchBytes, pause = 16 << 20, 500 * time.Millisecond
	r := reader{client: client, each: each, limit: cmp.Or(config.BatchBytes, defaultBatchBytes), cursors: map[string]consume.Cursor{}}
	maps.Copy(r.cursors, config.From.cursors)
	for {
		if err := r.readToEnd(ctx, config.Tables); err != nil || !config.Follow {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

package topicreader

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Table is one of the pipeline's tables as Client.Tables found it.
type Table struct {
	offsets.Table
	// Published is the position up to which its changes are in its topic.
	Published source.Position
	// Connector is the kind of its source.
	Connector string
	// PerTable says that the source orders changes only within a table, so positions
	// of different tables cannot be compared.
	PerTable bool
	// KeyColumns and Columns are those of the newest schemas.
	KeyColumns, Columns []schema.Column
	// Rebuilt is set by a reader that starts afresh on purpose. It may then begin in
	// a compacted topic despite StartInDoubt.
	Rebuilt bool

	records *codec.Reader
	guard   Guard
	// load is set by Resume.
	load      keylessLoad
	ends      offsets.Ends
	spans     []kafka.Span
	retention retention
	fetchedAt time.Time
}

// topicKey identifies a topic. It needs the name, since an old cluster gives all topics the same id.
type topicKey struct{ name, id string }

func (t *Table) topicKey() topicKey { return topicKey{t.Topic, t.TopicID} }

// tableKey identifies a table in a topic.
type tableKey struct {
	topicKey
	origin string
}

func (t *Table) tableKey() tableKey { return tableKey{t.topicKey(), t.Share.Origin} }

// retention is what a topic's settings say about compaction.
type retention struct {
	// compacted says that cleanup.policy includes compact, and onlyCompacted that
	// retention deletes nothing besides.
	compacted, onlyCompacted bool
	// history is min.compaction.lag.ms, and tombstones is delete.retention.ms.
	history, tombstones time.Duration
	fetchedAt           time.Time
}

func (c *Client) retentionOf(ctx context.Context, t *Table) (retention, error) {
	id := t.topicKey()
	if known := c.retention[id]; time.Since(known.fetchedAt) < time.Minute {
		return known, nil
	}
	configs, err := kafka.Configs(ctx, c.kafka, t.Topic)
	if err != nil {
		return retention{}, err
	}
	c.retention[id] = retention{
		compacted: strings.Contains(configs["cleanup.policy"], "compact"), onlyCompacted: kafka.OnlyCompacts(configs),
		history: millis(configs["min.compaction.lag.ms"]), tombstones: tombstoneLife(configs["delete.retention.ms"]),
		fetchedAt: time.Now(),
	}
	return c.retention[id], nil
}

// tombstoneLife parses delete.retention.ms.
func tombstoneLife(setting string) time.Duration {
	switch setting {
	case "-1": // Redpanda then never removes tombstones
		return math.MaxInt64
	case "": // a hosted service may not show it; an hour is the least that Event Hubs can be given
		return time.Hour
	}
	return millis(setting)
}

// millis parses a setting. An unreadable one counts as zero, which is the cautious value.
func millis(setting string) time.Duration {
	n, _ := strconv.ParseInt(setting, 10, 64)
	return time.Duration(min(n, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Uncompacted reports whether the records published since a time are too young for
// compaction. If so, none of them has been removed, or has made compaction remove
// an earlier record of its key.
func (t *Table) Uncompacted(since time.Time) bool {
	return !t.retention.compacted || time.Since(since) < t.retention.history
}

// CheckWhole fails with ErrUnsound if the start of a partition is gone, for whatever cause.
func (t *Table) CheckWhole() error {
	for _, span := range t.spans {
		if err := CheckStart(&t.Table, span); err != nil {
			return t.At(span.Partition, 0, err)
		}
	}
	return nil
}

// StartInDoubt reports whether the start of a compacted topic has moved since the
// pipeline last verified it. Only comparing the topic with its table can tell whether
// live rows were lost.
func (t *Table) StartInDoubt() bool {
	return t.retention.onlyCompacted && slices.ContainsFunc(t.spans, func(span kafka.Span) bool {
		verified := span.From <= t.ends[span.Partition].Start && t.Doubt == "" && t.Load == nil
		return span.From > t.Base.Offset(span.Partition) && !verified
	})
}

func (t *Table) lost(partition int32, offset int64, format string, args ...any) error {
	return t.At(partition, offset, source.Errorf(ErrLost, format, args...))
}

// At adds a place in the table's topic to an error.
func (t *Table) At(partition int32, offset int64, err error) error {
	return fmt.Errorf("table %q, partition %d, offset %d: %w", t.Name, partition, offset, err)
}

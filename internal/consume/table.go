package consume

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ctcast/ctcast/internal/codec"
	"github.com/ctcast/ctcast/internal/kafka"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Table is one of the pipeline's tables at the moment of a Look.
type Table struct {
	offsets.Table
	// Published is the position up to which its changes are in its topic.
	Published source.Position
	// Connector is the kind of its source.
	Connector string
	// Apart says that its positions cannot be compared with another table's.
	Apart bool
	// KeyColumns and Columns are those of the newest schemas.
	KeyColumns, Columns []schema.Column
	// Rebuilt lets a reader begin in a compacted topic whose start is in doubt.
	Rebuilt bool

	records *codec.Reader
	guard   Guard
	// pass is set by Resume.
	pass    pass
	ends    offsets.Ends
	spans   []kafka.Span
	keeping keeping
	looked  time.Time
}

// topicKey has the name too, as all topics of an old cluster have one id.
type topicKey struct{ name, id string }

func (t *Table) topicKey() topicKey { return topicKey{t.Topic, t.TopicID} }

// keeping is what a topic's settings say about compaction.
type keeping struct {
	compacted, onlyCompacted bool
	history, tombstones      time.Duration
	asked                    time.Time
}

func (c *Client) keepingOf(ctx context.Context, t *Table) (keeping, error) {
	id := t.topicKey()
	if known := c.keeping[id]; time.Since(known.asked) < time.Minute {
		return known, nil
	}
	configs, err := kafka.Configs(ctx, c.admin, t.Topic)
	if err != nil {
		return keeping{}, err
	}
	c.keeping[id] = keeping{
		compacted: strings.Contains(configs["cleanup.policy"], "compact"), onlyCompacted: kafka.OnlyCompacts(configs),
		history: millis(configs["min.compaction.lag.ms"]), tombstones: millis(configs["delete.retention.ms"]),
		asked: time.Now(),
	}
	return c.keeping[id], nil
}

// millis takes a setting that it cannot read for zero, which promises least.
func millis(setting string) time.Duration {
	n, _ := strconv.ParseInt(setting, 10, 64)
	return time.Duration(min(n, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond
}

// Uncompacted reports whether every record published since then is still safe
// from compaction, and so has displaced no earlier one either.
func (t *Table) Uncompacted(since time.Time) bool {
	return !t.keeping.compacted || time.Since(since) < t.keeping.history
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
// pipeline last verified it. Only comparing can tell whether that cost live rows.
func (t *Table) StartInDoubt() bool {
	return t.keeping.onlyCompacted && slices.ContainsFunc(t.spans, func(span kafka.Span) bool {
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

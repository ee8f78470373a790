package topicreader

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/internal/state/statelog"
	"github.com/ctcast/ctcast/internal/state/topicend"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// PublishedState knows how far a pipeline's state says that each topic has been written.
// It is not safe for concurrent use.
type PublishedState struct {
	client   *kgo.Client
	pipeline string
	state    *statelog.Reader
	// limits holds, by each table's ID, a text that sorts after every position that it has published.
	limits map[string]string
}

// NewPublishedState returns a PublishedState that has read nothing yet.
func NewPublishedState(client *kgo.Client, pipeline string) *PublishedState {
	return &PublishedState{client: client, pipeline: pipeline, state: statelog.NewReader(client, pipeline)}
}

// Read returns the pipeline's state as it is now.
func (p *PublishedState) Read(ctx context.Context) (*offsets.State, error) {
	return p.learn(p.state.Read(ctx))
}

// learn takes the topics' limits from a state that has just been read.
func (p *PublishedState) learn(state *offsets.State, err error) (*offsets.State, error) {
	if err != nil {
		return nil, fromKafka(err)
	}
	p.limits = make(map[string]string, len(state.Tables))
	for i := range state.Tables {
		t := &state.Tables[i]
		published := state.PositionOf(t)
		if t.Unstarted || t.Lost {
			published = source.Position{} // The stored position belongs to the next generation.
		}
		p.limits[t.ID()] = string(schema.PositionPrefix(t.Generation, published)) + afterAll
	}
	return state, nil
}

// covers reports whether the state accounts for a committed record. A record and its
// state commit together, so covers reads the state again before it answers no.
func (p *PublishedState) covers(ctx context.Context, tableID, position string) (bool, error) {
	if position < p.limits[tableID] {
		return true, nil
	}
	if _, err := p.Read(ctx); err != nil || position < p.limits[tableID] {
		return true, err
	}
	// The commit may have reached the record's partition before the state's.
	if _, err := p.learn(p.state.ReadFenced(ctx)); err != nil {
		return false, err
	}
	limit, listed := p.limits[tableID]
	if !listed {
		return false, source.Errorf(ErrUnavailable, "the pipeline has just stopped publishing to topic %s; try again", tableID)
	}
	return position < limit, nil
}

// Guard verifies that only this pipeline wrote a topic's records, each change once
// and in order. It ignores the records before the table's Base, which a load has replaced.
type Guard struct {
	published *PublishedState
	table     *offsets.Table
	tableID   string
	evidence  topicend.Evidence
	// floor is the least position that no load has replaced.
	floor string
}

// Guard returns the guard of a table in the state which was last read.
func (p *PublishedState) Guard(state *offsets.State, table *offsets.Table) Guard {
	// Without a Base, any earlier generation may have been followed by a load.
	generation := table.Generation
	if table.Base != nil {
		generation = table.Base.Generation
	}
	return Guard{published: p, table: table, tableID: table.ID(), evidence: topicend.EvidenceOf(state, table), floor: StartOf(generation)}
}

// Owns reports whether a record of the table's topic is the table's, which only in a
// shared topic it need not be. No other record may be given to Check.
func (g Guard) Owns(ctx context.Context, records *codec.Reader, record *kgo.Record) (bool, error) {
	own, err := records.Owns(ctx, record)
	if errors.Is(err, schema.ErrForeign) && g.MaySkip(record) {
		return false, nil
	}
	return own, err
}

// Check verifies the next record of a partition, and returns what to pass as
// previous with the one after it. For a partition's first, previous is empty.
func (g Guard) Check(ctx context.Context, record *kgo.Record, previous string) (string, error) {
	position := string(codec.PositionOf(record))
	covered, err := g.published.covers(ctx, g.tableID, position)
	switch {
	case err != nil:
		return "", err
	case !covered:
		return "", g.outOfStep("its position %.100q is beyond the state's, %q", position, strings.TrimSuffix(g.published.limits[g.tableID], afterAll))
	case g.beforeBase(record):
		return "", nil
	case position == "" && (previous != "" || !g.mayInherit()):
		return "", g.foreign("it has no ctcast.position header")
	case !follows(previous, position, record.Value == nil):
		return "", g.outOfStep("its position %.100q does not follow the one before it, %.100q", position, previous)
	case position < g.floor:
		return "", nil
	}
	return position, nil
}

// CheckWriter verifies the pipeline that a decoded record names. Unlike Check, it
// is safe for concurrent use.
func (g Guard) CheckWriter(record *kgo.Record, message *schema.Message) error {
	// In Debezium's formats the name is the topics' prefix, which pipelines may share.
	native := len(g.table.Revisions) == 0 || g.table.Revisions[0].Format.Encoding == schema.NativeAvro
	named := native && !message.Tombstone
	if named && message.Source.Pipeline != g.published.pipeline && g.livePosition(record) != "" {
		return g.foreign(fmt.Sprintf("pipeline %.100q wrote it", message.Source.Pipeline))
	}
	return nil
}

// MaySkip reports whether a record that cannot be decoded may be skipped. It may if
// it precedes the table's Base, because that load publishes or sweeps its key again.
// ctcast's own tombstones are the exception, since a load does not repeat them.
func (g Guard) MaySkip(record *kgo.Record) bool {
	return g.beforeBase(record) && (record.Value != nil || codec.PositionOf(record) == nil)
}

func (g Guard) beforeBase(record *kgo.Record) bool {
	return record.Offset < g.table.Base.Offset(record.Partition)
}

// livePosition returns a record's position, or "" if a load has replaced the record.
func (g Guard) livePosition(record *kgo.Record) string {
	if position := string(codec.PositionOf(record)); position >= g.floor && !g.beforeBase(record) {
		return position
	}
	return ""
}

// mayInherit reports whether the topic may begin with a Debezium connector's records.
func (g Guard) mayInherit() bool { return len(g.table.Revisions) > 0 && g.table.Base == nil }

// follows reports whether position may come after previous in a partition.
func follows(previous, position string, tombstone bool) bool {
	if previous == "" || position > previous {
		return true
	}
	endsDelete := tombstone && position == previous
	return endsDelete || readTogether(schema.Position(previous), schema.Position(position))
}

func (g Guard) outOfStep(format string, args ...any) error {
	return source.Errorf(ErrUnsound, "%s: the pipeline's state was replaced by an older one, or another pipeline writes to topic %s; %s",
		fmt.Sprintf(format, args...), g.table.Topic, stopAndLoad)
}

func (g Guard) foreign(cause string) error {
	return source.Errorf(ErrUnsound, "%w: %s, so something else writes to topic %s; %s", schema.ErrForeign, cause, g.table.Topic, stopAndLoad)
}

const stopAndLoad = "stop any other writer, and load the table again with `ctcast snapshot`"

// CheckStart fails with ErrUnsound if records that a new reader needs have been deleted.
func CheckStart(table *offsets.Table, span kafka.Span) error {
	if span.From <= table.Base.Offset(span.Partition) {
		return nil
	}
	return source.Errorf(ErrUnsound, "the topic now starts at offset %d, as retention or an operator removed what came before; "+
		"see that topic %s keeps its records, and load the table again with `ctcast snapshot`", span.From, table.Topic)
}

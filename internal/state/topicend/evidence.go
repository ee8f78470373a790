// Package topicend compares the way a table's topic ends with the evidence in
// its pipeline's state, and so finds a topic that was restored, copied or
// written by something else.
package topicend

import (
	"encoding/hex"
	"fmt"
	"hash/crc32"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/offsets"
	"github.com/ctcast/ctcast/schema"
	"github.com/ctcast/ctcast/source"
)

// Evidence is what a pipeline's state says of one table's records in a topic.
type Evidence struct {
	Topic, TopicID string
	Share          offsets.Share
	Ends           offsets.Ends
	// If Ends is unknown, these two limit the events that the topic can have.
	generation uint32
	position   source.Position
	// inherited is true if a Debezium connector may have written the topic before a
	// takeover. Its records have no position.
	inherited bool
}

// EvidenceOf returns the evidence for a table of the state.
func EvidenceOf(state *offsets.State, t *offsets.Table) Evidence {
	e := Evidence{Topic: t.Topic, TopicID: t.TopicID, Share: t.Share, Ends: state.EndsOf(t), generation: t.Generation}
	e.inherited = len(t.Revisions) > 0 || t.ValueSchemaID == 0
	// A table that will start again may have been moved back, so its position is no limit.
	if !t.Unstarted && !t.Lost {
		e.position = state.PositionOf(t)
	}
	return e
}

// ID returns the key of the evidence's Finding, which is its table's ID.
func (e *Evidence) ID() string { return offsets.TableID(e.Topic, e.Share.Origin) }

// allows reports whether a record can be the pipeline's, by its position alone.
func (e *Evidence) allows(record *kgo.Record) bool {
	position := string(codec.PositionOf(record))
	if position == "" {
		return e.inherited
	}
	limit := string(schema.PositionPrefix(e.generation, e.position)) + hex.EncodeToString(e.position.Row())
	return position[:min(len(position), len(limit))] <= limit
}

// FingerprintOf returns the checksum and time by which a record is recognised later.
func FingerprintOf(record *kgo.Record) offsets.Fingerprint {
	// CPUs compute this checksum in hardware, so even large records cost little.
	table := crc32.MakeTable(crc32.Castagnoli)
	var sum uint32
	for _, part := range [][]byte{record.Key, record.Value, codec.PositionOf(record)} {
		sum = crc32.Update(sum, table, part)
	}
	return offsets.Fingerprint{Digest: fmt.Sprintf("%08x", sum), Millis: record.Timestamp.UnixMilli()}
}

// isLast reports whether a record is the one that an End describes. Its time is
// left out, as a broker may replace that.
func isLast(record *kgo.Record, end offsets.End) bool {
	return record != nil && FingerprintOf(record).Digest == end.Last.Digest
}

package takeover

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/internal/format/codec"
	"github.com/ctcast/ctcast/producer/internal/feed"
	"github.com/ctcast/ctcast/source"
)

// sampledRecords is how many offsets at the end of each partition have their keys checked.
const sampledRecords = 1000

// eventID is what a record and a change of the source have in common.
type eventID struct {
	commit    source.Position
	changeLSN string
	op        source.Op
	key       string
}

// tail is the end of one partition.
type tail struct {
	// newest is the last record, without its value. Tombstone says that it had none.
	newest    *kgo.Record
	tombstone bool
	// events are those from the takeover's start on, in order. With a key, only
	// the last commit's are kept: a partition lacks nothing before it.
	events []eventID
	// reached says that a record from before those was seen, and expired that
	// retention removed the records which would have told.
	reached, expired bool
}

// tails is what the end of a topic shows.
type tails struct {
	partitions map[int32]*tail
	// keys are the sampled records, without values.
	keys       []*kgo.Record
	generation uint32
}

// tailEntry is a record as far as it matters. Its event has no op unless it is one of a known commit.
type tailEntry struct {
	record    *kgo.Record
	tombstone bool
	event     eventID
}

// readTails reads each partition backwards, in ever longer stretches, as far as it takes.
func (x *examiner) readTails(ctx context.Context, f *feed.Feed, own *sieve) (*tails, error) {
	const longestStretch = 64 * sampledRecords
	found, reader := &tails{partitions: map[int32]*tail{}}, x.newReader()
	unread := x.spansOf(f.Topic)
	for _, span := range unread {
		found.partitions[span.Partition] = &tail{}
	}
	for back := int64(sampledRecords); len(unread) > 0; back = min(4*back, longestStretch) {
		stretches := slices.Clone(unread)
		for i, span := range unread {
			stretches[i].From = max(span.From, span.To-back)
			unread[i].To = stretches[i].From
		}
		entries := map[int32][]tailEntry{}
		err := kafka.Read(ctx, x.client, stretches, func(record *kgo.Record) error {
			if isOwn, err := own.owns(ctx, record, back == sampledRecords); !isOwn {
				return err
			}
			entry, err := x.newEntry(ctx, reader, record, found)
			entries[record.Partition] = append(entries[record.Partition], entry)
			return err
		})
		if err != nil {
			return nil, err
		}
		unread = slices.DeleteFunc(unread, func(span kafka.Span) bool {
			end := found.partitions[span.Partition]
			if end.newest == nil {
				for _, entry := range entries[span.Partition] {
					found.keys = append(found.keys, entry.record)
				}
			}
			x.extend(end, entries[span.Partition], f.Keyed())
			end.expired = !end.reached && span.Empty() && span.From > 0
			return end.reached || span.Empty()
		})
	}
	for _, end := range found.partitions {
		slices.Reverse(end.events)
		end.events = sinceRestart(end.events)
	}
	return found, nil
}

func (x *examiner) newEntry(ctx context.Context, reader *codec.ConnectorReader, record *kgo.Record, found *tails) (tailEntry, error) {
	entry := tailEntry{tombstone: record.Value == nil, record: &kgo.Record{
		Topic: record.Topic, Partition: record.Partition, Offset: record.Offset, Timestamp: record.Timestamp, Key: slices.Clone(record.Key),
	}}
	found.generation = max(found.generation, codec.GenerationOf(record))
	if entry.tombstone || x.format.Flatten.Enabled {
		return entry, nil
	}
	fields, err := readRecord(ctx, reader, record)
	if err != nil {
		return entry, err
	}
	// A row of an incremental snapshot may have no commit.
	var commit source.Position
	if err := commit.UnmarshalText([]byte(fields.Source.CommitLSN)); err == nil && fields.Op != "" {
		entry.event = eventID{commit: commit, changeLSN: fields.Source.ChangeLSN, op: source.Op(fields.Op[0]), key: string(record.Key)}
	}
	return entry, nil
}

// extend adds the entries that precede those which a tail has. Its events stay newest first.
func (x *examiner) extend(end *tail, entries []tailEntry, keyed bool) {
	for _, entry := range slices.Backward(entries) {
		if end.newest == nil {
			end.newest, end.tombstone = entry.record, entry.tombstone
		}
		e := entry.event
		isChange, onlyLastCommit := e.op != source.Read, keyed && len(end.events) > 0
		switch {
		case x.format.Flatten.Enabled:
			end.reached = true
		case e.op == 0:
		case !x.start.Before(e.commit), isChange && onlyLastCommit && e.commit.Before(end.events[0].commit):
			end.reached = true
		case isChange && (!onlyLastCommit || e.commit == end.events[0].commit):
			end.events = append(end.events, e)
		}
		if end.reached {
			return
		}
	}
}

// sinceRestart takes an event that comes again for a restart of the connector,
// after which all that followed it had to come again too.
func sinceRestart(events []eventID) []eventID {
	var kept []eventID
	places := map[eventID]int{}
	for _, e := range events {
		if at, again := places[e]; again && at < len(kept) && kept[at] == e {
			kept = kept[:at]
		}
		places[e] = len(kept)
		kept = append(kept, e)
	}
	return kept
}

package connectorconfig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ctcast/ctcast/internal/client/kafka"
	"github.com/ctcast/ctcast/producer"
	"github.com/ctcast/ctcast/source"
)

const (
	ownOffsetsTopic = "offsets.storage.topic"
	// noLSN is how Debezium writes an LSN that it does not have.
	noLSN = "NULL"
)

// partition is Connect's word for what an offset belongs to.
type partition struct{ Server, Database string }

func (c *Connector) owns(p partition) bool {
	if c.omitsDatabase {
		return p == partition{Server: c.Prefix}
	}
	return p.Server == c.Prefix && strings.EqualFold(p.Database, c.Database)
}

// OffsetTopics returns the topics in which Connect looks for the connector's
// offset, in that order. Given, unless empty, replaces the worker's.
func (c *Connector) OffsetTopics(given string) ([]string, error) {
	shared := cmp.Or(given, c.fill("offset.storage.topic", c.worker["offset.storage.topic"]), "connect-offsets")
	if own := c.get(ownOffsetsTopic); own != "" {
		return []string{own, shared}, c.err
	}
	return []string{shared}, c.err
}

// ReadOffset returns the connector's last committed offset in the first of the topics that has one.
func (c *Connector) ReadOffset(ctx context.Context, opts []kgo.Opt, topics []string) (offset producer.ConnectorOffset, err error) {
	client, err := kafka.Connect(ctx, opts)
	if err != nil {
		return offset, err
	}
	defer client.Close()
	described, err := kafka.Describe(ctx, client, topics...)
	if err != nil {
		return offset, err
	}
	for _, topic := range topics {
		if err := described[topic].Err; err != nil {
			return offset, err
		}
		if !described[topic].Exists {
			continue
		}
		spans, err := kafka.Spans(ctx, client, topic)
		if err != nil {
			return offset, err
		}
		var last kgo.Record
		err = kafka.Read(ctx, client, spans, func(record *kgo.Record) error {
			if c.ownsKey(record.Key) {
				last = *record
			}
			return nil
		})
		if err != nil {
			return offset, err
		}
		if last.Value != nil {
			offset, err = parseOffset(last.Value)
			offset.Stored = last.Timestamp.UTC()
			return offset, err
		}
	}
	return offset, fmt.Errorf("connector %q has no offset for database %q in %q; name the worker's offset.storage.topic with --offsets-topic, "+
		"or give a standalone worker's offsets with --offsets-file", c.Name, c.Database, topics)
}

func (c *Connector) ownsKey(key []byte) bool {
	var parts [2]json.RawMessage
	var name string
	var p partition
	parsed := json.Unmarshal(payloadOf(key), &parts) == nil && json.Unmarshal(parts[0], &name) == nil && json.Unmarshal(parts[1], &p) == nil
	return parsed && name == c.Name && c.owns(p)
}

// payloadOf removes the wrapper in which workers before Kafka 3.0 could keep an offset and its key.
func payloadOf(data []byte) []byte {
	var wrapper struct{ Payload json.RawMessage }
	if json.Unmarshal(data, &wrapper) != nil || wrapper.Payload == nil {
		return data
	}
	return wrapper.Payload
}

// ReadOffsetFile reads what GET /connectors/NAME/offsets returns, or one bare offset.
func (c *Connector) ReadOffsetFile(path string) (offset producer.ConnectorOffset, err error) {
	text, err := readText(path)
	if err != nil {
		return offset, err
	}
	var listed struct {
		Offsets []struct {
			Partition partition
			Offset    json.RawMessage
		}
	}
	if err := json.Unmarshal([]byte(text), &listed); err != nil {
		return offset, fmt.Errorf("%s: %w. A standalone worker's own file is not JSON: save GET /connectors/NAME/offsets", path, explainJSON([]byte(text), err))
	}
	if listed.Offsets == nil {
		return parseOffset([]byte(text))
	}
	for _, entry := range listed.Offsets {
		if c.owns(entry.Partition) {
			return parseOffset(entry.Offset)
		}
	}
	return offset, fmt.Errorf("%s has no offset for prefix %q and database %q; save this connector's GET /connectors/NAME/offsets", path, c.Prefix, c.Database)
}

func parseOffset(data []byte) (offset producer.ConnectorOffset, err error) {
	var stored struct {
		Commit      string          `json:"commit_lsn"`
		Change      string          `json:"change_lsn"`
		Serial      int             `json:"event_serial_no"`
		Transaction string          `json:"transaction_id"`
		Snapshot    json.RawMessage `json:"snapshot"`
		Completed   bool            `json:"snapshot_completed"`
		Incremental string          `json:"incremental_snapshot_collections"`
	}
	errForeign := errors.New("the stored offset is not one of Debezium's SQL Server connector; check --offsets-topic or --offsets-file")
	if json.Unmarshal(payloadOf(data), &stored) != nil || stored.Commit == "" {
		return offset, errForeign
	}
	snapshot := cmp.Or(string(stored.Snapshot), "null")
	inSnapshot := snapshot != "null" && snapshot != "false" && !stored.Completed
	inIncrementalSnapshot := stored.Incremental != "" && stored.Incremental != "[]"
	if inSnapshot || inIncrementalSnapshot {
		return offset, errors.New("the connector's offset is inside a snapshot, which ctcast cannot continue; let the connector finish it and publish one more change, then stop it again")
	}
	if stored.Commit == noLSN {
		return offset, errors.New("the connector's offset has no LSN yet; let the connector publish one change, then stop it again")
	}
	var change source.Position
	for into, text := range map[*source.Position]string{&offset.Commit: stored.Commit, &change: stored.Change, &offset.Open: stored.Transaction} {
		if text == "" || text == noLSN {
			continue
		}
		if err := into.UnmarshalText([]byte(text)); err != nil || into.InsideCommit() {
			return producer.ConnectorOffset{}, errForeign
		}
	}
	if !change.IsZero() {
		offset.ChangeLSN = strings.ToLower(stored.Change)
		offset.Rows = stored.Serial
	}
	return offset, nil
}

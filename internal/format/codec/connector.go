package codec

import (
	"context"
	"encoding/json"

	"github.com/ctcast/ctcast/schema"
)

// ConnectorRecord has the fields that place one of a Debezium connector's records
// in the source's log. An event has Op and Source. A record of the transaction
// topic has Status, which is BEGIN or END, and ID.
type ConnectorRecord struct {
	Op     string `json:"op"`
	Source struct {
		Version   string `json:"version"`
		Name      string `json:"name"`
		Database  string `json:"db"`
		Schema    string `json:"schema"`
		Table     string `json:"table"`
		CommitLSN string `json:"commit_lsn"`
		ChangeLSN string `json:"change_lsn"`
	} `json:"source"`
	Status string `json:"status"`
	ID     string `json:"id"`
}

// ConnectorReader reads the values that a Debezium connector wrote. It reads each
// by its own schema, which may be older than the table's.
type ConnectorReader struct {
	// avro is nil if the values are JSON.
	avro *avroReaders
}

// NewConnectorReader returns a reader of one format. JSON needs no registry.
func NewConnectorReader(format schema.Format, registry schema.Schemas) *ConnectorReader {
	if !format.Encoding.NeedsRegistry() {
		return &ConnectorReader{}
	}
	return &ConnectorReader{avro: newAvroReaders(registry)}
}

// Read fails with schema.ErrForeign if a value is neither an event nor a record of
// the transaction topic. Any other error is the registry's.
func (r *ConnectorReader) Read(ctx context.Context, value []byte) (record ConnectorRecord, err error) {
	if r.avro == nil {
		record, err = connectorRecordOfJSON(value)
	} else {
		record, err = r.readAvro(ctx, value)
	}
	if err == nil && record.Op == "" && record.Status == "" {
		return record, foreignf("it has neither an operation nor a transaction's status")
	}
	return record, err
}

func (r *ConnectorReader) readAvro(ctx context.Context, value []byte) (ConnectorRecord, error) {
	fields, err := r.avro.read(ctx, value)
	record := ConnectorRecord{Op: fields.textOf("op"), Status: fields.textOf("status"), ID: fields.textOf("id")}
	origin := fields.child("source")
	record.Source.Version = origin.textOf("version")
	record.Source.Database, record.Source.Schema, record.Source.Table = origin.textOf("db"), origin.textOf("schema"), origin.textOf("table")
	record.Source.Name = origin.textOf("name")
	record.Source.CommitLSN = origin.textOf("commit_lsn")
	record.Source.ChangeLSN = origin.textOf("change_lsn")
	return record, err
}

// connectorRecordOfJSON takes a value with or without its schema.
func connectorRecordOfJSON(value []byte) (ConnectorRecord, error) {
	var message struct {
		ConnectorRecord
		Payload *ConnectorRecord `json:"payload"`
	}
	if json.Unmarshal(value, &message) != nil {
		return ConnectorRecord{}, foreignf("it is not the JSON of an event")
	}
	if message.Payload != nil {
		return *message.Payload, nil
	}
	return message.ConnectorRecord, nil
}

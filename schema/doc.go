// Package schema turns tables into Avro schemas and rows into messages, and
// back. Keys and values have Confluent framing: a zero byte, the schema's
// registry id in four bytes, then the Avro data.
//
// The producer uses an Encoder for each table. A consumer needs only a
// Registry and a Decoder. docs/envelope.md describes the native format, and
// docs/debezium-format.md the others that a Format can choose.
package schema

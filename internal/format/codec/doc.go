// Package codec turns tables into schemas and rows into records, in every schema.Format.
// It also reads the formats that a schema.Decoder cannot. Avro keys and values have
// Confluent's framing: a zero byte, the schema's registry id in four bytes, and then the
// data.
package codec

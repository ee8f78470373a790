// Package codec turns tables into schemas and rows into records in every
// schema.Format, and reads the formats that a schema.Decoder cannot. Avro keys
// and values have Confluent framing: a zero byte, the schema's registry id in
// four bytes, then the data.
package codec

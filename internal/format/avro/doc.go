// Package avro defines how a column appears in ctcast's own envelope: its name, its
// schema and its bytes. The decoder in package schema and the encoders in package codec
// share it.
package avro

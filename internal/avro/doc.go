// Package avro has a column's form in ctcast's own envelope: its name, its
// schema and its bytes, written and read. The decoder in package schema and the
// encoders in package codec share it.
package avro

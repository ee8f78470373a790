// Package schema says what a pipeline's records look like, and decodes them.
//
// A producer needs a Registry, and may choose a Format. A consumer of ctcast's
// own envelope, which docs/reference/envelope.md describes, needs a Registry and a Decoder.
// Package replay also reads the formats of docs/reference/debezium-format.md.
package schema

// Package statelog reads and writes the records in which Kafka holds the types
// of package offsets, and creates their topics.
package statelog

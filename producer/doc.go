// Package producer publishes a source's changes to Kafka, exactly once.
//
// [Run] is a series of sessions, each with a Kafka client that has fenced off the one
// before. In a session one goroutine, the planner, takes turns: it reads and encodes
// changes into batches, and keeps the state that will hold once they are committed.
// Another commits each batch, together with that state, in one transaction. After any
// Kafka error the session is thrown away with all that it planned, and the next starts
// from the state in Kafka. Nothing is sent twice from memory.
//
// This package only puts the parts together. docs/internals/architecture.md lists them;
// the one to read first is internal/tables, which has a table's states and transitions.
package producer

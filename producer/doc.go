// Package producer publishes a source's changes to Kafka, exactly once.
//
// Run is a series of sessions, each with its own fenced Kafka client. In a
// session one goroutine plans: it reads, merges and encodes changes into
// batches, and keeps the state that will hold once they are committed. Another
// commits each batch, together with that state, in one transaction. After any
// Kafka error the session is thrown away with all that it planned, and the next
// starts from the state in Kafka. Nothing is sent twice from memory.
package producer

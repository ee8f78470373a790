// Package takeover works out the state with which a pipeline continues the topics of a
// stopped Debezium connector, so that no change is lost or repeated and every key keeps
// its bytes and its partition. It only reads; package producer stores that state.
//
// A connector stores its offset some time after it has published, so its topics may be
// ahead of the offset. What lies between the two is a table's seam.
package takeover

import (
	"context"
	"time"

	"github.com/ctcast/ctcast/source"
)

// Offset is the offset that Kafka Connect stored for a Debezium connector.
type Offset struct {
	Commit source.Position `json:"commit"`
	// ChangeLSN is that of the last change sent, and Rows counts the rows of the
	// change table that were sent with it. If it is empty, all of Commit was sent.
	ChangeLSN string `json:"change_lsn,omitempty"`
	Rows      int    `json:"rows,omitempty"`
	// Open is a commit whose end had not gone to the transaction topic.
	Open source.Position `json:"open,omitzero"`
	// Stored is when Connect wrote the offset, if that is known.
	Stored time.Time `json:"stored,omitzero"`
}

// Connector describes the Debezium connector whose topics a pipeline continues.
type Connector struct {
	// Offset reads the connector's offset. It is called again to see that it stands still.
	Offset func(context.Context) (Offset, error)
	// Quiet is how long neither the offset nor a topic may advance.
	Quiet time.Duration
	// CleanStop vouches that the connector published nothing beyond its offset.
	// It is needed only where the records do not tell.
	CleanStop bool
	// MovedKeys accepts that the connector itself has changed the bytes or the
	// partitions of keys, and continues as its newest record does.
	MovedKeys bool
	// VersionIsGuess lets the release that the records name replace that of the pipeline's format.
	VersionIsGuess bool
	DryRun         bool
	// Approve, if set, sees the report before anything is written, and may refuse it.
	Approve func(*Report) error
}

// Report says where a pipeline continues a connector's topics.
type Report struct {
	Offset Offset `json:"offset"`
	// Release is the version of Debezium that wrote the newest record, if it says.
	// It stands in for an empty or guessed version in the pipeline's format.
	Release string        `json:"release,omitempty"`
	Topics  []TopicReport `json:"topics"`
}

// TopicReport is the part of a Report about one table's topic.
type TopicReport struct {
	Table string `json:"table"`
	Topic string `json:"topic"`
	// Outbox says that Topic is the pattern of an outbox's topics. Each that was examined has a report of its own.
	Outbox bool `json:"outbox,omitempty"`
	// Partitions are those that keys are spread over; zero if the topic does not exist yet.
	Partitions  int `json:"partitions"`
	KeySchemaID int `json:"key_schema_id,omitempty"`
	KeysChecked int `json:"keys_checked"`
	// Skipped events are in the topic already; Tombstones are missing there.
	Skipped    int      `json:"skipped"`
	Tombstones int      `json:"tombstones"`
	Notes      []string `json:"notes,omitempty"`
}

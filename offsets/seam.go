package offsets

import (
	"github.com/ctcast/ctcast/source"
)

// Seam lists the events of a table that a Debezium connector had already published
// beyond the position at which the pipeline took over. The pipeline skips them.
type Seam struct {
	// From is the position of the takeover, and the connector published nothing after Until.
	// The seam is removed once the table is no longer between them.
	From  source.Position `json:"from"`
	Until source.Position `json:"until"`
	// Partitions has only partition 0 for a table without a key, whose events
	// may be anywhere.
	Partitions map[int32]Published `json:"partitions,omitempty"`
}

// Published is the events that one partition already has.
type Published struct {
	// Through is the last event up to which the partition has every event.
	Through Event `json:"through,omitzero"`
	// Also are later events, in order.
	Also []Event `json:"also,omitempty"`
	// Unfinished is a delete that still lacks its tombstone.
	Unfinished Event `json:"unfinished,omitzero"`
}

// Event names one event of a table.
type Event struct {
	Position source.Position `json:"position"`
	// NewKey marks the create that follows the delete of a changed key.
	NewKey bool `json:"new_key,omitempty"`
}

// TransactionRecord identifies a record of the transaction topic: the BEGIN of a
// commit, or its END.
type TransactionRecord struct {
	Commit source.Position `json:"commit"`
	End    bool            `json:"end,omitempty"`
}

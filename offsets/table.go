package offsets

import (
	"cmp"
	"strings"
	"time"

	"github.com/ctcast/ctcast/source"
)

// Table is one table's record. It is rewritten only when something other than
// the watermark changes.
type Table struct {
	Version int `json:"version"`
	// Name is schema.table as it is now, and FirstName what it was before a rename.
	Name      string `json:"name"`
	FirstName string `json:"first_name,omitempty"`
	// FirstSchema is the part of the first name that is the schema, which may contain dots.
	FirstSchema string `json:"first_schema,omitempty"`
	SourceID    string `json:"source_id"`
	// FollowsTable says that a renamed table stays in its topic, whatever table has its first name.
	FollowsTable bool `json:"follows_table,omitempty"`

	// Position is nil while the table follows the watermark.
	Position *source.Position `json:"position,omitempty"`
	// Memo is what a source with a sequence for each table keeps with Position.
	Memo source.Memo `json:"memo,omitempty"`
	// Counts goes with a Position that is inside a source transaction.
	Counts *Counts `json:"counts,omitempty"`
	// Generation is the first part of every event's position. It is zero until the table starts.
	Generation uint32  `json:"generation"`
	Capture    Capture `json:"capture"`
	// Unstarted says that capture has not reached the table's beginning. It will
	// start there, or at Position if that is later.
	Unstarted bool `json:"unstarted,omitempty"`
	// TopicDelay says why the table's topic is not ready yet. A Hold overrides it.
	TopicDelay string `json:"topic_delay,omitempty"`
	// Lost says that Position belongs to a history that the database no longer has.
	Lost bool `json:"lost,omitempty"`
	// Missed is the cause of a gap that the source may no longer show. It is kept until the
	// table starts again.
	Missed     string `json:"missed,omitempty"`
	Deselected bool   `json:"deselected,omitempty"`
	// Paused says that an operator has stopped the table. It keeps its position, and any Hold or Load.
	Paused bool  `json:"paused,omitempty"`
	Hold   *Hold `json:"hold,omitempty"`
	Load   *Load `json:"load,omitempty"`
	// Pass is nil unless the table has no key and was loaded.
	Pass *Pass `json:"pass,omitempty"`
	// Settled is nil from the start of a load, repair or rewind until the fence after it is known.
	Settled *Settled `json:"settled,omitempty"`
	// Fence may be of no use for this source: use State.FenceOf.
	Fence TableFence `json:"fence,omitzero"`
	// Base is nil until the table has been loaded by a release that records it.
	Base *Base `json:"base,omitempty"`
	// Definition is nil until the table has first been verified.
	Definition *Definition `json:"definition,omitempty"`
	// Traces has the last value of each of source.Capture.Traces.
	Traces map[string]string `json:"traces,omitempty"`
	Doubt  Doubt             `json:"doubt,omitempty"`
	// Seam is set from a takeover until the table has passed what was published before it.
	Seam *Seam `json:"seam,omitempty"`
	// Notes are things to do that do not stop the table.
	Notes []string `json:"notes,omitempty"`
	// Omitted counts the events that were published without an oversized value.
	Omitted int64 `json:"omitted,omitempty"`
	// Announced is zero unless there is a topic of schema changes.
	Announced Announced `json:"announced,omitzero"`
	// AcceptSchema lets the next schema through although readers may misread it.
	AcceptSchema bool `json:"accept_schema,omitempty"`

	// The remaining fields describe the topic. They must not change unnoticed, or keys could
	// move to another partition.
	Topic      string `json:"topic"`
	TopicID    string `json:"topic_id,omitempty"`
	Partitions int    `json:"partitions,omitempty"`
	Share      Share  `json:"share,omitzero"`
	// Outbox is set only for an outbox table, which has no use for the fields that describe one topic.
	Outbox Outbox `json:"outbox,omitzero"`
	// Ends may be out of date here: use State.EndsOf.
	Ends Ends `json:"ends,omitzero"`
	// Columns are those that the topic's rows have now.
	Columns []string `json:"columns,omitempty"`
	// Excluded are the columns that are kept out of the topic on purpose. Hashed are those
	// that it has as hashes, and HashKeyID identifies the key of those hashes.
	Excluded  []string `json:"excluded,omitempty"`
	Hashed    []string `json:"hashed,omitempty"`
	HashKeyID string   `json:"hash_key_id,omitempty"`
	// Masked has the columns that it has in another disguise. Masks gives them together with Hashed.
	Masked map[string]Mask `json:"masked,omitempty"`
	// Skipped are the operations that it lacks.
	Skipped []Skip `json:"skipped,omitempty"`
	// Unlisted are the columns that a `columns` setting has left out.
	Unlisted []string `json:"unlisted,omitempty"`
	// Entries are the names under table-settings that have applied to the table. It is
	// nil, not empty, until the topic's columns have been verified against them.
	Entries []string `json:"entries,omitzero"`
	// Where is the filter that the topic's rows match, in its standard form. WhereEntries has,
	// for each `where` that went into it, its name under table-settings.
	Where        string   `json:"where,omitempty"`
	WhereEntries []string `json:"where_entries,omitempty"`
	// Since says which older events no longer describe their columns.
	Since Since `json:"since,omitzero"`
	// Fields maps each column that was ever published to its Avro field.
	Fields map[string]string `json:"fields,omitempty"`
	Key    []KeyColumn       `json:"key,omitempty"`
	// VouchedKey says that no index keeps Key unique. SharedKey says that it is not unique, and
	// Identity is then the table's own key, if it has one.
	VouchedKey    bool        `json:"vouched_key,omitempty"`
	SharedKey     bool        `json:"shared_key,omitempty"`
	Identity      []KeyColumn `json:"identity,omitempty"`
	KeySchemaID   int         `json:"key_schema_id,omitempty"`
	ValueSchemaID int         `json:"value_schema_id,omitempty"`
	Schemas       Schemas     `json:"schemas,omitzero"`
	Mapping       Mapping     `json:"mapping,omitzero"`
	// Revisions describe the records, oldest first. It is empty for ctcast's own envelope.
	// JSON has no schema ids, so there ValueSchemaID counts the revisions.
	Revisions []Revision `json:"revisions,omitempty"`
}

// Capture is the change table from which a table is read.
type Capture struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Since is the position at which it took over from an earlier one.
	Since *source.Position `json:"since,omitempty"`
}

// Settled is the position from which a topic equals its table as of each commit. Before
// it, rows that a load read from the table may be ahead of the changes.
type Settled struct {
	Position source.Position `json:"position"`
	// Time is on the pipeline's clock, and after the last such row was published.
	Time time.Time `json:"time"`
}

// KeyColumn is one field of a topic's key.
type KeyColumn struct {
	Column   string `json:"column"`
	Nullable bool   `json:"nullable,omitempty"`
}

// UniqueKey returns the columns that tell the table's rows apart, if any do.
func (t *Table) UniqueKey() []KeyColumn {
	if t.SharedKey {
		return t.Identity
	}
	return t.Key
}

// Hold says why a table has stopped, and what to do about it.
type Hold struct {
	// Gap means that changes may be lost, so that waiting will not help.
	Gap bool `json:"gap,omitempty"`
	// Load means that only the table's load is held. Its changes still flow.
	Load   bool   `json:"load,omitempty"`
	Reason string `json:"reason"`
}

// Status returns one word for what the table is doing.
func (t *Table) Status() string {
	switch {
	case t.Deselected:
		return "deselected"
	case t.Paused:
		return "paused"
	case t.Hold != nil:
		return "held"
	case t.Unstarted, t.TopicDelay != "":
		return "waiting"
	case t.Load == nil && (t.Doubt != "" || t.Pass.Unproven()):
		return "verifying"
	case t.Load == nil:
		return "streaming"
	case len(t.Load.Repair) > 0:
		return "repairing"
	case len(t.Load.Ranges) == 0 && !t.Load.Unchecked:
		return "sweeping"
	case len(t.Load.Filled) > 0:
		return "backfilling"
	default:
		return "loading"
	}
}

// IsHeld reports whether the table has a hold, and is neither deselected nor paused.
func (t *Table) IsHeld() bool { return t.Hold != nil && !t.Deselected && !t.Paused }

// IsPaused reports whether the table is paused, and would otherwise be published.
func (t *Table) IsPaused() bool { return t.Paused && !t.Deselected }

// FirstParts returns the schema and name under which the table was first published.
func (t *Table) FirstParts() (schema, table string) {
	return t.FirstSchema, strings.TrimPrefix(cmp.Or(t.FirstName, t.Name), t.FirstSchema+".")
}

// noTopic cannot be the start of a real topic's name.
const noTopic = "(none) "

// NoTopic returns the Topic of a table that cannot be given a real one. Its record needs
// one as its key.
func NoTopic(sourceID string) string { return noTopic + sourceID }

// Topicless reports whether the record only says why a table is not published.
func (t *Table) Topicless() bool { return strings.HasPrefix(t.Topic, noTopic) }

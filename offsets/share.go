package offsets

// Share is a table's part of a topic that other tables, of this pipeline or of
// others, are published to as well. The zero Share means that the topic is the table's alone.
type Share struct {
	// Origin tells the table's records from all others in the topic.
	Origin string `json:"origin"`
	// Field is the last field of each key, which has the origin. If it is empty,
	// the operator vouches that no two tables have the same key.
	Field string `json:"field,omitempty"`
}

// Shared reports whether the topic may have records of other tables.
func (s Share) Shared() bool { return s.Origin != "" }

// TableID returns the ID of the table that has an origin in a topic. Without an
// origin that is the topic's name, in which Kafka allows no slash.
func TableID(topic, origin string) string {
	if origin == "" {
		return topic
	}
	return topic + "/" + origin
}

// ID identifies the table in the state, in requests and in the progress of readers.
// It stays the same when the table is renamed.
func (t *Table) ID() string { return TableID(t.Topic, t.Share.Origin) }

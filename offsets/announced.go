package offsets

// Announced is what the topic of schema changes has been told of a table.
type Announced struct {
	Topic string `json:"topic"`
	// Digests identify descriptions of the table. The first is its present one. Any others
	// are those that a connector had published ahead of its offset, before a takeover.
	Digests []string `json:"digests"`
}

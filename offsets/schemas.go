package offsets

// Schemas records what the schema ids in a topic mean, so that a wrong registry is noticed.
type Schemas struct {
	// Fingerprints has one for each id with which the topic was written.
	Fingerprints map[int]string `json:"fingerprints,omitempty"`
	// Inherited is an Avro namespace, and is set if the topic had records before
	// fingerprints were kept. An id without a fingerprint is then accepted if its schema is
	// in that namespace.
	Inherited string `json:"inherited,omitempty"`
}

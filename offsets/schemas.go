package offsets

// Schemas is the evidence of what the schema ids in a topic mean.
type Schemas struct {
	// Fingerprints has one for each id with which the topic was written.
	Fingerprints map[int]string `json:"fingerprints,omitempty"`
	// Inherited is set if the topic had records before this evidence was kept. An
	// id without a fingerprint then passes if its schema is in this namespace.
	Inherited string `json:"inherited,omitempty"`
}

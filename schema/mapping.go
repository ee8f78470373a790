package schema

// Mapping numbers the ways in which ctcast has described columns in schemas. A topic
// keeps the one with which it began, so that an upgrade changes nothing for its consumers.
type Mapping int

// The mappings. Their numbers are stored. A Table without one has FirstMapping.
const (
	// FirstMapping writes times of up to six digits as microseconds, and ctcast.nullable as a boolean.
	// For Debezium 2.0 to 2.6, it has the column defaults of 2.7.
	FirstMapping Mapping = iota + 1
	// SecondMapping writes times of up to three digits as milliseconds, which Flink needs,
	// and ctcast.nullable as a string, which Avro C++ needs. In Debezium's formats, it has
	// the column defaults of the chosen release.
	SecondMapping
)

package offsets

// Base is where in its topic the newest load of a whole table began. Once that load is
// done, readers need no earlier record. That is why a load mends a topic whose start was
// deleted, or that another producer wrote to.
type Base struct {
	Generation uint32 `json:"generation"`
	// Offsets has the end of each partition from before the load's first row. It
	// is empty if the load began the topic.
	Offsets []int64 `json:"offsets,omitempty"`
}

// Offset returns where the load began in a partition, or zero if none did.
func (b *Base) Offset(partition int32) int64 {
	if b == nil || int(partition) >= len(b.Offsets) {
		return 0
	}
	return b.Offsets[partition]
}

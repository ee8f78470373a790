package offsets

import "maps"

// Ends is the evidence of a topic's contents: how each partition ended after the
// pipeline's last commit to it. A partition that is not listed had no record.
// Nil Ends are unknown.
type Ends map[int32]End

// End describes the last committed record of one partition.
type End struct {
	Last Fingerprint `json:"last"`
	// Tombstone says that compaction may remove that record.
	Tombstone bool `json:"tombstone,omitempty"`
	// The partition has Count committed records from offset From on, of which that
	// record is the last. Its own offset is not known until after it is sent.
	From  int64 `json:"from"`
	Count int64 `json:"count"`
	// Start is where the partition began when its rows were last known to be all there.
	Start int64 `json:"start,omitempty"`
	// Total counts all the partition's committed records. It is zero if the topic
	// already had some when counting began.
	Total int64 `json:"total,omitempty"`
}

// Least returns the lowest offset at which the partition can end.
func (e End) Least() int64 { return e.From + e.Count }

// Fingerprint recognises a record, also in a copy of its topic.
type Fingerprint struct {
	// Digest is a hash of the record's key, value and position.
	Digest string `json:"digest"`
	// Millis is its timestamp.
	Millis int64 `json:"ms"`
}

// EndsOf returns how a table's topic ends. The result must not be changed.
func (s *State) EndsOf(t *Table) Ends {
	if s.Pipeline.Ends == nil {
		return nil // an earlier version has published since the table's were recorded
	}
	newer := s.Pipeline.Ends[t.Topic]
	if t.Ends == nil || len(newer) == 0 {
		return t.Ends
	}
	merged := maps.Clone(t.Ends)
	maps.Copy(merged, newer)
	return merged
}
